"""The rules' own losses, for networks that differ in rule, activation and phase."""

import copy
from collections.abc import Hashable, Sequence
from dataclasses import fields

import torch
from torch import Tensor
from torch.nn import functional

from slowwave.forward_forward.learner import NEGATIVE, POSITIVE, Learner
from slowwave.forward_forward.rules.base import Response, Rule


def constants(rule: Rule) -> dict[str, float]:
    """The numbers in a rule's losses."""
    common = {field.name for field in fields(Rule)}
    return {k: v for k, v in vars(rule).items() if k not in common and isinstance(v, int | float)}


def formula(rule: Rule) -> Hashable:
    """Equal for rules whose losses differ at most in their constants."""
    return type(rule).positive_loss, type(rule).negative_loss, rule.paired, *constants(rule)


class StackedLosses:
    """Every network computes every activation and formula in the stack, and keeps its own.

    That costs less than a call for each would. Tensors have the network as their first axis.
    """

    def __init__(self, learners: Sequence[Learner], sides: int) -> None:
        self.sides = sides
        self._first = learners[0]
        rules = [learner.rule for learner in learners]
        self._formulas = {formula(rule): rule for rule in rules}
        self._activations = list(dict.fromkeys(rule.activation for rule in rules))
        defaults = {k: v for rule in self._formulas.values() for k, v in constants(rule).items()}
        rows = [
            defaults
            | constants(rule)
            | {
                "activation": self._activations.index(rule.activation),
                "formula": list(self._formulas).index(formula(rule)),
                "threshold": learner.threshold,
            }
            for rule, learner in zip(rules, learners, strict=True)
        ]
        self._columns = list(rows[0])
        self.settings = self._first.goodness.new_tensor([list(row.values()) for row in rows])

    def activate(self, drive: Tensor, settings: Tensor) -> Tensor:
        """The activity of one network, or with a leading axis on both arguments, of all."""
        chosen = settings[..., self._columns.index("activation"), None, None]
        # PyTorch's own functions, since the compiler cannot see into those of `kernels`.
        activity, *others = (getattr(functional, name)(drive) for name in self._activations)
        for index, other in enumerate(others, 1):
            activity = torch.where(chosen == index, other, activity)
        return activity  # type: ignore[no-any-return]

    def grad(
        self, drive: Tensor, settings: Tensor, phase: Tensor, last: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The gradient of each network's loss by its drive, and each row's goodness."""
        each = torch.func.grad(self._loss, has_aux=True)
        grad, goodness = torch.vmap(each)(drive, settings, phase, last)
        return grad, goodness

    def _loss(
        self, drive: Tensor, settings: Tensor, phase: Tensor, last: Tensor
    ) -> tuple[Tensor, Tensor]:
        own = dict(zip(self._columns, settings.unbind(), strict=True))
        activity = self.activate(drive, settings).reshape(self.sides, -1, drive.shape[-1])
        goodness = activity.square().mean(-1)
        positive, negative, awake = phase.unbind()
        unused = drive.new_empty(0)

        def seen(rule: Rule, kind: int) -> Response:
            return Response(
                layer=self._first.layer,
                inputs=unused,
                activity=activity[kind % self.sides],
                goodness=goodness[kind % self.sides],
                opposite=(goodness if rule.paired else last)[NEGATIVE - kind],
                labels=unused,
                classes=self._first.classes,
                threshold=own["threshold"],  # type: ignore[arg-type]
                awake=awake,  # type: ignore[arg-type]
            )

        total = drive.new_zeros(())
        for index, rule in enumerate(map(copy.copy, self._formulas.values())):
            vars(rule).update({name: own[name] for name in constants(rule)})
            loss = positive * rule.positive_loss(seen(rule, POSITIVE)).mean()
            loss = loss + negative * rule.negative_loss(seen(rule, NEGATIVE)).mean()
            total = total + loss * (own["formula"] == index)
        return total, goodness
