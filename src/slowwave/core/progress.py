"""Showing long work: as a bar on a terminal or in a notebook, and through `logging`."""

import logging
import time
from collections.abc import Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")

PATIENCE = 2.0
"""Work that ends within so many seconds shows nothing."""

log = logging.getLogger("slowwave")


def track(items: Sequence[T], description: str, enabled: bool = True) -> Iterator[T]:
    """Yield the items. Each tenth of the way is logged at the level INFO."""
    shown = _with_bar(items, description) if enabled else iter(items)
    for done, item in enumerate(shown, start=1):
        yield item
        if 10 * done // len(items) > 10 * (done - 1) // len(items):
            log.info("%s: %d of %d", description, done, len(items))


def _with_bar(items: Sequence[T], description: str) -> Iterator[T]:
    start, done = time.perf_counter(), 0
    while done < len(items) and time.perf_counter() - start < PATIENCE:
        yield items[done]
        done += 1
    if done == len(items):
        return

    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    hidden = not (console.is_terminal or console.is_jupyter)
    with Progress(console=console, transient=True, disable=hidden, redirect_stdout=False) as bar:
        task = bar.add_task(description, total=len(items), completed=done)
        for item in items[done:]:
            yield item
            bar.advance(task)
