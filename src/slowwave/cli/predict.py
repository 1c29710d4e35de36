"""slowwave predict"""

import sys
from typing import Annotated

from typer import Option

from slowwave.cli import options as shared


def predict(
    model: shared.ModelFile,
    data: shared.Data,
    keep: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="A column to copy to the output.")
    ] = None,
    top: Annotated[int, Option(min=1, help="How many of the likeliest classes to give.")] = 1,
    alike: shared.Alike = None,
    encoding: shared.Encoding = "utf-8",
    separator: shared.Separator = None,
    decimal: shared.Decimal = None,
    dates: shared.Dates = None,
    no_header: shared.NoHeader = False,
    sheet: shared.Sheet = None,
    backbone: shared.Backbone = None,
) -> None:
    """Write each row's or file's class and its probability, as CSV on standard output."""
    from slowwave.cli.on_files import predict_file

    sys.stdout.buffer.writelines(
        predict_file(model, data, shared.reading_options(locals()), top, alike)
    )
    sys.stdout.flush()
