"""Centred, magnified copies of inputs, where a network could not tell close values apart."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from slowwave.data.encoders.numeric import FEWEST_FOR_QUANTILES, window_means

CROWDED = 0.15
"""An interquartile range below which a network barely tells values apart. The usual one is 1.5."""

REACH = 3.0
"""Views end here. A lesson centred further out is slow to learn, and so gets a view too."""

SAMPLE_ROWS = 2_000

STEP_GRID, STEP_SCALE = 1 / 64, 0.003
STEP_EVIDENCE = 8
"""How many bits a tree's split must save, over all its rows, to get a view."""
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

    def with_steps(
        self, x: NDArray[np.float32], y: NDArray[Any], columns: list[int]
    ) -> "Rescaling":
        """Also a steep view at each of a decision tree's thresholds in these columns.

        Trees beat plain networks on tables mostly by such steps, which gradients are slow to find.
        """
        if not columns:
            return self
        from sklearn.tree import DecisionTreeClassifier

        tree = DecisionTreeClassifier(
            criterion="entropy",
            max_leaf_nodes=256,
            min_samples_leaf=10,
            min_impurity_decrease=STEP_EVIDENCE / len(y),
            random_state=0,
        )
        nodes = tree.fit(x, y).tree_
        centres = np.round(nodes.threshold / STEP_GRID) * STEP_GRID
        known = set(zip(self.columns.tolist(), self.centres.tolist(), strict=True))
        found = dict.fromkeys(zip(nodes.feature.tolist(), centres.tolist(), strict=True))
        room = np.clip(MOST_VIEWS - len(self.columns), 0, STEPS_PER_LESSON)
        steps = [step for step in found if step[0] in columns and step not in known][:room]
        return self._with(*np.reshape(steps, (-1, 2)).T, np.full(len(steps), STEP_SCALE))

    def _with(self, *parts: NDArray[Any]) -> "Rescaling":
        pairs = zip(self, parts, strict=True)
        return Rescaling(*(np.append(old, new.astype(old.dtype)) for old, new in pairs))


def _spread(x: NDArray[np.float32]) -> tuple[NDArray[Any], NDArray[Any], NDArray[np.bool_]]:
    """Each column's median and interquartile range, and whether a network can work with them."""
    low, centres, high = window_means(np.sort(x, axis=0), len(x) * np.arange(1, 4) // 4)
    return centres, high - low, (high - low >= CROWDED) & (abs(centres) < REACH)
