"""Stored runs, read back and grouped by experiment and cell."""

import csv
import io
import json
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock

from slowwave.core.errors import InputError
from slowwave.core.storage import Arrays, PathLike, write_atomically
from slowwave.data.spelling import escape_formula
from slowwave.experiments.config.settings import flatten
from slowwave.experiments.results.published import Published
from slowwave.experiments.results.store import Store, run_name


@dataclass(frozen=True)
class StoredRun:
    store: Store
    name: str
    seed: int
    accuracy: float
    seconds: float
    summary: Mapping[str, Any]
    details: Mapping[str, Any]
    versions: Mapping[str, str]

    @property
    def arrays(self) -> Arrays:
        return self.store.arrays(self.name)


@dataclass
class CellResults:
    method: str
    settings: Mapping[str, Any]
    """Every setting, by its dotted name."""
    published: Published | None
    seeds: set[int] = field(default_factory=set)
    """Those asked for, finished or not."""
    runs: list[StoredRun] = field(default_factory=list)
    errors: dict[int, str] = field(default_factory=dict)

    @property
    def mean(self) -> float | None:
        return statistics.fmean(run.accuracy for run in self.runs) if self.runs else None

    @property
    def std(self) -> float | None:
        return statistics.stdev(run.accuracy for run in self.runs) if len(self.runs) > 1 else None


@dataclass
class Results:
    """One experiment's cells, over all the commands that wrote to the folder."""

    name: str
    protocol: str
    description: str
    reproduces: str
    cells: list[CellResults]
    named: list[str]

    @cached_property
    def shown(self) -> list[str]:
        """The settings that tell cells apart, and those that a reader must always see."""
        first = self.cells[0].settings
        keys = dict.fromkeys(key for cell in self.cells for key in cell.settings)
        varied = [k for k in keys if any(c.settings.get(k) != first.get(k) for c in self.cells)]
        unusual = ["score_on"] if first.get("score_on") == "validation" else []
        # A swept item of a list, such as thresholds.0, shows as the list.
        named = [key if key in keys else key.rpartition(".")[0] for key in self.named]
        return [key for key in dict.fromkeys([*named, *unusual, *varied]) if key in keys]

    def labels(self, cell: CellResults) -> dict[str, str]:
        return {key: as_text(cell.settings.get(key)) for key in self.shown}


def as_text(value: Any) -> str:
    """A setting as an experiment file spells it."""
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)


def load_results(folder: PathLike) -> list[Results]:
    store = Store(Path(folder))
    groups: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for plan in store.plans():
        groups.setdefault((plan["name"], plan["protocol"]), []).append(plan)
    if not groups and (winner := store.folder / "best.toml").exists():
        raise InputError(f"{folder} holds a search: see trials.csv, or slowwave run {winner}.")
    if not groups:
        raise InputError(f"{folder} holds no results. Make some with slowwave run --out {folder}.")
    return [_gather(store, plans) for plans in groups.values()]


def _gather(store: Store, plans: Sequence[Mapping[str, Any]]) -> Results:
    cells: dict[str, CellResults] = {}
    for plan in plans:
        for planned in plan["cells"]:
            figure = planned["published"] and Published(**planned["published"])
            settings = flatten(plan.get("settings", {}) | planned["settings"])
            new = CellResults(planned["method"], settings, figure)
            cells.setdefault(planned["key"], new).seeds.update(plan["seeds"])
    finished, failed = store.finished(), store.failed()
    kept = ("seed", "accuracy", "seconds", "summary", "details", "versions")
    for key, cell in cells.items():
        for seed in sorted(cell.seeds):
            name = run_name(key, seed)
            if name in finished:
                record = store.run(name)
                cell.runs.append(StoredRun(store, name, **{k: record[k] for k in kept}))
            elif name in failed:
                cell.errors[seed] = store.failure(name)["error"]
    last = plans[-1]
    named = [key for plan in plans for key in plan["shown"]]
    about = {key: last[key] for key in ("name", "protocol", "description", "reproduces")}
    return Results(**about, cells=list(cells.values()), named=named)


def write_results_csv(folder: Path) -> list[Results]:
    """One row per finished run. The lock keeps an older list from replacing a newer one."""
    with FileLock(folder / "checkpoints" / "results.lock"):
        stored = load_results(folder)
        rows = [
            {"experiment": results.name, "method": cell.method, "seed": run.seed}
            | {"accuracy": run.accuracy, **run.summary}
            | {key: cell.settings.get(key) for key in results.shown}
            | {"seconds": round(run.seconds, 3), "run": run.name}
            for results in stored
            for cell in results.cells
            for run in cell.runs
        ]
        text = to_csv(rows, first=("experiment", "method", "seed", "accuracy"))
        write_atomically(folder / "results.csv", text)
    return stored


def to_csv(rows: Sequence[Mapping[str, Any]], first: Iterable[str] = ()) -> str:
    """Rows as CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe.

    >>> print(to_csv([{"name": "=1+1", "change": -2.5}]), end="")
    name,change
    '=1+1,-2.5
    """

    def entry(value: Any) -> str:
        return escape_formula(value) if isinstance(value, str) else as_text(value)

    columns = list(dict.fromkeys([*first, *(key for row in rows for key in row)]))
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(entry, columns))
    writer.writerows([entry(row.get(key)) for key in columns] for row in rows)
    return text.getvalue()
