"""The rows on which a classifier is measured: fixed dreams, and a sample of real data."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from slowwave.core.errors import InputError
from slowwave.dreaming.gaussian.sampler import Dreamer
from slowwave.models.batches import Inputs
from slowwave.models.split import Split

ROWS = 8000
MOST_VALUES = 1 << 24
FEWEST_PER_CLASS, MOST_PER_CLASS = 20, 1000


class LabelledRows(NamedTuple):
    rows: Tensor
    labels: Tensor

    def of_classes(self, classes: list[int]) -> "LabelledRows":
        wanted = torch.isin(self.labels, torch.tensor(classes, dtype=torch.long))
        return LabelledRows(self.rows[wanted], self.labels[wanted])


def rows_per_class(classes: int, features: int) -> int:
    share = min(ROWS, MOST_VALUES // features) // classes
    return max(FEWEST_PER_CLASS, min(share, MOST_PER_CLASS))


class DreamTestSet:
    """Dreams of the given classes that nothing trains on."""

    def __init__(self, dreamer: Dreamer, classes: list[int]) -> None:
        count = rows_per_class(len(classes), dreamer.features)
        self.dreams = torch.cat([dreamer.of_class(label, count) for label in classes])
        self.labels = torch.tensor(classes).repeat_interleave(count)


class Reservoir:
    """A random sample of each class in a stream, of bounded size."""

    def __init__(self) -> None:
        self._parts: list[tuple[Tensor, ...]] = []
        self._generator = torch.Generator().manual_seed(0)
        self._waiting = self._kept = 0
        self._bars = torch.ones(0, dtype=torch.float64)

    def add(self, rows: Tensor, labels: Tensor) -> None:
        keys = torch.rand(len(rows), generator=self._generator, dtype=torch.float64)
        # A class keeps its rows of lowest key, so one that is full lets few more in.
        self._bars = functional.pad(
            self._bars, (0, max(0, int(labels.max()) + 1 - len(self._bars))), value=1
        )
        if not (hopeful := keys < self._bars[labels]).all():
            rows, labels, keys = rows[hopeful], labels[hopeful], keys[hopeful]
        self._parts.append((rows, labels, keys))
        self._waiting += rows.numel()
        if self._waiting > max(MOST_VALUES, self._kept):
            self.sample()

    def sample(self) -> LabelledRows:
        rows, labels, keys = map(torch.cat, zip(*self._parts, strict=True))
        order = (labels + keys).argsort()
        counts = torch.unique(labels, return_counts=True)[1]
        ranks = torch.arange(len(order)) - (counts.cumsum(0) - counts).repeat_interleave(counts)
        most = rows_per_class(len(counts), rows.shape[1])
        chosen, last = order[ranks < most], order[ranks == most - 1]
        self._bars[labels[last]] = keys[last]
        self._parts = [(rows[chosen], labels[chosen], keys[chosen])]
        self._waiting, self._kept = 0, self._parts[0][0].numel()
        return LabelledRows(*self._parts[0][:2])


def real_sample(
    split: Split, batches: Iterable[tuple[Inputs, Tensor]], classes: list[int]
) -> LabelledRows:
    reservoir = Reservoir()
    for inputs, labels in batches:
        if unseen := sorted(set(labels.tolist()) - set(classes)):
            raise InputError(
                f"The recent data has class {unseen[0]}, which the memory lacks: "
                "call memory.observe(model, data) before sleep()."
            )
        reservoir.add(split.rows(inputs), labels)
    return reservoir.sample()
