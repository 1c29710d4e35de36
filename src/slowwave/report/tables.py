"""Results as rows of text and numbers, for the terminal, the page and the exports."""

import math
import statistics
from collections import Counter
from dataclasses import dataclass
from typing import Any

from slowwave.experiments.results.tables import CellResults, Results, as_text


@dataclass(frozen=True)
class TextTable:
    title: str
    header: list[str]
    rows: list[list[str]]
    text_columns: int
    """How many columns, from the left, hold names; the rest hold figures."""
    notes: list[str]


def spread(mean: float, std: float | None) -> str:
    return f"{mean:.2f}" if std is None else f"{mean:.2f} ± {std:.2f}"


def accuracy_table(results: Results) -> TextTable:
    cells = results.cells
    header = [*results.shown, "method", "accuracy (%)", "n"]
    rows = [[*results.labels(cell).values(), cell.method, *_measured(cell)] for cell in cells]
    notes = ["Mean ± standard deviation over n seeds."]
    if any(cell.published for cell in cells):
        header.append("published")
        for row, cell in zip(rows, cells, strict=True):
            figure = cell.published
            mark = "*" if figure and figure.second_hand else ""
            row.append(spread(figure.accuracy, figure.std) + mark if figure else "")
    if any(cell.published and cell.published.second_hand for cell in cells):
        notes.append("* Second-hand: quoted from the paper by another work.")
    if any(run.summary.get("bytes_kept") for cell in cells for run in cell.runs):
        header.append("bytes kept")
        for row, cell in zip(rows, cells, strict=True):
            kept = mean_of(cell, "bytes_kept")
            row.append("" if kept is None else f"{kept:,.0f}")
    return TextTable(results.name, header, rows, len(results.shown) + 1, notes)


def mean_of(cell: CellResults, key: str) -> float | None:
    values = [run.summary[key] for run in cell.runs if run.summary.get(key) is not None]
    return statistics.fmean(values) if values else None


def _measured(cell: CellResults) -> tuple[str, str]:
    count = f"{len(cell.runs)}"
    if len(cell.runs) < len(cell.seeds):
        count += f" of {len(cell.seeds)}"
    return _status(cell) if cell.mean is None else spread(cell.mean, cell.std), count


@dataclass(frozen=True)
class Difference:
    """A cell's accuracy minus the baseline's, seed by seed, with a 95% t interval."""

    baseline: str
    n: int
    mean: float
    interval: tuple[float, float] | None


def paired_difference(cell: CellResults, baseline: CellResults) -> Difference | None:
    from scipy.special import stdtrit

    by_seed = {run.seed: run.accuracy for run in baseline.runs}
    gaps = [run.accuracy - by_seed[run.seed] for run in cell.runs if run.seed in by_seed]
    if not gaps:
        return None
    n, mean = len(gaps), statistics.fmean(gaps)
    if n == 1:
        return Difference(baseline.method, n, mean, None)
    half = float(stdtrit(n - 1, 0.975)) * statistics.stdev(gaps) / math.sqrt(n)
    return Difference(baseline.method, n, mean, (mean - half, mean + half))


def differences(results: Results, baseline: str | None = None) -> list[Difference | None]:
    """For each cell, its difference from the baseline method under the same settings."""
    baseline = baseline or results.cells[0].method
    # A setting that each method holds fixed is part of the method, not a condition to match.
    values = {
        (key, cell.method, text)
        for cell in results.cells
        for key, text in results.labels(cell).items()
    }
    conditions = {key for (key, _), count in Counter(v[:2] for v in values).items() if count > 1}
    labels = [
        tuple(as_text(cell.settings.get(key)) for key in conditions) for cell in results.cells
    ]
    pairs = list(zip(labels, results.cells, strict=True))
    baselines = {label: cell for label, cell in pairs if cell.method == baseline}
    return [
        paired_difference(cell, baselines[label])
        if cell.method != baseline and label in baselines
        else None
        for label, cell in pairs
    ]


def difference_table(results: Results, baseline: str | None = None) -> TextTable | None:
    rows = []
    for cell, gap in zip(results.cells, differences(results, baseline), strict=True):
        if gap:
            interval = "{:+.2f} to {:+.2f}".format(*gap.interval) if gap.interval else ""
            names = [*results.labels(cell).values(), cell.method, gap.baseline]
            rows.append([*names, f"{gap.mean:+.2f}", interval, f"{gap.n}"])
    if not rows:
        return None
    header = [*results.shown, "method", "against", "difference", "95% interval", "n"]
    note = "In points of accuracy, paired over the n seeds that both ran, with Student's t."
    return TextTable(f"{results.name}: paired differences", header, rows, len(header) - 3, [note])


def summary_rows(results: Results, baseline: str | None = None) -> list[dict[str, Any]]:
    """One row per cell, with numbers left as numbers."""
    rows = []
    for cell, gap in zip(results.cells, differences(results, baseline), strict=True):
        low, high = gap.interval if gap and gap.interval else (None, None)
        rows.append(
            {
                "experiment": results.name,
                "method": cell.method,
                **{key: cell.settings.get(key) for key in results.shown},
                "status": _status(cell),
                "mean": cell.mean,
                "std": cell.std,
                "n": len(cell.runs),
                "published": cell.published and cell.published.accuracy,
                "against": gap and gap.baseline,
                "difference": gap and gap.mean,
                "difference_low": low,
                "difference_high": high,
                "difference_n": gap and gap.n,
            }
        )
    return rows


def _status(cell: CellResults) -> str:
    if not cell.runs:
        return "failed" if cell.errors else "not run"
    return "finished" if len(cell.runs) == len(cell.seeds) else "partly run"
