"""One run, from its settings to its record. Every way of running ends here."""

import json
import platform
import subprocess
import sys
import traceback
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from slowwave.core.storage import Arrays
from slowwave.experiments.config.plan import Cell
from slowwave.experiments.execution.inputs import data_requests, load_data
from slowwave.experiments.protocol import Context, Group, Outcome, protocol_named
from slowwave.experiments.results.store import Store, run_name


@dataclass(frozen=True)
class Attempt:
    """A finished run's record and arrays, or a record with an `error`."""

    name: str
    record: dict[str, Any]
    arrays: Arrays = field(default_factory=dict)

    @property
    def error(self) -> str | None:
        return self.record.get("error")

    def save(self, store: Store) -> None:
        if self.error:
            store.add_failure(self.name, self.record)
        else:
            store.add_run(self.name, self.record, self.arrays)


@dataclass(frozen=True)
class Job:
    cell: Cell
    seed: int

    @property
    def name(self) -> str:
        return run_name(self.cell.key, self.seed)

    def __str__(self) -> str:
        return f"{self.cell.method}, seed {self.seed}"

    def concluded(self, outcome: Outcome | Exception, seconds: float) -> Attempt:
        if isinstance(outcome, Exception):
            return self.failure(outcome)
        try:
            measured = {
                "accuracy": float(outcome.accuracy),
                "seconds": seconds,
                "summary": outcome.summary,
                "details": outcome.details,
            }
            # What cannot be stored is this run's failure, not the sweep's.
            measured = json.loads(json.dumps(measured))
        except Exception as error:
            return self.failure(error)
        return Attempt(self.name, self._identity() | measured, outcome.arrays)

    def failure(self, error: BaseException) -> Attempt:
        trouble = {
            "error": f"{type(error).__name__}: {error}",
            "traceback": "".join(traceback.format_exception(error)),
        }
        return Attempt(self.name, self._identity() | trouble)

    def _identity(self) -> dict[str, Any]:
        return {
            "protocol": self.cell.protocol,
            "method": self.cell.method,
            "seed": self.seed,
            "settings": self.cell.values,
            "versions": _versions() | _arithmetic(),
        }


def grouped(jobs: Sequence[Job]) -> list[list[Job]]:
    """The jobs in the groups that their protocol asks for, and otherwise each alone."""
    groups: list[list[Job]] = []
    filling: dict[Group, list[Job]] = {}
    for job in jobs:
        cell = job.cell
        wish = protocol_named(cell.protocol).group(cell.method, cell.settings, job.seed)
        wish = wish or Group(job.name, 1)
        if wish not in filling or len(filling[wish]) == wish.size:
            filling[wish] = []
            groups.append(filling[wish])
        filling[wish].append(job)
    return groups


def attempt(jobs: Sequence[Job], contexts: Sequence[Context]) -> list[Attempt]:
    """Run one group. Each of its runs is charged an equal share of the time."""
    pairs = list(zip(jobs, contexts, strict=True))
    runs = [(job.cell.method, job.cell.settings, job.seed, context) for job, context in pairs]
    try:
        outcomes = protocol_named(jobs[0].cell.protocol).run_together(runs)
    except Exception as error:
        return [job.failure(error) for job in jobs]
    return [
        job.concluded(outcome, context.seconds / len(jobs))
        for (job, context), outcome in zip(pairs, outcomes, strict=True)
    ]


def run_into(
    group: Sequence[Job],
    store: Store,
    checkpoint_every: float,
    progress: Callable[[float], None] = lambda share: None,
) -> list[tuple[Job, str | None]]:
    """Run on this machine what no other process has. Returns each job with its error, if any."""
    with ExitStack() as locks:
        # In one order, so that two commands cannot each hold what the other waits for.
        names = sorted(job.name for job in group)
        paths = {name: locks.enter_context(store.working_on(name)) for name in names}
        jobs = [job for job in group if not store.has_run(job.name)]
        load = cache(load_data)
        contexts = [
            Context(
                [*map(load, data_requests(job.cell))], paths[job.name], checkpoint_every, progress
            )
            for job in jobs
        ]
        errors = {}
        for each in attempt(jobs, contexts) if jobs else ():
            each.save(store)
            errors[each.name] = each.error
    return [(job, errors.get(job.name)) for job in group]


def _arithmetic() -> dict[str, Any]:
    """What else decides how PyTorch's sums are rounded."""
    if not (torch := sys.modules.get("torch")):
        return {}
    return {"cpu": torch.backends.cpu.get_cpu_capability(), "threads": torch.get_num_threads()}


@cache
def _versions() -> dict[str, str]:
    libraries = ("slowwave", "torch", "numpy", "scipy", "numba", "scikit-learn")
    found = {"python": platform.python_version(), **{name: version(name) for name in libraries}}
    # Only slowwave's own checkout counts, not a repository that it happens to be installed in.
    root = Path(__file__).parents[4]
    describe = ["git", "--git-dir=.git", "describe", "--always", "--dirty", "--exclude=*"]
    if (root / "src/slowwave").is_dir():
        with suppress(OSError, subprocess.CalledProcessError):
            answer = subprocess.run(describe, cwd=root, capture_output=True, text=True, check=True)
            found["commit"] = answer.stdout.strip()
    return found
