"""The look that all plots share."""

import base64
import io
from dataclasses import dataclass
from typing import Any

from matplotlib.figure import Figure

# Okabe and Ito's palette, which stays distinct with any colour blindness.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#555555", "#B8A800")
STYLE: dict[Any, Any] = {
    "axes.prop_cycle": f"cycler(color={list(COLOURS)})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "font.size": 9,
    "legend.frameon": False,
    # Users' names stay text, dollar signs and all.
    "text.parse_math": False,
    "axes.formatter.use_mathtext": False,
}


@dataclass(frozen=True)
class Picture:
    title: str
    caption: str
    figure: Figure

    def png(self) -> bytes:
        content = io.BytesIO()
        self.figure.savefig(content, format="png", dpi=130)
        return content.getvalue()

    def data_url(self) -> str:
        return f"data:image/png;base64,{base64.b64encode(self.png()).decode()}"


def panels(count: int = 1, columns: int = 3, size: tuple[float, float] = (3.2, 2.6)) -> Any:
    """A figure and a flat list of `count` axes, each about `size` inches."""
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = Figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def legend(figure: Figure, axes: Any) -> None:
    """One legend above the whole figure, from the labels of `axes`."""
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=max(1, min(len(labels), 6)))
