"""The mixtures of all classes, gathered from a stream of batches in bounded memory."""

from collections import defaultdict
from collections.abc import Mapping

import torch
from torch import Tensor

from slowwave.dreaming.budget import MEAN_AND_VARIANCE, Plan, plan
from slowwave.dreaming.dreamer import Bounds, mean_spread
from slowwave.dreaming.mixture import Mixture
from slowwave.dreaming.moments import combine, measure, pack, unpack
from slowwave.errors import InputError

DEFAULT_BUDGET = 2_000_000
DEFAULT_LEAST = Plan(axes=32, components=1, rank=0)
"""The default budget grows when it would leave a class less than this."""

WAITING_BYTES = 200_000_000
HEADROOM = 0.92
"""A class that must shrink goes a little further, so that not every new class shrinks it again."""


class Gatherer:
    """Adds samples to the mixtures of their classes, leaving the given mixtures as they are.

    Samples wait until the queue is full; then the class with the most is folded into its mixture.
    `reserved` bytes of the budget are spent elsewhere.
    """

    def __init__(
        self, mixtures: Mapping[int, Mixture], bounds: Bounds, budget: int | None, reserved: int
    ) -> None:
        self.bounds = bounds
        self._mixtures = dict(mixtures)
        self._features = len(bounds.low)
        self._budget, self._reserved = budget, reserved
        self._classes = set(mixtures)
        self._waiting: dict[int, list[Tensor]] = defaultdict(list)
        self._waiting_rows: dict[int, int] = defaultdict(int)
        self._generator = torch.Generator().manual_seed(0)

    def add(self, rows: Tensor, labels: Tensor) -> None:
        """Take in flat float32 samples."""
        self.bounds = self.bounds.widened(rows)
        classes, counts = (part.tolist() for part in torch.unique(labels, return_counts=True))
        groups = torch.split(labels.argsort(stable=True), counts)
        for label, members in zip(classes, groups, strict=True):
            self._waiting[label].append(rows.index_select(0, members))
            self._waiting_rows[label] += len(members)
        self._classes.update(classes)
        # A narrow row costs more than its values: a tensor of its own, and its place in a cluster.
        while sum(self._waiting_rows.values()) * (4 * self._features + 600) > WAITING_BYTES:
            self._fold(max(self._waiting_rows, key=self._waiting_rows.__getitem__))

    def finish(self) -> dict[int, Mixture]:
        """The mixtures of all classes, old and new, within the budget."""
        for label in sorted(self._waiting):
            self._fold(label)
        allowance = self._allowance()
        for label, mixture in sorted(self._mixtures.items()):
            if mixture.nbytes > allowance:
                smaller = plan(mixture.samples, self._features, int(HEADROOM * allowance))
                moments = combine([unpack(mixture)], smaller, self._generator)
                self._mixtures[label] = pack(moments, smaller)
        return dict(sorted(self._mixtures.items()))

    def _fold(self, label: int) -> None:
        samples, known = torch.cat(self._waiting.pop(label)), self._mixtures.get(label)
        count = self._waiting_rows.pop(label) + (known.samples if known else 0)
        whole = plan(count, self._features, self._allowance())
        own = whole._replace(components=max(1, round(whole.components * len(samples) / count)))
        moments = measure(samples, own, self._generator)
        if known:
            borrowed = None if known.has_spread else mean_spread(self._mixtures, self.bounds)
            moments = combine([unpack(known, borrowed), moments], whole, self._generator)
        self._mixtures[label] = pack(moments, whole)

    def _allowance(self) -> int:
        classes = len(self._classes)
        per_class = 36  # its label, sizes and recalls, which are kept beside its mixture
        share = ((self._budget or DEFAULT_BUDGET) - self._reserved) // classes - per_class
        if self._budget is None:
            return max(share, DEFAULT_LEAST.nbytes(self._features))
        least = MEAN_AND_VARIANCE.nbytes(self._features)
        if share < least:
            raise InputError(
                f"A budget of {self._budget:,} bytes cannot hold {classes} classes of "
                f"{self._features:,} features: their means and variances alone take "
                f"{self._reserved + classes * (least + per_class):,}. Raise Memory(budget=...)."
            )
        return share
