"""Pictures as panels that each fit a phone. The page, not Matplotlib, sets titles and legends."""

import io
import re
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.markers import MarkerStyle
from matplotlib.ticker import FixedLocator
from matplotlib.transforms import Affine2D
from numpy.typing import ArrayLike

# Okabe and Ito's palette, which stays distinct with any colour blindness.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#555555", "#B8A800")
POSITIVE, NEGATIVE, PALE = COLOURS[0], COLOURS[5], "#b4bdc7"
MARKERS = "os^DvP<>p"
DASHES = ((), (4, 2), (1, 1.5), (5, 1.5, 1, 1.5), (2.5, 2.5))
WIDTH = 330
"""Of a panel, in points. A phone of 390 pixels shows a point as a pixel."""
STYLE: dict[Any, Any] = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 12,
    "font.size": 12,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "slowwave",
    # Users' names stay text, dollar signs and all.
    "text.parse_math": False,
    "axes.formatter.use_mathtext": False,
}


@dataclass(frozen=True)
class Pen:
    """How one series is drawn, in every panel of a picture and in its legend."""

    colour: str
    marker: str = ""
    dashes: tuple[float, ...] = ()
    width: float = 1.6

    def arguments(self) -> dict[str, Any]:
        line = {"color": self.colour, "linewidth": self.width, "linestyle": (0, self.dashes)}
        return line | {"marker": self.marker, "markersize": 5.5, "fillstyle": "none", "mew": 1.3}

    def outline(self) -> str:
        """The marker, as the points of an SVG polygon around 0."""
        marker = MarkerStyle(self.marker)
        (corners,) = marker.get_path().to_polygons(marker.get_transform() + Affine2D().scale(8, -8))
        return " ".join(f"{x:.1f},{y:.1f}" for x, y in np.asarray(corners))


def pens(names: Iterable[str]) -> dict[str, Pen]:
    """Pens that differ in colour, marker and dashes, so that one line shows through another."""
    return {
        name: Pen(COLOURS[i % len(COLOURS)], MARKERS[i % len(MARKERS)], DASHES[i % len(DASHES)])
        for i, name in enumerate(dict.fromkeys(names))
    }


@dataclass(frozen=True)
class Scale:
    """Colours for values, with what their two ends mean."""

    colours: tuple[str, ...]
    low: str
    high: str

    def show(self, axes: Any, values: ArrayLike, low: float, high: float, **options: Any) -> None:
        colours = LinearSegmentedColormap.from_list("", self.colours)
        axes.imshow(values, cmap=colours, vmin=low, vmax=high, interpolation="none", **options)


SIGNED = Scale((NEGATIVE, "#f4f4f4", POSITIVE), "negative", "positive")
"""The one scale for anything that has a sign. The explorer has the same."""


@dataclass(frozen=True)
class Panel:
    title: str
    draw: Callable[[Any], None]
    """Takes Matplotlib's axes."""
    height: float = 230

    def svg(self) -> str:
        figure = Figure(figsize=(WIDTH / 72, self.height / 72))
        axes = figure.add_subplot()
        self.draw(axes)
        text = io.StringIO()
        with warnings.catch_warnings():
            # The browser draws the text, with fonts of its own.
            warnings.filterwarnings("ignore", "Glyph .* missing")
            # Matplotlib chooses the ticks by the room, so a later choice might no longer fit.
            for axis in (axes.xaxis, axes.yaxis):
                axis.set_major_locator(FixedLocator(list(axis.get_majorticklocs())))
            figure.tight_layout(pad=0.5)
            figure.set_layout_engine(None)
            unsigned = dict.fromkeys(("Creator", "Date", "Format", "Type"))
            figure.savefig(text, format="svg", metadata=unsigned)
        drawing = text.getvalue()
        # Each drawing numbers its groups from 1, and a page may have an id only once.
        return re.sub(r'<g id="[^"]*"', "<g", drawing[drawing.index("<svg") :])


@dataclass(frozen=True)
class Picture:
    title: str
    caption: str
    panels: Sequence[Panel]
    legend: Mapping[str, Pen] = field(default_factory=dict)
    scale: Scale | None = None
