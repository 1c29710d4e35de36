"""One step of PyTorch's fused Adam, on state that the caller keeps as plain tensors.

`torch.optim.Adam` makes its state late, and imports the compiler, which takes seconds.
"""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.optim.adam import adam

Rate = float | NDArray[np.float64]
"""One for all weights, or one for each."""


@torch.no_grad()
def adam_step(
    weights: list[Tensor],
    slopes: Sequence[Tensor],
    means: list[Tensor],
    squares: list[Tensor],
    steps: list[Tensor],
    rate: Rate,
    beta2: float = 0.999,
) -> None:
    """Change the weights and their state in place. `steps` has a float32 scalar for each."""
    if isinstance(rate, np.ndarray):
        for weight, slope, mean, square, step, own in zip(
            weights, slopes, means, squares, steps, rate.tolist(), strict=True
        ):
            adam_step([weight], [slope], [mean], [square], [step], own, beta2)
        return
    adam(
        weights,
        list(map(_laid_out_like, slopes, weights)),
        means,
        squares,
        [],
        steps,
        fused=True,
        lr=rate,
        beta1=0.9,
        beta2=beta2,
        eps=1e-8,
        weight_decay=0.0,
        amsgrad=False,
        maximize=False,
    )


def _laid_out_like(slope: Tensor, weight: Tensor) -> Tensor:
    """The fused step walks a weight and its gradient in memory order, so these must agree."""
    if (slope.dtype, slope.stride()) == (weight.dtype, weight.stride()):
        return slope
    return torch.empty_like(weight).copy_(slope)
