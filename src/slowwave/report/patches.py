"""Pictures of the four-pictures experiment."""

from collections.abc import Iterator

import numpy as np

from slowwave.experiments.results.tables import CellResults, Results
from slowwave.report.overview import cell_name
from slowwave.report.pictures import Picture, panels


def pictures(results: Results) -> Iterator[Picture]:
    cells = [cell for cell in results.cells if cell.runs]
    if len({cell.settings["overlap"] for cell in cells}) > 1:
        yield _by_overlap(results, cells)
    if slept := [cell for cell in cells if cell.method == "spike-replay"]:
        yield _weights(results, min(slept, key=lambda cell: abs(cell.settings["overlap"] - 13)))


def _by_overlap(results: Results, cells: list[CellResults]) -> Picture:
    curves: dict[str, list[CellResults]] = {}
    for cell in sorted(cells, key=lambda cell: cell.settings["overlap"]):
        others = [f"{k} {v}" for k, v in results.labels(cell).items() if k != "overlap"]
        curves.setdefault(", ".join([cell.method, *others]), []).append(cell)
    figure, (old, new) = panels(2, size=(4, 3))
    for axes, key, title in (old, "old_accuracy", "A and B"), (new, "new_accuracy", "C and D"):
        for name, curve in curves.items():
            means = [np.mean([run.summary[key] for run in cell.runs]) for cell in curve]
            axes.plot([cell.settings["overlap"] for cell in curve], means, "o-", label=name)
        axes.set(title=title, xlabel="shared cells", ylabel="accuracy (%)", ylim=(-3, 103))
    figure.legend(*old.get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return Picture("Old and new pictures, by overlap", "Means over the seeds.", figure)


def _weights(results: Results, cell: CellResults) -> Picture:
    run = cell.runs[0]
    weights = run.arrays["weights"]
    limit = np.abs(weights).max()
    figure, grid = panels(4 * len(weights), columns=4, size=(1.8, 1.8))
    titles = [f"{name}, after {stage}" for stage in run.details["stages"] for name in "ABCD"]
    for axes, cells, title in zip(grid, weights.reshape(-1, 10, 10), titles, strict=True):
        image = axes.imshow(cells, cmap="RdBu", vmin=-limit, vmax=limit)
        axes.set(title=title, xticks=[], yticks=[])
    figure.colorbar(image, ax=grid, shrink=0.6, label="weight")
    caption = (
        f"Each output's connections ({cell_name(results, cell)}, seed {run.seed}). "
        "The shared cells are in the middle, and each picture's own are in its corner."
    )
    return Picture("Weights before and after sleep", caption, figure)
