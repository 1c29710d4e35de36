"""What a linear probe finds in each layer, before and after the last night."""

from collections.abc import Iterator

import numpy as np

from slowwave.experiments.results.tables import Results
from slowwave.report.overview import cell_name
from slowwave.report.pictures import Picture, legend, panels


def pictures(results: Results) -> Iterator[Picture]:
    cells = [c for c in results.cells if c.runs and c.runs[0].details.get("probes_after")]
    if not cells:
        return
    figure, (axes,) = panels(size=(6, 3.4))
    for cell in cells:
        slept = cell.runs[0].details["nights"][-1] is not None
        for moment in ("before", "after") if slept else ("after",):
            scores = np.array([run.details[f"probes_{moment}"] for run in cell.runs])
            layers = ["input", *(f"hidden {n}" for n in range(1, scores.shape[1]))]
            label = cell_name(results, cell) + (f", {moment} the night" if slept else "")
            axes.errorbar(layers, scores.mean(0), scores.std(0), fmt="o-", capsize=3, label=label)
    axes.set_ylabel("accuracy on old classes (%)")
    legend(figure, axes)
    caption = "A ridge classifier fitted to old data in each layer. Means and standard deviations."
    yield Picture("Linear probes", caption, figure)
