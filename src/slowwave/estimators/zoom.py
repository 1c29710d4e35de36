"""Magnified copies of inputs, for a lesson whose values crowd into a sliver of the known range."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

CROWDED = 0.15
"""An interquartile range below which a network barely tells values apart. The usual one is 1.5."""

REACH = 3.0
SAMPLE_ROWS = 2_000


class Zoom(NamedTuple):
    """Extra input i is `(x[columns[i]] - centres[i]) / scales[i]`, clipped.

    This is part of the network, not of the encoding, so that the memory's dreams stay valid.
    The parts are all NumPy arrays or all tensors.
    """

    columns: Any = np.empty(0, np.int64)
    centres: Any = np.empty(0, np.float32)
    scales: Any = np.empty(0, np.float32)

    def views(self, x: Any) -> Any:
        return ((x[:, self.columns] - self.centres) / self.scales).clip(-REACH, REACH)

    def extended(self, x: NDArray[np.float32]) -> "Zoom":
        """This zoom, and a view of each column in which these rows still crowd together."""
        sample = x[:: 1 + len(x) // SAMPLE_ROWS]
        ranges = _interquartile(sample)
        clearest = ranges.copy()
        np.maximum.at(clearest, self.columns, _interquartile(self.views(sample)))
        columns = np.flatnonzero((ranges > 0) & (clearest < CROWDED))
        new = (columns, np.median(sample, axis=0)[columns], ranges[columns])
        return Zoom(*map(np.concatenate, zip(self, new, strict=True)))


def _interquartile(x: NDArray[np.float32]) -> NDArray[np.float32]:
    ordered = np.sort(x, axis=0)
    return np.asarray(ordered[3 * len(x) // 4] - ordered[len(x) // 4])
