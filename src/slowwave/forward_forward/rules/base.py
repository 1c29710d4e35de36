"""What a learning rule is. A new one overrides the two losses and inherits the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn.functional import softplus

from slowwave.core.checks import number, whole_number
from slowwave.core.errors import InputError, unknown
from slowwave.forward_forward.batch import Batch
from slowwave.forward_forward.layer import ACTIVATIONS, Layer
from slowwave.forward_forward.network import LabelNetwork, Network
from slowwave.forward_forward.scaling import Scaler
from slowwave.forward_forward.schedule import Phase

PAPER_WIDTHS = (500, 500, 500)


@dataclass(frozen=True)
class Response:
    """One layer's response to one batch: all that a loss may depend on."""

    layer: Layer
    inputs: Tensor  # samples x inputs, normalised
    activity: Tensor  # samples x neurons
    goodness: Tensor  # per sample, the mean of squared activities
    opposite: Tensor  # the other phase's goodness: its last batch mean, or 0 before its first
    labels: Tensor
    classes: int
    threshold: float
    awake: int  # the length of the waking period


@dataclass(frozen=True, kw_only=True)
class Rule:
    """Raise goodness above a threshold while awake, and lower it below while asleep.

    `thresholds` has one value per layer, one for all, or the first and the last layer's.
    `narrow` builds layers of at most so many neurons, which stand in for those of `widths`.
    `paired` runs a batch of the other kind beside each batch, so that `Response.opposite` is
    that batch's goodness, with its gradient. It undoes the deprivation, and the passes show it.
    """

    activation: str = "relu"
    thresholds: tuple[float, ...] = (1.5,)
    learning_rate: float = 0.001
    batch_size: int = 512
    widths: tuple[int, ...] | None = None
    narrow: int | None = None
    paired: bool = False

    needs_negatives: ClassVar[bool] = True
    has_own_network: ClassVar[bool] = False

    def __post_init__(self) -> None:
        number("learning_rate", self.learning_rate, above=0)
        whole_number("batch_size", self.batch_size)
        if self.activation not in ACTIVATIONS:
            raise unknown("activation", self.activation, ACTIVATIONS)
        widths = PAPER_WIDTHS if self.widths is None else self.widths
        for name, value in {"thresholds": self.thresholds, "widths": widths}.items():
            if not (isinstance(value, list | tuple) and value):
                raise InputError(f"{name} must be a list of one number or more, not {value!r}.")
        for width in widths:
            whole_number("width", width)
        if self.narrow is not None:
            whole_number("narrow", self.narrow)
            if self.has_own_network:
                raise InputError(
                    f"{type(self).__name__} has a network of its own, with no narrow stand-in. "
                    "In an experiment, set budget=quick."
                )

    def positive_loss(self, seen: Response) -> Tensor:
        """The loss of each real sample, or their mean."""
        return softplus(seen.threshold - seen.goodness)

    def negative_loss(self, seen: Response) -> Tensor:
        """The loss of each negative sample, or their mean."""
        return softplus(seen.goodness - seen.threshold)

    def rate(self, phase: Phase, progress: float) -> float:
        """Adam's rate, when a share `progress` of training is done."""
        return self.learning_rate / (phase.awake if phase.positive else 1)

    def perturb(self, inputs: Tensor, depth: int, rng: np.random.Generator) -> Tensor:
        """What layer `depth` learns from in place of its normalised inputs."""
        return inputs

    def network(
        self, x: ArrayLike, y: ArrayLike, seed: int = 0, *, overwrite: bool = False
    ) -> Network:
        """A new network for training on features `x`, of any scale, and class numbers `y`.

        The label is appended to the features. `overwrite` is the papers' way, which suits only
        images: the label replaces the first pixels, at the data's maximum.
        """
        return self._build(Batch.of(x, y), torch.Generator().manual_seed(int(seed)), overwrite)

    def layers(self, inputs: int, generator: torch.Generator) -> list[Layer]:
        wide = (inputs, *(self.widths or PAPER_WIDTHS))
        built = (inputs, *(min(width, self.narrow or width) for width in wide[1:]))
        copies = (width / size for width, size in zip(wide, built, strict=True))
        return [
            Layer(*shape, self.activation, copies=each, generator=generator)
            for shape, each in zip(pairwise(built), pairwise(copies), strict=True)
        ]

    def thresholds_for(self, layers: int) -> Sequence[float]:
        if len(self.thresholds) == layers:
            return self.thresholds
        if len(self.thresholds) in (1, 2):
            return list(map(float, np.linspace(self.thresholds[0], self.thresholds[-1], layers)))
        raise InputError(
            f"There are {len(self.thresholds)} thresholds for {layers} layers. Give one per "
            "layer, one for all, or the first and the last."
        )

    def _build(self, data: Batch, generator: torch.Generator, overwrite: bool) -> Network:
        features = data.x.shape[1]
        if not overwrite:
            scaler = Scaler.of_features(data.x)
            inputs, strength = features + data.classes, features**0.5 / 2
        elif data.classes < features:
            scaler = Scaler.of_pixels(data.x)
            inputs, strength = features, float(scaler(data.x.amax(0)).max())
        else:
            raise InputError(f"{data.classes} classes would overwrite all {features} features.")
        layers = self.layers(inputs, generator)
        return LabelNetwork(scaler, layers, data.classes, strength, overwrite)
