"""A table with its header found, whose columns can be read as numbers or as categories."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slowwave.core.errors import InputError
from slowwave.data import spelling
from slowwave.data.readers.table import sql
from slowwave.data.readers.table.cells import PARQUET, WORKBOOKS, load_cells
from slowwave.data.readers.table.header import find_header
from slowwave.data.records import Coded, Options
from slowwave.data.spelling import fold

HEAD_ROWS = 200
LISTED_COLUMNS = 12
NUMBER_TYPE = re.compile(r"U?(TINY|SMALL|BIG)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\(\d+,\d+\)")


class TableFile:
    """The cells stay in DuckDB, so no step takes a Python loop over the rows."""

    def __init__(self, path: Path, options: Options, expected: Sequence[str] = ()) -> None:
        self.path = path
        self._database, self._usual_mark, stored_names = load_cells(path, options)
        stores_numbers = path.suffix.lower() in PARQUET + WORKBOOKS
        self._mark = "." if stores_numbers else options.decimal
        self._database.execute(
            f"CREATE MACRO tidy(cell) AS nfc_normalize(trim(cell, {sql.text(spelling.SPACES)}))"
        )
        self._stored_numbers: set[str] = set()
        if stored_names:
            self._name_columns([name.strip(spelling.SPACES) for name in stored_names])
            self._select_stored()
        else:
            header_row, header = self._find_header(expected)
            self._name_columns(header)
            self._select_body(header_row, header)
        if not self._length:
            raise InputError(f"{path} has a header and no rows.")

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
        unknown = [name for name in self.names if self._column(name) not in self._stored_numbers]
        if not unknown:
            return []
        found = self._rows(
            f"""SELECT place FROM {self._cells(unknown)} GROUP BY place HAVING 0 > sum(CASE
                WHEN try_cast(cell AS DOUBLE) IS NOT NULL THEN 1
                WHEN {sql.matches(spelling.MISSING)} THEN 0
                WHEN {sql.matches(spelling.NUMBER_LIKE)} THEN 1 ELSE -1 END)"""
        )
        places = {place for (place,) in found}
        return [name for name in self.names if self._column(name) in places]

    def coded(self, name: str) -> Coded:
        """A column as text, without the spaces around it. Its values come out sorted."""
        query = f"SELECT {self._column(name)} AS cell FROM body"
        self._database.execute(
            f"CREATE OR REPLACE TYPE typed AS ENUM (SELECT DISTINCT * FROM ({query}))"
        )
        tidied = Coded.of(self._array("SELECT tidy(unnest(enum_range(NULL::typed)))"))
        codes = tidied.codes[self._array(f"SELECT enum_code(cell::typed) FROM ({query})")]
        has_empty = int(tidied.values[0] == "")
        return Coded(tidied.values[has_empty:], codes - has_empty)

    def numbers(self, names: Sequence[str]) -> NDArray[np.float64]:
        """These columns as a matrix, with NaN for what is missing."""
        if not names:
            return np.empty((len(self), 0))
        cells, columns = self._cells(names), list(map(self._column, names))
        mark = self._mark or self._decimal_mark(cells)
        if self._stored_numbers.issuperset(columns):
            matrix = np.empty((len(self), len(names)), order="F")
            for place, stored in enumerate(columns):
                matrix[:, place] = self._array(
                    f"SELECT ifnull({stored}::DOUBLE, 'nan') FROM stored"
                )
        else:
            matrix = self._array(f"SELECT {sql.number(mark)} FROM {cells}").reshape(len(self), -1)
        if (unread := np.isinf(matrix)).any():
            row, column = map(int, np.unravel_index(unread.argmax(), matrix.shape))
            query = f"SELECT {self._column(names[column])} FROM body LIMIT 1 OFFSET {row}"
            [(cell,)] = self._rows(query)
            raise self.fault(
                row,
                names[column],
                f"{cell[:80]!r} is not a finite number{' with a decimal comma' * (mark == ',')}. "
                "Correct or empty it. (A first lesson also takes --categorical and --ignore.)",
            )
        return matrix

    def _decimal_mark(self, cells: str) -> str:
        """The mark that the numbers show, as 1,5 and 1.234,5 do and 1,234 does not."""
        marked = f"(SELECT cell FROM {cells} WHERE cell LIKE '%.%' OR cell LIKE '%,%')"
        point, comma = (sql.matches(spelling.number_pattern(mark)) for mark in ".,")
        telling = f"SELECT {point} AS is_point FROM {marked} WHERE {point} <> {comma} LIMIT 1000"
        if votes := Counter(is_point for (is_point,) in self._rows(telling)):
            return "." if votes[True] >= votes[False] else ","
        doubtful = sql.matches(spelling.AMBIGUOUS)
        if self._usual_mark:
            doubtful += " AND cell LIKE '%,%'"
        for (cell,) in self._rows(f"SELECT cell FROM {marked} WHERE {doubtful} LIMIT 1"):
            raise InputError(
                f"{self.path}: the mark in {cell!r} could set off decimals or thousands, and no "
                "other number shows which. Pass --decimal . or --decimal , to say."
            )
        return "."

    def _find_header(self, expected: Sequence[str]) -> tuple[int, list[str]]:
        head = {
            row: [(cell or "").strip(spelling.SPACES) for cell in cells]
            for row, *cells in self._rows(f"SELECT rowid, * FROM raw LIMIT {HEAD_ROWS}")
        }
        filled = [(row, cells) for row, cells in head.items() if any(cells)]
        if not filled:
            raise InputError(f"{self.path} is empty.")
        return filled[find_header(self.path, [cells for _, cells in filled], expected)]

    def _name_columns(self, header: list[str]) -> None:
        self.names = [name for name in header if name]
        self._places = {name: place for place, name in enumerate(header) if name}
        self._spellings: dict[str, list[str]] = {}
        for name in self.names:
            self._spellings.setdefault(fold(name), []).append(name)

    def _select_stored(self) -> None:
        """Show a Parquet file's rows as `body`, and note the columns that need no parsing."""
        self._database.execute(
            "CREATE VIEW body AS SELECT coalesce(COLUMNS(*)::VARCHAR, '') FROM stored"
        )
        self._length: int = len(self._database.table("stored"))
        described = self._rows("SELECT column_name, column_type FROM (DESCRIBE stored)")
        self._stored_numbers = {name for name, kind in described if NUMBER_TYPE.fullmatch(kind)}

    def _select_body(self, header_row: int, header: list[str]) -> None:
        """Name the rows below the header `body`, less blank ones and repeats of the header."""
        first, last = min(self._places.values()), max(self._places.values())
        row = sql.joined(range(len(header)))
        # The cheap tests come first, so that few rows meet the dear ones.
        self._database.execute(
            f"""DELETE FROM raw WHERE CASE WHEN rowid <= {header_row} THEN true
                    WHEN c{last} = {sql.text(header[last])} THEN {row} = {sql.text("".join(header))}
                    WHEN regexp_matches(concat(c{first}, c{last}), '[!-~]') THEN false
                    ELSE tidy({row}) = '' END;
                CREATE VIEW body AS FROM raw"""
        )
        unnamed = sql.joined([place for place, name in enumerate(header) if place and not name])
        overflow = f"CASE WHEN {unnamed} <> '' THEN tidy({unnamed}) <> '' ELSE false END"
        ragged = self._array(f"SELECT c{last} IS NULL OR {overflow} FROM body")
        self._length = len(ragged)
        if ragged.any():
            [cells] = self._rows(f"FROM body LIMIT 1 OFFSET {ragged.argmax()}")
            problem = "too few cells" if cells[last] is None else "a cell under no column name"
            shown = " | ".join(cell for cell in cells if cell)[:80]
            raise InputError(f"{self.path}, data row {ragged.argmax() + 1} has {problem}: {shown}")

    def _column(self, name: str) -> str:
        return f"c{self._places[self.find(name)]}"

    def _cells(self, names: Sequence[str]) -> str:
        """SQL for these columns as one, row after row, so that one expression serves them all."""
        columns = f"(SELECT {', '.join(map(self._column, names))} FROM body)"
        return f"(FROM {columns} UNPIVOT INCLUDE NULLS (cell FOR place IN (COLUMNS(*))))"

    def _rows(self, query: str) -> list[tuple[Any, ...]]:
        return self._database.execute(query).fetchall()

    def _array(self, query: str) -> NDArray[Any]:
        [column] = self._database.execute(query).fetchnumpy().values()
        return np.asarray(column)
