"""Numbers, each column through a piecewise-linear map that follows its quantiles.

A later lesson only adds pieces beyond the ends of a map, at that lesson's own scale.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slowwave.core.storage import Arrays, State
from slowwave.data.records import Records

PIECES = 16
# In standard deviations. An outlier or a gap takes no more room than the first, and a crowd of
# close values no less than the second.
TALLEST_PIECE = 2.0
FLATTEST_PIECE = 0.05
QUANTILE_ROWS = 20_000

Knots = NDArray[np.float64]


@dataclass(frozen=True)
class NumericEncoder:
    """`knots[i]` is column i's map: a row of values, over a row of what they become."""

    knots: list[Knots] = field(default_factory=list)

    @property
    def width(self) -> int:
        return len(self.knots)

    def extend(self, records: Records) -> "NumericEncoder":
        knots = self.knots or [np.empty((2, 0))] * records.numbers.shape[1]
        return NumericEncoder([_extend(*two) for two in zip(knots, records.numbers.T, strict=True)])

    def encode(self, records: Records, out: NDArray[np.float32]) -> None:
        """A missing number becomes the first lesson's median, 0."""
        for place, (values, heights) in enumerate(self.knots):
            if values.size:
                out[:, place] = np.interp(records.numbers[:, place], values, heights)
        out[np.isnan(out)] = 0

    def snap(self, dreams: NDArray[np.float32]) -> None:
        """Any number will do."""

    def state(self) -> State:
        counts = [knots.shape[1] for knots in self.knots]
        return {"knots": np.hstack([np.empty((2, 0)), *self.knots])}, {"knot_counts": counts}

    @classmethod
    def from_state(cls, arrays: Arrays, fields: dict[str, Any]) -> "NumericEncoder":
        return cls(np.hsplit(arrays["knots"], np.cumsum(fields["knot_counts"], dtype=int))[:-1])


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
