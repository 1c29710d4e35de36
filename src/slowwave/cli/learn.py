"""slowwave learn"""

from typing import Annotated

from typer import Option

from slowwave.cli import options as shared


def learn(
    model: shared.ModelFile,
    data: shared.Data,
    label: shared.Label = None,
    alike: shared.Alike = None,
    ignore: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="A column to leave out.", rich_help_panel=shared.TABLES),
    ] = None,
    categorical: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN", help="A column of codes, not amounts.", rich_help_panel=shared.TABLES
        ),
    ] = None,
    text: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="A column of free text.", rich_help_panel=shared.TABLES),
    ] = None,
    encoding: shared.Encoding = "utf-8",
    separator: shared.Separator = None,
    decimal: shared.Decimal = None,
    dates: shared.Dates = None,
    no_header: shared.NoHeader = False,
    sheet: shared.Sheet = None,
    backbone: shared.Backbone = None,
    image_size: Annotated[
        int | None,
        Option(help="Pixels a side. By default the backbone's own.", rich_help_panel=shared.IMAGES),
    ] = None,
    seed: Annotated[
        int, Option(min=0, max=2**32 - 1, help="The same seed gives the same model.")
    ] = 0,
) -> None:
    """Create a model file from labelled data, or teach it more without forgetting."""
    from slowwave.cli.on_files import learn_file

    shared.show(learn_file(model, data, shared.reading_options(locals()), seed, alike))
