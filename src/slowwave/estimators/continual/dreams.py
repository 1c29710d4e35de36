"""A memory's dreams, made as like real rows as the model file allows."""

import math
from collections import Counter
from collections.abc import Mapping

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from slowwave.consolidation import Memory
from slowwave.data.encoders.encoder import InputEncoder, Inputs
from slowwave.dreaming.gaussian.fit import Statistics
from slowwave.dreaming.gaussian.sampler import Dreamer
from slowwave.estimators.continual.column_statistics import ColumnStatistics

STOCK = (200, 50_000)
"""The fewest and the most dreams of one class in a `DreamStock`."""


class Dreams:
    """An endless source, for classes that had `counts` rows."""

    def __init__(
        self,
        dreamer: Dreamer,
        counts: dict[int, int],
        statistics: ColumnStatistics,
        encoder: InputEncoder,
        seed: int,
    ) -> None:
        self.counts, self._dreamer, self._random = counts, dreamer, np.random.default_rng(seed)
        self._statistics, self._encoder = statistics, encoder

    @classmethod
    def like(
        cls,
        x: Tensor,
        y: Tensor,
        chosen: NDArray[np.bool_],
        memory: Memory,
        statistics: ColumnStatistics,
        encoder: InputEncoder,
        seed: int,
    ) -> "Dreams":
        """Of the `chosen` rows, and as coarse as those of the classes that the memory holds."""
        x, y = x[torch.from_numpy(chosen)], y[torch.from_numpy(chosen)]
        counts = Counter(y.tolist())
        share = max(1, len(counts) / len(memory.classes))
        budget = memory.budget and math.ceil(memory.budget * share)
        gatherer = Statistics.empty(x.shape[1]).updater(budget, reserved=0)
        gatherer.add(x, y)
        dreamer = gatherer.finish().sampler(torch.Generator().manual_seed(seed))
        own = statistics.relabelled({}).updated(x.numpy(), y.numpy(), encoder, {})
        return cls(dreamer, counts, own, encoder, seed)

    def of_class(self, output: int, count: int) -> Inputs:
        dreams = self._dreamer.of_class(output, count).numpy()
        return self._encoder.snap(
            self._statistics.impose(output, dreams, self._encoder, self._random)
        )

    def of_classes(self, counts: dict[int, int]) -> tuple[Tensor, Tensor]:
        parts = [self.of_class(output, count) for output, count in counts.items() if count]
        labels = torch.tensor(list(counts)).repeat_interleave(torch.tensor([*counts.values()]))
        return torch.from_numpy(np.vstack(parts)), labels

    def draw(self, count: int, weights: Mapping[int, float]) -> tuple[Tensor, Tensor]:
        """With the classes in proportion to their weights."""
        shares = np.array(list(weights.values())) / sum(weights.values())
        drawn = self._random.multinomial(count, shares).tolist()
        return self.of_classes(dict(zip(weights, drawn, strict=True)))


class DreamStock(Dreams):
    """About as many dreams as there were rows, which come again and again."""

    def __init__(self, source: Dreams) -> None:
        self.counts, self._random = source.counts, source._random
        sizes = np.clip(list(self.counts.values()), *STOCK).tolist()
        self._stock = dict(zip(self.counts, map(source.of_class, self.counts, sizes), strict=True))

    def of_class(self, output: int, count: int) -> Inputs:
        stock = self._stock[output]
        return stock[np.resize(self._random.permutation(len(stock)), count)]
