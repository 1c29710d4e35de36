"""What a lesson trains on: its own rows, mixed with dreams of everything known before."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from slowwave.consolidation import Memory
from slowwave.data.encoders.encoder import InputEncoder
from slowwave.estimators.continual.marginals import Marginals

BATCH_SIZE = 256
POOL_BATCHES = 64
POOL_VALUES = 1 << 23
LEAST_ROWS = 30
ROWS_LIKE_DREAMS = 100
"""With this many rows, a class is set apart from the absent ones half by them, half by dreams."""


class Dreams:
    """A memory's dreams, made as like real rows as the model file allows."""

    def __init__(
        self, memory: Memory, marginals: Marginals, encoder: InputEncoder, seed: int
    ) -> None:
        self.counts = memory.counts
        self._dreamer, self._random = memory.dreamer(seed), np.random.default_rng(seed)
        self._marginals, self._encoder = marginals, encoder

    def of_classes(self, counts: dict[int, int]) -> tuple[Tensor, Tensor]:
        parts = [
            self._marginals.impose(c, self._dreamer.of_class(c, n).numpy(), self._random)
            for c, n in counts.items()
            if n
        ]
        labels = torch.tensor(list(counts)).repeat_interleave(torch.tensor([*counts.values()]))
        return torch.from_numpy(np.vstack(list(map(self._encoder.snap, parts)))), labels

    def draw(self, count: int) -> tuple[Tensor, Tensor]:
        """With the classes in the shares that were observed."""
        shares = np.array(list(self.counts.values())) / sum(self.counts.values())
        drawn = self._random.multinomial(count, shares).tolist()
        return self.of_classes(dict(zip(self.counts, drawn, strict=True)))


class Batch(NamedTuple):
    x: Tensor
    targets: Tensor
    """The weight of each class's log probability in the loss."""
    to_taught: Tensor
    """The weight of the log probability of all this lesson's classes together."""


@dataclass(frozen=True)
class Curriculum:
    """Stands in for all the rows ever taught, with each class in its true share.

    Old rows are dreams, and their targets are the earlier network's answers, which know finer
    things than the dreams' own labels. For a class that the lesson lacks, the label counts half, or
    that network's errors would add up from lesson to lesson.

    A network that saw real rows of some classes and only dreams of others would learn to spot
    dreams, and give every real row to the new classes. So the loss of a real row is split, by
    p(class) = p(class | taught now) p(taught now): the row teaches the first factor, and a dream
    of its class the second. A small class is dreamt badly, and so keeps more of both.
    """

    x: Tensor
    y: Tensor
    taught: Tensor
    """For each output, whether this lesson has its class."""
    old: Dreams | None
    teacher: Callable[[Tensor], Tensor] | None
    new: Dreams | None
    """Only if some class is not `taught`."""
    generator: torch.Generator

    @property
    def total(self) -> int:
        """How many rows it stands for."""
        return len(self.y) + (sum(self.old.counts.values()) if self.old else 0)

    def loss(self, scores: Tensor, batch: Batch) -> Tensor:
        logs = scores.log_softmax(1)
        total = (logs * batch.targets).sum()
        if self.new:
            total = total + logs[:, self.taught].logsumexp(1) @ batch.to_taught
        return -total / len(scores)

    def sample(self, rows: Tensor, size: int) -> Batch:
        """About `size` samples. The real ones are among `rows`."""
        # However small the lesson, its rows are in every batch, and weigh less to make up for it.
        share = len(self.y) / self.total
        drawn = max(share, 1 / 16) if self.old else 1
        real = max(1, round(size * drawn))
        passes = [self._shuffled(len(rows)) for _ in range(-(-real // len(rows)))]
        rows = rows[torch.cat(passes)[:real]]
        x, y, counts = self.x[rows], self.y[rows], self.y.bincount(minlength=len(self.taught))
        boosts = self._boosts(counts)
        weight = boosts * (share / drawn)
        dreamt = weight * (counts / (counts + ROWS_LIKE_DREAMS)).float() * bool(self.new)
        parts = [Batch(x, weight * self._one_hot(y), -dreamt[y])]
        if self.new:
            x, y = self.new.draw(real)
            parts.append(Batch(x, 0 * self._one_hot(y), dreamt[y]))
        if self.old and self.teacher and size > real:
            x, y = self.old.draw(size - real)
            with torch.no_grad():
                answers = self.teacher(x).softmax(1)
            answers = functional.pad(answers, (0, len(self.taught) - answers.shape[1]))
            answers = answers.where(self.taught[y, None], (answers + self._one_hot(y)) / 2)
            weight = boosts[y, None] * ((1 - share) / (1 - drawn))
            parts.append(Batch(x, answers * weight, x.new_zeros(len(x))))
        return Batch(*map(torch.cat, zip(*parts, strict=True)))

    def batches(self, rows: Tensor) -> Iterator[Batch]:
        """For ever, from pools that grow, since a short lesson needs few dreams."""
        values = BATCH_SIZE * (self.x.shape[1] + len(self.taught))
        size, most = 8, max(1, min(POOL_BATCHES, POOL_VALUES // values))
        while size := min(2 * size, most):
            pool = self.sample(rows, size * BATCH_SIZE)
            for chosen in torch.split(self._shuffled(len(pool.x)), BATCH_SIZE)[
                : len(pool.x) // BATCH_SIZE
            ]:
                yield Batch(*(part.index_select(0, chosen) for part in pool))

    def _boosts(self, counts: Tensor) -> Tensor:
        """Each class's weight. Among many rows, a class of a few would not be worth learning."""
        if not self.old:
            return torch.ones(len(counts), dtype=torch.float32)
        known = torch.tensor([self.old.counts.get(output, 0) for output in range(len(counts))])
        least = min(LEAST_ROWS, self.total / max(len(counts), 64))
        return (least / (counts + known)).clamp(min=1).float()

    def _shuffled(self, count: int) -> Tensor:
        return torch.randperm(count, generator=self.generator)

    def _one_hot(self, y: Tensor) -> Tensor:
        return functional.one_hot(y, len(self.taught)).float()
