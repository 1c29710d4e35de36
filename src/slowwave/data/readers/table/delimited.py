"""CSV and its kin. Python's `csv` reads any block of lines, and compiled code plain ones faster."""

import csv
import io
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any

from slowwave.core.errors import InputError
from slowwave.data.readers.table.cells import Chunk, TableSource, as_text, length, tidy
from slowwave.data.readers.table.header import HEAD_ROWS, find_header
from slowwave.data.readers.table.rows import body_columns
from slowwave.data.readers.table.text_file import MAX_LINE, TextFile, open_text
from slowwave.data.records import Layout, Options
from slowwave.data.spelling import is_number_like, mark_votes

SEPARATORS = "\t;|,"
"""In the order in which they win a tie, since cells hold commas more often than the others."""
HEAD_CHARACTERS = 1 << 15
BLOCK_CHARACTERS = 1 << 21
CHARACTERS_PER_COLUMN = 1 << 13
COMPILED_FROM = 3_000_000
"""In a file of fewer bytes, Numba saves less time than it takes to load."""


@contextmanager
def open_delimited(path: Path, layout: Layout | None, options: Options) -> Iterator[TableSource]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    with open_text(path, options.encoding) as file:
        text = file.read(HEAD_CHARACTERS)
        for _ in range(HEAD_ROWS - text.count("\n")):
            text += file.read()
        separator = (options.separator or _find_separator(text)).replace("\\t", "\t")
        if len(separator) != 1 or separator in '"\n':
            raise InputError(f"--separator takes one character, and not {separator!r}.")
        head = _rows(file, text, separator, 0)
        header = find_header(path, head[:HEAD_ROWS], layout, options)

        def chunks(as_typed: Collection[int]) -> Iterator[Chunk]:
            first = body_columns(path, head[header.body :], header.names, as_typed, 0)
            yield first
            mark = options.decimal or _plain_mark(first, as_typed, separator)
            size = max(BLOCK_CHARACTERS, CHARACTERS_PER_COLUMN * len(header.names))
            rows, read = length(first[0]) if first else 0, 0
            while block := file.read(size):
                chunk, read = None, read + len(block)
                if max(file.size, read) > COMPILED_FROM:
                    from slowwave.data.readers.table.plain_blocks import plain_columns

                    chunk = plain_columns(block, separator, mark, header.names, as_typed)
                if chunk is None:
                    cells = _rows(file, block, separator, rows)
                    chunk = body_columns(path, cells, header.names, as_typed, rows)
                rows += length(chunk[0]) if chunk else 0
                yield chunk

        marks, usual = options.decimal or ".,", None if separator == ";" else "."
        yield TableSource(str(path), header.names, chunks, header.by_position, marks, usual)


def _split(lines: Iterable[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")


def _find_separator(text: str) -> str:
    """The one that splits the most lines into the same number of cells."""

    def agreement(separator: str) -> int:
        widths = [
            len(row) for row in islice(_split(io.StringIO(text), separator), HEAD_ROWS) if row
        ]
        lines = max(Counter(width for width in widths if width > 1).values(), default=0)
        # A title may be longer than a short table, so two lines are enough in a file of few.
        return lines if 2 * lines >= len(widths) or (lines > 1 and len(widths) < 20) else 0

    best = max(SEPARATORS, key=agreement)
    return best if agreement(best) else ","


def _rows(file: TextFile, block: str, separator: str, rows_before: int) -> list[list[str]]:
    """The rows that begin in `block`. If its last line ends within quotes, more is read."""
    lines = io.StringIO(block).readlines()
    reader, rows, spanning, done = _split(chain(lines, iter(file.read, "")), separator), [], [], 0
    try:
        while done < len(lines):
            rows.append(next(reader))
            if reader.line_num > done + 1:
                spanning.append((rows[-1], done))
            done = reader.line_num
    except csv.Error as error:
        problem = f"a quote is never closed, in the line: {lines[done][:80].strip()}"
        raise InputError(f"{file.path}: {problem}") from error
    known = [set(map(tidy, column)) for column in _whole_columns(rows)] if spanning else []
    for row, line in spanning:
        if _swallows_rows(lines[line : line + 2], row, separator, known):
            place = f"line {line + 1}" if not rows_before else f"below data row {rows_before}"
            raise InputError(
                f"{file.path}, {place}: a stray quote joins this line to the next ones. Delete it, "
                f"or double it within quotes: {lines[line][:80].strip()}"
            )
    return rows


def _whole_columns(rows: list[list[str]]) -> Iterator[tuple[str, ...]]:
    [(width, _)] = Counter(len(row) for row in rows if row).most_common(1)
    return zip(*(row for row in rows if len(row) == width), strict=True)


def _swallows_rows(lines: list[str], row: list[str], separator: str, known: list[set[str]]) -> bool:
    """Whether a cell with line breaks begins with two lines that are good rows by themselves."""
    quoted = next((place for place, cell in enumerate(row) if "\n" in cell), None)

    def is_row(line: str) -> bool:
        cells = [tidy(cell).strip('"') for cell in line.split(separator)]
        return len(cells) == len(known) and any(
            cell in values or (is_number_like(cell) and any(map(is_number_like, values)))
            for place, (cell, values) in enumerate(zip(cells, known, strict=True))
            if cell and place != quoted
        )

    return len(lines) == 2 and all(map(is_row, lines))


def _plain_mark(first: Chunk, as_typed: Collection[int], separator: str) -> str | None:
    """The decimal mark, if the first rows leave no doubt of it."""
    columns = (as_text(column) for place, column in enumerate(first) if place not in as_typed)
    votes = mark_votes(value for column in columns for value in column.values)
    if not votes and separator != ";":
        return "."
    return next(iter(votes)) if len(votes) == 1 else None
