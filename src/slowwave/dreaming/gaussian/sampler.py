"""Drawing labelled dreams from the mixtures of several classes."""

from collections.abc import Iterator, Mapping
from itertools import cycle

import torch
from torch import Tensor

from slowwave.dreaming.gaussian.mixture import Bounds, Mixture, normal, overlapping_normal
from slowwave.dreaming.gaussian.moments import standard_deviation

GRAIN = 0.4
"""The share of the noise outside a class's subspace that its dreams carry."""

STATIC, MOST_STATIC = 2.25, 0.85
"""Dreams to train on also get noise that is alike for all classes, in place of the fine detail that
a model must learn to ignore: a multiple of the mean residual, up to a share of the mean spread."""

WIDENING = 0.35
"""Dreams to train on are up to so much wider, since a fit to fewer samples than there are features
misses much of where new samples fall."""

BLEND = 0.3
"""With fewer samples than features, each also moves up to this share of the way to another."""

SHARPENING_ROUNDS = 10
MOST_STRETCH = 4.0
POOL_VALUES = 1 << 22
CHEAP_VALUES = 1 << 16


def mean_spread(mixtures: Mapping[int, Mixture], bounds: Bounds) -> Tensor:
    """Each feature's standard deviation within a class, on average. Tiny classes borrow it."""
    lenders = [standard_deviation(one) for one in mixtures.values() if one.has_spread]
    return torch.stack(lenders).mean(0) if lenders else (bounds.high - bounds.low) / 6


class Dreamer:
    """An endless source of flat float32 dreams, within the bounds.

    Clipping a Gaussian to the bounds moves its mean and narrows it: black pixels turn grey, and
    a network learns to tell the classes by their haze. So each feature of each class is first
    stretched and shifted, until after clipping it has the mean and variance of the real samples.
    """

    def __init__(
        self, mixtures: Mapping[int, Mixture], bounds: Bounds, generator: torch.Generator
    ) -> None:
        self.classes = sorted(mixtures)
        self.features = len(bounds.low)
        self._mixtures, self._bounds, self._generator = mixtures, bounds, generator
        self._lenders = [label for label in self.classes if mixtures[label].has_spread]
        self._sharpening: dict[int, tuple[Tensor, Tensor]] = {}

    def of_class(self, label: int, count: int, to_train_on: bool = False) -> Tensor:
        mixture = self._mixtures[label]
        if not mixture.has_spread:
            return self._bounds.clip(self._borrowed_deviations(count).add_(mixture.mean))
        if label not in self._sharpening:
            self._sharpening[label] = self._sharpen(mixture)
        shift, stretch = self._sharpening[label]
        white = overlapping_normal if to_train_on else normal
        if to_train_on:
            stretch = stretch * (1 + WIDENING * len(shift) / (len(shift) + mixture.samples))
        deviations = mixture.deviations(count, self._generator, GRAIN, stretch, white)
        return self._bounds.clip(deviations.add_(shift))

    def draw(self, per_class: int) -> tuple[Tensor, Tensor]:
        """Dreams and their labels, in the order of the classes."""
        dreams = torch.cat([self.of_class(label, per_class) for label in self.classes])
        return dreams, torch.tensor(self.classes).repeat_interleave(per_class)

    def batches(self, size: int, shares: Tensor | None = None) -> Iterator[tuple[Tensor, Tensor]]:
        """Shuffled batches for ever, none with a dream that came before.

        The classes come in these shares, or else equally often.
        """
        shares = torch.ones(len(self.classes)) if shares is None else shares
        # Enough at a time to make each class's turn worth its overhead.
        pool = min(max(16 * size, 32 * len(self.classes)), 4 * POOL_VALUES // self.features)
        ends = max(pool, size + 1) * shares.double().cumsum(0) / shares.sum()
        noises = cycle(self._static(4 * size).chunk(4))
        samples = torch.tensor([self._mixtures[label].samples for label in self.classes])
        reach = BLEND * (1 - samples.float() / self.features).clamp(min=0)
        while True:
            # Rounding at a random offset gives even the rarest class its share in the long run.
            offset = torch.rand((), generator=self._generator, dtype=torch.float64)
            counts = (ends + offset).long().diff(prepend=torch.zeros(1, dtype=torch.long))
            wanted = zip(self.classes, counts.tolist(), strict=True)
            dreams = torch.cat(
                [self.of_class(label, n, to_train_on=True) for label, n in wanted if n]
            )
            labels = torch.tensor(self.classes).repeat_interleave(counts)
            order = torch.randperm(len(labels), generator=self._generator)
            if reach.any():
                blends = torch.rand(len(labels), 1, generator=self._generator, dtype=torch.float32)
                blends *= reach.repeat_interleave(counts)[:, None]
                dreams.lerp_(dreams.index_select(0, order), blends)
                order = torch.randperm(len(labels), generator=self._generator)
            for rows in order[: len(order) // size * size].view(-1, size):
                yield dreams.index_select(0, rows).add_(next(noises)), labels[rows]

    def _static(self, count: int) -> Tensor:
        residual = torch.stack([one.residual * one.unit for one in self._mixtures.values()]).mean(0)
        most = MOST_STATIC * mean_spread(self._mixtures, self._bounds)
        return normal(self._generator, count, self.features) * most.minimum(STATIC * residual)

    def _borrowed_deviations(self, count: int) -> Tensor:
        if not self._lenders:
            noise = normal(self._generator, count, len(self._bounds.low))
            return noise * mean_spread({}, self._bounds)
        order = torch.randperm(len(self._lenders), generator=self._generator)[:8].tolist()
        lenders = [self._mixtures[self._lenders[index]] for index in order]
        each = count // len(lenders) + 1
        loans = torch.cat([lender.deviations(each, self._generator) for lender in lenders])
        return loans[torch.randperm(len(loans), generator=self._generator)[:count]]

    def _sharpen(self, mixture: Mixture) -> tuple[Tensor, Tensor]:
        """Find the shift and stretch on trial dreams, in units of the real standard deviation."""
        most = max(1024, CHEAP_VALUES // self.features)
        trials = max(64, min(most, 2 * POOL_VALUES // (self.features * len(self.classes))))
        spread = standard_deviation(mixture)
        unit = spread.where(spread > 0, 1)
        bounds = Bounds(*((edge - mixture.mean) / unit for edge in self._bounds))
        trial = mixture.deviations(trials, self._generator, GRAIN).div_(unit)
        trial -= trial.mean(0)
        shift, stretch = torch.zeros_like(unit), torch.ones_like(unit)
        for _ in range(SHARPENING_ROUNDS):
            free = torch.addcmul(shift, trial, stretch)
            clipped = bounds.clip(free.clone())
            unclipped = free.eq_(clipped).mean(0).clamp(min=0.05)
            mean = clipped.mean(0)
            widening = clipped.sub_(mean).square_().mean(0).rsqrt().clamp(0.7, 1.4)
            widening = widening.minimum(MOST_STRETCH / stretch)
            stretch *= widening
            shift = mean + (shift - mean) * widening - mean / unclipped
        return mixture.mean + shift * spread, stretch
