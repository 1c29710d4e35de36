"""One run, from its settings to its record. Every way of running ends here."""

import json
import platform
import subprocess
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from slowwave.core.storage import Arrays
from slowwave.experiments.config.plan import Cell
from slowwave.experiments.execution.inputs import data_requests, load_data
from slowwave.experiments.protocol import Context, protocol_named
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

    def attempt(self, context: Context) -> Attempt:
        cell = self.cell
        try:
            outcome = protocol_named(cell.protocol).run(
                cell.method, cell.settings, self.seed, context
            )
            measured = {
                "accuracy": float(outcome.accuracy),
                "seconds": context.seconds,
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

    def run_into(
        self,
        store: Store,
        checkpoint_every: float,
        progress: Callable[[float], None] = lambda share: None,
    ) -> str | None:
        """Run on this machine unless another process has done so. Returns the error, if any."""
        with store.working_on(self.name) as checkpoint:
            if store.has_run(self.name):
                return None
            data = [load_data(request) for request in data_requests(self.cell)]
            attempt = self.attempt(Context(data, checkpoint, checkpoint_every, progress))
            attempt.save(store)
            return attempt.error

    def _identity(self) -> dict[str, Any]:
        return {
            "protocol": self.cell.protocol,
            "method": self.cell.method,
            "seed": self.seed,
            "settings": self.cell.values,
            "versions": _versions() | _arithmetic(),
        }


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
