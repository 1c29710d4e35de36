"""What `learn`, `predict` and `evaluate` share."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

if TYPE_CHECKING:
    from slowwave.data.records import Options

TABLES = "Reading tables"
IMAGES = "Reading images and text"

ModelFile = Annotated[Path, Argument(metavar="MODEL", help="The model file.")]
Data = Annotated[
    Path,
    Argument(
        metavar="DATA",
        help="CSV, a workbook, Parquet, JSON Lines, .npz, or a folder of images or texts.",
    ),
]
Label = Annotated[
    str | None,
    Option(metavar="COLUMN", help="The column or array of classes. The model remembers a column."),
]
Alike = Annotated[
    Literal["same", "distinct"] | None,
    Option(
        help="Whether a label such as Bolt is the known bolt, or a category F the known Female."
    ),
]
Encoding = Annotated[str, Option(help="Such as cp1252 or utf-16.", rich_help_panel=TABLES)]
Separator = Annotated[
    str | None, Option(help="Between cells, if it is not found.", rich_help_panel=TABLES)
]
Decimal = Annotated[
    str | None, Option(help="The decimal mark, where 1,234 is ambiguous.", rich_help_panel=TABLES)
]
Dates = Annotated[
    Literal["dmy", "mdy", "ymd"] | None,
    Option(
        help="The order of day, month and year, where 01/02/25 is ambiguous.",
        rich_help_panel=TABLES,
    ),
]
NoHeader = Annotated[
    bool,
    Option(
        "--no-header", help="The first row is data, if that is not found.", rich_help_panel=TABLES
    ),
]
Sheet = Annotated[
    str | None, Option(help="The worksheet, if several hold tables.", rich_help_panel=TABLES)
]
Backbone = Annotated[
    str | None,
    Option(
        help="A pretrained model's hub name or folder, which a model remembers. By default "
        "facebook/dinov2-small for images, and sentence-transformers/all-mpnet-base-v2 for text.",
        rich_help_panel=IMAGES,
    ),
]


def reading_options(arguments: dict[str, Any]) -> "Options":
    """Those of a command's arguments that were given, and say how to read its data."""
    from slowwave.data.records import Options

    own = Options.__annotations__
    return Options(**{k: v for k, v in arguments.items() if k in own and v is not None})


def show(text: str) -> None:
    """Print text with users' labels in it, even where the output's encoding lacks their letters."""
    print(text.encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding))
