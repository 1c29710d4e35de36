"""Columns as numbers or times, by the decimal mark and the order of dates that a table shows."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slowwave.data import dates, spelling
from slowwave.data.readers.table.cells import Chunk, Column, TableSource, as_text
from slowwave.data.records import Coded

REMEDY = "Correct or empty it. (A first lesson also takes --categorical and --ignore.)"


class ValueReader:
    """One mark and one order hold for a whole table. The first cells that show them settle them."""

    def __init__(self, source: TableSource, order: str | None) -> None:
        self._source, self._marks = source, source.marks
        self._orders: Sequence[str] = [order] if order else dates.ORDERS
        self._doubtful_number: str | None = None
        self._days: dict[str, None] = {}

    def settle(self, chunks: list[Chunk], numeric: list[int], dated: list[int]) -> None:
        """Take note of these rows' habits."""
        if len(self._marks) > 1:
            self._settle_mark(lambda: _texts(chunks, numeric))
        if len(self._orders) > 1:
            self._settle_order(_texts(chunks, dated))

    def doubt(self) -> str | None:
        """Why a cell of the rows so far could be read in two ways, if one could."""
        if self._doubtful_number and len(self._marks) > 1:
            return (
                f"the mark in {self._doubtful_number!r} could set off decimals or thousands, and "
                "no other number shows which. Pass --decimal . or --decimal , to say."
            )
        for day in self._days if len(self._orders) > 1 else ():
            if len({dates.seconds(day, order) for order in self._orders}) > 1:
                choices = " or ".join(f"--dates {order}" for order in self._orders)
                return (
                    f"no date shows the order of day, month and year in {day!r}. Pass {choices} to "
                    "say, or write dates as 2025-01-31."
                )
        return None

    def numbers(self, column: Column, place: int, rows_before: int) -> NDArray[Any]:
        mark = self._marks[0]
        if isinstance(column, Coded) or column.dtype.kind == "M":
            numbers = _parsed(as_text(column), partial(spelling.read_number, mark=mark))
        else:
            numbers = column
        kind = "a finite number" + " with a decimal comma" * (mark == ",")
        return self._checked(numbers, column, place, rows_before, kind)

    def times(self, column: Column, place: int, rows_before: int) -> NDArray[Any]:
        """Seconds since 1970."""
        if not isinstance(column, Coded) and column.dtype.kind == "M":
            return np.asarray((column - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
        text = as_text(column)
        if (known := dates.iso_seconds(text.values.tolist())) is not None:
            return np.append(known, np.nan)[text.codes]
        times = _parsed(text, partial(dates.seconds, order=self._orders[0]))
        return self._checked(times, column, place, rows_before, "a date or a time like the others")

    def _checked(
        self, values: NDArray[Any], column: Column, place: int, rows_before: int, kind: str
    ) -> NDArray[Any]:
        if (unread := np.isinf(values)).any():
            row, text = int(unread.argmax()), as_text(column)
            cell = text.values[text.codes[row]][:80]
            raise self._source.fault(rows_before + row, place, f"{cell!r} is not {kind}. {REMEDY}")
        return values

    def _settle_mark(self, cells: Callable[[], Iterable[str]]) -> None:
        if votes := spelling.mark_votes(cells()):
            self._marks = "." if votes["."] >= votes[","] else ","
            return
        for cell in () if self._doubtful_number else cells():
            doubtful = "," in cell or (not self._source.usual_mark and "." in cell)
            if doubtful and re.fullmatch(spelling.AMBIGUOUS, cell):
                self._doubtful_number = cell
                return

    def _settle_order(self, cells: Iterable[str]) -> None:
        self._days |= dict.fromkeys(
            day[0] for day in filter(None, map(dates.UNORDERED.match, cells))
        )
        unread = {
            order: sum(dates.seconds(day, order) is None for day in self._days)
            for order in self._orders
        }
        self._orders = [order for order in unread if unread[order] == min(unread.values())]


def _texts(chunks: list[Chunk], places: list[int]) -> Iterable[str]:
    columns = (chunk[place] for chunk in chunks for place in places)
    return chain.from_iterable(one.values for one in columns if isinstance(one, Coded))


def _parsed(column: Coded, parse: Callable[[str], float | None]) -> NDArray[np.float64]:
    """NaN for what is missing, and infinity for what cannot be read."""
    values = np.array([*map(parse, column.values), np.nan], np.float64)
    for place in np.flatnonzero(np.isnan(values[:-1])):
        if not spelling.is_missing(column.values[place]):
            values[place] = np.inf
    return values[column.codes]
