"""Line charts in which no line hides another."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import offset_copy
from numpy.typing import ArrayLike

from slowwave.report.pictures import Panel, Pen, Picture, pens

MAX_LINES = 10
MAX_PANELS = 18
MAX_MARKERS = 14
NUDGE = 3.5
"""Points sideways from one line to the next, so that equal values lie side by side."""
MAX_NUDGE = 18
"""From a panel's first line to its last."""
PERCENT: dict[str, Any] = {"ylabel": "accuracy (%)", "ylim": (-4, 104)}


@dataclass(frozen=True)
class Line:
    name: str
    x: ArrayLike
    y: ArrayLike
    spread: ArrayLike | None = None
    published: ArrayLike | None = None


def draw_lines(
    axes: Any, lines: Sequence[Line], legend: Mapping[str, Pen], nudged: bool = True
) -> None:
    nudge = nudged * min(NUDGE, MAX_NUDGE / max(1, len(lines) - 1))
    for index, line in enumerate(lines):
        pen, shift = legend[line.name], nudge * (index - (len(lines) - 1) / 2)
        every = -(-np.size(line.x) // MAX_MARKERS)
        drawn = axes.plot(line.x, line.y, label=line.name, markevery=every, **pen.arguments())
        if line.spread is not None:
            bars = axes.errorbar(line.x, line.y, line.spread, fmt="none", color=pen.colour, lw=1)
            drawn += bars.get_children()
        if line.published is not None:
            drawn += axes.plot(line.x, line.published, "x", color=pen.colour, markersize=7)
        for artist in drawn:
            artist.set_transform(offset_copy(axes.transData, axes.figure, shift, units="points"))
    axes.margins(x=0.07)
    axes.grid(axis="y", alpha=0.25)


def whole_numbers(axes: Any) -> None:
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))


def line_picture(
    title: str,
    caption: str,
    panels: Mapping[str, Sequence[Line]],
    finish: Callable[[Any], None] = whole_numbers,
    nudged: bool = True,
    **properties: Any,
) -> Picture:
    """A panel for each title. `properties` are those of the axes, such as `xlabel`."""
    if nudged and any(len(lines) > 1 for lines in panels.values()):
        caption += " Lines are moved a little sideways, so that none hides another."
    if len(panels) > MAX_PANELS:
        caption += f" These are the first {MAX_PANELS} of {len(panels):,} panels."
    if any(len(lines) > MAX_LINES for lines in panels.values()):
        caption += f" A panel shows its first {MAX_LINES} lines."
    shown = {name: lines[:MAX_LINES] for name, lines in islice(panels.items(), MAX_PANELS)}
    legend = pens(line.name for lines in shown.values() for line in lines)

    def panel(name: str, lines: Sequence[Line]) -> Panel:
        def draw(axes: Any) -> None:
            draw_lines(axes, lines, legend, nudged)
            axes.set(**properties)
            finish(axes)

        return Panel(name, draw)

    return Picture(title, caption, [panel(*pair) for pair in shown.items()], legend)
