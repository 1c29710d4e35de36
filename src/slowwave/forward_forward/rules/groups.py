"""A rule that needs no sleep: each class has its own neurons, and they compete."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from slowwave.core.checks import number
from slowwave.forward_forward.batch import Batch
from slowwave.forward_forward.layer import Layer
from slowwave.forward_forward.network import GroupNetwork, Network, group_goodness
from slowwave.forward_forward.rules.base import Response, Rule
from slowwave.forward_forward.scaling import Scaler
from slowwave.forward_forward.schedule import Phase

LEAST_GROUP, SMALL_GROUP = 4, 10
# A small table has no features to spare, so dropout grows with their number up to this many.
FULL_DROPOUT_FROM = 500


@dataclass(frozen=True, kw_only=True)
class Groups(Rule):
    """Each layer's loss is the cross-entropy of the goodnesses of its groups, one per class.

    This is a different network from the papers': the label is not in the input, the other
    classes' groups do the work of negative data, and a batch that falls in sleep is skipped.
    Widths are rounded up to whole groups. The rate falls linearly to 0.
    """

    learning_rate: float = 0.002
    batch_size: int = 256
    smoothing: float = 0.1
    dropout: float = 0.2

    needs_negatives: ClassVar[bool] = False
    has_own_network: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        number("smoothing", self.smoothing, least=0, below=1)
        number("dropout", self.dropout, least=0, below=1)

    def positive_loss(self, seen: Response) -> Tensor:
        goodness = group_goodness(seen.activity, seen.classes)
        return cross_entropy(goodness, seen.labels, label_smoothing=self.smoothing)

    def rate(self, phase: Phase, progress: float) -> float:
        return self.learning_rate * (1 - progress)

    def perturb(self, inputs: Tensor, depth: int, rng: np.random.Generator) -> Tensor:
        dropped = round(256 * self.dropout * min(1, inputs.shape[1] / FULL_DROPOUT_FROM))
        if depth or not 0 < dropped < 256:
            return inputs
        draws = np.frombuffer(rng.bytes(inputs.numel()), np.uint8).reshape(inputs.shape)
        factors = (draws >= dropped) * np.float32(256 / (256 - dropped))
        return inputs * torch.from_numpy(factors).to(inputs.device)

    def _build(self, data: Batch, generator: torch.Generator, overwrite: bool) -> Network:
        x, _, classes = data
        first = min(1000, max(200, 4 * x.shape[1]))
        widths = self.widths or (max(width, LEAST_GROUP * classes) for width in (first, first // 2))
        sizes = [x.shape[1], *(math.ceil(width / classes) * classes for width in widths)]
        layers = [
            # Deeper inputs get a mean square of 1. The first keeps its length, which is evidence.
            Layer(n, width, self.activation, length=n**0.5 if depth else None, generator=generator)
            for depth, (n, width) in enumerate(pairwise(sizes))
        ]
        # Every other class pushes a group down. With ReLU, a small one can fall silent for good.
        for layer in layers[1:]:
            if layer.activation == "relu" and len(layer.weight) < SMALL_GROUP * classes:
                layer.activation = "elu"
        # Neurons start in opposite pairs: a group that is silent for its class never learns.
        for layer in layers:
            for parameter in layer.parameters():
                parameter.data[1::2] = -parameter.data[:-1:2]
        return GroupNetwork(Scaler.of_features(x), layers, classes)
