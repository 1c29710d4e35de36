"""Training on dreams."""

from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor

WARM_UP_STEPS = 20


def replay(
    loss: Callable[[Tensor, Tensor], Tensor],
    parameters: Sequence[Tensor],
    batches: Iterator[tuple[Tensor, Tensor]],
    steps: int,
    learning_rate: float,
) -> None:
    """Take Adam steps on `loss(dreams, labels)`, at a rate that warms up and then falls to zero.

    The parameters change in place and their `.grad` is not touched. Those of half precision
    follow a float32 copy, since most steps are too small for them to register.
    """
    copies = [p.detach().to(torch.promote_types(p.dtype, torch.float32)) for p in parameters]
    optimizer = torch.optim.Adam(copies, betas=(0.9, 0.99), fused=True)
    for step in range(steps):
        gradients = torch.autograd.grad(loss(*next(batches)), parameters, allow_unused=True)
        for copy, gradient in zip(copies, gradients, strict=True):
            # The fused step reads a gradient in its parameter's memory order.
            if gradient is not None and (gradient.dtype, gradient.stride()) != (
                copy.dtype,
                copy.stride(),
            ):
                gradient = torch.empty_like(copy).copy_(gradient)
            copy.grad = gradient
        pace = min(1, (step + 1) / WARM_UP_STEPS) * (1 - step / steps)
        optimizer.param_groups[0]["lr"] = learning_rate * pace
        optimizer.step()
        for parameter, copy in zip(parameters, copies, strict=True):
            if parameter.dtype != copy.dtype:
                parameter.detach().copy_(copy)
