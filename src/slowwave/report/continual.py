"""Pictures of continual learning: accuracy through the tasks, confusions, and what sleep moved."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.ticker import EngFormatter, MaxNLocator
from numpy.typing import NDArray

from slowwave.experiments.results.tables import CellResults, Results
from slowwave.report import probes
from slowwave.report.overview import cell_name
from slowwave.report.pictures import COLOURS, Picture, legend, panels
from slowwave.report.tables import mean_of

MAX_CELLS = 12
MAX_LABELS = 20

Named = Sequence[tuple[str, CellResults]]


def pictures(results: Results) -> Iterator[Picture]:
    yield from probes.pictures(results)
    finished = [cell for cell in results.cells if cell.runs and not cell.settings.get("probes")]
    cells = [(cell_name(results, cell), cell) for cell in finished[:MAX_CELLS]]
    cut = f" The first {MAX_CELLS} cells are shown." if len(finished) > MAX_CELLS else ""
    if "memory.bytes" in results.shown:
        yield accuracy_against_bytes(finished)
    if in_steps := [pair for pair in cells if len(pair[1].runs[0].details["nights"]) > 1]:
        yield through_the_tasks(in_steps, cut)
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
    figure, grid = panels(len(cells))
    for axes, (name, cell) in zip(grid, cells, strict=True):
        details = cell.runs[0].details
        days = np.arange(1, len(details["nights"]) + 1)
        moments = np.stack([days, days + 0.4], axis=1).ravel()
        for day, night in zip(days, details["nights"], strict=True):
            if night is not None:
                axes.axvspan(day, day + 0.4, color="#e6eaf2", linewidth=0)
        for task, curve in enumerate(_by_moment(cell, "matrix").T):
            label = f"task {task + 1}" if len(days) <= len(COLOURS) else None
            axes.plot(moments[2 * task :], curve[2 * task :], ".-", linewidth=1, label=label)
        axes.plot(moments, _by_moment(cell, "accuracy"), "k-", linewidth=2.2, label="whole test")
        axes.set(title=name, ylim=(-3, 103), xlabel="after task")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    grid[0].set_ylabel("accuracy (%)")
    legend(figure, grid[0])
    caption = "Means over seeds. Shaded bands are nights, and the whole test has every task in it."
    return Picture("Accuracy through the tasks", caption + note, figure)


def confusions(cells: Named, note: str = "") -> Picture:
    figure, grid = panels(len(cells), columns=4, size=(2.6, 2.7))
    for axes, (name, cell) in zip(grid, cells, strict=True):
        counts = _mean(cell, "confusion_after")
        shares = 100 * counts / counts.sum(axis=1, keepdims=True).clip(min=1e-9)
        image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=100)
        names = [name[:14] for name in cell.runs[0].details["classes"]]
        if len(names) <= MAX_LABELS:
            upright = 90 if max(map(len, names)) > 2 else 0
            axes.set_xticks(range(len(names)), names, rotation=upright, fontsize=7)
            axes.set_yticks(range(len(names)), names, fontsize=7)
        axes.set(title=name, xlabel="answer")
    grid[0].set_ylabel("true class")
    figure.colorbar(image, ax=grid, shrink=0.6, label="% of the true class")
    caption = "At the end, over all seeds. A network that forgot answers with the last classes."
    return Picture("Confusion matrices", caption + note, figure)


def weights(name: str, cell: CellResults) -> Picture:
    run = cell.runs[0]
    layers, fields = run.details["weights"], run.arrays
    figure, grid = panels(len(layers) + bool(fields), columns=4, size=(2.7, 2.3))
    for number, (axes, layer) in enumerate(zip(grid, layers, strict=False), start=1):
        edges = np.linspace(layer["span"][0], layer["span"][1], len(layer["before"]) + 1)
        axes.stairs(layer["before"], edges, fill=True, color="#c5ccd4", label="before the night")
        axes.stairs(layer["after"], edges, color=COLOURS[0], linewidth=1.4, label="after")
        axes.set(title=f"layer {number}: {layer['changed']:.0%} moved", xlabel="weight")
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter(EngFormatter(sep=""))
        axes.minorticks_off()
    grid[0].set_ylabel("connections")
    legend(figure, grid[0])
    caption = f"The last night of seed {run.seed}."
    if fields:
        _draw_fields(grid[-1], fields["fields_before"], fields["fields_after"])
        caption += " The images are incoming weights of the first-layer neurons that changed most,"
        caption += " before (above) and after (below); red is positive and blue negative."
    return Picture(f"Weights before and after sleep: {name}", caption, figure)


def _draw_fields(axes: Any, before: NDArray[np.float16], after: NDArray[np.float16]) -> None:
    both = np.stack([before, after]).astype(np.float32)
    framed = np.pad(both, ((0, 0), (0, 0), (1, 1), (1, 1)), constant_values=np.nan)
    axes.imshow(np.block([list(row) for row in framed]), cmap="RdBu_r", vmin=-1, vmax=1)
    axes.set_axis_off()


def accuracy_against_bytes(cells: Sequence[CellResults]) -> Picture:
    figure, (axes,) = panels(size=(6, 3.6))
    for method in dict.fromkeys(cell.method for cell in cells):
        points = sorted(
            (kept, cell.mean, cell.std or 0)
            for cell in cells
            if cell.method == method and (kept := mean_of(cell, "bytes_kept"))
        )
        if points:
            axes.errorbar(*zip(*points, strict=True), marker="o", capsize=3, label=method)
    axes.set(xscale="log", xlabel="bytes kept", ylabel="accuracy (%)")
    axes.xaxis.set_major_formatter(EngFormatter("B"))
    axes.minorticks_off()
    legend(figure, axes)
    return Picture("Accuracy against bytes kept", "Means and standard deviations.", figure)
