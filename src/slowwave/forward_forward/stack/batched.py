"""A stack's layer for a GPU: each update is two batched products for all networks."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from slowwave.forward_forward.learner import Learner
from slowwave.forward_forward.stack.layer import ALIGNMENT, BETA1, BETA2, EPSILON, StackedLayer
from slowwave.forward_forward.stack.losses import StackedLosses


class BatchedLayer(StackedLayer):
    def __init__(
        self, learners: Sequence[Learner], sides: int, repeats: int, dtype: torch.dtype
    ) -> None:
        super().__init__(learners, sides, repeats, dtype)
        self.losses = StackedLosses(learners, sides)
        self.update: Callable[..., Tensor] = self._update

    def _repeat(
        self, inputs: Tensor, phase: Tensor, adam: tuple[Tensor, Tensor], factors: Tensor
    ) -> tuple[Tensor, Tensor]:
        means, squares = self.means[adam], self.squares[adam]
        rounded = self.weights.to(self.dtype, copy=True)
        state = (self.weights, rounded, means, squares)
        fixed = (inputs, self.losses.settings, phase, self.goodness, self.grad_scales)
        for each in pad(factors, (0, ALIGNMENT - 2)):
            goodness = self.update(*state, each, *fixed)
        self.means[adam], self.squares[adam] = means, squares
        activity = self.losses.activate(self._drive(inputs, rounded), self.losses.settings)
        return activity, goodness.mean(-1)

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
