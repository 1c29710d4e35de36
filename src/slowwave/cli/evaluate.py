"""slowwave evaluate"""

from json import dumps
from typing import Annotated

from typer import Option

from slowwave.cli import options as shared


def evaluate(
    model: shared.ModelFile,
    data: shared.Data,
    label: shared.Label = None,
    alike: shared.Alike = None,
    json: Annotated[bool, Option("--json", help="Write JSON, with every confusion.")] = False,
    encoding: shared.Encoding = "utf-8",
    separator: shared.Separator = None,
    decimal: shared.Decimal = None,
    dates: shared.Dates = None,
    no_header: shared.NoHeader = False,
    sheet: shared.Sheet = None,
    backbone: shared.Backbone = None,
) -> None:
    """Show a model's accuracy on labelled data, with recall, precision and common confusions."""
    from slowwave.cli.on_files import evaluate_file
    from slowwave.cli.summaries import score_summary

    scores = evaluate_file(model, data, shared.reading_options(locals()), alike)
    shared.show(dumps(scores, indent=2) if json else score_summary(scores))
