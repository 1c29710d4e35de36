"""A model's network as a PyTorch module, for the length of a lesson."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from slowwave.core.matmul import linear, product
from slowwave.estimators.continual.model_file import Layer
from slowwave.estimators.continual.rescaling import Rescaling


class Perceptron(nn.Module):
    def __init__(self, layers: list[Layer], rescaling: Rescaling) -> None:
        super().__init__()
        self.rescaling = Rescaling(*map(torch.tensor, rescaling))
        self.layers = nn.ModuleList()
        for weight, bias in layers:
            self.layers.append(layer := nn.Linear(weight.shape[1], len(bias), device="meta"))
            layer.weight, layer.bias = (nn.Parameter(torch.tensor(a)) for a in (weight, bias))
        self.inputs = int(layers[0][0].shape[1])

    def with_views(self, x: Tensor) -> Tensor:
        return torch.cat([x, self.rescaling.views(x)], dim=1) if len(self.rescaling.columns) else x

    def forward(self, x: Tensor) -> Tensor:
        x = self.with_views(x)
        for depth, layer in enumerate(self.layers):
            x = linear(x.relu() if depth else x, *layer.parameters())
        return x

    @torch.no_grad()
    def choose(self, x: Tensor) -> Tensor:
        return torch.cat([self(rows).argmax(1) for rows in torch.split(x, 2048)])

    @torch.no_grad()
    def scale_scores(self, factor: float) -> None:
        for parameter in self.layers[-1].parameters():
            parameter.mul_(factor)

    def as_arrays(self) -> list[Layer]:
        arrays = [parameter.detach().numpy() for parameter in self.parameters()]
        return list(zip(arrays[::2], arrays[1::2], strict=True))


@dataclass(frozen=True)
class FlatWeights:
    """A perceptron's weights in one vector, with its passes written out.

    The network is so small that autograd, and a call for each tensor, would take half of the time.
    """

    values: Tensor
    shapes: list[torch.Size]

    @classmethod
    def of(cls, network: Perceptron) -> "FlatWeights":
        parameters = [parameter.detach() for parameter in network.parameters()]
        return cls(nn.utils.parameters_to_vector(parameters), [p.shape for p in parameters])

    @cached_property
    def layers(self) -> list[tuple[Tensor, Tensor]]:
        parts = torch.split(self.values, [shape.numel() for shape in self.shapes])
        views = [part.view(shape) for part, shape in zip(parts, self.shapes, strict=True)]
        return list(zip(views[::2], views[1::2], strict=True))

    def copy(self) -> "FlatWeights":
        return FlatWeights(self.values.clone(), self.shapes)

    def filled(self, weights: float, biases: float) -> "FlatWeights":
        filled = FlatWeights(torch.full_like(self.values, weights), self.shapes)
        for _, bias in filled.layers:
            bias.fill_(biases)
        return filled

    def write_to(self, network: Perceptron) -> None:
        for parameter, own in zip(network.parameters(), chain(*self.layers), strict=True):
            parameter.detach().copy_(own)

    def activations(self, x: Tensor) -> list[Tensor]:
        """Each layer's input, and last the scores. `x` has its views already."""
        found = [x]
        for weight, bias in self.layers:
            x = product(x, weight).add_(bias)
            found.append(x.relu_() if len(found) < len(self.layers) else x)
        return found

    def backward(self, activations: list[Tensor], grad: Tensor, out: "FlatWeights") -> None:
        """From the gradient of the scores to that of the weights."""
        for depth in reversed(range(len(self.layers))):
            x, (for_weight, for_bias) = activations[depth], out.layers[depth]
            for_weight.copy_(product(grad.T.contiguous(), x.T))
            torch.sum(grad, 0, out=for_bias)
            if depth:
                grad = product(grad, self.layers[depth][0].T).mul_(x.sign())


def first_layers(
    used: NDArray[np.bool_], sizes: Sequence[int], random: np.random.Generator
) -> list[Layer]:
    """Random weights, as PyTorch draws them. An input that no row has `used` starts with none."""
    layers = []
    for inputs, outputs in pairwise([len(used), *sizes]):
        values = (random.uniform(-1, 1, (outputs, inputs + 1)) / inputs**0.5).astype(np.float32)
        layers.append((values[:, 1:].copy(), values[:, 0].copy()))
    layers[0][0][:, ~used] = 0
    return layers


def grown(layers: list[Layer], inputs: int, outputs: int) -> list[Layer]:
    """Layers that choose as these do, with room for more views and classes."""
    (weight, bias), *rest = layers
    *hidden, (weight, bias) = [
        (np.pad(weight, [(0, 0), (0, inputs - weight.shape[1])]), bias),
        *rest,
    ]
    added = (0, outputs - len(bias))
    return [*hidden, (np.pad(weight, [added, (0, 0)], "mean"), np.pad(bias, added, "mean"))]
