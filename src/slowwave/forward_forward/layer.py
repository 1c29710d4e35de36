"""One layer: normalise the input, apply a linear map, then the activation."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from slowwave.forward_forward import kernels

LENGTH_EPSILON = 1e-4

# An activation may overwrite its argument.
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": kernels.relu_,
    "elu": functional.elu_,
    "silu": functional.silu,
    "tanh": kernels.tanh,
    "tanhshrink": kernels.tanhshrink_,
    "softplus": functional.softplus,
    "mish": functional.mish,
}


class Layer(nn.Module):
    """A dense layer that learns alone: no gradient reaches its input.

    Scaling each input to `length` hides the goodness of the layer before, so this one must find
    evidence of its own; None leaves inputs as they are. Weights start as in `nn.Linear`.

    With `copies`, it stands in for a wider layer: it learns exactly as one would in which each
    input and each neuron occurred that many times, and starts with that layer's spread of drives.
    """

    copies: tuple[float, float] = (1, 1)

    def __init__(
        self,
        inputs: int,
        width: int,
        activation: str = "relu",
        *,
        length: float | None = 1.0,
        bias: bool = True,
        copies: tuple[float, float] = (1, 1),
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__()
        self.activation = activation
        self.length = length
        self.copies = copies

        def uniform(bound: float, *shape: int) -> nn.Parameter:
            return nn.Parameter(torch.empty(shape).uniform_(-bound, bound, generator=generator))

        self.weight = uniform(inputs**-0.5 / copies[0], width, inputs)
        self.bias = uniform((inputs * copies[0]) ** -0.5, width) if bias else None

    @property
    def grad_scales(self) -> tuple[float, float]:
        """One copy's share of the weights' and of the bias's gradient. Adam's epsilon feels it."""
        return 1 / (self.copies[0] * self.copies[1]), 1 / self.copies[1]

    def normalise(self, inputs: Tensor) -> Tensor:
        inputs = inputs.detach()
        if self.length is None:
            return inputs
        return inputs * self.gain(kernels.lengths(inputs))[:, None]

    def gain(self, lengths: Tensor) -> Tensor:
        """The factors by which `normalise` multiplies inputs of these lengths."""
        if self.length is None:
            return torch.ones_like(lengths)
        root = math.sqrt(self.copies[0])
        return self.length * root / (lengths + LENGTH_EPSILON / root)

    def activate(self, drive: Tensor) -> Tensor:
        return ACTIVATIONS[self.activation](drive)

    def respond(self, normalised: Tensor) -> Tensor:
        return self.activate(kernels.linear(normalised, self.weight, self.bias))

    def forward(self, inputs: Tensor) -> Tensor:
        return self.respond(self.normalise(inputs))

    def extra_repr(self) -> str:
        width, inputs = self.weight.shape
        return f"{inputs}, {width}, {self.activation}"
