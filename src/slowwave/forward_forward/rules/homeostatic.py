"""A rule whose goodness cannot run away, so that sleep is optional."""

from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from slowwave.core.checks import number, whole_number
from slowwave.forward_forward.batch import Batch
from slowwave.forward_forward.layer import Layer
from slowwave.forward_forward.network import LabelNetwork, Network
from slowwave.forward_forward.rules.base import Response, Rule
from slowwave.forward_forward.scaling import Scaler, Whitener
from slowwave.forward_forward.schedule import Phase

START_NOISE = 0.1


class WinnerLayer(Layer):
    """A layer with no bias in which only the `winners` most active neurons stay on."""

    def __init__(
        self, inputs: int, width: int, activation: str, winners: int, generator: torch.Generator
    ) -> None:
        super().__init__(inputs, width, activation, bias=False, generator=generator)
        self.winners = min(winners, width)

    def activate(self, drive: Tensor) -> Tensor:
        strongest, neurons = drive.topk(self.winners, sorted=False)
        return drive.new_zeros(drive.shape).scatter_(1, neurons, super().activate(strongest))


@dataclass(frozen=True, kw_only=True)
class Homeostatic(Rule):
    """Awake, the most active neurons learn by Oja's rule, `dW = h (x - W'h)'`.

    That is the gradient of `|x - W'h|^2 / 2` with the activity `h` held constant, and it stops
    when the activity holds the input's energy. Asleep, the goodness of negatives is lowered at
    `sharpening` times the waking rate, which falls linearly to 0.

    The label follows the unit-length features at `label_strength`. Each neuron starts as a scaled
    copy of one training sample. By default `winners` grows with the features, from 1 to 8.
    """

    learning_rate: float = 0.001
    batch_size: int = 256
    winners: int | None = None
    label_strength: float = 0.7
    whitening: float = 0.2
    sharpening: float = 0.01

    has_own_network: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        number("label_strength", self.label_strength, above=0)
        number("whitening", self.whitening, least=0, below=1)
        number("sharpening", self.sharpening, least=0, below=1)
        if self.winners is not None:
            whole_number("winners", self.winners)

    def positive_loss(self, seen: Response) -> Tensor:
        assert isinstance(seen.layer, WinnerLayer)
        activity, neurons = seen.activity.detach().topk(seen.layer.winners, sorted=False)
        rebuilt = embedding_bag(neurons, seen.layer.weight, per_sample_weights=activity, mode="sum")
        return (seen.inputs - rebuilt).square().sum(1) / 2

    def negative_loss(self, seen: Response) -> Tensor:
        return seen.goodness

    def rate(self, phase: Phase, progress: float) -> float:
        return self.learning_rate * (1 - progress) * (1 if phase.positive else self.sharpening)

    @torch.no_grad()
    def _build(self, data: Batch, generator: torch.Generator, overwrite: bool) -> Network:
        count, features = data.x.shape
        widths = self.widths or (min(2000, max(2 * data.classes, count // 4)),)
        winners = self.winners or min(8, max(1, features // 32))
        layers = [
            WinnerLayer(*shape, self.activation, winners, generator)
            for shape in pairwise((features + 1 + data.classes, *widths))
        ]
        scaler = Scaler.of_features(data.x)
        whitener = Whitener.of(scaler(data.x[:: 1 + count // 10_000]), self.whitening)
        network = LabelNetwork(
            nn.Sequential(scaler, whitener), layers, data.classes, self.label_strength
        )
        # From random weights, many neurons would never win and so never learn.
        for depth, layer in enumerate(layers):
            rows = torch.randperm(max(count, len(layer.weight)), generator=generator) % count
            samples = data.take(rows[: len(layer.weight)])
            inputs = network.encode(network.scaler(samples.x), samples.y)
            inputs = nn.Sequential(*layers[:depth])(inputs)
            layer.weight.mul_(START_NOISE).add_(layer.normalise(inputs), alpha=layer.winners**-0.5)
        return network
