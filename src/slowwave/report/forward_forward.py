"""The pictures of a Forward-Forward experiment."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from slowwave.experiments.results.tables import CellResults, Results
from slowwave.report.pictures import COLOURS, Picture, panels

MAX_PANELS = 18
MAX_INSPECTED = 6
DASHES = ("-", "--", ":", "-.")
KINDS = {"positive": COLOURS[1], "negative": COLOURS[0]}
SCHEDULE = ("awake", "asleep")

Cells = Sequence[CellResults]


def pictures(results: Results) -> Iterator[Picture]:
    cells = [cell for cell in results.cells if cell.runs]
    yield from _against_waking(results, [c for c in cells if not c.settings["unseparated"]])
    yield _by_epoch(results, cells)
    yield from _samples(cells)
    most_deprived = {c.method: c for c in sorted(cells, key=lambda c: c.settings["awake"])}
    for cell in islice(most_deprived.values(), MAX_INSPECTED):
        yield _activity(results, cell)


def _against_waking(results: Results, cells: Cells) -> Iterator[Picture]:
    periods = sorted({cell.settings["awake"] for cell in cells})
    if len(periods) < 2:
        return
    name = _namer(results, cells, ("data", *SCHEDULE))
    sets = _grouped(cells, lambda cell: cell.settings["data"])
    styles = _styles(map(name, cells))
    figure, all_axes = panels(len(sets), size=(4.2, 3.2))
    for axes, (data, some) in zip(all_axes, sets.items(), strict=True):
        for line, points in _grouped(some, name).items():
            points.sort(key=lambda cell: cell.settings["awake"])
            awake = [cell.settings["awake"] for cell in points]
            axes.plot(awake, [cell.mean for cell in points], marker="o", ms=4, **styles[line])
            theirs = [cell.published.accuracy if cell.published else np.nan for cell in points]
            axes.plot(awake, theirs, "x", color=styles[line]["color"])
        axes.set_xscale("log", base=2)
        axes.set_xticks(periods, map(str, periods))
        axes.minorticks_off()
        axes.set(title=data, xlabel="batches awake", ylabel="accuracy (%)", ylim=(0, 101))
    _legend(figure)
    caption = "Dots are means over seeds. Crosses are published figures, at the paper's budget."
    yield Picture("Accuracy against the waking period", caption + _groups_note(cells), figure)


def _by_epoch(results: Results, cells: Cells) -> Picture:
    def title(cell: CellResults) -> str:
        phases = "unseparated" if cell.settings["unseparated"] else "awake {awake}, asleep {asleep}"
        return ("{data}, " + phases).format_map(cell.settings)

    name = _namer(results, cells, ("data", "unseparated", *SCHEDULE))
    schedules = _grouped(cells, title)
    styles = _styles(map(name, cells))
    figure, all_axes = panels(min(len(schedules), MAX_PANELS), size=(3.4, 2.8))
    for axes, (schedule, some) in zip(all_axes, schedules.items(), strict=False):
        for cell in some:
            histories = [run.details["history"] for run in cell.runs]
            curve = np.mean([[point["accuracy"] for point in each] for each in histories], axis=0)
            epochs = [point["epoch"] for point in histories[0]]
            axes.plot(epochs, curve, marker=".", **styles[name(cell)])
        axes.locator_params(axis="x", integer=True)
        axes.set(title=schedule, xlabel="epoch", ylabel="accuracy (%)", ylim=(0, 101))
    _legend(figure)
    caption = "Means over seeds." + _groups_note(cells)
    if len(schedules) > MAX_PANELS:
        caption += f" These are the first {MAX_PANELS} of {len(schedules)} schedules."
    return Picture("Accuracy by epoch", caption, figure)


def _samples(cells: Cells) -> Iterator[Picture]:
    # The other rules' networks do not take their input as an image.
    overwritten = [cell for cell in cells if cell.method not in ("homeostatic", "groups")]
    sources = _grouped(overwritten, lambda cell: "{data}, {negatives}".format_map(cell.settings))
    for source, some in sources.items():
        stored = (cell.runs[0].arrays for cell in some)
        if not (images := next((each for each in stored if "negative" in each), None)):
            continue
        figure, all_axes = panels(2, columns=1, size=(7, 1.2))
        for axes, kind in zip(all_axes, KINDS, strict=True):
            strip = np.concatenate(list(images[kind].mean(axis=1)), axis=1)
            axes.imshow(strip, cmap="gray")
            axes.set_title(kind)
            axes.set_axis_off()
        caption = "As the first layer gets them. A bright pixel in the top row is the label."
        yield Picture(f"Positive and negative samples: {source}", caption, figure)


def _activity(results: Results, cell: CellResults) -> Picture:
    stages = cell.runs[0].details["activity"]
    figure, all_axes = panels(len(stages["after"]["positive"]))
    for depth, axes in enumerate(all_axes):
        for stage, dash in (("before", ":"), ("after", "-")):
            for kind, layers in stages[stage].items():
                ranks = np.linspace(0, 100, len(layers[depth]))
                axes.plot(ranks, layers[depth], dash, color=KINDS[kind], label=f"{kind}, {stage}")
        axes.set(title=f"layer {depth + 1}", xlabel="neurons by activity (percentile)")
    all_axes[0].set_ylabel("root mean square activity")
    _legend(figure)
    caption = (
        "Each neuron's activity on up to 512 training samples and on negatives made from them, "
        f"before and after training (seed {cell.runs[0].seed})."
    )
    name = _namer(results, results.cells, ())(cell)
    return Picture(f"Activity of each layer: {name}", caption, figure)


def _namer(results: Results, cells: Cells, known: Sequence[str]) -> Callable[[CellResults], str]:
    """Names a cell by its method and whatever else sets it apart from that method's cells."""

    def name(cell: CellResults) -> str:
        peers = [other for other in cells if other.method == cell.method]
        varied = [
            f"{key.removeprefix('rule.')} {text}"
            for key, text in results.labels(cell).items()
            if text and key not in known
            if any(peer.settings.get(key) != cell.settings.get(key) for peer in peers)
        ]
        return ", ".join([cell.method, *varied])

    return name


def _grouped(cells: Cells, key: Callable[[CellResults], str]) -> dict[str, list[CellResults]]:
    groups = defaultdict(list)
    for cell in cells:
        groups[key(cell)].append(cell)
    return groups


def _styles(names: Iterable[str]) -> dict[str, dict[str, Any]]:
    return {
        name: {
            "label": name,
            "color": COLOURS[index % len(COLOURS)],
            "linestyle": DASHES[index // len(COLOURS) % len(DASHES)],
        }
        for index, name in enumerate(dict.fromkeys(names))
    }


def _legend(figure: Any) -> None:
    """One legend below all panels, with room made for it."""
    lines = {line.get_label(): line for axes in figure.axes for line in axes.lines}
    named = {name: line for name, line in lines.items() if not name.startswith("_")}
    width, height = figure.get_size_inches()
    entry = 0.6 + 0.07 * max(map(len, named))
    width = max(width, entry)
    columns = int(width / entry)
    figure.set_size_inches(width, height + 0.2 * -(-len(named) // columns))
    figure.legend(named.values(), named, loc="outside lower center", ncols=columns)


def _groups_note(cells: Cells) -> str:
    if any(cell.method == "groups" for cell in cells):
        return " The groups rule is a different network: the label is not in its input."
    return ""
