"""What a linear probe finds in each layer, before and after the last night."""

from collections.abc import Iterator

import numpy as np

from slowwave.experiments.results.tables import Results
from slowwave.report.lines import Line, line_picture
from slowwave.report.naming import Names
from slowwave.report.pictures import Picture


def pictures(results: Results) -> Iterator[Picture]:
    names = Names(results)
    cells = [c for c in results.cells if c.runs and c.runs[0].details.get("probes_after")]
    panels: dict[str, list[Line]] = {}
    for condition, some in names.by_condition(cells).items():
        for cell in some:
            slept = cell.runs[0].details["nights"][-1] is not None
            for moment in ("before", "after") if slept else ("after",):
                scores = np.array([run.details[f"probes_{moment}"] for run in cell.runs])
                name = names.short(cell) + (f", {moment} the night" if slept else "")
                line = Line(name, range(scores.shape[1]), scores.mean(0), scores.std(0))
                panels.setdefault(condition, []).append(line)
    if panels:
        yield line_picture(
            "Linear probes",
            "A ridge classifier fitted to old data in each layer. Means and standard deviations.",
            panels,
            xlabel="layer (0 is the input)",
            ylabel="accuracy on old classes (%)",
        )
