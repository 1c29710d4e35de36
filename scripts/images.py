"""A report's picture as one PNG file of the manual."""

import io
import textwrap
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from slowwave.core.storage import write_atomically
from slowwave.report.pictures import STYLE, WIDTH

DOCS = Path(__file__).parent.parent / "docs"
COLUMNS = 2
LEGEND_ROW = 20


def image(picture, name, columns=COLUMNS):
    """Write the picture, and give its path within docs/."""
    columns = min(columns, len(picture.panels))
    rows, width = -(-len(picture.panels) // columns), WIDTH * (COLUMNS if columns > 1 else 1.5)
    entry = 50 + 7 * max(map(len, picture.legend), default=0)
    entries = max(1, int(width // entry))
    height = rows * (picture.panels[0].height + 25) + LEGEND_ROW * -(
        -len(picture.legend) // entries
    )
    content, path = io.BytesIO(), f"images/{name}.png"
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(width / 72, height / 72), layout="constrained")
        for index, panel in enumerate(picture.panels, start=1):
            panel.draw(
                figure.add_subplot(rows, columns, index, title=textwrap.fill(panel.title, 42))
            )
        handles = [Line2D([], [], **pen.arguments()) for pen in picture.legend.values()]
        figure.legend(handles, picture.legend, loc="outside upper center", ncols=entries)
        figure.savefig(content, format="png", dpi=110)
    write_atomically(DOCS / path, content.getvalue())
    return path
