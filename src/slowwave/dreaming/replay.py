"""Training on dreams."""

from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor

from slowwave.core.optimiser import Adam, Rate

WARM_UP_STEPS = 20


def replay(
    loss: Callable[[Tensor, Tensor], Tensor],
    parameters: Sequence[Tensor],
    batches: Iterator[tuple[Tensor, Tensor]],
    steps: int,
    learning_rate: Rate,
) -> None:
    """Take Adam steps on `loss(dreams, labels)`, at a rate that warms up and then falls to zero."""
    adam = Adam(parameters, beta2=0.99)
    for step in range(steps):
        with torch.enable_grad():
            grads = torch.autograd.grad(loss(*next(batches)), parameters, materialize_grads=True)
        adam.step(grads, learning_rate * (min(1, (step + 1) / WARM_UP_STEPS) * (1 - step / steps)))
