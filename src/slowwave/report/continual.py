"""Pictures of continual learning: accuracy through the tasks, confusions, and what sleep moved."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.ticker import EngFormatter, MaxNLocator
from numpy.typing import NDArray
from rich.text import Text

from slowwave.experiments.results.tables import CellResults, Results
from slowwave.report import probes
from slowwave.report.lines import PERCENT, Line, draw_lines, line_picture, whole_numbers
from slowwave.report.measures import mean_of
from slowwave.report.naming import Names, grouped
from slowwave.report.pictures import COLOURS, DASHES, PALE, SIGNED, Panel, Pen, Picture, Scale

MAX_CELLS = 12
MAX_LAYERS = 6
MAX_LABELS = 20
LABEL_WIDTH = 14
NIGHT = 0.4
"""How much of the way to the next task a night takes up."""
SHARES = Scale(("#f7f7f7", "#1c2530"), "none of the true class", "all of it")
CURVES = {
    "earlier tasks": Pen(COLOURS[0], "o", width=2),
    "newest task": Pen(COLOURS[1], "s", DASHES[1]),
    "whole test set": Pen(COLOURS[6], "^", DASHES[2]),
}

Named = Sequence[tuple[str, CellResults]]


def pictures(results: Results) -> Iterator[Picture]:
    yield from probes.pictures(results)
    names = Names(results)
    finished = [cell for cell in results.cells if cell.runs and not cell.settings.get("probes")]
    cells = [(names.brief(cell), cell) for cell in finished[:MAX_CELLS]]
    cut = f" The first {MAX_CELLS} rows are shown." if len(finished) > MAX_CELLS else ""
    keeping = [cell for cell in finished if mean_of(cell, "bytes_kept")]
    if keeping and "memory.bytes" in results.shown:
        yield accuracy_against_bytes(names, keeping)
    if in_steps := [pair for pair in cells if len(pair[1].runs[0].details["nights"]) > 1]:
        yield through_the_tasks(in_steps, cut)
        yield task_by_task(in_steps, cut)
    if confused := [pair for pair in cells if pair[1].runs[0].details["confusion_after"]]:
        yield confusions(confused, cut)
    slept = {cell.method: (name, cell) for name, cell in cells if "weights" in cell.runs[0].details}
    for name, cell in slept.values():
        yield weights(name, cell)


def _mean(cell: CellResults, key: str) -> NDArray[np.float64]:
    return np.asarray(np.mean([run.details[key] for run in cell.runs], axis=0))


def _by_moment(cell: CellResults, key: str) -> NDArray[np.float64]:
    """Values after task 1, after night 1, after task 2, and so on."""
    both = np.stack([_mean(cell, f"{key}_before"), _mean(cell, f"{key}_after")], axis=1)
    return both.reshape(-1, *both.shape[2:])


def through_the_tasks(cells: Named, note: str = "") -> Picture:
    panels = [Panel(name, partial(_draw_curves, cell)) for name, cell in cells]
    caption = (
        "Means over seeds. Each shaded band is a night of sleep. The whole test set includes the "
        "tasks that are yet to come."
    )
    return Picture("Accuracy through the tasks", caption + note, panels, CURVES)


def _draw_curves(cell: CellResults, axes: Any) -> None:
    nights = cell.runs[0].details["nights"]
    rows = [2 * day + slept for day, n in enumerate(nights) for slept in range(1 + (n is not None))]
    days, slept = np.divmod(rows, 2)
    moments, by_task = 1 + days + NIGHT * slept, _by_moment(cell, "matrix")[rows]
    for day in days[slept == 1]:
        axes.axvspan(1 + day, 1 + day + NIGHT, color="#e9edf5", linewidth=0)
    earlier = [row[:day].mean() if day else np.nan for day, row in zip(days, by_task, strict=True)]
    newest, whole = by_task[range(len(rows)), days], _by_moment(cell, "accuracy")[rows]
    curves = np.stack([earlier, newest, whole])
    draw_lines(axes, [Line(n, moments, y) for n, y in zip(CURVES, curves, strict=True)], CURVES)
    axes.set(xlabel="after task", **PERCENT)
    whole_numbers(axes)


def task_by_task(cells: Named, note: str = "") -> Picture:
    scale = Scale(SHARES.colours, "0%", "100%")

    def draw(cell: CellResults, axes: Any) -> None:
        scores = _mean(cell, "matrix_after").T
        taught = np.where(np.triu(np.ones(scores.shape)), scores, np.nan)
        edge = len(scores) + 0.5
        scale.show(axes, taught, 0, 100, aspect="auto", extent=(0.5, edge, edge, 0.5))
        axes.set(xlabel="after task", ylabel="task")
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
        whole_numbers(axes)

    panels = [Panel(name, partial(draw, cell), 150) for name, cell in cells]
    caption = (
        "Each row follows one task from the time when it is taught, and fades as it is forgotten. "
        "Means over seeds, after the night if there is one."
    )
    return Picture("Accuracy on each task", caption + note, panels, scale=scale)


def confusions(cells: Named, note: str = "") -> Picture:
    panels = []
    for name, cell in cells:
        classes = len(cell.runs[0].details["classes"])
        height = max(270, 60 + 17 * classes) if classes <= MAX_LABELS else 300
        panels.append(Panel(name, partial(_draw_confusions, cell), height))
    caption = (
        "Each row shows the answers to one class after the last task, over all seeds. Right "
        "answers lie on the diagonal. A network that forgot answers with the last classes."
    )
    return Picture("Confusion matrices", caption + note, panels, scale=SHARES)


def _draw_confusions(cell: CellResults, axes: Any) -> None:
    counts, names = _mean(cell, "confusion_after"), cell.runs[0].details["classes"]
    shares = counts / counts.sum(axis=1, keepdims=True).clip(min=1e-9)
    SHARES.show(axes, shares, 0, 1, aspect="auto")
    numbers = range(len(names))
    if len(names) <= MAX_LABELS:
        labels = [name if name == f"{n}" else f"{_cut(name)}  {n}" for n, name in enumerate(names)]
        axes.set_yticks(numbers, labels)
    axes.set_xticks(numbers[:: math.ceil(len(names) / 10)])
    axes.set(xlabel="answer", ylabel="true class")


def _cut(name: str) -> str:
    text = Text(" ".join(name.split()))
    text.truncate(LABEL_WIDTH, overflow="ellipsis")
    return text.plain


def weights(name: str, cell: CellResults) -> Picture:
    run = cell.runs[0]
    layers, fields = run.details["weights"], run.arrays
    legend = {"before the night": Pen(PALE, width=8), "after it": Pen(COLOURS[2])}
    panels = [
        Panel(f"layer {number}: {layer['changed']:.0%} moved", partial(_draw_histogram, layer), 190)
        for number, layer in enumerate(layers, start=1)
    ][-MAX_LAYERS:]
    caption = f"The last night of seed {run.seed}."
    if fields:
        title = "incoming weights of the first-layer neurons that changed most"
        panels.append(Panel(title, partial(_draw_fields, fields), 130))
    scale = SIGNED if fields else None
    return Picture(f"Weights before and after sleep: {name}", caption, panels, legend, scale)


def _draw_histogram(layer: Mapping[str, Any], axes: Any) -> None:
    edges = np.linspace(layer["span"][0], layer["span"][1], len(layer["before"]) + 1)
    axes.stairs(layer["before"], edges, fill=True, color=PALE)
    axes.stairs(layer["after"], edges, color=COLOURS[2], linewidth=1.6)
    axes.set(xlabel="weight", ylabel="connections", yscale="log", ylim=(0.7, None))
    axes.xaxis.set_major_locator(MaxNLocator(4))
    axes.yaxis.set_major_formatter(EngFormatter(sep=""))
    axes.minorticks_off()


def _draw_fields(fields: Mapping[str, NDArray[Any]], axes: Any) -> None:
    both = np.stack([fields["fields_before"], fields["fields_after"]]).astype(np.float32)
    framed = np.pad(both, ((0, 0), (0, 0), (1, 1), (1, 1)), constant_values=np.nan)
    SIGNED.show(axes, np.block([list(row) for row in framed]), -1, 1)
    axes.set_yticks(framed.shape[2] * np.array([0.5, 1.5]), ["before", "after"])
    axes.set(xticks=[], frame_on=False)
    axes.tick_params(length=0)


def accuracy_against_bytes(names: Names, cells: Sequence[CellResults]) -> Picture:
    lines = []
    for name, some in grouped(cells, lambda cell: names.full(cell, ["memory.bytes"])).items():
        points = sorted((mean_of(cell, "bytes_kept"), cell.mean, cell.std or 0) for cell in some)
        lines.append(Line(name, *np.array(points).T))

    def in_decades(axes: Any) -> None:
        low, high = np.log10(axes.dataLim.intervalx)
        axes.set_xlim(10 ** np.floor(low - 0.05), 10 ** np.ceil(high + 0.05))
        axes.xaxis.get_major_locator().set_params(numticks=5)
        axes.xaxis.set_major_formatter(EngFormatter("B"))
        axes.minorticks_off()

    return line_picture(
        "Accuracy against bytes kept",
        "Means and standard deviations.",
        {"": lines},
        in_decades,
        nudged=False,  # Both axes are measured.
        xscale="log",
        xlabel="bytes kept",
        ylabel="accuracy (%)",
    )
