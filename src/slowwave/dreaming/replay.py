"""Training on dreams."""

from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor

from slowwave.adam import Rate, adam_step

WARM_UP_STEPS = 20


def replay(
    loss: Callable[[Tensor, Tensor], Tensor],
    parameters: Sequence[Tensor],
    batches: Iterator[tuple[Tensor, Tensor]],
    steps: int,
    learning_rate: Rate,
) -> None:
    """Take Adam steps on `loss(dreams, labels)`, at a rate that warms up and then falls to zero.

    The parameters change in place and their `.grad` is not touched. Those of half precision
    follow a float32 copy, since most steps are too small for them to register.
    """
    weights = [p.detach().to(torch.promote_types(p.dtype, torch.float32)) for p in parameters]
    means, squares = ([torch.zeros_like(weight) for weight in weights] for _ in range(2))
    counts = [weight.new_zeros((), dtype=torch.float32) for weight in weights]
    for step in range(steps):
        with torch.enable_grad():
            slopes = torch.autograd.grad(loss(*next(batches)), parameters, materialize_grads=True)
        pace = min(1, (step + 1) / WARM_UP_STEPS) * (1 - step / steps)
        adam_step(weights, slopes, means, squares, counts, learning_rate * pace, beta2=0.99)
        for parameter, weight in zip(parameters, weights, strict=True):
            if parameter.dtype != weight.dtype:
                parameter.detach().copy_(weight)
