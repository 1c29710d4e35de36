"""Showing long work: as a bar on a terminal or in a notebook, and through `logging`."""

import logging
import time
from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

T = TypeVar("T")

PATIENCE = 2.0
"""Work that ends within so many seconds shows nothing."""

LOG_EVERY = 10.0

log = logging.getLogger("slowwave")


def track(items: Iterable[T], description: str, enabled: bool = True) -> Iterator[T]:
    """Yield the items. The count so far is logged every ten seconds, at the level INFO."""
    total = len(items) if isinstance(items, Sized) else None
    logged = time.perf_counter()
    for done, item in enumerate(_with_bar(iter(items), description, total) if enabled else items):
        if time.perf_counter() - logged > LOG_EVERY:
            logged = time.perf_counter()
            log.info("%s: %d of %s", description, done, total or "an unknown number")
        yield item


def _with_bar(items: Iterator[T], description: str, total: int | None) -> Iterator[T]:
    start, done = time.perf_counter(), 0
    for item in items:
        yield item
        done += 1
        if time.perf_counter() - start > PATIENCE:
            break
    else:
        return

    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    hidden = not (console.is_terminal or console.is_jupyter)
    with Progress(console=console, transient=True, disable=hidden, redirect_stdout=False) as bar:
        task = bar.add_task(description, total=total, completed=done)
        for item in items:
            yield item
            bar.advance(task)
