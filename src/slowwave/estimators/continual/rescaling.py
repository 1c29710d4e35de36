"""Centred, magnified copies of inputs, for a lesson that the first one's scale does not suit."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

CROWDED = 0.15
"""An interquartile range below which a network barely tells values apart. The usual one is 1.5."""

REACH = 3.0
"""Views end here. A lesson centred further out is slow to learn, and so gets a view too."""

SAMPLE_ROWS = 2_000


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

    def extended(self, x: NDArray[np.float32]) -> "Rescaling":
        """These views, and a view of each column that does not yet show these rows clearly."""
        sample = x[:: 1 + len(x) // SAMPLE_ROWS]
        centres, ranges, clear = _spread(sample)
        clear[self.columns[_spread(self.views(sample))[2]]] = True
        columns = np.flatnonzero(~clear & (ranges > 0))
        new = (columns, centres[columns], ranges[columns])
        return Rescaling(*map(np.concatenate, zip(self, new, strict=True)))


def _spread(x: NDArray[np.float32]) -> tuple[NDArray[Any], NDArray[Any], NDArray[np.bool_]]:
    """Each column's median and interquartile range, and whether a network can work with them."""
    low, centres, high = np.sort(x, axis=0)[len(x) * np.arange(1, 4) // 4]
    return centres, high - low, (high - low >= CROWDED) & (abs(centres) < REACH)
