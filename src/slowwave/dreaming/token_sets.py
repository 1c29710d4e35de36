"""Samples that are sets of tokens, as between the blocks of a transformer.

Laid end to end, the tokens are too many numbers for a few hundred samples to describe. But they
carry their positions within them, so their order says nothing. A sample is therefore split into
its gist, which is the first token beside the mean of the others, and its details, which are how
each of those differs from that mean. Each has mixtures of its own, and details are plentiful.
"""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from slowwave.core.storage import with_prefix
from slowwave.dreaming.gaussian.fit import Gatherer, Statistics
from slowwave.dreaming.gaussian.mixture import Mixture
from slowwave.dreaming.gaussian.sampler import Dreamer

GIST_TOKENS = 2
MOST_DETAILS = 32
THINNING = 3
FEWEST_KEPT = 8
DETAILS = "details."


class TokenSets(NamedTuple):
    """The dream source for samples of `length` tokens."""

    gists: Statistics
    details: Statistics
    length: int

    @classmethod
    def empty(cls, length: int, width: int) -> "TokenSets":
        return cls(Statistics.empty(GIST_TOKENS * width), Statistics.empty(width), length)

    @property
    def mixtures(self) -> dict[int, Mixture]:
        return self.gists.mixtures

    def updater(self, budget: int | None, reserved: int) -> "TokenGatherer":
        return TokenGatherer(self, budget, reserved + self.gists.overhead + self.details.overhead)

    def relabelled(self, labels: Mapping[int, int]) -> "TokenSets":
        return TokenSets(
            self.gists.relabelled(labels), self.details.relabelled(labels), self.length
        )

    def sampler(self, generator: torch.Generator) -> Dreamer:
        return TokenDreamer(*self, generator)

    def state(self) -> dict[str, Tensor]:
        return self.gists.state() | {DETAILS + n: part for n, part in self.details.state().items()}

    @classmethod
    def restored(
        cls, state: Mapping[str, Tensor], labels: list[int], length: int, width: int
    ) -> "TokenSets":
        details = with_prefix(state, DETAILS)
        gists = Statistics.restored(state, labels, GIST_TOKENS * width)
        return cls(gists, Statistics.restored(details, labels, width), length)


class TokenGatherer:
    def __init__(self, old: TokenSets, budget: int | None, reserved: int) -> None:
        self._gists, self._details = (Gatherer(part, budget, reserved, ways=2) for part in old[:2])
        self._length, self._generator = old.length, torch.Generator().manual_seed(0)

    def add(self, rows: Tensor, labels: Tensor) -> None:
        gists, details = gists_and_details(rows.view(len(rows), self._length, -1), self._generator)
        self._details.add(details.flatten(0, 1), labels.repeat_interleave(details.shape[1]))
        self._gists.add(gists, labels)

    def finish(self) -> TokenSets:
        return TokenSets(self._gists.finish(), self._details.finish(), self._length)


def gists_and_details(samples: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    """From samples x tokens x width: a flat gist for each sample, and some of its details."""
    others = samples[:, 1:]
    mean = others.mean(1)
    chosen = torch.randperm(others.shape[1], generator=generator)[:MOST_DETAILS]
    return torch.cat([samples[:, 0], mean], dim=1), others[:, chosen] - mean[:, None]


def thinned(dreams: Tensor) -> Tensor:
    """Dreams of a third of the tokens, with the same gist. They teach as much, and sooner."""
    kept = max(FEWEST_KEPT, (dreams.shape[1] - 1) // THINNING)
    return _joined(dreams[:, 0], dreams[:, 1:].mean(1), dreams[:, 1 : 1 + kept])


class TokenDreamer(Dreamer):
    """Dreams of `length` tokens, laid end to end: one gist, and a detail for each other token."""

    def __init__(
        self, gists: Statistics, details: Statistics, length: int, generator: torch.Generator
    ) -> None:
        super().__init__(*gists, generator)
        self._details, self._others = Dreamer(*details, generator), length - 1
        self.features = length * self._details.features

    def of_class(self, label: int, count: int, to_train_on: bool = False) -> Tensor:
        """Dreams to train on are no wider: the details vary enough."""
        first, mean = super().of_class(label, count).chunk(GIST_TOKENS, dim=1)
        details = self._details.of_class(label, count * self._others)
        return _joined(first, mean, details.view(count, self._others, -1)).flatten(1)

    def _static(self, count: int) -> Tensor:
        """None: the details do its job, and more noise costs accuracy."""
        return torch.zeros(count, 1)


def _joined(first: Tensor, mean: Tensor, others: Tensor) -> Tensor:
    """The first token, then the others, moved to have this mean."""
    return torch.cat([first[:, None], others + (mean - others.mean(1))[:, None]], dim=1)
