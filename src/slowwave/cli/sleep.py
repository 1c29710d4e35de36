"""slowwave sleep"""

import logging
import os
import sys
import time
import warnings
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from slowwave.cli.options import show

DAMAGED = 3
SECONDS_BETWEEN_LINES = 10


def sleep(
    tuned: Annotated[
        str, Argument(metavar="TUNED", help="A fine-tuned model or LoRA: a folder or a hub name.")
    ],
    out: Annotated[Path, Option(metavar="DIR", help="A new folder for the repaired model.")],
    base: Annotated[
        str | None, Option(help="The model before the fine-tune. An adapter names its own.")
    ] = None,
    data: Annotated[
        Path | None,
        Option(metavar="FILE", help="The fine-tune's text, if you have it: plain, or JSON Lines."),
    ] = None,
    balance: Annotated[
        float | None,
        Option(help="Near 0 keeps more of the new task, near 1 more of the old. By default 0.35."),
    ] = None,
    effort: Annotated[float, Option(help="Scales the dreams, the steps and the time.")] = 1,
    prompt: Annotated[
        list[str] | None, Option(metavar="TEXT", help="A prompt to continue in the report.")
    ] = None,
    encoding: Annotated[str, Option(help="Of --data, such as cp1252 or utf-16.")] = "utf-8",
    device: Annotated[
        str | None,
        Option(help="cpu, cuda:1, mps, or auto to spread over GPUs. By default a GPU if any."),
    ] = None,
    seed: Annotated[int, Option(min=0, max=2**32 - 1, help="Chooses the dreams.")] = 0,
) -> None:
    """Undo what fine-tuning made a language model forget. Run it again to resume."""
    # PyTorch then asks Linux for huge pages, which saves a quarter of a step on the CPU.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    # oneDNN keeps kernels for a thousand shapes of batch, which takes about 20 MB more each step.
    for name in "ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY":
        os.environ.setdefault(name, "64")
    from slowwave.consolidation.language.repair import Repair
    from slowwave.consolidation.verdict import SleepWarning
    from slowwave.core.progress import log

    repair = Repair(tuned, out, base, data, encoding, balance, effort, prompt or None, device, seed)
    lines, level = _Lines(), log.level
    if not sys.stderr.isatty():
        log.setLevel(logging.INFO)
        log.addHandler(lines)
    try:
        with warnings.catch_warnings(action="ignore", category=SleepWarning):  # the report says it
            report = repair.run(lambda line: print(line, file=sys.stderr))
    finally:
        log.removeHandler(lines)
        log.setLevel(level)
    if report is not None:
        show(f"{report}\n\nWrote {out}.")
        if report.status == "damaged":
            raise Exit(DAMAGED)


class _Lines(logging.Handler):
    """Progress where no bar can be drawn, as in a job's log."""

    def __init__(self) -> None:
        super().__init__()
        self._last = time.perf_counter()

    def emit(self, record: logging.LogRecord) -> None:
        if time.perf_counter() - self._last > SECONDS_BETWEEN_LINES:
            print(record.getMessage(), file=sys.stderr)
            self._last = time.perf_counter()
