"""Sources of negative data: what the network sees in its sleep."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Tensor

from slowwave.core.errors import InputError
from slowwave.forward_forward.batch import Batch

# From a real batch, the whole training set (both scaled), and the generator to draw from.
Negatives = Callable[[Batch, Batch, np.random.Generator], Batch]


@dataclass(frozen=True)
class WrongLabel:
    """A real sample under any label but its own."""

    def __call__(self, batch: Batch, data: Batch, rng: np.random.Generator) -> Batch:
        return batch._replace(y=(batch.y + batch.draw(rng, 1, batch.classes)) % batch.classes)


@dataclass(frozen=True)
class Masks:
    """Two training images joined by a mask of large blobs, under a random label.

    `shape` is (height, width) or (channels, height, width); by default images are square.
    A mask is random bits, blurred by [1/4, 1/2, 1/4] on both axes and cut at 0.5.
    """

    shape: tuple[int, ...] | None = None
    blurs: int = 5

    def __call__(self, batch: Batch, data: Batch, rng: np.random.Generator) -> Batch:
        count, features = batch.x.shape
        shape = self.shape or (math.isqrt(features),) * 2
        if len(shape) < 2 or math.prod(shape) != features:
            raise InputError(
                f"Masks need images, and {features} features are not an image of shape {shape}. "
                "Give Masks(shape=(height, width)), or use wrong labels for a table."
            )
        masks = self.draw(count, shape[-2], shape[-1], rng, batch.x.device).view(count, 1, -1)
        others = data.take(batch.draw(rng, 0, len(data.y))).x
        planes = (count, -1, masks.shape[-1])
        joined = torch.where(masks, batch.x.view(planes), others.view(planes))
        return Batch(joined.flatten(1), batch.draw(rng, 0, batch.classes), batch.classes)

    def draw(
        self,
        count: int,
        height: int,
        width: int,
        rng: np.random.Generator,
        device: torch.device | str = "cpu",
    ) -> Tensor:
        bits = torch.from_numpy(rng.integers(0, 2, (count, height, width), dtype=bool)).to(device)
        down, across = (_blur(size, self.blurs, device) for size in (height, width))
        return down @ (bits.float() @ across) > 0.5


@cache
def _blur(size: int, times: int, device: torch.device | str) -> Tensor:
    """All the zero-padded blurs along one axis, as one symmetric matrix."""
    once = (np.eye(size, k=-1) + 2 * np.eye(size) + np.eye(size, k=1)) / 4
    return torch.tensor(np.linalg.matrix_power(once, times), dtype=torch.float32, device=device)
