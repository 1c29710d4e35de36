"""Running what an experiment still lacks: here, in several processes, or on a cluster."""

import time
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from rich.console import Console
from rich.progress import Progress, TextColumn, TimeElapsedColumn

from slowwave.core.errors import InputError
from slowwave.core.storage import PathLike
from slowwave.experiments.config.plan import plan
from slowwave.experiments.execution.inputs import data_requests, load_data
from slowwave.experiments.execution.job import Job, grouped, run_into
from slowwave.experiments.experiment import Experiment
from slowwave.experiments.protocol import protocol_named
from slowwave.experiments.results.store import Store
from slowwave.experiments.results.tables import Results, write_results_csv

SECONDS_BETWEEN_TABLES = 30


@dataclass(frozen=True)
class Workers:
    """Where runs go. None of this is part of a run's settings."""

    jobs: int = 1
    scheduler: str | None = None
    checkpoint_every: float = 10

    def __post_init__(self) -> None:
        if self.scheduler and self.jobs != 1:
            raise InputError("Give --jobs or --scheduler, not both: a cluster has its own workers.")


class Finished(NamedTuple):
    results: Results
    """Everything that the folder holds of the experiment."""
    errors: dict[str, str]
    """The error of each run that failed just now."""


def run_experiment(
    experiment: Experiment, folder: PathLike, workers: Workers | None = None, afresh: bool = False
) -> Finished:
    """Run or resume `experiment` in `folder`. With `afresh`, finished runs are done again."""
    store = Store(Path(folder).resolve())
    cells = plan(experiment)
    # Seed by seed, so that a sweep that is cut short has compared like with like.
    jobs = [Job(cell, seed) for seed in experiment.seed_list for cell in cells]
    if afresh:
        for job in jobs:
            store.forget(job.name)
    finished = store.finished()
    pending = [job for job in jobs if job.name not in finished]
    workers = workers or Workers()
    estimate = prepare(pending, workers)
    store.add_plan(experiment, cells)
    console = Console(stderr=True, markup=False, highlight=False)
    done = len(jobs) - len(pending)
    console.print(f"{experiment.name}: {len(pending)} to run, {done} already finished.{estimate}")
    errors = {}
    written = time.monotonic()
    try:
        for job, error in execute(pending, store, workers, experiment.name):
            if error:
                errors[job.name] = error
            if time.monotonic() - written > SECONDS_BETWEEN_TABLES:
                write_results_csv(store.folder)
                written = time.monotonic()
    finally:
        stored = write_results_csv(store.folder)
    own = (experiment.name, experiment.protocol)
    return Finished(next(each for each in stored if (each.name, each.protocol) == own), errors)


def prepare(jobs: Sequence[Job], workers: Workers) -> str:
    """Fetch the data and check the device once, before any run. Returns a time estimate."""
    cells = {job.cell.key: job.cell for job in jobs}
    runs = Counter(job.cell.key for job in jobs)
    seconds = 0.0
    for cell in sorted(cells.values(), key=lambda cell: str(data_requests(cell))):
        if not workers.scheduler:
            _check_device(cell.values.get("device", "cpu"))
        data = [load_data(request) for request in data_requests(cell)]
        if any(each.shape == () for each in data) and not cell.values.get("pretrained"):
            raise InputError("Texts need a sentence encoder: name one in `backbone`.")
        protocol_named(cell.protocol).check_data(cell.settings, data)
        if not workers.scheduler:
            each = protocol_named(cell.protocol).estimate(cell.method, cell.settings, data)
            seconds += (each or 0) * runs[cell.key]
    return f" Estimated time: {duration(seconds)}." if seconds else ""


def duration(seconds: float) -> str:
    """
    >>> duration(42), duration(600), duration(90_000)
    ('42 seconds', '10 minutes', '25 hours')
    """
    for unit, size in (("days", 86_400), ("hours", 3_600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{max(seconds, 2):.0f} seconds"


def _check_device(device: str) -> None:
    if device != "cpu":
        import torch

        try:
            torch.empty(1, device=device)
        except (AssertionError, RuntimeError) as error:
            reason = str(error).splitlines()[0]
            raise InputError(f"The device {device!r} is not available: {reason}") from error


def execute(
    jobs: Sequence[Job], store: Store, workers: Workers, title: str
) -> Iterator[tuple[Job, str | None]]:
    """Run and store the jobs under a progress bar, yielding each with its error as it ends."""
    if not jobs:
        return
    console = Console(stderr=True, markup=False, highlight=False)
    label = TextColumn("{task.description}", markup=False)
    columns = (label, *Progress.get_default_columns()[1:], TimeElapsedColumn())
    with Progress(*columns, console=console, redirect_stdout=False) as bars:
        overall = bars.add_task(title, total=len(jobs))
        ended = 0

        def show(group: Sequence[Job], share: float) -> None:
            running = group[0] if len(group) == 1 else f"{len(group)} runs together"
            done = ended + share * len(group)
            bars.update(overall, completed=done, description=f"{title}: {running}")

        with closing(_dispatch(jobs, store, workers, show)) as outcomes:
            for job, error in outcomes:
                ended += 1
                bars.update(overall, completed=ended, description=title)
                if error:
                    console.print(f"Failed: {job}: {error}")
                yield job, error


def _dispatch(
    jobs: Sequence[Job],
    store: Store,
    workers: Workers,
    show: Callable[[Sequence[Job], float], None],
) -> Generator[tuple[Job, str | None]]:
    if workers.scheduler:
        from slowwave.experiments.execution.cluster import run_on_cluster

        yield from run_on_cluster(jobs, store, workers.scheduler, workers.checkpoint_every)
    elif workers.jobs > 1 and len(grouped(jobs)) > 1:
        from slowwave.experiments.execution.processes import run_in_processes

        yield from run_in_processes(jobs, store, workers.jobs, workers.checkpoint_every)
    else:
        for group in grouped(jobs):
            show(group, 0)
            yield from run_into(group, store, workers.checkpoint_every, partial(show, group))
