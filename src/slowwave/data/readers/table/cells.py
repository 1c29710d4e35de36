"""What every kind of table gives: a header, and its columns a chunk of rows at a time."""

import unicodedata
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slowwave.core.errors import InputError
from slowwave.data.records import Coded
from slowwave.data.spelling import SPACES, fold

Column = NDArray[Any] | Coded
"""Numbers or times that the file stores as such, or else text. An empty cell is NaN, NaT or -1."""
Chunk = list[Column]

LISTED_COLUMNS = 12


@dataclass(frozen=True)
class TableSource:
    name: str
    header: list[str]
    """A column with no name has ''."""
    chunks: Callable[[Collection[int]], Iterator[Chunk]]
    """Takes the places of the columns that must stay as typed, so that 007 is not 7."""
    by_position: bool = False
    """Whether the file has no header, and `header` only numbers its columns."""
    marks: str = "."
    """The decimal marks that numbers written as text may have."""
    usual_mark: str | None = "."
    """The one to assume where the cells do not show theirs."""

    @cached_property
    def names(self) -> list[str]:
        return [name for name in self.header if name]

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for place, name in enumerate(self.header):
            places.setdefault(fold(name), []).append(place)
        return places

    def find(self, name: str) -> int:
        """The place of a column, in any letter case and spacing."""
        matches = self._places.get(fold(name), [])
        if not matches:
            raise InputError(f"{self.name} has no column {name!r}. {self.describe()}")
        exact = [place for place in matches if self.header[place] == name]
        if len(matches) > 1 and len(exact) != 1:
            raise InputError(f"{self.name} has {len(matches)} columns named {name!r}.")
        return (exact or matches)[0]

    def describe(self) -> str:
        names = [repr(name[:80]) for name in self.names[:LISTED_COLUMNS]]
        if self.by_position:
            return f"It has no header, so its columns are {names[0]} to {self.names[-1]!r}."
        if len(names) == 1:
            return f"Its one column is {names[0]}: check its quotes, or set --separator."
        return (
            f"Its columns are {', '.join(names)}{', ...' if len(self.names) > len(names) else '.'}"
        )

    def fault(self, row: int, place: int, problem: str) -> InputError:
        return InputError(
            f"{self.name}, data row {row + 1}, column {self.header[place]!r}: {problem}"
        )


def tidy(cell: object) -> str:
    """A cell as text, without the spaces around it.

    >>> [tidy(cell) for cell in (" a ", 3.0, None)]
    ['a', '3', '']
    """
    if isinstance(cell, str):
        return unicodedata.normalize("NFC", cell.strip(SPACES))
    if isinstance(cell, float):
        return "" if cell != cell else str(cell).removesuffix(".0")
    return "" if cell is None else str(cell)


def coded(values: Sequence[Any], codes: NDArray[Any]) -> Coded:
    """The column `values[codes]` as text. Values that are alike once tidied become one."""
    places = {"": -1}
    merged = [places.setdefault(text, len(places) - 1) for text in map(tidy, values)]
    return Coded(np.array(list(places)[1:], object), np.array([*merged, -1])[codes])


def column_of(cells: Sequence[Any], as_typed: bool = False) -> Column:
    """Python's own values as a column."""
    kinds = set(map(type, cells))
    if not as_typed and kinds <= {int, float, type(None)}:
        return np.array(cells, np.float64)
    if kinds != {str}:
        cells = list(map(tidy, cells))
    places = {cell: place for place, cell in enumerate(dict.fromkeys(cells))}
    return coded(list(places), np.fromiter(map(places.__getitem__, cells), np.intp, len(cells)))


def as_text(column: Column) -> Coded:
    if isinstance(column, Coded):
        return column
    values, codes = np.unique(column, return_inverse=True)
    return coded(
        values.astype("M8[us]" if values.dtype.kind == "M" else values.dtype).tolist(), codes
    )


def length(column: Column) -> int:
    return len(column.codes if isinstance(column, Coded) else column)
