"""PyTorch's fused Adam, with its state as plain tensors that a checkpoint can hold.

`torch.optim.Adam` makes its state late, and imports the compiler, which takes seconds.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.optim.adamw import adamw

Rate = float | NDArray[np.float64]
"""One for all parameters, or one for each."""


class Adam:
    """Changes parameters in place, and does not touch their `.grad`.

    Those of half precision follow a float32 copy, since most steps are too small to register.
    `decay` is AdamW's weight decay.
    """

    def __init__(
        self,
        parameters: Iterable[Tensor],
        beta2: float = 0.999,
        beta1: float = 0.9,
        decay: Rate = 0.0,
    ) -> None:
        self.parameters, self.beta1, self.beta2, self.decay = list(parameters), beta1, beta2, decay
        self.weights = [
            p.detach().to(torch.promote_types(p.dtype, torch.float32)) for p in self.parameters
        ]
        self.means = [torch.zeros_like(weight) for weight in self.weights]
        self.squares = [torch.zeros_like(weight) for weight in self.weights]
        self.steps = [weight.new_zeros((), dtype=torch.float32) for weight in self.weights]

    @torch.no_grad()
    def step(self, grads: Sequence[Tensor], rate: Rate) -> None:
        groups = defaultdict(list)
        for index, (_, *own) in enumerate(np.broadcast(range(len(self.weights)), rate, self.decay)):
            groups[tuple(map(float, own))].append(index)
        for (own_rate, decay), group in groups.items():
            self._update(group, grads, own_rate, decay)
        for parameter, weight in zip(self.parameters, self.weights, strict=True):
            if parameter.dtype != weight.dtype:
                parameter.copy_(weight)

    def _update(self, group: list[int], grads: Sequence[Tensor], rate: float, decay: float) -> None:
        weights, grads, means, squares, steps = (
            [tensors[index] for index in group]
            for tensors in (self.weights, grads, self.means, self.squares, self.steps)
        )
        adamw(
            weights,
            list(map(_laid_out_like, grads, weights)),
            means,
            squares,
            [],
            steps,
            fused=True,
            lr=rate,
            beta1=self.beta1,
            beta2=self.beta2,
            eps=1e-8,
            weight_decay=decay,
            amsgrad=False,
            maximize=False,
        )


def _laid_out_like(grad: Tensor, weight: Tensor) -> Tensor:
    """The fused step walks a weight and its gradient in memory order, so these must agree."""
    if (grad.dtype, grad.stride()) == (weight.dtype, weight.stride()):
        return grad
    return torch.empty_like(weight).copy_(grad)
