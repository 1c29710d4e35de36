"""Rehearsal: keep a few real samples, and train on them again with each later task."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slowwave.core.errors import InputError
from slowwave.data.samples import Samples, concatenate
from slowwave.data.sets import CIFAR_SHAPE
from slowwave.experiments.continual.method import Method, Task


def _packed(x: NDArray[Any]) -> NDArray[Any]:
    if x.dtype.kind == "i":
        return x.astype(np.int32)
    pixels = np.rint(x * 255).clip(0, 255)
    exact = np.array_equal(pixels / np.float32(255), x)
    return pixels.astype(np.uint8) if exact else x.astype(np.float16)


class Rehearsal(Method):
    """Stores a fixed share of each class of each task: pixels in one byte, other values in two."""

    def remember(self, task: Task) -> None:
        rng = np.random.default_rng(task.seed)
        x, y = task.samples
        for label in np.unique(y):
            rows = rng.permutation(np.flatnonzero(y == label))
            self.kept[f"{task.index}/{label}"] = _packed(x[rows[: self.quota(len(rows))]])

    def quota(self, available: int) -> int:
        return math.ceil(self.settings.rehearsal.share * available)

    def extra_samples(self, task: Task) -> Samples | None:
        per_new_class = len(task.samples.y) / len(np.unique(task.samples.y))
        draws = math.ceil(self.settings.rehearsal.weight * per_new_class)
        rng = np.random.default_rng(task.seed)
        parts = []
        for name, stored in sorted(self.kept.items()):
            x = stored[np.resize(rng.permutation(len(stored)), draws)].astype(task.samples.x.dtype)
            label = int(name.partition("/")[2])
            parts.append(Samples(x / 255 if stored.dtype == np.uint8 else x, np.full(draws, label)))
        return concatenate(parts) if parts else None


class EqualBytesRehearsal(Rehearsal):
    """Stores as many samples as fit the budget that `sleep` has, shared evenly among classes."""

    @property
    def bytes_kept(self) -> int:
        return sum(len(stored) * self.sample_bytes(stored) for stored in self.kept.values())

    def sample_bytes(self, stored: NDArray[Any]) -> int:
        if stored.dtype.kind == "i":
            return math.ceil(2 * np.count_nonzero(stored >= 0) / len(stored))
        # An image's tokens are charged as the smaller image that they can be computed from.
        return math.prod(CIFAR_SHAPE) if self.settings.pretrained else int(stored[0].nbytes)

    def quota(self, available: int) -> int:
        return available

    def remember(self, task: Task) -> None:
        super().remember(task)
        share = self.settings.memory.bytes // len(self.kept)
        for name, stored in self.kept.items():
            if self.sample_bytes(stored) > share:
                raise InputError("memory.bytes is too small to keep one sample of each class.")
            self.kept[name] = stored[: share // self.sample_bytes(stored)].copy()
