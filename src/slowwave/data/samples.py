"""Labelled samples, and the ways to split them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Samples(NamedTuple):
    """Rows of features `x` with their class numbers `y`. A row may also be a text or its tokens."""

    x: NDArray[Any]
    y: NDArray[np.int64]

    def take(self, rows: NDArray[Any] | slice) -> "Samples":
        return Samples(self.x[rows], self.y[rows])

    def of_classes(self, classes: Sequence[int], first: int | None = None) -> "Samples":
        """The samples of these classes, in their order here, or only the `first` so many."""
        rows = np.flatnonzero(np.isin(self.y, classes))[:first]
        return self if len(rows) == len(self.y) else self.take(rows)

    def hold_out(self, share: float, seed: int = 0) -> tuple["Samples", "Samples"]:
        """Set `share` of each class aside, and return (the rest, what was set aside)."""
        rng = np.random.default_rng(seed)
        held = np.zeros(len(self.y), dtype=bool)
        for label in np.unique(self.y):
            rows = rng.permutation(np.flatnonzero(self.y == label))
            held[rows[: min(round(share * len(rows)), len(rows) - 1)]] = True
        return self.take(~held), self.take(held)


def concatenate(parts: Iterable[Samples]) -> Samples:
    xs, ys = zip(*parts, strict=True)
    return Samples(*xs, *ys) if len(xs) == 1 else Samples(np.concatenate(xs), np.concatenate(ys))


@dataclass(frozen=True)
class DataSet:
    """Training and test samples as flat rows. `shape` is that of one sample, channels first."""

    train: Samples
    test: Samples
    shape: tuple[int, ...]
    class_names: tuple[str, ...]

    def for_validation(self) -> "DataSet":
        """The same set with a sixth of the training data in place of the test data."""
        return DataSet(*self.train.hold_out(1 / 6), self.shape, self.class_names)
