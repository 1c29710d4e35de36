"""A stack's layer for a processor: each network's updates are one call of a compiled loop."""

from collections.abc import Hashable, Sequence
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

from slowwave.core.simd import WIDTH
from slowwave.core.threads import Team
from slowwave.forward_forward.learner import Learner
from slowwave.forward_forward.rules.base import Rule
from slowwave.forward_forward.stack import fused
from slowwave.forward_forward.stack.formula import Formula, record
from slowwave.forward_forward.stack.layer import StackedLayer
from slowwave.forward_forward.stack.losses import constants, loss_form, phase_loss

_LOSSES: dict[Hashable, Formula] = {}


@cache
def activation_formula(name: str) -> Formula:
    """From a drive to the activity and its slope."""
    return record(lambda x: torch.func.grad_and_value(getattr(functional, name))(x)[::-1], 1)


def loss_formula(rule: Rule, sides: int) -> Formula:
    """The gradients of one row's loss by its goodness and by the batch's mean activity.

    The published losses see activities only through these two.
    """

    def loss(*given: Tensor) -> Tensor:
        goodness, activity, rest = given[:sides], given[sides : 2 * sides], given[2 * sides :]
        return phase_loss(rule, activity, goodness, rest[:2], rest[2:5], rest[5])

    key = loss_form(rule), *constants(rule).values(), sides
    if key not in _LOSSES:
        _LOSSES[key] = record(torch.func.grad(loss, tuple(range(2 * sides))), 2 * sides + 6)
    return _LOSSES[key]


class ProcessorLayer(StackedLayer):
    column_multiple = WIDTH

    def __init__(
        self, learners: Sequence[Learner], sides: int, repeats: int, dtype: torch.dtype
    ) -> None:
        super().__init__(learners, sides, repeats, dtype)
        self._formulas = [
            (activation_formula(each.rule.activation), loss_formula(each.rule, sides))
            for each in learners
        ]
        self._thresholds = self.weights.new_tensor([[each.threshold] for each in learners])

    def _repeat(
        self, inputs: Tensor, phase: Tensor, adam: tuple[Tensor, Tensor], factors: Tensor
    ) -> tuple[Tensor, Tensor]:
        count, packed = len(inputs), self.dtype == torch.bfloat16
        batches = torch.unflatten(inputs, 1, (self.sides, -1))
        activity = self.weights.new_empty(*batches.shape[:3], self.width)
        goodness = self.weights.new_empty(count, self.sides)
        bits = (batches.view(torch.int16) if packed else batches).numpy()
        word = torch.empty(0, dtype=torch.int32 if packed else self.dtype).numpy()
        context = torch.cat([self.goodness, phase, self._thresholds], 1).numpy()
        steps = factors.transpose(0, 1).contiguous().numpy()
        weights, means, squares, scales, activities, goodnesses = (
            each.numpy()
            for each in (
                self.weights,
                self.means,
                self.squares,
                self.grad_scales,
                activity,
                goodness,
            )
        )
        asleep = adam[0].tolist()

        def learn(i: int) -> None:
            state = fused.AdamState(weights[i], means[asleep[i], i], squares[asleep[i], i], scales)
            given = (*self._formulas[i], context[i])
            fused.learn(bits[i], word, state, steps[i], *given, activities[i], goodnesses[i])

        with Team(torch.get_num_threads()) as team:
            team.share(learn, range(count), worthwhile=True)
        return activity.flatten(1, 2), goodness
