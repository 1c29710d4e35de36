"""A model's network as a PyTorch module, for the length of a lesson."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from slowwave.core.matmul import linear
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

    def forward(self, x: Tensor) -> Tensor:
        if len(self.rescaling.columns):
            x = torch.cat([x, self.rescaling.views(x)], dim=1)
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
