"""A block of CSV lines through compiled code, if there is nothing in it to skip or refuse."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slowwave.core.simd import WIDTH, compiled, inlined, load, lowest_bit, nonzero
from slowwave.data.readers.table.cells import Chunk, Column, coded
from slowwave.data.records import Coded
from slowwave.data.spelling import is_missing

Array = NDArray[Any]

TAB, NEWLINE, SPACE, QUOTE, PLUS, MINUS, ZERO, NINE, EXPONENT = b'\t\n "+-09e'
POWERS_OF_TEN = np.array([float(10**n) for n in range(64)])
EXACT_DIGITS = 15
"""A longer whole number is left as text, since a float could not tell it from its neighbours."""
FNV_PRIME = 0x100000001B3


def plain_columns(
    block: str, separator: str, mark: str | None, header: list[str], as_typed: Collection[int]
) -> Chunk | None:
    """The columns that `rows.body_columns` would give, with plain numbers parsed. Else None."""
    if "\0" in block or separator == " " or not separator.isascii():
        return None
    block = block if block.endswith("\n") else block + "\n"
    columns = _columns(block, separator, mark, header, as_typed)
    if columns is None and (filled := re.sub("\n\n+", "\n", block).lstrip("\n")) not in ("", block):
        return _columns(filled, separator, mark, header, as_typed)
    return columns


def _columns(
    block: str, separator: str, mark: str | None, header: list[str], as_typed: Collection[int]
) -> Chunk | None:
    text = np.frombuffer(block.encode() + bytes(WIDTH), np.uint8)
    edges = _edges(text, ord(separator))
    width = 1 + max(place for place, name in enumerate(header) if name)
    stored = int((text[edges[1 : len(header) + 2]] == NEWLINE).argmax()) + 1
    if stored < width or (len(edges) - 1) % stored:
        return None
    numbers = np.empty((stored, (len(edges) - 1) // stored))
    if not _read_numbers(text, edges, ord(mark or "\0"), numbers):
        return None
    unnamed = [*(p for p in range(1, width) if not header[p]), *range(width, stored)]
    if not np.isnan(numbers[unnamed]).all():
        return None

    def texts(place: int, rows: Array) -> Coded:
        codes, distinct = _distinct(text, edges, rows * stored + place)
        joined = distinct.tobytes().decode()
        values = joined.split("\0")[:-1]
        # Other text may yet have spaces to lose, or letters to compose.
        return Coded(np.array(values, object), codes) if joined.isascii() else coded(values, codes)

    def column(place: int) -> Column:
        own: Array = numbers[place]
        if place not in as_typed:
            words = np.flatnonzero(own == np.inf)
            if len(words) < len(own) and (
                not len(words) or all(map(is_missing, texts(place, words).values))
            ):
                own[words] = np.nan
                return own
        return texts(place, np.arange(len(own)))

    columns = list(map(column, range(width)))
    last = columns[-1]
    if (
        np.isnan(numbers[:, np.isnan(numbers[width - 1])]).all(0).any()  # A blank row.
        or (isinstance(last, Coded) and header[width - 1] in last.values)
        # A repeat of a header whose last name is a number would pass for data.
        or (not isinstance(last, Coded) and separator.join(header[:width]) in block)
    ):
        return None
    return columns


@compiled
def _edges(text: Array, separator: int) -> Array:
    """Cell n lies between the bytes `edges[n]` and `edges[n + 1]`. `text` ends in padding."""
    edges, count, is_outside = np.empty(len(text), np.int32), np.uintp(1), True
    edges[0] = -1
    for start in range(0, len(text) - WIDTH, WIDTH):
        lanes = load(text, start)
        quotes, newlines = ~nonzero(lanes ^ QUOTE), ~nonzero(lanes ^ NEWLINE)
        marks = quotes | newlines | ~nonzero(lanes ^ separator)
        while marks:
            first = marks & -marks
            is_outside ^= (first & quotes) != 0
            edges[count], marks = start + lowest_bit(marks), marks ^ first
            count += np.uintp((first & newlines != 0) | (is_outside & (first & quotes == 0)))
    return edges[:count]


@compiled
def _read_numbers(text: Array, edges: Array, mark: int, numbers: Array) -> bool:
    """Fill columns by rows: NaN for an empty cell, and infinity for one that is no plain number.

    It fails at a row of another length, and at quotes that do not just enclose a cell.
    """
    width, rows = numbers.shape
    for row in range(rows):
        for place in range(width):
            cell = row * width + place
            if (_at(text, _at(edges, cell + 1)) == NEWLINE) != (place == width - 1):
                return False
            start, end = _content(text, edges, cell)
            numbers[place, row] = value = _number(text, start, end, mark)
            if value == np.inf and not _has_sound_quotes(
                text, _at(edges, cell) + 1, _at(edges, cell + 1)
            ):
                return False
    return True


@inlined
def _content(text: Array, edges: Array, cell: int) -> tuple[int, int]:
    """Where a cell starts and ends, without the quotes and spaces around it."""
    start, end = _at(edges, cell) + 1, _at(edges, cell + 1)
    while start < end and _at(text, start) == SPACE:
        start += 1
    if end - start > 1 and _at(text, start) == QUOTE == _at(text, end - 1):
        start, end = start + 1, end - 1
    while start < end and (_at(text, start) == SPACE or _at(text, start) == TAB):
        start += 1
    while start < end and (_at(text, end - 1) == SPACE or _at(text, end - 1) == TAB):
        end -= 1
    return start, end


@inlined
def _has_sound_quotes(text: Array, start: int, end: int) -> bool:
    """Whether a cell has no quotes, or lies within a pair and has any others doubled."""
    while start < end and _at(text, start) == SPACE:
        start += 1
    is_quoted = end - start > 1 and _at(text, start) == QUOTE == _at(text, end - 1)
    place, end = start + is_quoted, end - is_quoted
    while place < end:
        if _at(text, place) == QUOTE:
            place += 1
            if not is_quoted or place == end or _at(text, place) != QUOTE:
                return False
        place += 1
    return True


@inlined
def _number(text: Array, start: int, end: int, mark: int) -> float:
    if start == end:
        return np.nan
    first = start + ((_at(text, start) == MINUS) | (_at(text, start) == PLUS))
    value, place = _digits(text, first, 0.0)
    digits, power = place - first, 0
    if _at(text, place) == mark and place < end:
        value, after = _digits(text, place + 1, value)
        digits, power, place = digits + after - place - 1, place + 1 - after, after
    elif digits > EXACT_DIGITS:
        return np.inf
    if _at(text, place) | SPACE == EXPONENT and place < end:
        first = place + 1 + ((_at(text, place + 1) == MINUS) | (_at(text, place + 1) == PLUS))
        exponent, after = _digits(text, first, 0.0)
        if after == first:
            return np.inf
        power += int(min(exponent, 999)) * (-1 if _at(text, place + 1) == MINUS else 1)
        place = after
    if place != end or not digits or abs(power) >= len(POWERS_OF_TEN):
        return np.inf
    value = value * POWERS_OF_TEN[power] if power > 0 else value / POWERS_OF_TEN[-power]
    return float(value * (1 - 2 * (_at(text, start) == MINUS)))


@inlined
def _digits(text: Array, place: int, value: float) -> tuple[float, int]:
    """`value` with the digits from here on appended, and the place after them."""
    while ZERO <= _at(text, place) <= NINE:
        value, place = 10 * value + (_at(text, place) - ZERO), place + 1
    return value, place


@compiled
def _distinct(text: Array, edges: Array, cells: Array) -> tuple[Array, Array]:
    """A code for each cell, or -1 if it is empty, and the codes' texts, each ended by a 0."""
    size = 2 * len(cells) + 1
    codes, slots = np.full(len(cells), -1, np.intp), np.full(size, -1, np.int32)
    joined, starts, count = np.empty(len(text), np.uint8), np.zeros(len(cells) + 1, np.intp), 0
    for row, cell in enumerate(cells):
        # The text is written as a new one, and stays only if no slot has it.
        place, end = _content(text, edges, cell)
        free, digest = starts[count], np.uint64(1)
        if place == end:
            continue
        while place < end:
            joined[free], digest = _at(text, place), (digest ^ text[place]) * np.uint64(FNV_PRIME)
            free, place = free + 1, place + 1 + (_at(text, place) == QUOTE)
        joined[free], slot = 0, np.intp(digest % np.uint64(size))
        while slots[slot] >= 0 and not _same(joined, starts[slots[slot]], starts[count]):
            slot = (slot + 1) % size
        if slots[slot] < 0:
            slots[slot], starts[count + 1], count = count, free + 1, count + 1
        codes[row] = slots[slot]
    return codes, joined[: starts[count]]


@inlined
def _same(joined: Array, one: int, other: int) -> bool:
    while joined[one] and joined[one] == joined[other]:
        one, other = one + 1, other + 1
    return bool(joined[one] == joined[other])


@inlined
def _at(array: Array, place: int) -> int:
    """`array[place]`, without the test for a negative place, which takes a fifth of the time."""
    return np.intp(array[np.uintp(place)])  # type: ignore[return-value]
