"""An optimiser whose steps follow a linear layer's whitened inputs.

A few directions hold most of the variance of a layer's inputs, and all text has them. Adam's steps
lie mostly along these, so what it mends for one teacher it disturbs for the other. Dividing the
gradient by the inputs' second moment A, as the input half of K-FAC does, gives the step to the
directions that tell the texts apart:

    m <- b m + (1 - b) g,    u = m A^-1,    W <- W - rate u / rms(u).

A is kept as its diagonal and its strongest directions, which does as well as the whole matrix.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from slowwave.core.matmul import product
from slowwave.core.optimiser import Adam, Rate
from slowwave.dreaming.text import Passage
from slowwave.models.language.forward import CausalModel
from slowwave.models.language.moments import input_moments, linear_layers, within_memory
from slowwave.models.language.processes import Processes

DIRECTIONS = 128
POWER_STEPS = 3
RIDGE = 0.1
MOMENTUM = 0.8
BETA2 = 0.99


class Whitener(NamedTuple):
    """The inverse of a second moment, up to a factor, as `diag(scales) - directions directions^T`.

    Attributes:
        inputs_first: Whether the layer's weight has a row for each input, as in GPT-2.
    """

    scales: Tensor
    directions: Tensor
    inputs_first: bool

    @classmethod
    def of(cls, moment: Tensor, inputs_first: bool) -> "Whitener":
        """With each input scaled to a like size, the weaker directions are taken to be equal."""
        sizes = moment.diagonal()
        scales = (sizes + sizes.median() + torch.finfo(sizes.dtype).tiny).rsqrt()
        scaled, count = moment * scales * scales[:, None], min(DIRECTIONS, len(moment) // 2)
        basis = torch.randn(len(moment), count, generator=torch.Generator().manual_seed(0))
        basis = basis.to(moment)
        for _ in range(POWER_STEPS):
            basis = torch.linalg.qr(scaled @ basis).Q
        strengths, turn = torch.linalg.eigh(basis.T @ scaled @ basis)
        rest = (scaled.trace() - strengths.sum()) / (len(moment) - count)
        shares = (1 - (rest + RIDGE) / (strengths + RIDGE)).clamp(min=0)
        return cls(scales.square(), scales[:, None] * (basis @ turn) * shares.sqrt(), inputs_first)

    def __call__(self, grad: Tensor) -> Tensor:
        scales, directions = self.scales, self.directions
        if self.inputs_first:
            common = product(directions, product(directions.T.contiguous(), grad.T).T)
            return common.neg_().addcmul_(grad, scales[:, None])
        return product(product(grad, directions.T), directions).neg_().addcmul_(grad, scales)


@torch.no_grad()
def whiteners(
    model: CausalModel, weights: Sequence[Tensor], passages: Sequence[Passage], progress: bool
) -> dict[Tensor, Whitener]:
    """For each weight of a linear layer that the passages reach, unless its inputs overflowed."""
    return {
        layer.weight: Whitener.of(moment, not isinstance(layer, torch.nn.Linear))
        for group in within_memory(model, linear_layers(model, {*weights}))
        for layer, moment in input_moments(model, group, passages, progress).items()
        if moment.isfinite().all()
    }


class WhitenedMomentum:
    """Changes parameters in place. Those without a whitener take Adam's steps.

    Parameters of half precision follow a float32 copy, since most steps are too small to register.
    Each process steps its own shard of the parameters, and holds the state of no others.
    """

    def __init__(
        self,
        parameters: Sequence[Tensor],
        whiteners: Mapping[Tensor, Whitener],
        processes: Processes,
    ) -> None:
        self._parameters, self._whiteners, self._processes = parameters, whiteners, processes
        own = processes.own(parameters)
        self._adam = Adam([one for one in own if one not in whiteners], BETA2)
        self._weights = {one: one.detach().float() for one in own if one in whiteners}
        self._means = {one: torch.zeros_like(weight) for one, weight in self._weights.items()}

    @torch.no_grad()
    def step(self, grads: Sequence[Tensor], rate: Rate) -> None:
        grad = dict(zip(self._parameters, grads, strict=True))
        rates = dict(zip(self._parameters, np.broadcast_to(rate, len(grads)), strict=True))
        others = self._adam.parameters
        self._adam.step([grad[one] for one in others], np.array([rates[one] for one in others]))
        for parameter, mean in self._means.items():
            mean.lerp_(grad[parameter].float(), 1 - MOMENTUM)
            change = self._whiteners[parameter](mean)
            size = change.norm() / change.numel() ** 0.5 + torch.finfo(change.dtype).tiny
            self._weights[parameter].addcdiv_(change, size, value=-rates[parameter])
        self.update_model()

    def state(self) -> list[Tensor]:
        """The tensors that a checkpoint must hold, and bring back in place."""
        adam = self._adam
        own = *self._weights.values(), *self._means.values()
        return [*own, *adam.weights, *adam.means, *adam.squares, *adam.steps]

    @torch.no_grad()
    def update_model(self) -> None:
        """Set every process's parameters from the state."""
        others = zip(self._adam.parameters, self._adam.weights, strict=True)
        for parameter, weight in *self._weights.items(), *others:
            if parameter.dtype != weight.dtype:
                parameter.copy_(weight)
        self._processes.exchange(self._parameters)
