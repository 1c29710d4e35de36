"""Centred, magnified copies of inputs, where a network could not tell close values apart."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from slowwave.data.encoders.numeric import FEWEST_FOR_QUANTILES, window_means
from slowwave.data.records import FEWEST_ROWS
from slowwave.estimators.continual.column_tree import bits

CROWDED = 0.15
"""An interquartile range below which a network barely tells values apart. The usual one is 1.5."""

REACH = 3.0
"""Views end here. A lesson centred further out is slow to learn, and so gets a view too."""

SAMPLE_ROWS = 2_000

STEP_GRID, STEP_SCALE = 1 / 256, 0.001
STEP_EVIDENCE = 6
"""How many bits a step must save on the rows of its two values, besides one for each class."""
SHEER = 0.4
"""Between values that are not close, it must also save this share of all their bits."""
STEPS_PER_LESSON, MOST_VIEWS = 64, 256


class Rescaling(NamedTuple):
    """Extra input i is `(x[columns[i]] - centres[i]) / scales[i]`, clipped.

    This is part of the network, not of the encoding, so that the memory's dreams stay valid.
    The parts are all NumPy arrays or all tensors.
    """

    columns: Any = np.empty(0, np.int64)
    centres: Any = np.empty(0, np.float32)
    scales: Any = np.empty(0, np.float32)

    def views(self, x: Any) -> Any:
        return ((x[:, self.columns] - self.centres) / self.scales).clip(-REACH, REACH)

    def extended(self, x: NDArray[np.float32], numeric: int) -> "Rescaling":
        """Also a view of each of the first `numeric` columns that shows these rows unclearly."""
        if len(sample := x[:: 1 + len(x) // SAMPLE_ROWS]) < FEWEST_FOR_QUANTILES:
            return self
        centres, ranges, clear = _spread(sample)
        clear[self.columns[_spread(self.views(sample))[2]]] = True
        columns = np.flatnonzero((~clear & (ranges > 0))[:numeric])
        # Round numbers, so that no centre is a row's own value.
        scales = 2 ** np.round(np.log2(ranges[columns]))
        return self._with(columns, np.round(centres[columns] / scales) * scales, scales)

    def with_steps(self, x: NDArray[np.float32], y: NDArray[Any]) -> "Rescaling":
        """Also a steep view wherever the classes' shares jump between two values of a column.

        Trees beat plain networks on tables mostly by such steps, which gradients are slow to find.
        """
        known = set(zip(self.columns.tolist(), self.centres.tolist(), strict=True))
        jumps = [_jumps(own, y) for own in x.T]
        # Among many places, some jump by chance. So a step must also pay for naming its place.
        least = max(STEP_EVIDENCE, np.log2(1 + sum(map(len, jumps))))
        found = [
            (saved, n, at) for n, own in enumerate(jumps) for saved, at in own if saved > least
        ]
        room = np.clip(MOST_VIEWS - len(self.columns), 0, STEPS_PER_LESSON)
        steps = [one[1:] for one in sorted(found, reverse=True) if one[1:] not in known][:room]
        return self._with(*np.reshape(steps, (-1, 2)).T, np.full(len(steps), STEP_SCALE))

    def _with(self, *parts: NDArray[Any]) -> "Rescaling":
        pairs = zip(self, parts, strict=True)
        return Rescaling(*(np.append(old, new.astype(old.dtype)) for old, new in pairs))


def _jumps(column: NDArray[np.float32], y: NDArray[Any]) -> list[tuple[float, float]]:
    """The bits saved and the centre, for each step between values that several rows have."""
    values, places, rows = np.unique(np.round(column / STEP_GRID), False, True, True)
    counts = np.zeros((y.max() + 1, np.count_nonzero(common := rows >= FEWEST_ROWS)))
    np.add.at(counts, (y[common[places]], (common.cumsum() - 1)[places[common[places]]]), 1)
    values, low, high = values[common] * STEP_GRID, counts[:, :-1], counts[:, 1:]
    saved = bits(low + high) - bits(low) - bits(high) - np.count_nonzero(low + high, axis=0)
    is_steep = (np.diff(values) < CROWDED) | (saved > SHEER * bits(low + high))
    centres = (values[1:] + values[:-1]) / 2
    return list(zip(saved[is_steep].tolist(), centres[is_steep].tolist(), strict=True))


def _spread(x: NDArray[np.float32]) -> tuple[NDArray[Any], NDArray[Any], NDArray[np.bool_]]:
    """Each column's median and interquartile range, and whether a network can work with them."""
    low, centres, high = window_means(np.sort(x, axis=0), len(x) * np.arange(1, 4) // 4)
    return centres, high - low, (high - low >= CROWDED) & (abs(centres) < REACH)
