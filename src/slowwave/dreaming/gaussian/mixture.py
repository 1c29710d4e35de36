"""What is kept of one class: a mixture of low-rank Gaussians inside the class's own subspace."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from slowwave.core.matmul import product

FEWEST_SAMPLES = 10
"""No component describes fewer samples. A smaller class keeps its mean alone."""

SAMPLES_PER_DIRECTION = 3
WINDOW_STEP = 16

Noise = Callable[[torch.Generator, int, int], Tensor]


def normal(generator: torch.Generator, rows: int, columns: int) -> Tensor:
    return torch.randn(rows, columns, generator=generator, dtype=torch.float32)


def overlapping_normal(generator: torch.Generator, rows: int, columns: int) -> Tensor:
    """Windows on one series: each is as white as a row of `normal`, for a fraction of the draws."""
    step = min(WINDOW_STEP, columns)
    return normal(generator, 1, columns + step * rows)[0].unfold(0, columns, step)[:rows]


class Bounds(NamedTuple):
    """The range of each feature, apart from its few most extreme values."""

    low: Tensor
    high: Tensor

    def widened(self, rows: Tensor) -> "Bounds":
        return Bounds(self.low.minimum(rows.amin(0)), self.high.maximum(rows.amax(0)))

    def clip(self, rows: Tensor) -> Tensor:
        return rows.clamp_min_(self.low).clamp_max_(self.high)


class Mixture(NamedTuple):
    """A class of d features, as K components of r directions each, in a subspace of R axes.

    With standard normal noise a, b and c, a dream from component k is

        place = centres[k] + a @ directions[k] + b * scatter[k]
        dream = mean + unit * (place @ basis + c * residual)

    The components share the basis, so each costs R numbers a direction and not d. `unit` is the
    power of two nearest to each feature's range, which lets float16 hold features of any scale.
    """

    counts: Tensor  # K, int64: the distinct samples behind each component
    mean: Tensor  # d, float32
    exponents: Tensor  # d, int8; all that follows is float16
    residual: Tensor  # d
    basis: Tensor  # R x d
    centres: Tensor  # K x R
    directions: Tensor  # K x r x R
    scatter: Tensor  # K x R

    @property
    def samples(self) -> int:
        return int(self.counts.sum())

    @property
    def has_spread(self) -> bool:
        return self.samples >= FEWEST_SAMPLES

    @property
    def unit(self) -> Tensor:
        return torch.exp2(self.exponents.float())

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self)

    def deviations(
        self,
        count: int,
        generator: torch.Generator,
        grain: float = 1,
        stretch: Tensor | float = 1,
        white: Noise = normal,
    ) -> Tensor:
        """Draw `count` dreams, less the mean, with each feature times `stretch`.

        The noise outside the subspace comes from `white`, and `grain` scales it.
        """
        noise = partial(normal, generator, count)
        _, rank, axes = self.directions.shape
        chosen = torch.multinomial(self.counts.float(), count, True, generator=generator)
        places = (noise(rank)[:, None] @ self.directions.float().index_select(0, chosen))[:, 0]
        places += self.centres[chosen] + noise(axes) * self.scatter[chosen]
        scale = self.unit * stretch
        outside = white(generator, count, len(self.mean))
        inside = product(places, (self.basis * scale).T)
        return inside.addcmul_(outside, grain * scale * self.residual)
