"""A block of CSV lines through pandas' parser, if there is nothing in it to skip or refuse."""

import io
from collections.abc import Collection

import pandas as pd

from slowwave.data.readers.frames import frame_columns
from slowwave.data.readers.table.cells import Chunk
from slowwave.data.records import Coded
from slowwave.data.spelling import is_number_like


def plain_columns(
    block: str, separator: str, mark: str | None, header: list[str], as_typed: Collection[int]
) -> Chunk | None:
    """The columns that `rows.body_columns` would give, with plain numbers parsed. Else None."""
    width = 1 + max(place for place, name in enumerate(header) if name)
    # A repeat of a header whose last name is a number would pass for data.
    if is_number_like(header[width - 1]) and separator.join(header[:width]) in block:
        return None
    if mark == separator or "\0" in block or (not mark and ("." in block or "," in block)):
        return None
    try:
        frame = pd.read_csv(
            io.BytesIO(block.encode()),
            sep=separator,
            decimal=mark or ".",
            header=None,
            dtype=dict.fromkeys(as_typed, object),
            skipinitialspace=separator != " ",
            keep_default_na=False,
            na_values=[""],
            low_memory=False,
        )
    except ValueError:
        return None
    columns = frame_columns(frame)
    if len(columns) < width:
        return None
    empty = [part.codes < 0 if isinstance(part, Coded) else part != part for part in columns]
    unnamed = [*(p for p in range(1, width) if not header[p]), *range(width, len(columns))]
    texts = [column.values for column in columns if isinstance(column, Coded)]
    last = columns[width - 1]
    # pandas fills up a short row, and only an empty last cell can be a sign of one.
    if empty[width - 1].any() and (
        block.count(separator) != len(frame) * (len(columns) - 1)
        or any(separator in "".join(values) for values in texts)
        or pd.DataFrame(dict(enumerate(empty))).all(axis=1).any()
    ):
        return None
    if (
        not all(empty[place].all() for place in unnamed)
        or (isinstance(last, Coded) and header[width - 1] in last.values)
        or ('"' in block and any("\n" in "".join(values) for values in texts))
    ):
        return None
    return columns[:width]
