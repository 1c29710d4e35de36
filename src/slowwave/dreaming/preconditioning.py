"""Training a model's wide `Linear` layers in fewer and cheaper steps.

A few directions, the mean among them, hold most of the energy of a layer's input, and Adam spends
its steps on them. Damping them in the weights' gradient lets the fainter ones be learned, as
K-FAC's input factor does. The layer's output is the same, and so are the weights where it rests.
"""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from slowwave.core.matmul import FastProducts, fast_dtype, product

DIRECTIONS = 32
NARROWEST = 4 * DIRECTIONS
"""A smaller layer, or batch, has too few directions beside the strong ones."""

REFIT_EVERY = 100
ROUNDING = 2.0**-5
"""Inputs may be rounded to bfloat16 if the faintest damped direction has this share of their
root mean square, which is 16 times the error. Features with a large offset fail that."""


class Damping(NamedTuple):
    """`rows + (rows @ axes.T) @ cuts.T` levels the strongest directions to the faintest of them."""

    axes: Tensor
    cuts: Tensor

    @classmethod
    def fitted(cls, rows: Tensor) -> "Damping":
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            _, sizes, axes = (part.to(rows) for part in torch.svd_lowrank(rows.cpu(), DIRECTIONS))
        # Rows with fewer directions than these would have all of theirs damped to nothing.
        level = sizes[-1].maximum(sizes[0] / 100) + 1e-30
        cuts = axes * (level / sizes.maximum(level) - 1)
        coarse = sizes[-1] >= ROUNDING * rows.norm() / rows.shape[1] ** 0.5
        dtype = fast_dtype(rows.device) if coarse else rows.dtype
        return cls(axes.T.contiguous().to(dtype), cuts.contiguous().to(dtype))

    def __call__(self, rows: Tensor) -> Tensor:
        return product(product(rows, self.axes), self.cuts).add_(rows)


class Preconditioned(FastProducts):
    """Within `with Preconditioned(parameters):`, wide layers with these weights train so."""

    def __init__(self, parameters: Iterable[Tensor]) -> None:
        super().__init__()
        self.weights = {
            weight
            for weight in parameters
            if weight.ndim == 2 and weight.dtype == torch.float32 and weight.shape[1] >= NARROWEST
        }
        self._dampings: dict[Tensor, Damping] = {}
        self._calls = Counter[Tensor]()

    def linear(self, input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        own_precision = torch.is_autocast_enabled(input.device.type)
        if weight not in self.weights or input.ndim != 2 or len(input) < NARROWEST or own_precision:
            return super().linear(input, weight, bias)
        if self._calls[weight] % REFIT_EVERY == 0:
            self._dampings[weight] = Damping.fitted(input.detach().nan_to_num(0, 0, 0))
        self._calls[weight] += 1
        output: Tensor = _DampedLinear.apply(input, weight, bias, self._dampings[weight])  # type: ignore[no-untyped-call]
        return output


class _DampedLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, bias: Any, damping: Damping) -> Tensor:
        rows, weight = rows.to(damping.axes.dtype), weight.to(damping.axes.dtype)
        ctx.save_for_backward(rows, weight)
        ctx.damping = damping
        output = product(rows, weight).float()
        return output if bias is None else output.add_(bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        rows, weight = ctx.saved_tensors
        rounded = grad.to(rows.dtype)
        return (
            product(rounded, weight.T).float() if ctx.needs_input_grad[0] else None,
            product(rounded.T.contiguous(), ctx.damping(rows).T).float(),
            grad.sum(0) if ctx.needs_input_grad[2] else None,
            None,
        )
