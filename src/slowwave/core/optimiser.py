"""PyTorch's fused Adam, with its state as plain tensors that a checkpoint can hold.

`torch.optim.Adam` makes its state late, and imports the compiler, which takes seconds.
"""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.optim.adam import adam

Rate = float | NDArray[np.float64]
"""One for all parameters, or one for each."""


class Adam:
    """Changes parameters in place, and does not touch their `.grad`.

    Those of half precision follow a float32 copy, since most steps are too small to register.
    """

    def __init__(self, parameters: Iterable[Tensor], beta2: float = 0.999) -> None:
        self.parameters, self.beta2 = list(parameters), beta2
        self.weights = [
            p.detach().to(torch.promote_types(p.dtype, torch.float32)) for p in self.parameters
        ]
        self.means = [torch.zeros_like(weight) for weight in self.weights]
        self.squares = [torch.zeros_like(weight) for weight in self.weights]
        self.steps = [weight.new_zeros((), dtype=torch.float32) for weight in self.weights]

    @torch.no_grad()
    def step(self, grads: Sequence[Tensor], rate: Rate) -> None:
        if isinstance(rate, np.ndarray):
            for index, own in enumerate(rate.tolist()):
                self._update(slice(index, index + 1), grads, own)
        else:
            self._update(slice(None), grads, rate)
        for parameter, weight in zip(self.parameters, self.weights, strict=True):
            if parameter.dtype != weight.dtype:
                parameter.copy_(weight)

    def _update(self, part: slice, grads: Sequence[Tensor], rate: float) -> None:
        adam(
            self.weights[part],
            list(map(_laid_out_like, grads[part], self.weights[part])),
            self.means[part],
            self.squares[part],
            [],
            self.steps[part],
            fused=True,
            lr=rate,
            beta1=0.9,
            beta2=self.beta2,
            eps=1e-8,
            weight_decay=0.0,
            amsgrad=False,
            maximize=False,
        )


def _laid_out_like(grad: Tensor, weight: Tensor) -> Tensor:
    """The fused step walks a weight and its gradient in memory order, so these must agree."""
    if (grad.dtype, grad.stride()) == (weight.dtype, weight.stride()):
        return grad
    return torch.empty_like(weight).copy_(grad)
