"""The layers at one depth of many networks, and their updates on one batch each."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from slowwave.forward_forward.layer import Layer
from slowwave.forward_forward.learner import Learner

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8
# A GPU's matrix units want rows that start at multiples of 16 bytes.
ALIGNMENT = 8


def padded(size: int, multiple: int = ALIGNMENT) -> int:
    return size + -size % multiple


def as_operand(layer: Layer, inputs: Tensor, dtype: torch.dtype) -> Tensor:
    """Rows as the stack multiplies them: normalised, then a 1 for the bias, then zeros."""
    size = inputs.shape[-1]
    operand = inputs.new_zeros((*inputs.shape[:-1], padded(size + 1)), dtype=dtype)
    operand[..., :size] = layer.normalise(inputs.flatten(0, -2)).view(inputs.shape)
    operand[..., size].fill_(1)
    return operand


class StackedLayer(ABC):
    """Holds a copy of the learners' state, with the bias as one more column of the weights.

    Only the operands of products are rounded to `dtype`. Weights and Adam keep their precision.
    """

    column_multiple = ALIGNMENT

    def __init__(
        self, learners: Sequence[Learner], sides: int, repeats: int, dtype: torch.dtype
    ) -> None:
        self.learners, self.sides, self.dtype = learners, sides, dtype
        layer, count = learners[0].layer, len(learners)
        self.width, self.inputs = layer.weight.shape
        zeros = layer.weight.detach().new_zeros
        columns = padded(self.inputs + 1, self.column_multiple)
        self.weights = zeros(count, padded(self.width), columns)
        # Adam's state, awake and asleep.
        self.means, self.squares = zeros(2, 2, *self.weights.shape)
        self.steps, self.goodness = zeros(2, count), zeros(count, 2)
        self.grad_scales = zeros(columns)
        self.grad_scales[: self.inputs], self.grad_scales[self.inputs] = layer.grad_scales
        self._networks = torch.arange(count, device=self.weights.device)
        self._repeats = torch.arange(1, repeats + 1, device=self.weights.device)

    def copies(self) -> Iterator[tuple[Tensor, Tensor]]:
        """Each tensor of each learner, with its place here."""
        weight_and_bias: list[slice | int] = [slice(self.inputs), self.inputs]
        for index, learner in enumerate(self.learners):
            yield learner.goodness, self.goodness[index]
            for part, columns in enumerate(weight_and_bias):
                place = (index, slice(self.width), columns)
                yield learner.awake.parameters[part].detach(), self.weights[place]
                for phase, adam in enumerate((learner.awake, learner.asleep)):
                    yield adam.means[part], self.means[phase][place]
                    yield adam.squares[part], self.squares[phase][place]
                    yield adam.steps[part], self.steps[phase, index]

    def learn(self, inputs: Tensor, plan: Tensor) -> Tensor:
        """Make all updates on one batch for each network, and give the activity after them.

        A row of `plan` is a phase's three fields, the rate, and whether each kind of batch ran.
        """
        phase, rate, ran = plan[:, :3].contiguous(), plan[:, 3], plan[:, 4:]
        adam = (1 - phase[:, 0].long(), self._networks)
        steps = (self.steps[adam] + self._repeats[:, None]).double()
        factors = torch.stack([rate / (1 - BETA1**steps), (1 - BETA2**steps).rsqrt()], -1)
        activity, goodness = self._repeat(inputs, phase, adam, factors.to(self.weights.dtype))
        self.steps[adam] = steps[-1].to(self.steps.dtype)
        self.goodness.copy_(torch.where(ran > 0, goodness, self.goodness))
        return activity

    @abstractmethod
    def _repeat(
        self, inputs: Tensor, phase: Tensor, adam: tuple[Tensor, Tensor], factors: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The activity after the updates, and each side's mean goodness before the last.

        `adam` indexes the optimiser's state. `factors` is repeats x networks x (Adam's rate with
        its first correction, and its second correction).
        """
