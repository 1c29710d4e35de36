"""The mixtures of all classes, gathered from a stream of batches in bounded memory."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from slowwave.core.errors import InputError
from slowwave.dreaming.gaussian import influence
from slowwave.dreaming.gaussian.budget import MEAN_AND_VARIANCE, RANK, Plan, plan
from slowwave.dreaming.gaussian.layout import flattened, unflattened
from slowwave.dreaming.gaussian.mixture import (
    FEWEST_SAMPLES,
    SAMPLES_PER_DIRECTION,
    Bounds,
    Mixture,
    normal,
)
from slowwave.dreaming.gaussian.moments import Moments, around, combine, measure, pack, unpack
from slowwave.dreaming.gaussian.sampler import Dreamer, mean_spread

DEFAULT_BUDGET = 2_000_000
DEFAULT_LEAST = Plan(axes=32, components=1, rank=0)
"""The default budget grows when it would leave a class less than this."""

HEADER_BYTES = 1500
"""Room for a file's list of arrays, so that the saved file keeps within the budget too."""

WAITING_BYTES = 200_000_000
THINNED_FROM, FEWEST_THINNED = 6_000_000, 5000
"""A class with more values and rows than these has enough, and is sampled ever more thinly."""

HEADROOM = 0.92
"""A class that must shrink goes a little further, so that not every new class shrinks it again."""


class Statistics(NamedTuple):
    """The dream source for vectors: a mixture for each class."""

    mixtures: dict[int, Mixture]
    bounds: Bounds

    @classmethod
    def empty(cls, features: int) -> "Statistics":
        unbounded = torch.full([features], torch.inf, dtype=torch.float32)
        return cls({}, Bounds(unbounded, -unbounded))

    @property
    def overhead(self) -> int:
        """The bytes needed apart from the classes."""
        return HEADER_BYTES + 2 * self.bounds.low.nbytes

    def updater(self, budget: int | None, reserved: int) -> "Gatherer":
        return Gatherer(self, budget, reserved + self.overhead)

    def relabelled(self, labels: Mapping[int, int]) -> "Statistics":
        """The classes that are keys of `labels`, under its values. Those that share one merge."""
        borrowed, mixtures = mean_spread(*self), {}
        for new in sorted(set(labels.values())):
            parts = [self.mixtures[old] for old in labels if labels[old] == new]
            mixtures[new] = parts[0]
            if len(parts) > 1:
                room = sum(part.nbytes for part in parts)
                whole = plan(sum(part.samples for part in parts), len(borrowed), room)
                moments = [unpack(part, borrowed) for part in parts]
                mixtures[new] = pack(
                    combine(moments, whole, torch.Generator().manual_seed(0)), whole
                )
        return Statistics(mixtures, self.bounds)

    def sampler(self, generator: torch.Generator) -> Dreamer:
        return Dreamer(*self, generator)

    def state(self) -> dict[str, Tensor]:
        return flattened(self.mixtures) | {"bounds": torch.stack(self.bounds)}

    @classmethod
    def restored(
        cls, state: Mapping[str, Tensor], labels: list[int], features: int
    ) -> "Statistics":
        return cls(unflattened(state, labels, features), Bounds(*state["bounds"].view(2, features)))


