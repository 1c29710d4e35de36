"""The mixtures of all classes, gathered from a stream of batches in bounded memory."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from slowwave.core.errors import InputError
from slowwave.dreaming.gaussian.budget import MEAN_AND_VARIANCE, Plan, plan
from slowwave.dreaming.gaussian.layout import flattened, unflattened
from slowwave.dreaming.gaussian.mixture import Mixture
from slowwave.dreaming.gaussian.moments import combine, measure, pack, unpack
from slowwave.dreaming.gaussian.sampler import Bounds, Dreamer, mean_spread

DEFAULT_BUDGET = 2_000_000
DEFAULT_LEAST = Plan(axes=32, components=1, rank=0)
"""The default budget grows when it would leave a class less than this."""

HEADER_BYTES = 1500
"""Room for a file's list of arrays, so that the saved file keeps within the budget too."""

WAITING_BYTES = 200_000_000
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

    Samples wait in one buffer, and are folded into the mixtures whenever it is full.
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

    def add(self, rows: Tensor, labels: Tensor) -> None:
        """Take in flat float32 samples."""
        self._bounds = self._bounds.widened(rows)
        while len(rows):
            count = min(len(rows), len(self._rows) - self._waiting)
            free = slice(self._waiting, self._waiting + count)
            self._rows[free], self._labels[free] = rows[:count], labels[:count]
            rows, labels, self._waiting = rows[count:], labels[count:], free.stop
            if self._waiting == len(self._rows):
                self._fold_waiting()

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
        for label, members in zip(classes, groups, strict=True):
            self._fold(label, self._rows.index_select(0, members))

    def _fold(self, label: int, samples: Tensor) -> None:
        known = self._mixtures.get(label)
        count = len(samples) + (known.samples if known else 0)
        whole = plan(count, self._features, self._allowance())
        own = whole._replace(components=max(1, round(whole.components * len(samples) / count)))
        moments = measure(samples, own, self._generator)
        if known:
            borrowed = None if known.has_spread else mean_spread(self._mixtures, self._bounds)
            moments = combine([unpack(known, borrowed), moments], whole, self._generator)
        self._mixtures[label] = pack(moments, whole)

    def _allowance(self) -> int:
        classes = len(self._classes)
        per_class = 36  # its label, sizes and recalls, which are kept beside its mixture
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
