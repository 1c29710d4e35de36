"""Results as rows of text and numbers, for the terminal, the page and the exports."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rich import filesize

from slowwave.experiments.about import Role, about
from slowwave.experiments.results.tables import CellResults, Results
from slowwave.report.measures import (
    ACCURACY,
    AGREEMENT_NOTE,
    Difference,
    Measure,
    agrees,
    mean_of,
    measures,
    paired_difference,
)
from slowwave.report.naming import Names, spelled

MARKED = (Role.LOWER_BOUND, Role.UPPER_BOUND, Role.CONTROL)


@dataclass(frozen=True)
class TextTable:
    title: str
    header: list[str]
    rows: list[list[str]]
    text_columns: int
    """How many columns, from the left, hold names; the rest hold figures."""
    notes: list[str]


@dataclass(frozen=True)
class Figures:
    """Columns of figures for some cells, which are yet to be named."""

    cells: Sequence[CellResults]
    columns: dict[str, list[str]]
    notes: list[str]

    def rows(self) -> list[tuple[CellResults, dict[str, str]]]:
        """Without the columns that are empty throughout."""
        filled = {name: column for name, column in self.columns.items() if any(column)}
        return [
            (cell, {name: column[row] for name, column in filled.items()})
            for row, cell in enumerate(self.cells)
        ]


def spread(mean: float, std: float | None) -> str:
    return f"{mean:.2f}" if std is None else f"{mean:.2f} ± {std:.2f}"


def score_figures(results: Results) -> Figures:
    cells, shown = results.cells, measures(results)
    columns = {
        f"{measure.name} (%)": [
            spread(measure.mean(cell), measure.std(cell)) if cell.runs else "" for cell in cells
        ]
        for measure in shown
    }
    first = next(iter(columns))
    columns[first] = [text or _status(c) for c, text in zip(cells, columns[first], strict=True)]
    columns["n"] = list(map(_count, cells))
    columns["published"] = list(map(_published, cells))
    verdicts = {True: "agrees", False: "differs", None: ""}
    columns["verdict"] = [verdicts[agrees(cell, shown[0])] for cell in cells]
    if any(mean_of(cell, "bytes_kept") for cell in cells):
        columns["bytes kept"] = [_bytes_kept(results.protocol, cell) for cell in cells]
    if any(counts := [mean_of(cell, "negative_passes") for cell in cells]):
        columns["negative batches"] = ["" if n is None else f"{n:,.0f}" for n in counts]
    spreads = any(len(cell.runs) > 1 for cell in cells)
    notes = ["Mean ± standard deviation over n seeds." if spreads else "n counts the seeds."]
    notes.append(shown[0].note)
    if any(columns["verdict"]):
        notes.append(AGREEMENT_NOTE)
    if any(cell.published and cell.published.second_hand for cell in cells):
        notes.append("* Second-hand: quoted from the paper by another work.")
    return Figures(cells, columns, list(filter(None, notes)))


def _count(cell: CellResults) -> str:
    done, planned = len(cell.runs), len(cell.seeds)
    return f"{done} of {planned}" if done < planned else f"{done}"


def _bytes_kept(protocol: str, cell: CellResults) -> str:
    if (kept := mean_of(cell, "bytes_kept")) is None:
        return ""
    if about(protocol, cell.method).role == Role.UPPER_BOUND:
        return "all the data"
    return filesize.decimal(round(kept)) if kept else "0"


def _published(cell: CellResults) -> str:
    figure = cell.published
    return spread(figure.accuracy, figure.std) + "*" * figure.second_hand if figure else ""


def _status(cell: CellResults) -> str:
    if not cell.runs:
        return "failed" if cell.errors else "not run"
    return "finished" if len(cell.runs) == len(cell.seeds) else "partly run"


def differences(
    results: Results, baseline: str | None = None, measure: Measure = ACCURACY
) -> list[Difference | None]:
    """For each cell, its difference from the likest baseline cell of the same condition."""
    baseline, names = baseline or results.cells[0].method, Names(results)
    candidates: dict[str, list[CellResults]] = {}
    for cell in results.cells:
        if cell.method == baseline and cell.runs:
            candidates.setdefault(names.condition(cell), []).append(cell)

    def difference(cell: CellResults) -> Difference | None:
        if cell.method == baseline or not (some := candidates.get(names.condition(cell))):
            return None
        own = results.labels(cell).items()
        likest = max(some, key=lambda other: len(own & results.labels(other).items()))
        return paired_difference(cell, likest, measure)

    return list(map(difference, results.cells))


def difference_figures(results: Results, baseline: str | None = None) -> Figures | None:
    measure, names = measures(results)[0], Names(results)
    pairs = zip(results.cells, differences(results, baseline, measure), strict=True)
    if not (found := [(cell, gap) for cell, gap in pairs if gap]):
        return None
    cells, gaps = zip(*found, strict=True)
    columns = {
        "difference": [f"{gap.mean:+.2f}" for gap in gaps],
        "95% interval": [
            "{:+.2f} to {:+.2f}".format(*gap.interval) if gap.interval else "" for gap in gaps
        ],
        "n": [f"{gap.n}" for gap in gaps],
    }
    against = [names.short(gap.baseline) for gap in gaps]
    if len(set(against)) > 1:
        columns["against"] = against
    other = "the baseline" if "against" in columns else against[0]
    notes = [f"Each row's {measure.name} minus that of {other}, over the n seeds that both ran."]
    if any(columns["95% interval"]):
        notes.append("Intervals are Student's t, paired by seed.")
    if not all(columns["95% interval"]):
        notes.append("One seed gives no interval.")
    return Figures(cells, columns, notes)


def usual_note(names: Names) -> list[str]:
    return [f"Unless a row says otherwise: {spelled(names.usual)}."] if names.usual else []


def _text_table(title: str, results: Results, figures: Figures) -> TextTable:
    """The method comes first, and a setting has a column only if it has no usual value."""
    names, rows = Names(results), figures.rows()
    keys = [
        key
        for key in results.shown
        if key not in names.usual and any(c.settings.get(key) is not None for c in figures.cells)
    ]
    lines = [
        [names.full(cell, keys), *map(results.labels(cell).__getitem__, keys), *entries.values()]
        for cell, entries in rows
    ]
    notes = [*figures.notes, *usual_note(names)]
    methods = dict.fromkeys(cell.method for cell in figures.cells)
    for role in MARKED:
        if marked := [name for name in methods if about(results.protocol, name).role == role]:
            notes.append(f"{role.capitalize()}: {', '.join(marked)}.")
    return TextTable(title, ["method", *keys, *rows[0][1]], lines, 1 + len(keys), notes)


def accuracy_table(results: Results) -> TextTable:
    return _text_table(results.name, results, score_figures(results))


def difference_table(results: Results, baseline: str | None = None) -> TextTable | None:
    figures = difference_figures(results, baseline)
    return _text_table(f"{results.name}: differences", results, figures) if figures else None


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
                "against": gap and gap.baseline.method,
                "difference": gap and gap.mean,
                "difference_low": low,
                "difference_high": high,
                "difference_n": gap and gap.n,
            }
        )
    return rows
