"""The manual's tables and pictures from results/forward-forward."""

import statistics
from dataclasses import replace

import numpy as np
from images import image
from reference_parts import markdown
from result_parts import RESULTS

from slowwave.experiments.results.tables import load_results
from slowwave.report.forward_forward import by_epoch
from slowwave.report.lines import PERCENT, line_picture


def _cells(name, **settings):
    return [
        cell
        for results in load_results(RESULTS / "forward-forward")
        for cell in results.cells
        if cell.runs and results.name == name
        if all(cell.settings.get(key) == value for key, value in settings.items())
    ]


def _spread(values):
    spread = f" ± {statistics.stdev(values):.1f}" if len(values) > 1 else ""
    return f"{statistics.fmean(values):.1f}{spread}"


def _late(cell):
    return _spread([run.summary["last_tenth_accuracy"] for run in cell.runs])


def caffeine_controls():
    """Each loss with and without negatives while awake."""
    rows, columns = {}, {}
    for cell in _cells("ff-caffeine-controls", data="mnist", budget="narrow"):
        settings = cell.settings
        waking = settings["waking_negatives"] or settings.get("rule.paired")
        row = rows.setdefault((f"`{cell.method}`", "yes" if waking else "no"), [])
        row += [_late(cell), f"{cell.runs[0].summary['negative_passes']:,}"]
        columns[f"Awake {settings['awake']}"] = None
    header = ["Loss", "Negatives while awake"]
    header += [name for column in columns for name in (column, "Negative batches")]
    return markdown(header, [[*name, *row] for name, row in rows.items()])


def stand_in():
    """One cell on the papers' network and on narrow ones, averaged over spans of epochs."""
    rows, spans = [], [(1, 5), (6, 10), (11, 12)]
    for cell in _cells("ff-wide") + _cells("ff-stand-in"):
        scores = np.array([[p["accuracy"] for p in run.details["history"]] for run in cell.runs])
        parts = (scores[:, first - 1 : last] for first, last in spans)
        means = [_spread(part.mean(1)) if part.size else "not run" for part in parts]
        shape = cell.settings.get("narrow") or 500, cell.settings.get("rows") or 512
        rows.append([*map(str, shape), cell.runs[0].summary["products"], *means, f"{len(scores)}"])
    names = [f"Epochs {first} to {last}" for first, last in spans]
    return markdown(["Neurons", "Rows", "Products", *names, "Seeds"], rows)


def weighted_scale():
    """`weighted` with its losses as published, and a million times as large."""
    rows = []
    for cell in _cells("ff-weighted-scale"):
        settings = cell.settings
        alpha = settings.get("rule.alpha") or 1 / settings["awake"]
        goodness = cell.runs[0].details["history"][-1]["positive"][0]
        rows.append(
            [f"{alpha:,.10g}", f"{settings['rule.beta']:,.10g}", _late(cell), f"{goodness:.1g}"]
        )
    return markdown(
        ["`alpha`", "`beta`", "Accuracy (%)", "First layer's goodness at the end"], rows
    )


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
