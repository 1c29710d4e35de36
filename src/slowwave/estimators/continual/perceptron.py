"""A model's network as a PyTorch module, for the length of a lesson."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from slowwave.consolidation import grow_output
from slowwave.core.matmul import linear
from slowwave.estimators.continual.model_file import Layer
from slowwave.estimators.continual.rescaling import Rescaling


class Perceptron(nn.Module):
    def __init__(self, rescaling: Rescaling, sizes: Sequence[int]) -> None:
        """`sizes` are the widths of the input with its rescaled views, and of each layer."""
        super().__init__()
        self.rescaling = Rescaling(*map(torch.tensor, rescaling))
        self.layers = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(sizes))

    @classmethod
    def grown(
        cls, layers: list[Layer], rescaling: Rescaling, inputs: int, outputs: int
    ) -> "Perceptron":
        """A network that predicts as these layers do, with room for more views and classes."""
        network = cls(rescaling, [inputs, *(len(bias) for _, bias in layers)])
        stored = (torch.tensor(array) for layer in layers for array in layer)
        for parameter, values in zip(network.parameters(), stored, strict=True):
            parameter.data = functional.pad(values, (0, parameter.shape[-1] - values.shape[-1]))
        grow_output(network, outputs)
        return network

    def forward(self, x: Tensor) -> Tensor:
        if len(self.rescaling.columns):
            x = torch.cat([x, self.rescaling.views(x)], dim=1)
        for depth, layer in enumerate(self.layers):
            x = linear(x.relu() if depth else x, *layer.parameters())
        return x

    def as_arrays(self) -> list[Layer]:
        arrays = [parameter.detach().numpy() for parameter in self.parameters()]
        return list(zip(arrays[::2], arrays[1::2], strict=True))
