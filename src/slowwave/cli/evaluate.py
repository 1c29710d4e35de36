"""slowwave evaluate"""

from slowwave.cli import options as shared


def evaluate(
    model: shared.ModelFile,
    data: shared.Data,
    label: shared.Label = None,
    alike: shared.Alike = None,
    encoding: shared.Encoding = "utf-8",
    separator: shared.Separator = None,
    decimal: shared.Decimal = None,
    sheet: shared.Sheet = None,
    backbone: shared.Backbone = None,
) -> None:
    """Show a model's accuracy on labelled data, class by class."""
    from slowwave.cli.on_files import evaluate_file

    shared.show(evaluate_file(model, data, shared.reading_options(locals()), alike))
