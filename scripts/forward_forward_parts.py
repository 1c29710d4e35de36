"""The manual's tables and pictures from results/forward-forward."""

import statistics

import matplotlib
import numpy as np
from reference_parts import markdown
from result_parts import RESULTS, ROOT

from slowwave.core.storage import write_atomically
from slowwave.experiments.results.tables import load_results
from slowwave.report.pictures import STYLE, Picture, panels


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


def _history(cell, key):
    return np.mean([[point[key] for point in run.details["history"]] for run in cell.runs], 0)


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
    chosen = {
        title: narrow
        for title, cells in chosen.items()
        if (narrow := [cell for cell in cells if cell.settings["budget"] == "narrow"])
    }
    with matplotlib.rc_context(STYLE):
        figure, grid = panels(len(chosen), columns=len(chosen), size=(3.6, 3))
        for axes, (title, cells) in zip(grid, chosen.items(), strict=True):
            for cell in cells:
                epochs, label = _history(cell, "epoch"), cell.settings.get("rule.activation")
                (line,) = axes.plot(epochs, _history(cell, "accuracy"), label=label or cell.method)
                if cell.published:
                    axes.plot(1.05 * epochs[-1], cell.published.accuracy, "<", c=line.get_color())
            axes.set(title=title, xlabel="epoch", ylabel="accuracy (%)", ylim=(0, 100))
            axes.legend(loc="upper left", ncols=2, columnspacing=1)
        path = "images/forward-forward-curves.png"
        write_atomically(ROOT / "docs" / path, Picture("", "", figure).png())
    return f"![Accuracy by epoch]({path})\n\nTriangles mark the paper's figures after 500 epochs.\n"
