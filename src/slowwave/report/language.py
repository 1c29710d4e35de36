"""Pictures of an experiment on a language model."""

from collections.abc import Iterator
from statistics import fmean
from typing import Any

from slowwave.experiments.results.tables import CellResults, Results
from slowwave.report.lines import Line, line_picture
from slowwave.report.naming import Names
from slowwave.report.pictures import Picture


def pictures(results: Results) -> Iterator[Picture]:
    names = Names(results)
    groups = names.by_condition(cell for cell in results.cells if cell.runs)
    yield line_picture(
        "What is kept against what is undone",
        "Both are shares of what the plain fine-tune did to the loss on real held-out text: of its "
        "rise on WikiText, and of its fall on the task. The top right is best. Means over seeds.",
        {
            condition: [Line(names.short(cell), *points(cell)) for cell in cells]
            for condition, cells in groups.items()
        },
        nudged=False,  # Both axes are measured.
        xlabel="gain on the task kept (%)",
        ylabel="forgetting undone (%)",
    )


def points(cell: CellResults) -> Iterator[list[Any]]:
    """The shares kept, then those undone: one point for a method, and a curve for interpolation."""
    curves = [run.details.get("curve") or [run.summary] for run in cell.runs]
    for key in ("kept", "undone"):
        yield [fmean(point[key] for point in same) for same in zip(*curves, strict=True)]
