"""From the rows below a header to columns, for text files and workbooks."""

from collections.abc import Collection, Sequence
from typing import Any

from slowwave.core.errors import InputError
from slowwave.data.readers.table.cells import Chunk, column_of, tidy


def body_columns(
    source: object,
    rows: Sequence[list[Any]],
    header: list[str],
    as_typed: Collection[int],
    rows_before: int,
) -> Chunk:
    """Blank rows and repeats of the header are left out, and a ragged row is refused."""
    width = 1 + max(place for place, name in enumerate(header) if name)
    unnamed = [place for place in range(1, width) if not header[place]]
    kept: list[list[Any]] = []
    for row in rows:
        last = row[width - 1] if len(row) >= width else None
        # The cheap tests come first, so that few rows meet the dear ones.
        if tidy(last) in ("", header[width - 1]):
            cells = [cell for cell in map(tidy, row) if cell]
            if not cells or cells == [name for name in header if name]:
                continue
        if len(row) != width or unnamed:
            short = len(row) < width
            if short or any(map(tidy, [*row[width:], *(row[place] for place in unnamed)])):
                problem = "too few cells" if short else "a cell under no column name"
                shown = " | ".join(cell for cell in map(tidy, row) if cell)[:80]
                raise InputError(
                    f"{source}, data row {rows_before + len(kept) + 1} has {problem}: {shown}"
                )
        kept.append(row)
    columns = zip(range(width), zip(*kept, strict=False), strict=False)
    return [column_of(cells, place in as_typed) for place, cells in columns]
