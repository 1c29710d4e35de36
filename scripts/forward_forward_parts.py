"""The manual's tables and pictures from results/forward-forward."""

import statistics
from dataclasses import replace

from images import image
from reference_parts import markdown
from result_parts import RESULTS

from slowwave.experiments.results.tables import load_results
from slowwave.report.forward_forward import by_epoch
from slowwave.report.lines import PERCENT, line_picture


def _cells(name=None, folder="forward-forward", **settings):
    return [
        cell
        for results in load_results(RESULTS / folder)
        for cell in results.cells
        if cell.runs and name in (None, results.name)
        if all(cell.settings.get(key) == value for key, value in settings.items())
    ]


def _late(cell):
    late = [run.summary["last_tenth_accuracy"] for run in cell.runs]
    spread = f" ± {statistics.stdev(late):.1f}" if len(late) > 1 else ""
    return f"{statistics.fmean(late):.1f}{spread}"


def caffeine_controls():
    """Each loss with and without negatives while awake."""
    rows, columns = {}, {}
    for cell in _cells("ff-caffeine-controls", budget="narrow"):
        settings = cell.settings
        waking = settings["waking_negatives"] or settings.get("rule.paired")
        row = rows.setdefault((f"`{cell.method}`", "yes" if waking else "no"), [])
        row.append(f"{_late(cell)} ({cell.runs[0].summary['negative_passes']:,})")
        columns["{data}, awake {awake}".format_map(settings)] = None
    header = ["Loss", "Negatives while awake", *columns]
    return markdown(header, [[*name, *row] for name, row in rows.items()])


def tracking(method, epochs):
    """A narrow run's goodness and accuracy beside those of the 500-wide network."""
    rows = []
    for epoch in sorted({1, (1 + int(epochs)) // 2, int(epochs)}):
        for width in (500, 16):
            cells = _cells(folder="forward-forward-wide", repeats=50)
            (cell,) = (
                c for c in cells if (c.method, c.settings.get("narrow", 500)) == (method, width)
            )
            point = cell.runs[0].details["history"][epoch - 1]
            goodness = [", ".join(f"{g:.2f}" for g in point[k]) for k in ("positive", "negative")]
            rows.append([f"{epoch}", f"{width}", *goodness, f"{point['accuracy']:.1f}"])
    header = ["Epoch", "Neurons", "Positive goodness, by layer", "Negative", "Accuracy (%)"]
    return markdown(header, rows)


def curves():
    """Accuracy by epoch: the paper's Figures 2 and 5, and its headline cell."""
    chosen = {
        "Fashion-MNIST, awake 32": _cells("ff-activation-curves", awake=32),
        "Fashion-MNIST, awake 128": _cells("ff-activation-curves", awake=128),
        "MNIST, awake 16": _cells("ff-table-4", data="mnist", awake=16),
        "MNIST, awake 64": _cells("ff-table-5", data="mnist", awake=64),
    }
    panels = {
        title: lines
        for title, cells in chosen.items()
        if (lines := [_curve(cell) for cell in cells if cell.settings["budget"] == "narrow"])
    }
    picture = line_picture("", "", panels, xlabel="epoch", **PERCENT)
    path = image(picture, "forward-forward-curves")
    return f"![Accuracy by epoch]({path})\n\nCrosses mark the paper's figures after 500 epochs.\n"


def _curve(cell):
    line = by_epoch(cell.settings.get("rule.activation") or cell.method, cell)
    theirs = [None] * (len(line.x) - 1) + [cell.published and cell.published.accuracy]
    return replace(line, published=theirs)
