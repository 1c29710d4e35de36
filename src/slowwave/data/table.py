"""A table with its header found, whose columns can be read as numbers or as categories."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slowwave.data import spelling
from slowwave.data.cells import PARQUET, WORKBOOKS, load_cells
from slowwave.data.records import Coded, Options
from slowwave.data.spelling import fold, is_number_like
from slowwave.errors import InputError

HEAD_ROWS = 200
LISTED_COLUMNS = 12


class Table:
    """The cells stay in DuckDB, so no step takes a Python loop over the rows."""

    def __init__(self, path: Path, options: Options) -> None:
        self.path = path
        self._database, self._usual_mark = load_cells(path, options)
        stores_numbers = path.suffix.lower() in PARQUET + WORKBOOKS
        self._mark = "." if stores_numbers else options.decimal
        self._database.execute(
            f"CREATE MACRO tidy(cell) AS nfc_normalize(trim(cell, {_text(spelling.SPACES)}))"
        )
        head = {
            row: [(cell or "").strip(spelling.SPACES) for cell in cells]
            for row, *cells in self._rows(f"SELECT rowid, * FROM raw LIMIT {HEAD_ROWS}")
        }
        head = {row: cells for row, cells in head.items() if any(cells)}
        if not head:
            raise InputError(f"{path} is empty.")
        header_row = 0 if path.suffix.lower() in PARQUET else self._find_header(head)
        header = head[header_row]
        self.names = [name for name in header if name]
        self._places = {name: place for place, name in enumerate(header) if name}
        self._spellings: dict[str, list[str]] = {}
        for name in self.names:
            self._spellings.setdefault(fold(name), []).append(name)
        self._select_body(header_row, header)

    def __len__(self) -> int:
        return self._length

    def close(self) -> None:
        self._database.close()

    def find(self, name: str) -> str:
        """This table's spelling of a column's name."""
        matches = self._spellings.get(fold(name), [])
        if not matches:
            raise InputError(f"{self.path} has no column {name!r}. {self.describe()}")
        if len(matches) > 1 and matches.count(name) != 1:
            raise InputError(f"{self.path} has {len(matches)} columns named {name!r}.")
        return name if len(matches) > 1 else matches[0]

    def describe(self) -> str:
        if len(self.names) == 1:
            return (
                f"Its one column is {self.names[0][:80]!r}: check its quotes, or set --separator."
            )
        more = ", ..." if len(self.names) > LISTED_COLUMNS else "."
        return f"Its columns are {', '.join(map(repr, self.names[:LISTED_COLUMNS]))}{more}"

    def fault(self, row: int, name: str, problem: str) -> InputError:
        return InputError(f"{self.path}, data row {row + 1}, column {name!r}: {problem}")

    def text_columns(self) -> list[str]:
        """The columns in which most of the cells that are not missing look like no number."""
        votes = self._rows(
            f"""SELECT place FROM (
                    SELECT unnest({self._list(self.names)}) AS cell,
                        unnest(range({len(self.names)})) AS place FROM body)
                GROUP BY place HAVING 0 > sum(CASE
                    WHEN try_cast(cell AS DOUBLE) IS NOT NULL THEN 1
                    WHEN lower(tidy(cell)) IN {spelling.MISSING} THEN 0
                    WHEN {_matches("tidy(cell)", spelling.NUMBER_LIKE)} THEN 1 ELSE -1 END)
                ORDER BY place"""
        )
        return [self.names[place] for (place,) in votes]

    def coded(self, name: str) -> Coded:
        """A column as text, without the spaces around it. Its values come out sorted."""
        query = f"SELECT tidy(c{self._places[self.find(name)]}) AS cell FROM body"
        self._database.execute(
            f"""CREATE OR REPLACE TYPE choices AS ENUM (
                SELECT DISTINCT cell FROM ({query}) WHERE cell <> '' ORDER BY cell)"""
        )
        [(values,)] = self._rows("SELECT enum_range(NULL::choices)")
        code = "coalesce(enum_code(try_cast(cell AS choices))::BIGINT, -1)"
        return Coded(np.array(values, object), self._array(f"SELECT {code} FROM ({query})"))

    def numbers(self, names: Sequence[str]) -> NDArray[np.float64]:
        """These columns as a matrix, with NaN for what is missing."""
        if not names:
            return np.empty((len(self), 0))
        cells = f"(SELECT unnest({self._list(names)}) AS cell FROM body)"
        mark = self._mark or self._decimal_mark(cells)
        query = f"SELECT {_number(mark)} FROM {cells}"
        matrix = self._array(query).reshape(len(self), len(names))
        if (unread := np.isinf(matrix)).any():
            row, column = map(int, np.unravel_index(unread.argmax(), matrix.shape))
            place = self._places[self.find(names[column])]
            [(cell,)] = self._rows(f"SELECT c{place} FROM body LIMIT 1 OFFSET {row}")
            raise self.fault(
                row,
                names[column],
                f"{cell[:80]!r} is not a finite number{' with a decimal comma' * (mark == ',')}. "
                "Correct or empty it. (A first lesson also takes --categorical and --ignore.)",
            )
        return matrix

    def _decimal_mark(self, cells: str) -> str:
        """The mark that the numbers show, as 1,5 and 1.234,5 do and 1,234 does not."""
        marked = (
            f"(SELECT tidy(cell) AS cell FROM {cells} WHERE cell LIKE '%.%' OR cell LIKE '%,%')"
        )
        point, comma = (_matches("cell", spelling.number_pattern(mark)) for mark in ".,")
        telling = f"SELECT {point} AS is_point FROM {marked} WHERE {point} <> {comma} LIMIT 1000"
        if votes := Counter(is_point for (is_point,) in self._rows(telling)):
            return "." if votes[True] >= votes[False] else ","
        doubtful = _matches("cell", spelling.AMBIGUOUS)
        if self._usual_mark:
            doubtful += " AND cell LIKE '%,%'"
        for (cell,) in self._rows(f"SELECT cell FROM {marked} WHERE {doubtful} LIMIT 1"):
            raise InputError(
                f"{self.path}: the mark in {cell!r} could set off decimals or thousands, and no "
                "other number shows which. Pass --decimal . or --decimal , to say."
            )
        return "."

    def _find_header(self, head: dict[int, list[str]]) -> int:
        """The first row with a cell above every column, bar the first, which may be an index."""
        rows = list(head.values())
        columns = list(zip(*rows, strict=True))
        filled = [sum(map(bool, column)) for column in columns]
        used = [place for place, count in enumerate(filled) if count > max(filled) / 2]
        needed = used[1:] if len(used) > 2 else used
        index = next((i for i, row in enumerate(rows) if all(row[p] for p in needed)), 0)
        cells = [(cell, place) for place, cell in enumerate(rows[index]) if cell]
        words = [(cell, place) for cell, place in cells if not is_number_like(cell)]
        below = [row for row in rows[index + 1 :] if row != rows[index]]
        recurring = sum(any(row[place] == cell for row in below) for cell, place in words)
        counts_up = [cell for cell, _ in cells] == [str(n) for n in range(len(cells))]
        if not counts_up and (recurring == len(words) or (recurring and len(words) < len(cells))):
            raise InputError(
                f"{self.path} needs a header with a name for every column. Its first full row "
                f"looks like data: {', '.join(cell[:20] for cell, _ in cells[:LISTED_COLUMNS])}"
            )
        return list(head)[index]

    def _select_body(self, header_row: int, header: list[str]) -> None:
        """Name the rows below the header `body`, less blank ones and repeats of the header."""
        first, last = min(self._places.values()), max(self._places.values())
        row = _joined(range(len(header)))
        # The cheap tests come first, so that few rows meet the dear ones.
        self._database.execute(
            f"""DELETE FROM raw WHERE CASE WHEN rowid <= {header_row} THEN true
                    WHEN c{last} = {_text(header[last])} THEN {row} = {_text("".join(header))}
                    WHEN tidy(concat(c{first}, c{last})) = '' THEN tidy({row}) = '' END;
                CREATE VIEW body AS FROM raw"""
        )
        unnamed = _joined([place for place, name in enumerate(header) if place and not name])
        ragged = self._array(f"SELECT c{last} IS NULL OR tidy({unnamed}) <> '' FROM body")
        self._length = len(ragged)
        if not self._length:
            raise InputError(f"{self.path} has a header and no rows.")
        if ragged.any():
            [cells] = self._rows(f"FROM body LIMIT 1 OFFSET {ragged.argmax()}")
            problem = "too few cells" if cells[last] is None else "a cell under no column name"
            shown = " | ".join(cell for cell in cells if cell)[:80]
            raise InputError(f"{self.path}, data row {ragged.argmax() + 1} has {problem}: {shown}")

    def _list(self, names: Sequence[str]) -> str:
        return f"[{', '.join(f'c{self._places[self.find(name)]}' for name in names)}]"

    def _rows(self, query: str) -> list[tuple[Any, ...]]:
        return self._database.execute(query).fetchall()

    def _array(self, query: str) -> NDArray[Any]:
        [column] = self._database.execute(query).fetchnumpy().values()
        return np.asarray(column)


def _number(decimal: str) -> str:
    """SQL for the value of `cell`: NaN if it is missing, and infinity if it is no number."""
    other = spelling.other_mark(decimal)
    dropped = f"{other}%{spelling.GROUPING}{spelling.CURRENCIES}"
    bare = f"translate(tidy(cell), {_text(decimal + spelling.MINUS + dropped)}, '.-')"
    plain = f"try_cast(replace(cell, '{decimal}', '.') AS DOUBLE)"
    return f"""coalesce(
        CASE WHEN NOT (contains(cell, '{other}') OR contains(cell, '_')) THEN {plain} END,
        CASE WHEN lower(tidy(cell)) IN {spelling.MISSING} THEN 'nan'::DOUBLE
            WHEN {_matches("tidy(cell)", spelling.number_pattern(decimal))}
            THEN try_cast({bare} AS DOUBLE) / if(contains(cell, '%'), 100, 1) END,
        'inf'::DOUBLE)"""


def _text(text: str) -> str:
    """A text as an SQL expression. In hexadecimal, nothing in it needs escaping."""
    return f"decode(unhex('{text.encode().hex()}'))"


def _matches(cell: str, pattern: str) -> str:
    return f"regexp_full_match({cell}, {_text(pattern)})"


def _joined(places: Sequence[int]) -> str:
    return f"concat({', '.join(['NULL', *(f'c{place}' for place in places)])})"
