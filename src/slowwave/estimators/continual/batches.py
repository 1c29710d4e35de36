"""What a lesson trains on: its own rows, mixed with dreams of everything known before."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from slowwave.estimators.continual.dreams import Dreams

BATCH_SIZE = 256
POOL_BATCHES = 64
POOL_VALUES = 1 << 23
LEAST_ROWS = 30
ROWS_LIKE_DREAMS = 100
"""With this many rows, a class is set apart from the absent ones half by them, half by dreams."""
DREAMS_PER_ROW = 3
"""On a clean table, a real row weighs as much as so many dreams of its class."""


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

    On a clean table, the earlier network errs for want of rows, and dreams would hold the new one
    to those errors. So there real rows outweigh dreams, and a taught class's label counts too: as
    much as the lesson's share of that class's rows, up to half. A small lesson thus changes little.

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
    teacher: Callable[[Tensor], Tensor]
    new: Dreams | None
    """Only if some class is not `taught`."""
    generator: torch.Generator
    is_clean: bool = False

    @property
    def total(self) -> int:
        """How many rows it stands for."""
        return len(self.y) + (sum(self.old.counts.values()) if self.old else 0)

    @property
    def counts(self) -> Tensor:
        """How many of those each output has."""
        before = [self.old.counts.get(n, 0) if self.old else 0 for n in range(len(self.taught))]
        return self.y.bincount(minlength=len(self.taught)) + torch.tensor(before)

    def loss(self, scores: Tensor, batch: Batch) -> Tensor:
        logs = scores.log_softmax(1)
        total = (logs * batch.targets).sum()
        if self.new:
            total = total + logs[:, self.taught].logsumexp(1) @ batch.to_taught
        return -total / len(scores)

    def grad(self, scores: Tensor, batch: Batch) -> Tensor:
        """That of `loss`, for the scores."""
        weights = batch.targets.sum(1).add_(batch.to_taught)
        grad = scores.softmax(1).mul_(weights[:, None]).sub_(batch.targets)
        if self.new:
            among_taught = scores.where(self.taught, -torch.inf).softmax(1)
            grad.addcmul_(among_taught, batch.to_taught[:, None], value=-1)
        return grad.div_(len(scores))

    def sample(self, rows: Tensor, size: int) -> Batch:
        """About `size` samples. The real ones are among `rows`."""
        # However small the lesson, its rows are in every batch, and weigh less to make up for it.
        share = len(self.y) / self.total
        drawn = max(share, 1 / 16) if self.old else 1
        real = max(1, round(size * drawn))
        order = torch.randperm(len(rows), generator=self.generator)
        rows = rows[order.repeat(-(-real // len(rows)))[:real]]
        x, y, counts = self.x[rows], self.y[rows], self.y.bincount(minlength=len(self.taught))
        # Whatever real rows gain, their class's dreams lose, so that the class keeps its share.
        worth = DREAMS_PER_ROW if self.is_clean else 1
        fresh = (counts / self.counts.clamp(min=1)).float()
        boosts = self.boosts() / (1 + (worth - 1) * fresh)
        weight = boosts * (worth * share / drawn)
        dreamt = weight * (counts / (counts + ROWS_LIKE_DREAMS)).float() * bool(self.new)
        parts = [Batch(x, weight * self._one_hot(y), -dreamt[y])]
        if self.new:
            x, y = self.new.draw(real, self.new.counts)
            parts.append(Batch(x, 0 * self._one_hot(y), dreamt[y]))
        if self.old and size > real:
            # A tiny class comes more often, since with only more weight most samples would lack it.
            boosted = {n: count * float(boosts[n]) for n, count in self.old.counts.items()}
            x, y = self.old.draw(size - real, boosted)
            with torch.no_grad():
                answers = self.teacher(x).softmax(1)
            answers = functional.pad(answers, (0, len(self.taught) - answers.shape[1]))
            doubts = (fresh * self.is_clean).where(self.taught, 0.5).clamp(max=0.5)
            answers = answers.lerp(self._one_hot(y), doubts[y, None])
            scale = sum(boosted.values()) / self.total / (1 - drawn)
            parts.append(Batch(x, answers * scale, x.new_zeros(len(x))))
        return Batch(*map(torch.cat, zip(*parts, strict=True)))

    def pools(self, rows: Tensor) -> Iterator[Batch]:
        """Samples for ever. They grow, since a short lesson needs few dreams."""
        values = BATCH_SIZE * (self.x.shape[1] + len(self.taught))
        size, most = 8, max(1, min(POOL_BATCHES, POOL_VALUES // values))
        while size := min(2 * size, most):
            yield self.sample(rows, size * BATCH_SIZE)

    def boosts(self) -> Tensor:
        """Each class's weight. Among many rows, a class of a few would not be worth learning."""
        if not self.old:
            return torch.ones(len(self.taught), dtype=torch.float32)
        least = min(LEAST_ROWS, self.total / max(len(self.taught), 64))
        return (least / self.counts).clamp(min=1).float()

    def _one_hot(self, y: Tensor) -> Tensor:
        return functional.one_hot(y, len(self.taught)).float()
