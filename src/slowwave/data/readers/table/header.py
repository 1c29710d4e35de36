"""Which of a table's first rows is its header. What stands above it is a title."""

from collections.abc import Sequence

from slowwave.core.errors import InputError
from slowwave.data.spelling import fold, is_number_like

SHOWN_CELLS = 12


def find_header(source: object, rows: list[list[str]], expected: Sequence[str] = ()) -> int:
    """The first row with all the `expected` names, or else the first about as full as the table.

    >>> find_header("a.csv", [["Wines", "", ""], ["acid", "hue", "kind"], ["1", "2", "red"]])
    1
    """
    wanted = set(map(fold, expected))
    for index, row in enumerate(rows if wanted else ()):
        if wanted <= set(map(fold, row)):
            return index
    filled = [sum(map(bool, column)) for column in zip(*rows, strict=True)]
    half = max(filled) / 2
    used = [place for place, count in enumerate(filled) if count > half]
    # The first column may be an index with no name. And a row that lacks any one cell of several
    # is no title either, but a header that the reader will have to refuse.
    needed, nearly_all = used[1:] if len(used) > 2 else used, max(3, len(used) - 1)
    full = (all(row[p] for p in needed) or sum(map(bool, row)) >= nearly_all for row in rows)
    index = next((index for index, is_full in enumerate(full) if is_full), 0)
    if _is_data(rows[index], [row for row in rows[index + 1 :] if row != rows[index]]):
        shown = ", ".join(cell[:20] for cell in rows[index][:SHOWN_CELLS] if cell)
        raise InputError(
            f"{source} needs a header with a name for every column. Its first full row looks "
            f"like data: {shown}"
        )
    return index


def _is_data(row: list[str], below: list[list[str]]) -> bool:
    """Numbers can be names, such as wavelengths. But a name does not recur in its own column."""
    cells = [cell for cell in row if cell]
    if cells == [str(number) for number in range(len(cells))]:
        return False
    words = [(place, cell) for place, cell in enumerate(row) if cell and not is_number_like(cell)]
    recurring = sum(any(other[place] == cell for other in below) for place, cell in words)
    return recurring == len(words) or (recurring > 0 and len(words) < len(cells))
