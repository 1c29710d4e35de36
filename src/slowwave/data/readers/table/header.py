"""Which of a table's first rows is its header. What stands above it is a title."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from slowwave.core.errors import InputError
from slowwave.data.readers.table.cells import tidy
from slowwave.data.records import MAX_FEATURES, Layout, Options, check_limit
from slowwave.data.spelling import fold, is_missing, is_number_like

HEAD_ROWS = 200
SHOWN_CELLS = 12
SENTENCE = 4
"""A cell of this many words is seldom a column's name."""


class Header(NamedTuple):
    names: list[str]
    body: int
    """The place of the first data row."""
    by_position: bool = False


def find_header(
    source: object, head: Sequence[Sequence[Any]], layout: Layout | None, options: Options
) -> Header:
    """The first row with all of the model's names, or else the first about as full as the table.

    >>> rows = [["Wines"], ["acid", "hue", "kind"], ["1", "2", "red"]]
    >>> find_header("a.csv", rows, None, Options())
    Header(names=['acid', 'hue', 'kind'], body=2, by_position=False)
    """
    filled = {place: row for place, cells in enumerate(head) if any(row := [*map(tidy, cells)])}
    if not filled:
        raise InputError(f"{source} is empty.")
    places, rows = list(filled), list(filled.values())
    check_limit(source, max(map(len, rows)) - 1, "features", MAX_FEATURES)
    wanted = set(map(fold, layout.columns)) if layout else set()
    named = (index for index, row in enumerate(rows) if wanted and wanted <= set(map(fold, row)))
    if (index := next(named, None)) is None:
        index = 0 if _lacks_row_names(rows) else _first_full(rows)
        no_header = options.no_header or (layout and layout.positions)
        if no_header or _is_data(rows[index], rows[index + 1 :]):
            return Header(_numbered(source, rows[index:], layout), places[index], by_position=True)
    return Header([""] * _lacks_row_names(rows[index:]) + rows[index], places[index] + 1)


def numbered(width: int, layout: Layout | None) -> list[str]:
    """Names by position. A file that is one column short of the first lesson lacks the label."""
    names = [f"column {place + 1}" for place in range(width + 1)]
    if layout and width == layout.positions - 1:
        return [name for name in names if name != layout.label][:width]
    return names[:width]


def _numbered(source: object, rows: list[list[str]], layout: Layout | None) -> list[str]:
    width = len(rows[0])
    while not any(any(row[width - 1 :]) for row in rows) and not (
        layout and width <= layout.positions
    ):
        width -= 1
    if layout and not layout.positions:
        shown = ", ".join(cell[:20] for cell in rows[0][:SHOWN_CELLS] if cell)
        raise InputError(
            f"{source} needs a header, since the model finds its columns by name. Its first full "
            f"row looks like data: {shown}"
        )
    if layout and width not in (layout.positions, layout.positions - 1):
        raise InputError(
            f"{source} has {width} columns. The model reads them by position, and was taught "
            f"{layout.positions} with the label."
        )
    return numbered(width, layout)


def _first_full(rows: list[list[str]]) -> int:
    width = max(map(len, rows))
    rows = [row + [""] * (width - len(row)) for row in rows]
    filled = [sum(map(bool, column)) for column in zip(*rows, strict=True)]
    half = max(filled) / 2
    used = [place for place, count in enumerate(filled) if count > half]
    # The first column may be an index with no name. And a row that lacks any one cell of several
    # is no title either, but a header that the reader will have to refuse.
    needed, nearly_all = used[1:] if len(used) > 2 else used, max(3, len(used) - 1)
    full = (all(row[p] for p in needed) or sum(map(bool, row)) >= nearly_all for row in rows)
    return next((index for index, is_full in enumerate(full) if is_full), 0)


def _lacks_row_names(rows: list[list[str]]) -> bool:
    """R starts each row with a name of its own, and leaves that column out of the header."""
    header, *body = rows
    return (
        len(header) > 1
        and {len(row) for row in body} == {len(header) + 1}
        and any(row[-1] for row in body)
        and len({row[0] for row in body}) == len(body)
        and not _names_numbers(body[0], body[1:])
        and not _is_data(header, [row[1:] for row in body])
    )


def _is_data(row: list[str], below: list[list[str]]) -> bool:
    """Numbers can be names, such as wavelengths. But a name does not recur in its own column."""
    below = [other for other in below if other != row]
    cells = [cell for cell in row if cell]
    if cells == [str(number) for number in range(len(cells))] or _names_numbers(row, below):
        return False
    words = [(place, cell) for place, cell in enumerate(row) if _is_word(cell)]
    recurring = sum(
        any(other[place : place + 1] == [cell] for other in below) for place, cell in words
    )
    names = sum(len(cell.split()) < SENTENCE for _, cell in words)
    return not words or recurring >= max(names, 1) or (recurring > 0 and len(words) < len(cells))


def _names_numbers(row: list[str], below: list[list[str]]) -> bool:
    """Whether a word stands above a column of numbers."""
    for place, cell in enumerate(row):
        if _is_word(cell):
            column = [other[place] for other in below if place < len(other)]
            if any(map(is_number_like, column)) and not any(map(_is_word, column)):
                return True
    return False


def _is_word(cell: str) -> bool:
    return not (is_missing(cell) or is_number_like(cell))
