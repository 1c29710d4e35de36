"""An output folder. Its files are written whole and named by content, so writers cannot clash.

plans/<digest>.json          what one command asked for
runs/<cell>-<seed>.json      a finished run, with its arrays beside it in .safetensors
failures/<cell>-<seed>.json  the error of a run that has not finished since
checkpoints/<cell>-<seed>/   a run in progress
"""

import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from slowwave.core.errors import InputError
from slowwave.core.storage import Arrays, Format
from slowwave.experiments.config.plan import Cell, digest
from slowwave.experiments.experiment import Experiment
from slowwave.experiments.protocol import protocol_named, spelled_out

PLAN = Format("plan", 1)
RUN = Format("run", 1)
RUN_ARRAYS = Format("run arrays", 1)
FAILURE = Format("failure", 1)


def run_name(cell_key: str, seed: int) -> str:
    return f"{cell_key}-{seed}"


@dataclass(frozen=True)
class Store:
    folder: Path

    def add_plan(self, experiment: Experiment, cells: Sequence[Cell]) -> None:
        fields = {
            **experiment.model_dump(include={"name", "protocol", "description", "reproduces"}),
            "shown": [*protocol_named(experiment.protocol).always_shown, *experiment.sweep],
            "seeds": experiment.seed_list,
            "cells": [
                {
                    "key": cell.key,
                    "method": cell.method,
                    "settings": cell.values,
                    "published": cell.published and asdict(cell.published),
                }
                for cell in cells
            ],
        }
        path = self.folder / "plans" / f"{digest(fields)}.json"
        if (table := self.folder / "results.csv").exists() and not path.parent.exists():
            raise InputError(f"{table} is not slowwave's, and would be lost. Use another --out.")
        if not path.exists():
            PLAN.save_json(path, {"created": time.time(), **fields})

    def plans(self) -> list[dict[str, Any]]:
        plans = [spelled_out(PLAN.load_json(path)) for path in self.folder.glob("plans/*.json")]
        return sorted(plans, key=lambda plan: plan["created"])

    def finished(self) -> set[str]:
        return {path.stem for path in self.folder.glob("runs/*.json")}

    def failed(self) -> set[str]:
        return {path.stem for path in self.folder.glob("failures/*.json")}

    def has_run(self, name: str) -> bool:
        return self._path("runs", name).exists()

    def add_run(self, name: str, record: Mapping[str, Any], arrays: Arrays) -> None:
        # The record goes last: a run counts as finished once it is there.
        if arrays:
            RUN_ARRAYS.save(self._path("runs", name, ".safetensors"), arrays, {})
        RUN.save_json(self._path("runs", name), record)
        self._path("failures", name).unlink(missing_ok=True)

    def forget(self, name: str) -> None:
        self._path("runs", name).unlink(missing_ok=True)
        shutil.rmtree(self._path("checkpoints", name, ""), ignore_errors=True)

    def run(self, name: str) -> dict[str, Any]:
        return RUN.load_json(self._path("runs", name))

    def arrays(self, name: str) -> Arrays:
        path = self._path("runs", name, ".safetensors")
        return RUN_ARRAYS.load(path)[0] if path.exists() else {}

    def add_failure(self, name: str, record: Mapping[str, Any]) -> None:
        FAILURE.save_json(self._path("failures", name), record)

    def failure(self, name: str) -> dict[str, Any]:
        return FAILURE.load_json(self._path("failures", name))

    @contextmanager
    def working_on(self, name: str) -> Iterator[Path]:
        """Wait until no other process has this run, and give the path of its checkpoint."""
        work = self._path("checkpoints", name, "")
        lock = self._path("checkpoints", name, ".lock")
        with FileLock(lock):
            yield work / "state.safetensors"
            if self.has_run(name):
                shutil.rmtree(work, ignore_errors=True)
                # Whoever still waits for the lock finds the run finished, and writes nothing.
                lock.unlink(missing_ok=True)

    def _path(self, kind: str, name: str, suffix: str = ".json") -> Path:
        return self.folder / kind / f"{name}{suffix}"
