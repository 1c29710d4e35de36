"""slowwave predict"""

import sys

from slowwave.cli import options as shared


def predict(
    model: shared.ModelFile,
    data: shared.Data,
    encoding: shared.Encoding = "utf-8",
    separator: shared.Separator = None,
    decimal: shared.Decimal = None,
    sheet: shared.Sheet = None,
    backbone: shared.Backbone = None,
) -> None:
    """Write each row's or image's class and its probability, as CSV on standard output."""
    from slowwave.cli.on_files import predict_file

    sys.stdout.buffer.writelines(predict_file(model, data, shared.reading_options(locals())))
    sys.stdout.flush()
