"""Runs in several processes of this machine, through joblib."""

import os
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import joblib
from joblib.externals.loky.process_executor import TerminatedWorkerError

from slowwave.experiments.config import plugins
from slowwave.experiments.execution.job import Job, grouped, run_into
from slowwave.experiments.results.store import Store


def run_in_processes(
    jobs: Sequence[Job], store: Store, processes: int, checkpoint_every: float
) -> Iterator[tuple[Job, str | None]]:
    left = {group[0].name: group for group in grouped(jobs)}
    processes = min(processes, len(left))

    def outcomes(batch: Sequence[list[Job]]) -> Iterator[list[tuple[Job, str | None]]]:
        backend = joblib.parallel.LokyBackend(initializer=_end_with, initargs=(os.getpid(),))
        parallel = joblib.Parallel(
            processes, backend, return_as="generator_unordered", batch_size=1
        )
        shared = (store, checkpoint_every, plugins.searched())
        yield from parallel(joblib.delayed(_run)(group, *shared) for group in batch)

    alone = 0
    while left:
        batch = list(left.values())[: 1 if alone else None]
        try:
            for ended in outcomes(batch):
                del left[ended[0][0].name]
                yield from ended
        except TerminatedWorkerError as death:
            # A dying worker takes the pool down, and does not say which run it had.
            # The runs that were under way go again one at a time, to find out.
            if not alone:
                alone = processes
                continue
            for job in left.pop(batch[0][0].name):
                attempt = job.failure(death)
                attempt.save(store)
                yield job, attempt.error
        alone = max(0, alone - 1)


def _run(
    group: list[Job], store: Store, checkpoint_every: float, folders: Sequence[Path]
) -> list[tuple[Job, str | None]]:
    # joblib keeps its workers between calls, so this one may be older than the experiment file.
    for folder in folders:
        plugins.search_in(folder)
    return run_into(group, store, checkpoint_every)


def _end_with(parent: int) -> None:
    """Stop this worker when the command is killed, instead of computing on as an orphan."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
