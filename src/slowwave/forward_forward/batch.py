"""Labelled samples as tensors."""

import math
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from slowwave.core.errors import InputError


class Batch(NamedTuple):
    """Rows of features `x`, with class numbers `y` below `classes`."""

    x: Tensor
    y: Tensor
    classes: int

    @classmethod
    def of(cls, x: ArrayLike, y: ArrayLike, dtype: torch.dtype = torch.float32) -> "Batch":
        """A user's arrays, checked. There are as many classes as the highest number implies."""
        x = torch.as_tensor(x, dtype=dtype).detach().cpu()
        y = y.numpy(force=True) if isinstance(y, Tensor) else np.asarray(y)
        if x.ndim != 2 or y.shape != x.shape[:1] or not x.numel():
            raise InputError(
                "x must be rows of features, and y one label for each, but their shapes are "
                f"{tuple(x.shape)} and {y.shape}."
            )
        if not all(map(math.isfinite, torch.aminmax(x))):
            raise InputError("x has missing or infinite values.")
        if y.dtype.kind not in "iub" or y.min() < 0:
            raise InputError("y must be class numbers: whole numbers from 0.")
        if y.max() < 1:
            raise InputError("Forward-Forward needs two classes or more, and y has one class.")
        return cls(x, torch.from_numpy(y.astype(np.int64)), int(y.max()) + 1)

    def take(self, rows: Tensor) -> "Batch":
        """The batch of these rows."""
        return Batch(self.x.index_select(0, rows), self.y[rows], self.classes)

    def draw(self, rng: np.random.Generator, low: int, high: int) -> Tensor:
        """A random whole number in [low, high) for each row."""
        return torch.from_numpy(rng.integers(low, high, len(self.y))).to(self.y.device)
