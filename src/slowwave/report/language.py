"""Pictures of an experiment on a language model."""

from collections.abc import Iterator
from statistics import fmean
from typing import Any

from slowwave.experiments.results.tables import CellResults, Results
from slowwave.report.pictures import COLOURS, Picture, panels
from slowwave.report.tables import mean_of

MARKERS = "osD^v<>PX*"


def pictures(results: Results) -> Iterator[Picture]:
    groups: dict[str, list[CellResults]] = {}
    for cell in results.cells:
        if cell.runs:
            groups.setdefault(_title(results, cell), []).append(cell)
    methods = list(dict.fromkeys(cell.method for cell in results.cells))
    figure, grid = panels(len(groups), columns=2, size=(4.8, 4.2))
    handles = {}
    for axes, (title, cells) in zip(grid, groups.items(), strict=True):
        for cell in cells:
            index = methods.index(cell.method)
            style = {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index]}
            (handles[cell.method],) = axes.plot(*_points(cell), **style, markersize=6.5)
        axes.set(title=title, xlabel="gain on the task kept (%)", ylabel="forgetting undone (%)")
        axes.grid(alpha=0.25)
    figure.legend(handles.values(), handles, loc="outside upper center", ncols=2 + len(groups))
    caption = (
        "Both are shares of what the plain fine-tune did to the loss on real held-out text: of its "
        "rise on WikiText, and of its fall on the task. The top right is best. Means over seeds."
    )
    yield Picture("What is kept against what is undone", caption, figure)


def _title(results: Results, cell: CellResults) -> str:
    labels = results.labels(cell)
    others = [
        f"{k.rpartition('.')[2]} {v}" for k, v in labels.items() if k not in ("model", "tasks")
    ]
    name = f"{cell.settings['model'].rpartition('/')[2]} on {', '.join(cell.settings['tasks'])}"
    return "\n".join(filter(None, [name, ", ".join(others)]))


def _points(cell: CellResults) -> Iterator[list[Any]]:
    """One point for a method, and a curve for interpolation."""
    curves = [run.details["curve"] for run in cell.runs if "curve" in run.details]
    for key in ("kept", "undone"):
        means = [fmean(point[key] for point in points) for points in zip(*curves, strict=True)]
        yield means or [mean_of(cell, key)]
