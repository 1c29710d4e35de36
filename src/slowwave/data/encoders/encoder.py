"""From a user's numbers and categories to a network's input, in a way that later lessons extend.

A model's weights and memory describe old rows by their encoding, so that must never change. Each
numeric column is therefore mapped by a broken line through quantiles of the first lesson, and a
later lesson only adds pieces beyond its ends, at that lesson's own scale.
"""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slowwave.data.records import MAX_CATEGORIES, Coded, Records, check_limit
from slowwave.data.spelling import fold

PIECES = 16
# In standard deviations. An outlier or a gap takes no more room than the first, and a crowd of
# close values no less than the second.
TALLEST_PIECE = 2.0
FLATTEST_PIECE = 0.05
QUANTILE_ROWS = 20_000
CODE_WIDTHS = (8, 64)

Knots = NDArray[np.float64]


@dataclass(frozen=True)
class Encoder:
    """`knots[i]` is column i's broken line: a row of values, over a row of what they become."""

    knots: list[Knots] = field(default_factory=list)
    vocabularies: list[list[str]] = field(default_factory=list)
    code_widths: list[int] = field(default_factory=list)

    def extended(self, records: Records) -> "Encoder":
        """An encoder that also covers these rows, and treats all earlier rows as this one does."""
        knots = self.knots or [np.empty((2, 0))] * records.numbers.shape[1]
        known = self.vocabularies or [[] for _ in records.categories]
        vocabularies = []
        for name, old, column in zip(
            records.layout.categorical, known, records.categories, strict=True
        ):
            vocabularies.append(_with_new_words(old, column))
            check_limit(f"Column {name!r}", len(vocabularies[-1]), "categories", MAX_CATEGORIES)
        return Encoder(
            [_extend(*pair) for pair in zip(knots, records.numbers.T, strict=True)],
            vocabularies,
            self.code_widths or [int(np.clip(2 * len(v), *CODE_WIDTHS)) for v in vocabularies],
        )

    def encode(self, records: Records) -> NDArray[np.float32]:
        """A missing number becomes the first lesson's median, 0. An unknown category is all 0."""
        start = len(self.knots)
        encoded = np.zeros((len(records.numbers), start + sum(self.code_widths)), np.float32)
        for place, (values, heights) in enumerate(self.knots):
            if values.size:
                encoded[:, place] = np.interp(records.numbers[:, place], values, heights)
        encoded[np.isnan(encoded)] = 0
        for words, width, column in zip(
            self.vocabularies, self.code_widths, records.categories, strict=True
        ):
            places = np.array([*_look_up(words, column), -1])
            encoded[:, start : start + width] = _codes(len(words), width)[places[column.codes]]
            start += width
        return encoded

    def snap(self, dreams: NDArray[np.float32]) -> NDArray[np.float32]:
        """Give each dream real categories, in place. Blurred ones would give dreams away."""
        start = len(self.knots)
        for words, width in zip(self.vocabularies, self.code_widths, strict=True):
            codes, block = _codes(len(words), width), dreams[:, start : start + width]
            block[:] = codes[(block @ codes.T - (codes**2).sum(1) / 2).argmax(1)]
            start += width
        return dreams


def _extend(knots: Knots, column: NDArray[Any]) -> Knots:
    values = column[~np.isnan(column)].astype(np.float64)
    if not values.size:
        return knots
    if not knots.size:
        edges, spread = _quantiles(values)
        line = np.array([edges[:1], [0.0]])
        line = _grow(line, edges[1:], spread, FLATTEST_PIECE)
        line[1] -= np.interp(np.median(values), *line)
        return line
    # Mirroring turns the lower end into the upper one.
    return -_extend_upward(-_extend_upward(knots, values)[:, ::-1], -values)[:, ::-1]


def _extend_upward(knots: Knots, values: NDArray[np.float64]) -> Knots:
    beyond = values[values > knots[0, -1]]
    if not beyond.size:
        return knots
    share = len(beyond) / len(values)
    edges, own_spread = _quantiles(beyond)
    # A few stragglers go on at the whole lesson's scale. A crowd far out gets its own.
    spread = min(_quantiles(values)[1], own_spread / share if own_spread else np.inf)
    return _grow(knots, edges, spread, FLATTEST_PIECE * share)


def _grow(knots: Knots, edges: NDArray[np.float64], spread: float, flattest: float) -> Knots:
    steps = np.diff(edges, prepend=knots[0, -1])
    with np.errstate(divide="ignore", over="ignore"):
        rises = np.clip(steps / spread, flattest, TALLEST_PIECE)
    return np.hstack([knots, [edges, knots[1, -1] + np.cumsum(rises)]])


def _quantiles(values: NDArray[np.float64]) -> tuple[NDArray[np.float64], float]:
    """The distinct quantiles, from least to greatest, and a spread that outliers do not move."""
    sample = np.sort(values[:: 1 + len(values) // QUANTILE_ROWS])
    inner = sample[len(sample) * np.arange(1, PIECES) // PIECES]
    with np.errstate(over="ignore"):
        return np.unique([values.min(), *inner, values.max()]), float(inner.std())


def _look_up(words: list[str], column: Coded) -> list[int]:
    """Each value's place in `words`, as spelled or else in another letter case, or -1."""
    exact = {word: place for place, word in enumerate(words)}
    folded = {fold(word): place for word, place in exact.items()}
    return [exact.get(value, folded.get(fold(value), -1)) for value in column.values]


def _with_new_words(words: list[str], column: Coded) -> list[str]:
    places = _look_up(words, column)
    present = np.unique(column.codes[column.codes >= 0])
    return words + [str(column.values[code]) for code in present if places[code] < 0]


@lru_cache(maxsize=256)
def _codes(count: int, width: int) -> NDArray[np.float32]:
    """One-hot codes while there is room, then fixed random ones, and last the code for none."""
    # NumPy promises that this generator's stream, unlike its newer ones', will never change.
    signs = np.random.RandomState(0).choice([-1, 1], (max(count - width, 0), width))
    rows = [np.eye(width)[:count], signs / np.sqrt(width), np.zeros((1, width))]
    return 2 * np.vstack(rows).astype(np.float32)
