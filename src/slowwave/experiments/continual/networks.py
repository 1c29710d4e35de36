"""The networks that experiments train. Each takes flat rows and returns a score per class."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from slowwave.core import matmul
from slowwave.core.errors import InputError
from slowwave.experiments.continual.settings import NetworkSettings

ROWS_AT_A_TIME = 1000
CHANNELS = (16, 32)


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return matmul.linear(input, self.weight, self.bias)


class PaperDropout(nn.Module):
    """Masks units without rescaling in training, and multiplies them by 1 - p afterwards."""

    def __init__(self, p: float, generator: np.random.Generator) -> None:
        super().__init__()
        self.p = p
        self.generator = generator

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return x * (1 - self.p)
        draws = torch.from_numpy(self.generator.random(x.shape, np.float32))
        return x * draws.ge_(self.p).to(x.device)


def build_network(
    settings: NetworkSettings, shape: tuple[int, ...], classes: int, generator: np.random.Generator
) -> nn.Sequential:
    """The paper also rectifies the outputs. Here its loss does, and the best score wins as is."""
    layers: list[nn.Module] = []
    inputs = math.prod(shape)
    if settings.kind == "convolutional":
        layers, inputs = _convolutions(shape)
    has_bias = settings.kind != "paper"
    widths = [inputs, *settings.hidden]
    for below, above in pairwise(widths):
        layers += [Linear(below, above, has_bias), nn.ReLU(inplace=True)]
        if settings.dropout:
            layers.append(PaperDropout(settings.dropout, generator))
    network = nn.Sequential(*layers, Linear(widths[-1], classes, has_bias))
    for layer in network:
        if isinstance(layer, nn.Linear | nn.Conv2d):
            bound = layer.weight[0].numel() ** -0.5 if has_bias else settings.initial_weight
            for parameter in layer.parameters():
                draws = generator.uniform(-bound, bound, parameter.shape)
                parameter.detach().copy_(torch.from_numpy(draws))
    return network.eval()


def _convolutions(shape: tuple[int, ...]) -> tuple[list[nn.Module], int]:
    if len(shape) != 3:
        raise InputError(f"A convolutional network needs images, and a sample here is {shape}.")
    layers: list[nn.Module] = [nn.Unflatten(1, shape)]
    for below, above in pairwise((shape[0], *CHANNELS)):
        layers += [nn.Conv2d(below, above, 5, stride=2, padding=2), nn.ReLU(inplace=True)]
    height, width = (math.ceil(side / 2 ** len(CHANNELS)) for side in shape[1:])
    return [*layers, nn.Flatten()], CHANNELS[-1] * height * width


def linear_layers(network: nn.Module) -> list[nn.Linear]:
    return [layer for layer in network.modules() if isinstance(layer, nn.Linear)]


def device_of(network: nn.Module) -> torch.device:
    return next(network.parameters()).device


def in_batches(x: NDArray[np.float32]) -> Iterator[NDArray[np.float32]]:
    return (x[first : first + ROWS_AT_A_TIME] for first in range(0, len(x), ROWS_AT_A_TIME))


@torch.no_grad()
def scores(network: nn.Module, x: NDArray[np.float32]) -> Tensor:
    device = device_of(network)
    return torch.cat([network(torch.from_numpy(rows).to(device)) for rows in in_batches(x)]).cpu()


@torch.no_grad()
def layer_outputs(network: nn.Module, x: NDArray[np.float32]) -> list[Tensor]:
    """What each layer of a fully connected network hands on, after its activation and dropout."""
    activity = torch.from_numpy(x).to(device_of(network))
    received = []
    for layer in network.children():
        if isinstance(layer, nn.Linear):
            received.append(activity)
        activity = layer(activity)
    return [*received[1:], activity]