class Gatherer:
    """Adds samples to the mixtures of their classes, leaving the given mixtures as they are.

    Samples wait in one buffer, and are folded into the mixtures whenever it is full. Of a very
    large class only a random share gets in, and stands for the rest.
    `reserved` bytes of the budget are spent elsewhere, and the rest is shared by `ways` gatherers.
    """

    def __init__(self, old: Statistics, budget: int | None, reserved: int, ways: int = 1) -> None:
        self._bounds = old.bounds
        self._mixtures = dict(old.mixtures)
        self._features = len(old.bounds.low)
        self._budget, self._reserved, self._ways = budget, reserved, ways
        self._classes = set(old.mixtures)
        # A row also costs its distances to the clusters, which matter when it is narrow.
        capacity = 1 + WAITING_BYTES // ways // (4 * self._features + 600)
        self._rows = torch.empty(capacity, self._features, dtype=torch.float32)
        self._labels = torch.empty(capacity, dtype=torch.long)
        self._waiting = 0
        self._generator = torch.Generator().manual_seed(0)
        self._folded = Counter[int]()
        self._shares = torch.ones(1, dtype=torch.float32)
        """Of each class's samples, the share that gets in. The last is for all higher labels."""

    def add(self, rows: Tensor, labels: Tensor) -> None:
        """Take in flat float32 samples."""
        while len(rows):
            room = len(self._rows) - self._waiting
            taken = self._thinned(rows[:room], labels[:room])
            free = slice(self._waiting, self._waiting + len(taken[0]))
            self._rows[free], self._labels[free] = taken
            rows, labels, self._waiting = rows[room:], labels[room:], free.stop
            if self._waiting == len(self._rows):
                self._fold_waiting()

    def _thinned(self, rows: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        if len(self._shares) == 1:
            return rows, labels
        chosen = torch.rand(len(rows), generator=self._generator) < self._share_of(labels)
        return rows[chosen], labels[chosen]

    def _share_of(self, labels: Tensor) -> Tensor:
        return self._shares[labels.clamp(max=len(self._shares) - 1)]

    def absorb(self, other: Statistics) -> None:
        """Take in the statistics of other samples, of the same features."""
        if other.mixtures:
            self._bounds = self._bounds.widened(torch.stack(other.bounds))
        self._classes.update(other.mixtures)
        for label, mixture in other.mixtures.items():
            if label in self._mixtures:
                self._fold(label, unpack(mixture, mean_spread(*other)))
            else:
                self._mixtures[label] = mixture

    def finish(self) -> Statistics:
        """The mixtures of all classes, old and new, within the budget."""
        self._fold_waiting()
        allowance = self._allowance()
        for label, mixture in sorted(self._mixtures.items()):
            if mixture.nbytes > allowance:
                smaller = plan(mixture.samples, self._features, int(HEADROOM * allowance))
                moments = combine([unpack(mixture)], smaller, self._generator)
                self._mixtures[label] = pack(moments, smaller)
        return Statistics(dict(sorted(self._mixtures.items())), self._bounds)

    def _fold_waiting(self) -> None:
        labels, self._waiting = self._labels[: self._waiting], 0
        classes, counts = (part.tolist() for part in torch.unique(labels, return_counts=True))
        self._classes.update(classes)
        groups = torch.split(labels.argsort(stable=True), counts)
        small = {}
        for label, members in zip(classes, groups, strict=True):
            rows, distinct = influence.without_excess_copies(self._rows.index_select(0, members))
            if distinct < FEWEST_SAMPLES:
                small[label] = rows, distinct
            else:
                self._fold_rows(label, rows, distinct)
        if small:
            self._fold_centres(small)
        self._thin_large_classes()

    def _thin_large_classes(self) -> None:
        most = max(THINNED_FROM // self._features, FEWEST_THINNED)
        if large := [label for label, count in self._folded.items() if count > most]:
            self._shares = torch.ones(max(large) + 2, dtype=torch.float32)
            self._shares[large] = most / torch.tensor([self._folded[label] for label in large])

    def _fold_rows(self, label: int, rows: Tensor, distinct: int) -> None:
        rows, bounds = influence.winsorised(rows)
        self._bounds = self._bounds.widened(torch.stack(bounds))
        weight = round(distinct / float(self._share_of(torch.tensor(label))))
        count = weight + (self._mixtures[label].samples if label in self._mixtures else 0)
        whole = plan(count, self._features, self._allowance())
        own = whole._replace(
            axes=min(whole.axes, distinct // SAMPLES_PER_DIRECTION),
            components=max(1, round(whole.components * weight / count)),
        )
        moments = measure(rows, distinct, own, self._generator, count // distinct)
        if weight > distinct:
            # A cluster's count must not vouch for more directions than its real rows can hide in.
            clusters = moments.clusters.merged(own.components, SAMPLES_PER_DIRECTION * RANK)
            moments = moments._replace(clusters=clusters.resized(weight))
        self._folded[label] += weight
        self._fold(label, moments)

    def _fold_centres(self, groups: dict[int, tuple[Tensor, int]]) -> None:
        """Of a group too small to hide its rows, only a blurred centre is kept."""
        lenders = [one for one in self._mixtures.values() if one.has_spread]
        spread = mean_spread(self._mixtures, self._bounds)
        if not (lenders and spread.any()):
            lenders, spread = [], influence.guessed_spread([rows for rows, _ in groups.values()])

        def deviation(generator: torch.Generator) -> Tensor:
            if not lenders:
                return spread * normal(generator, 1, self._features)[0]
            lender = lenders[int(torch.randint(len(lenders), (), generator=generator))]
            return lender.deviations(1, generator)[0]

        known = self._bounds
        for label, (rows, distinct) in groups.items():
            centre = influence.blurred_centre(rows, spread, known, deviation)
            room = 2 * spread.where((centre < known.low) | (centre > known.high), 0)
            self._bounds = self._bounds.widened(torch.stack([centre - room, centre + room]))
            self._fold(label, around(centre, spread, distinct))

    def _fold(self, label: int, moments: Moments) -> None:
        parts = [moments]
        if known := self._mixtures.get(label):
            borrowed = None if known.has_spread else mean_spread(self._mixtures, self._bounds)
            parts.insert(0, unpack(known, borrowed))
        count = sum(int(part.clusters.counts.sum()) for part in parts)
        whole = plan(count, self._features, self._allowance())
        self._mixtures[label] = pack(
            combine(parts, whole, self._generator) if known else moments, whole
        )

    def _allowance(self) -> int:
        classes = len(self._classes)
        per_class = 100  # its label, sizes and record, which are kept beside its mixture
        free = ((self._budget or DEFAULT_BUDGET) - self._reserved) // self._ways
        share = free // classes - per_class
        if self._budget is None:
            return max(share, DEFAULT_LEAST.nbytes(self._features))
        least = MEAN_AND_VARIANCE.nbytes(self._features)
        if share < least:
            raise InputError(
                f"A budget of {self._budget:,} bytes cannot hold {classes} classes of "
                f"{self._features:,} features: their means and variances alone take "
                f"{self._reserved + self._ways * classes * (least + per_class):,}. "
                "Raise Memory(budget=...)."
            )
        return share
