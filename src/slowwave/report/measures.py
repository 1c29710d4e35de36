"""The figures by which cells are judged: against each other, and against a paper."""

import math
import statistics
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from slowwave.experiments.results.tables import CellResults, Results, StoredRun

AGREEMENT = 3
AGREEMENT_NOTE = (
    f"A figure agrees if it is within {AGREEMENT} points of the published one, or within twice "
    "their combined uncertainty."
)


@dataclass(frozen=True)
class Measure:
    """A figure that each run has, in percent."""

    name: str
    of: Callable[[StoredRun], float]
    note: str = ""

    def mean(self, cell: CellResults) -> float:
        return statistics.fmean(map(self.of, cell.runs))

    def std(self, cell: CellResults) -> float | None:
        return statistics.stdev(map(self.of, cell.runs)) if len(cell.runs) > 1 else None


def _lesser_share(point: Mapping[str, Any]) -> float:
    return float(min(point["undone"], point["kept"]))


def _best_point(run: StoredRun) -> Mapping[str, Any]:
    points: list[Mapping[str, Any]] = run.details.get("curve") or [run.summary]
    return max(points, key=_lesser_share)


ACCURACY = Measure("accuracy", lambda run: run.accuracy)
LAST_TENTH = Measure(
    "accuracy",
    lambda run: run.summary.get("last_tenth_accuracy", run.accuracy),
    "Single epochs swing, so a run with repeats is judged by its last tenth of the epochs.",
)
UNDONE = Measure("undone", lambda run: _best_point(run)["undone"])
KEPT = Measure("kept", lambda run: _best_point(run)["kept"])
LESSER_SHARE = Measure(
    "score",
    lambda run: _lesser_share(_best_point(run)),
    "The score is the lesser of two shares: of the forgetting that is undone, and of the gain on "
    "the task that is kept. Interpolation counts with the best point of its curve.",
)


def measures(results: Results) -> list[Measure]:
    """What the tables show. Cells are ranked by the first."""
    if results.protocol == "language":
        return [LESSER_SHARE, UNDONE, KEPT]
    if any("last_tenth_accuracy" in run.summary for cell in results.cells for run in cell.runs):
        return [LAST_TENTH, Measure("last epoch", ACCURACY.of)]
    return [ACCURACY]


def mean_of(cell: CellResults, key: str) -> float | None:
    values = [run.summary[key] for run in cell.runs if run.summary.get(key) is not None]
    return statistics.fmean(values) if values else None


def agrees(cell: CellResults, measure: Measure) -> bool | None:
    """Whether a cell agrees with its published figure, if it has one and has run."""
    if not (cell.published and cell.runs):
        return None
    error = (measure.std(cell) or 0) / math.sqrt(len(cell.runs))
    allowed = max(AGREEMENT, 2 * math.hypot(error, cell.published.std or 0))
    return abs(measure.mean(cell) - cell.published.accuracy) <= allowed


@dataclass(frozen=True)
class Difference:
    """A cell's figure minus the baseline's, seed by seed, with a 95% t interval."""

    baseline: CellResults
    n: int
    mean: float
    interval: tuple[float, float] | None


def paired_difference(
    cell: CellResults, baseline: CellResults, measure: Measure = ACCURACY
) -> Difference | None:
    from scipy.special import stdtrit

    by_seed = {run.seed: measure.of(run) for run in baseline.runs}
    gaps = [measure.of(run) - by_seed[run.seed] for run in cell.runs if run.seed in by_seed]
    if not gaps:
        return None
    n, mean = len(gaps), statistics.fmean(gaps)
    if n == 1:
        return Difference(baseline, n, mean, None)
    half = float(stdtrit(n - 1, 0.975)) * statistics.stdev(gaps) / math.sqrt(n)
    return Difference(baseline, n, mean, (mean - half, mean + half))
