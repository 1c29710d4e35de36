"""Each class's quantiles of each numeric input, which give dreams the shapes of real columns.

A Gaussian dream has neither the spikes nor the gaps of a column of amounts, and those are often
what tells classes apart. So a dream keeps only its rank in each column, and takes the value that
the class has at that rank.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slowwave.core.storage import Arrays, State
from slowwave.data.encoders.numeric import FEWEST_FOR_QUANTILES, window_means
from slowwave.data.records import FEWEST_ROWS

MOST_QUANTILES = 256
MOST_ROWS = 50_000

Block = NDArray[np.float32]


@dataclass(frozen=True)
class Marginals:
    columns: int = 0
    """How many of the first inputs are described."""
    budget: int = 0
    """In bytes, for all classes together."""
    quantiles: dict[int, Block] = field(default_factory=dict)
    """For each output with enough rows, evenly spaced quantiles by inputs."""

    def updated(self, x: Block, y: NDArray[np.int64], counts: dict[int, int]) -> "Marginals":
        """With these rows too. `counts` are those of the rows from before."""
        if not self.columns:
            return self
        classes = {*counts, *np.unique(y).tolist()}
        most = min(MOST_QUANTILES, self.budget // (4 * self.columns * len(classes)))
        quantiles = {}
        for output in sorted(classes):
            old, rows = self.quantiles.get(output), x[y == output, : self.columns]
            if len(rows) < (FEWEST_FOR_QUANTILES if old is None else FEWEST_ROWS):
                own = old if old is None else _evenly(old, min(most, len(old)))
            else:
                rows = _merged(rows, old, counts.get(output, 0))
                size = min(most, len(rows) // FEWEST_ROWS)
                own = window_means(rows, _evenly(np.arange(len(rows)), size)).astype(np.float32)
            if own is not None and len(own) > 1:
                quantiles[output] = own
        return Marginals(self.columns, self.budget, quantiles)

    def impose(self, output: int, dreams: Block, random: np.random.Generator) -> Block:
        """Change one class's dreams in place."""
        if (quantiles := self.quantiles.get(output)) is not None:
            block, size = dreams[:, : self.columns], len(quantiles)
            # The noise breaks the ties of dreams that were clipped to a bound.
            order = (block + 1e-4 * random.random(block.shape)).argsort(0)
            ranks = np.arange(len(block))[:, None] + random.random(block.shape)
            places = ranks * (size / len(block)) - 0.5
            below = places.astype(int).clip(0, size - 2)
            low, high = (np.take_along_axis(quantiles, below + step, 0) for step in (0, 1))
            np.put_along_axis(block, order, low + (places - below) * (high - low), 0)
        return dreams

    def state(self) -> State:
        arrays = {f"marginals.{output}": own for output, own in self.quantiles.items()}
        return arrays, {"marginals": {"columns": self.columns, "budget": self.budget}}

    @classmethod
    def from_state(cls, arrays: Arrays, fields: dict[str, Any]) -> "Marginals":
        names = (name for name in arrays if name.startswith("marginals."))
        quantiles = {int(name.partition(".")[2]): arrays[name] for name in names}
        return cls(**fields.get("marginals", {}), quantiles=quantiles)


def _merged(rows: Block, old: Block | None, old_count: int) -> Block:
    """Each column sorted, with the earlier rows' quantiles repeated to stand in for them."""
    share = min(1, MOST_ROWS / (len(rows) + old_count))
    rows = _evenly(np.sort(rows, axis=0), int(np.ceil(share * len(rows))))
    if old is None:
        return rows
    return np.sort(np.vstack([rows, _evenly(old, int(np.ceil(share * old_count)))]), axis=0)


def _evenly(rows: NDArray[Any], count: int) -> NDArray[Any]:
    return rows[(2 * np.arange(count) + 1) * len(rows) // max(2 * count, 1)]
