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
WAITING_VALUES = 1 << 22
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
    """A random sample of each class in a stream, of bounded size: its rows of lowest random key.

    Rows wait in one buffer, since thousands of small tensors would fragment the heap.
    """

    def __init__(self) -> None:
        self._buffers: list[Tensor] = []
        self._generator = torch.Generator().manual_seed(0)
        self._filled = 0
        self._bars = torch.ones(0, dtype=torch.float64)
        """For each class, the key from which a row has no chance."""

    def add(self, rows: Tensor, labels: Tensor) -> None:
        keys = torch.rand(len(rows), generator=self._generator, dtype=torch.float64)
        missing = max(0, int(labels.max()) + 1 - len(self._bars))
        self._bars = functional.pad(self._bars, (0, missing), value=1)
        hopeful = keys < self._bars[labels]
        parts = [part[hopeful] for part in (rows, labels, keys)]
        if not self._buffers or self._filled + len(parts[0]) > len(self._buffers[0]):
            kept = self._chosen() if self._buffers else [part[:0] for part in parts]
            size = 2 * len(kept[0]) + len(rows) + WAITING_VALUES // rows.shape[1]
            self._buffers = [part.new_empty(size, *part.shape[1:]) for part in parts]
            self._filled = 0
            self._append(kept)
        self._append(parts)

    def sample(self) -> LabelledRows:
        return LabelledRows(*self._chosen()[:2])

    def _append(self, parts: list[Tensor]) -> None:
        start, self._filled = self._filled, self._filled + len(parts[0])
        for buffer, part in zip(self._buffers, parts, strict=True):
            buffer[start : self._filled] = part

    def _chosen(self) -> list[Tensor]:
        rows, labels, keys = (buffer[: self._filled] for buffer in self._buffers)
        order = (labels + keys).argsort()
        counts = torch.unique(labels, return_counts=True)[1]
        ranks = torch.arange(len(order)) - (counts.cumsum(0) - counts).repeat_interleave(counts)
        most = rows_per_class(len(counts), rows.shape[1])
        chosen, last = order[ranks < most], order[ranks == most - 1]
        self._bars[labels[last]] = keys[last]
        return [rows[chosen], labels[chosen], keys[chosen]]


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
