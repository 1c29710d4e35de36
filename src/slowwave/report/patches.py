"""Pictures of the four-pictures experiment."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slowwave.experiments.results.tables import CellResults, Results
from slowwave.report.lines import PERCENT, Line, line_picture
from slowwave.report.measures import mean_of
from slowwave.report.naming import Names, grouped
from slowwave.report.pictures import SIGNED, Panel, Picture

SIDE = 10
SCORES = {"the old pictures, A and B": "old_accuracy", "the new pictures, C and D": "new_accuracy"}


def pictures(results: Results) -> Iterator[Picture]:
    names, cells = Names(results), [cell for cell in results.cells if cell.runs]
    if len({cell.settings["overlap"] for cell in cells}) > 1:
        yield _by_overlap(names, cells)
    if slept := [cell for cell in cells if cell.method == "spike-replay"]:
        yield _weights(names, min(slept, key=lambda cell: abs(cell.settings["overlap"] - 13)))


def _by_overlap(names: Names, cells: Sequence[CellResults]) -> Picture:
    in_order = sorted(cells, key=lambda cell: cell.settings["overlap"])
    curves = grouped(in_order, lambda cell: names.full(cell, ["overlap"]))
    panels = {
        title: [
            Line(name, *np.array([(c.settings["overlap"], mean_of(c, key)) for c in curve]).T)
            for name, curve in curves.items()
        ]
        for title, key in SCORES.items()
    }
    title = "Old and new pictures, by overlap"
    return line_picture(title, "Means over seeds.", panels, xlabel="shared cells", **PERCENT)


def _weights(names: Names, cell: CellResults) -> Picture:
    run = cell.runs[0]
    weights = run.arrays["weights"]
    panels = [
        Panel(f"after {stage}", partial(_draw_outputs, rows / np.abs(weights).max()), 110)
        for stage, rows in zip(run.details["stages"], weights, strict=True)
    ]
    caption = (
        f"Each output's connections, for seed {run.seed} of {names.full(cell)}. "
        "The shared cells are in the middle, and each picture's own are in its corner."
    )
    return Picture("Weights before and after sleep", caption, panels, scale=SIGNED)


def _draw_outputs(weights: NDArray[np.float32], axes: Any) -> None:
    squares = weights.reshape(-1, SIDE, SIDE)
    framed = np.pad(squares, ((0, 0), (0, 0), (0, 1)), constant_values=np.nan)
    SIGNED.show(axes, np.hstack(list(framed)), -1, 1)
    axes.set_xticks((SIDE + 1) * np.arange(len(squares)) + (SIDE - 1) / 2, list("ABCD"))
    axes.set(yticks=[], frame_on=False)
    axes.tick_params(length=0)
