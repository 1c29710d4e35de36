"""Samples that are sets of tokens, as between the blocks of a transformer.

Laid end to end, the tokens are too many numbers for a few hundred samples to describe. But they
carry their positions within them, so their order says nothing. A sample is therefore remembered
by a summary of three tokens' width: its first token, the mean of the others, and how one of
those differs from that mean. A dream takes the first two from one draw, and a difference from
each of many more.
"""

from collections.abc import Mapping

import torch
from torch import Tensor

from slowwave.dreaming.dreamer import Bounds, Dreamer
from slowwave.dreaming.mixture import Mixture

PARTS = 3
THINNING = 3
FEWEST_KEPT = 8


def summarised(samples: Tensor, generator: torch.Generator) -> Tensor:
    """One flat summary for each of samples x tokens x width."""
    count, length, _ = samples.shape
    mean = samples[:, 1:].mean(1)
    chosen = samples[torch.arange(count), torch.randint(1, length, [count], generator=generator)]
    return torch.cat([samples[:, 0], mean, chosen - mean], dim=1)


def thinned(dreams: Tensor) -> Tensor:
    """Dreams of a third of the tokens, with the same summary. They teach as much, and sooner."""
    kept = max(FEWEST_KEPT, (dreams.shape[1] - 1) // THINNING)
    return _joined(dreams[:, 0], dreams[:, 1:].mean(1), dreams[:, 1 : 1 + kept])


class TokenDreamer(Dreamer):
    """Dreams of `length` tokens, laid end to end, from mixtures of summaries."""

    def __init__(
        self,
        mixtures: Mapping[int, Mixture],
        bounds: Bounds,
        generator: torch.Generator,
        length: int,
    ) -> None:
        super().__init__(mixtures, bounds, generator)
        self._others = length - 1
        self.features = self.features // PARTS * length

    def of_class(self, label: int, count: int) -> Tensor:
        draws = super().of_class(label, count * self._others).view(count, self._others, PARTS, -1)
        return _joined(draws[:, 0, 0], draws[:, 0, 1], draws[:, :, 2]).flatten(1)

    def _static(self, count: int) -> Tensor:
        """None: the tokens' own scatter does its job, and more noise costs accuracy."""
        return torch.zeros(count, 1)


def _joined(first: Tensor, mean: Tensor, others: Tensor) -> Tensor:
    """The first token, then the others, moved to have this mean."""
    return torch.cat([first[:, None], others + (mean - others.mean(1))[:, None]], dim=1)
