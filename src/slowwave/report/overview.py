"""The picture that every experiment gets: each cell's accuracy beside the published one."""

from collections.abc import Iterator

from slowwave.experiments.results.tables import CellResults, Results
from slowwave.report.pictures import COLOURS, Picture, legend, panels

MAX_BARS = 40


def cell_name(results: Results, cell: CellResults) -> str:
    """The method, and the settings in which this cell differs from others."""
    labels = results.labels(cell)
    varied = [
        f"{key.rpartition('.')[2]} {value}"
        for key, value in labels.items()
        if any(other.settings.get(key) != cell.settings.get(key) for other in results.cells)
    ]
    return ", ".join([cell.method, *varied])


def pictures(results: Results) -> Iterator[Picture]:
    cells = [cell for cell in results.cells if cell.runs]
    caption = "Bars are means, and dots are single seeds."
    if len(cells) > MAX_BARS:
        caption += f" These are the best {MAX_BARS} of {len(cells):,} cells."
        cells = sorted(cells, key=lambda cell: -(cell.mean or 0))[:MAX_BARS]
    figure, (axes,) = panels(size=(8, 1 + 0.3 * len(cells)))
    rows = range(len(cells))
    axes.barh(rows, [cell.mean for cell in cells], 0.65, color=COLOURS[4], label="ours")
    seeds = [(run.accuracy, row) for row, cell in enumerate(cells) for run in cell.runs]
    axes.plot(*zip(*seeds, strict=True), ".", color="#1b3a52", markersize=3.5, alpha=0.7)
    published = [(cell.published.accuracy, row) for row, cell in enumerate(cells) if cell.published]
    if published:
        marks = zip(*published, strict=True)
        axes.plot(*marks, "|", color=COLOURS[5], markersize=16, mew=2.5, label="published")
        legend(figure, axes)
    axes.set_yticks(rows, [cell_name(results, cell) for cell in cells])
    axes.set(xlim=(0, 101), ylim=(len(cells) - 0.4, -0.6), xlabel="accuracy (%)")
    yield Picture("Accuracy", caption, figure)
