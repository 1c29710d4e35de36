"""Numbers, each column through a piecewise-linear map that follows its quantiles.

A later lesson only adds pieces beyond the ends of a map, at that lesson's own scale. No knot
is a row's own value: inner ones are means of several rows, and outer ones follow from those.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slowwave.core.storage import Arrays, State
from slowwave.data.records import FEWEST_ROWS, Records, is_first

PIECES = 16
# In standard deviations. An outlier or a gap takes no more room than the first, and a crowd of
# close values no less than the second.
TALLEST_PIECE = 2.0
FLATTEST_PIECE = 0.05
QUANTILE_ROWS = 20_000
NARROW = 100
MISSING = 2.0
FEWEST_FOR_QUANTILES = 3 * FEWEST_ROWS
# Where the knots beyond the quantiles lie, in standard deviations, and how far each piece rises.
TAIL_OFFSETS = 2 * 4.0 ** np.array([0, 1, 2, 3, 5, 8, 16, 32, 64, 128, 256, 511])
TAIL_RISES = np.array([2, 1, *[0.5] * 10])
LARGEST = np.finfo(np.float64).max / 4
SMALLEST = 1e-280
"""Smaller values count as 0. Between them, a piece's slope could overflow."""

Knots = NDArray[np.float64]


@dataclass(frozen=True)
class NumericEncoder:
    """`knots[i]` is column i's map: a row of values, over a row of what they become."""

    knots: list[Knots] = field(default_factory=list)
    is_narrow: bool = False
    """Up to `NARROW` columns are measurements, each with a meaning, rather than a picture or a
    spectrum. Each then has a second input, which says whether it is missing."""
    interpolate: Callable[..., NDArray[Any]] = np.interp

    @property
    def width(self) -> int:
        return len(self.knots) * (1 + self.is_narrow)

    def extend(self, records: Records) -> "NumericEncoder":
        knots = self.knots or [np.empty((2, 0))] * records.numbers.shape[1]
        distinct = is_first(records.identities)
        with np.errstate(divide="ignore", over="ignore"):
            pairs = zip(knots, records.numbers.T, strict=True)
            extended = [_extend(own, column[distinct]) for own, column in pairs]
        narrow = 0 < len(knots) <= NARROW and records.layout.kind != "image"
        return NumericEncoder(extended, self.is_narrow if self.knots else narrow)

    def encode(self, records: Records, out: NDArray[np.float32]) -> None:
        """A missing number becomes the first lesson's median, 0."""
        for place, (values, heights) in enumerate(self.knots):
            if values.size:
                out[:, place] = self.interpolate(records.numbers[:, place], values, heights)
        if (missing := np.isnan(records.numbers)).any():
            out[:, : len(self.knots)][missing] = 0
            if self.is_narrow:
                out[:, len(self.knots) :][missing] = MISSING

    def snap(self, dreams: NDArray[np.float32]) -> None:
        marks = dreams[:, len(self.knots) :]
        marks[:] = MISSING * (marks > MISSING / 2)

    def state(self) -> State:
        fields = {"knot_counts": [own.shape[1] for own in self.knots], "is_narrow": self.is_narrow}
        return {"knots": np.hstack([np.empty((2, 0)), *self.knots])}, fields

    @classmethod
    def from_state(cls, arrays: Arrays, fields: dict[str, Any]) -> "NumericEncoder":
        knots = np.hsplit(arrays["knots"], np.cumsum(fields["knot_counts"], dtype=int))[:-1]
        return cls(knots, fields.get("is_narrow", False))


def _extend(knots: Knots, column: NDArray[Any]) -> Knots:
    values = column[~np.isnan(column)].astype(np.float64).clip(-LARGEST, LARGEST)
    values[abs(values) < SMALLEST] = 0
    if not values.size:
        return knots
    if is_first := not knots.size:
        edges, spread, middle = _quantiles(values)
        knots = _grow(np.array([edges[:1], [0.0]]), edges[1:], spread, FLATTEST_PIECE)
        knots[1] -= np.interp(middle, *knots)
    # Mirroring turns the lower end into the upper one.
    for _ in range(2):
        spread = _quantiles(values)[1]
        knots = _add_tail(
            *((knots, spread) if is_first else _follow(knots, spread, values)), values
        )
        knots, values = -knots[:, ::-1], -values
    return knots


