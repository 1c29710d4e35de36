"""The layers at one depth of many networks, and their updates on one batch each."""

from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from slowwave.forward_forward.layer import Layer
from slowwave.forward_forward.learner import Learner
from slowwave.forward_forward.stack.losses import StackedLosses

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8
# A GPU's matrix units want rows that start at multiples of 16 bytes.
ALIGNMENT = 8


def _aligned(size: int) -> int:
    return size + -size % ALIGNMENT


def as_operand(layer: Layer, inputs: Tensor, dtype: torch.dtype) -> Tensor:
    """Rows as the stack multiplies them: normalised, then a 1 for the bias, then zeros."""
    size = inputs.shape[-1]
    operand = inputs.new_zeros((*inputs.shape[:-1], _aligned(size + 1)), dtype=dtype)
    operand[..., :size] = layer.normalise(inputs.flatten(0, -2)).view(inputs.shape)
    operand[..., size].fill_(1)
    return operand


class StackedLayer:
    """Holds a copy of the learners' state, with the bias as one more column of the weights.

    Only the operands of products are rounded to `dtype`. Weights and Adam keep their precision.
    """

    def __init__(
        self,
        learners: Sequence[Learner],
        following: Layer | None,
        *,
        sides: int,
        repeats: int,
        dtype: torch.dtype,
    ) -> None:
        self.learners, self.following, self.dtype = learners, following, dtype
        self.losses = StackedLosses(learners, sides)
        self.update: Callable[..., Tensor] = self._update
        layer, count = learners[0].layer, len(learners)
        self.width, self.inputs = layer.weight.shape
        zeros = layer.weight.detach().new_zeros
        self.weights = zeros(count, _aligned(self.width), _aligned(self.inputs + 1))
        # Adam's state, awake and asleep.
        self.means, self.squares = zeros(2, 2, *self.weights.shape)
        self.steps, self.goodness = zeros(2, count), zeros(count, 2)
        self.grad_scales = zeros(self.weights.shape[-1])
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
        """Make all updates on one batch for each network, and give the next layer's inputs.

        A row of `plan` is a phase's three fields, the rate, and whether each kind of batch ran.
        """
        phase, rate, ran = plan[:, :3].contiguous(), plan[:, 3], plan[:, 4:]
        adam = (1 - phase[:, 0].long(), self._networks)
        means, squares = self.means[adam], self.squares[adam]
        steps = (self.steps[adam] + self._repeats[:, None]).double()
        factors = torch.stack([rate / (1 - BETA1**steps), (1 - BETA2**steps).rsqrt()], -1)
        rounded = self.weights.to(self.dtype, copy=True)
        state = (self.weights, rounded, means, squares)
        fixed = (inputs, self.losses.settings, phase, self.goodness, self.grad_scales)
        for each in pad(factors.to(means.dtype), (0, ALIGNMENT - 2)):
            goodness = self.update(*state, each, *fixed)
        self.means[adam], self.squares[adam] = means, squares
        self.steps[adam] = steps[-1].to(means.dtype)
        self.goodness.copy_(torch.where(ran > 0, goodness.mean(-1), self.goodness))
        if self.following is None:
            return goodness
        activity = self.losses.activate(self._drive(inputs, rounded), self.losses.settings)
        return as_operand(self.following, activity, self.dtype)

    def _drive(self, inputs: Tensor, rounded: Tensor) -> Tensor:
        return torch.bmm(inputs, rounded.mT)[..., : self.width].to(self.weights.dtype)

    def _update(
        self,
        weights: Tensor,
        rounded: Tensor,
        means: Tensor,
        squares: Tensor,
        factors: Tensor,
        inputs: Tensor,
        settings: Tensor,
        phase: Tensor,
        last: Tensor,
        grad_scales: Tensor,
    ) -> Tensor:
        """One step of Adam, written out because each network has its own rate and step count."""
        grad, goodness = self.losses.grad(self._drive(inputs, rounded), settings, phase, last)
        grad = pad(grad.to(self.dtype), (0, weights.shape[1] - self.width))
        grad = torch.bmm(grad.mT, inputs) * grad_scales
        means.mul_(BETA1).add_(grad, alpha=1 - BETA1)
        squares.mul_(BETA2).add_(grad.square(), alpha=1 - BETA2)
        rate, correction = factors[:, 0, None, None], factors[:, 1, None, None]
        rounded.copy_(weights.sub_(rate * means / (squares.sqrt() * correction + EPSILON)))
        return goodness
