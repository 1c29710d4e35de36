"""The pictures of a Forward-Forward experiment."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from matplotlib.ticker import LogLocator, StrMethodFormatter
from numpy.typing import NDArray

from slowwave.experiments.results.tables import CellResults, Results
from slowwave.report.lines import PERCENT, Line, line_picture
from slowwave.report.measures import LAST_TENTH
from slowwave.report.naming import Names, grouped
from slowwave.report.pictures import DASHES, NEGATIVE, POSITIVE, Panel, Pen, Picture

MAX_INSPECTED = 6
SCHEDULE = ("data", "awake", "asleep", "unseparated")
OWN_NETWORKS = ("homeostatic", "groups")
ACTIVITY = {
    "positive data, before training": Pen(POSITIVE, dashes=DASHES[2], width=4),
    "negative data, before training": Pen(NEGATIVE, dashes=DASHES[2]),
    "positive data, after training": Pen(POSITIVE, width=4),
    "negative data, after training": Pen(NEGATIVE),
}

Cells = Sequence[CellResults]


def pictures(results: Results) -> Iterator[Picture]:
    names, cells = Names(results), [cell for cell in results.cells if cell.runs]
    phased = [cell for cell in cells if not cell.settings["unseparated"]]
    if len({cell.settings["awake"] for cell in phased}) > 1:
        yield _against_waking(names, phased)
    yield _by_epoch(names, cells)
    yield from _samples(cells)
    most_deprived = {c.method: c for c in sorted(cells, key=lambda c: c.settings["awake"])}
    for cell in islice(most_deprived.values(), MAX_INSPECTED):
        yield _activity(names, cell)


def _against_waking(names: Names, cells: Cells) -> Picture:
    def line(name: str, some: Cells) -> Line:
        some = sorted(some, key=lambda cell: cell.settings["awake"])
        theirs = [cell.published.accuracy if cell.published else np.nan for cell in some]
        awake = [cell.settings["awake"] for cell in some]
        return Line(name, awake, [LAST_TENTH.mean(cell) for cell in some], published=theirs)

    def in_doublings(axes: Any) -> None:
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_locator(LogLocator(base=2, numticks=9))
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.minorticks_off()

    panels = {
        data: [line(*pair) for pair in grouped(some, lambda c: names.full(c, SCHEDULE)).items()]
        for data, some in grouped(cells, lambda cell: cell.settings["data"]).items()
    }
    caption = "Means over seeds."
    if any(cell.published for cell in cells):
        caption += " Crosses are published figures, at the paper's budget."
    title, caption = "Accuracy against the waking period", caption + _networks_note(cells)
    return line_picture(title, caption, panels, in_doublings, xlabel="batches awake", **PERCENT)


def by_epoch(name: str, cell: CellResults) -> Line:
    histories = [run.details["history"] for run in cell.runs]
    epochs = np.array([point["epoch"] for point in histories[0]])
    curve = np.mean([[point["accuracy"] for point in each] for each in histories], axis=0)
    if _ends_in_a_mean(cell):
        # Every epoch of the last tenth is scored, and drawn one by one they would be a scribble.
        early = epochs <= epochs[-1] - math.ceil(epochs[-1] / 10)
        return Line(name, [*epochs[early], epochs[-1]], [*curve[early], LAST_TENTH.mean(cell)])
    return Line(name, epochs, curve)


def _ends_in_a_mean(cell: CellResults) -> bool:
    return "last_tenth_accuracy" in cell.runs[0].summary


def _by_epoch(names: Names, cells: Cells) -> Picture:
    def title(cell: CellResults) -> str:
        phases = "unseparated" if cell.settings["unseparated"] else "awake {awake}, asleep {asleep}"
        return ("{data}, " + phases).format_map(cell.settings)

    panels = {
        schedule: [by_epoch(names.full(cell, SCHEDULE), cell) for cell in some]
        for schedule, some in grouped(cells, title).items()
    }
    caption = "Means over seeds."
    if any(map(_ends_in_a_mean, cells)):
        caption += " With repeats, the last point is the mean over the last tenth of the epochs."
    caption += _networks_note(cells)
    return line_picture("Accuracy by epoch", caption, panels, xlabel="epoch", **PERCENT)


def _samples(cells: Cells) -> Iterator[Picture]:
    def draw(images: NDArray[Any], axes: Any) -> None:
        axes.imshow(np.hstack(list(images.mean(axis=1))), cmap="gray", interpolation="none")
        axes.set_axis_off()

    # The other rules' networks do not take their input as an image.
    overwritten = [cell for cell in cells if cell.method not in OWN_NETWORKS]
    sources = grouped(overwritten, lambda cell: "{data}, {negatives}".format_map(cell.settings))
    panels = []
    for source, some in sources.items():
        stored = (cell.runs[0].arrays for cell in some)
        if images := next((each for each in stored if "negative" in each), None):
            kinds = ("positive", "negative")
            panels += [Panel(f"{source}: {k}", partial(draw, images[k]), 55) for k in kinds]
    if panels:
        caption = "As the first layer gets them. A bright pixel in the top row is the label."
        yield Picture("Positive and negative samples", caption, panels)


def _activity(names: Names, cell: CellResults) -> Picture:
    stages: Mapping[str, Mapping[str, list[list[float]]]] = cell.runs[0].details["activity"]

    def draw(depth: int, axes: Any) -> None:
        # The wide positive line lies below the thin negative one, and shows where they are equal.
        for stage in ("before", "after"):
            for kind, layers in sorted(stages[stage].items(), reverse=True):
                pen = ACTIVITY[f"{kind} data, {stage} training"]
                axes.plot(np.linspace(0, 100, len(layers[depth])), layers[depth], **pen.arguments())
        axes.set(xlabel="neurons by activity (percentile)", ylabel="activity")

    depths = range(len(stages["after"]["positive"]))
    panels = [Panel(f"layer {depth + 1}", partial(draw, depth), 190) for depth in depths]
    caption = (
        "Each neuron's root mean square activity on up to 512 training samples, and on negatives "
        f"made from them (seed {cell.runs[0].seed})."
    )
    return Picture(f"Activity of each layer: {names.brief(cell)}", caption, panels, ACTIVITY)


def _networks_note(cells: Cells) -> str:
    own = [rule for rule in OWN_NETWORKS if any(cell.method == rule for cell in cells)]
    return "".join(f" The {rule} rule has a different network from the papers'." for rule in own)