def _follow(knots: Knots, spread: float, values: NDArray[np.float64]) -> tuple[Knots, float]:
    """The map with the quantiles of a later lesson's values above it, and their scale."""
    beyond = values[values > knots[0, -1]]
    if len(beyond) < FEWEST_FOR_QUANTILES:
        return knots, spread
    share = len(beyond) / len(values)
    edges, own_spread, _ = _quantiles(beyond)
    # A few stragglers go on at the whole lesson's scale. A crowd far out gets its own.
    spread = min(spread, own_spread / share)
    # The gap is a piece of its own, so that the crowd's lowest values are not pressed together.
    edges = np.unique([edges[0] - TAIL_OFFSETS[0] * spread, *edges])
    return _grow(knots, edges[edges > knots[0, -1]], spread, FLATTEST_PIECE * share), spread


def _grow(knots: Knots, edges: NDArray[np.float64], spread: float, flattest: float) -> Knots:
    rises = np.clip(np.diff(edges, prepend=knots[0, -1]) / spread, flattest, TALLEST_PIECE)
    return np.hstack([knots, [edges, knots[1, -1] + np.cumsum(rises)]])


def _add_tail(knots: Knots, spread: float, values: NDArray[np.float64]) -> Knots:
    """Ever longer pieces, until the greatest value lies somewhere within the last."""
    end, height = knots[:, -1]
    if values.max() <= end:
        return knots
    edges = np.minimum(end + max(spread, np.spacing(abs(end))) * TAIL_OFFSETS, LARGEST)
    edges[-1] = LARGEST
    count = 1 + np.searchsorted(edges, values.max())
    return np.hstack([knots, [edges[:count], height + np.cumsum(TAIL_RISES[:count])]])


def _quantiles(values: NDArray[np.float64]) -> tuple[NDArray[np.float64], float, float]:
    """The distinct quantiles in rising order, a spread that outliers do not move, the median."""
    sample = np.sort(values[:: 1 + len(values) // QUANTILE_ROWS])
    if len(sample) < FEWEST_FOR_QUANTILES:
        step = _coarse(sample[-1] - sample[0] or abs(sample[0]) or 1)
        low = np.floor(sample[0] / step) * step
        return np.unique([low, low + step]), step / 2, low + step / 2
    inner = _inner_quantiles(sample, PIECES)
    middle = float(_inner_quantiles(sample, 2)[0])
    # Where one value fills most of a column, as 0 does among amounts, the others get pieces too.
    others = sample[sample != middle]
    if FEWEST_FOR_QUANTILES <= len(others) < len(sample) / 2:
        inner = np.append(inner, _inner_quantiles(others, PIECES))
    spread = float(inner.std()) if inner.min() < inner.max() else 0
    if not 0 < spread < np.inf:
        spread = _coarse(sample[-1] - sample[0] or abs(middle) or 1) / 2
    return np.unique(inner), spread, middle


def _inner_quantiles(ordered: NDArray[Any], pieces: int) -> NDArray[np.float64]:
    pieces = min(pieces, len(ordered) // FEWEST_ROWS)
    return window_means(ordered, len(ordered) * np.arange(1, pieces) // pieces)


def window_means(ordered: NDArray[Any], ranks: NDArray[Any]) -> NDArray[np.float64]:
    """For sorted rows, the mean of the few around each rank. Equal values give just that value."""
    windows = ordered[ranks[:, None] + np.arange(FEWEST_ROWS) - FEWEST_ROWS // 2].astype(np.float64)
    return np.asarray(windows[:, 0] + ((windows - windows[:, :1]) / FEWEST_ROWS).sum(1))


def _coarse(size: float) -> float:
    """The next power of two."""
    return float(min(2 ** np.ceil(np.log2(size)), LARGEST))
