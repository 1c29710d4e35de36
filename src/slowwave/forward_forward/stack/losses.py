"""The rules' own losses, for networks that differ in rule, activation and phase."""

import copy
from collections.abc import Hashable, Sequence
from dataclasses import fields
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from slowwave.forward_forward.learner import NEGATIVE, POSITIVE, Learner
from slowwave.forward_forward.rules.base import Response, Rule

Parts = Tensor | Sequence[Tensor]


def constants(rule: Rule) -> dict[str, float]:
    """The numbers in a rule's losses."""
    common = {field.name for field in fields(Rule)}
    return {k: v for k, v in vars(rule).items() if k not in common and isinstance(v, int | float)}


def loss_form(rule: Rule) -> Hashable:
    """Equal for rules whose losses differ at most in their constants."""
    return type(rule).positive_loss, type(rule).negative_loss, rule.paired, *constants(rule)


def phase_loss(
    rule: Rule, activity: Parts, goodness: Parts, last: Parts, phase: Parts, threshold: Tensor
) -> Tensor:
    """The loss of one update, with no branch on the phase.

    `activity` and `goodness` have a part for each batch that ran, and `last` one for each kind.
    """
    positive, negative, awake = phase
    unused: Any = None

    def seen(kind: int) -> Response:
        return Response(
            layer=unused,
            inputs=unused,
            activity=activity[kind % len(activity)],
            goodness=goodness[kind % len(goodness)],
            opposite=(goodness if rule.paired else last)[NEGATIVE - kind],
            labels=unused,
            classes=unused,
            threshold=threshold,  # type: ignore[arg-type]
            awake=awake,  # type: ignore[arg-type]
        )

    waking = positive * rule.positive_loss(seen(POSITIVE)).mean()
    return waking + negative * rule.negative_loss(seen(NEGATIVE)).mean()


class StackedLosses:
    """Every network computes every activation and form of loss in the stack, and keeps its own.

    That costs less than a call for each would. Tensors have the network as their first axis.
    """

    def __init__(self, learners: Sequence[Learner], sides: int) -> None:
        self.sides = sides
        rules = [learner.rule for learner in learners]
        self._forms = {loss_form(rule): rule for rule in rules}
        self._activations = list(dict.fromkeys(rule.activation for rule in rules))
        defaults = {k: v for rule in self._forms.values() for k, v in constants(rule).items()}
        rows = [
            defaults
            | constants(rule)
            | {
                "activation": self._activations.index(rule.activation),
                "form": list(self._forms).index(loss_form(rule)),
                "threshold": learner.threshold,
            }
            for rule, learner in zip(rules, learners, strict=True)
        ]
        self._columns = list(rows[0])
        self.settings = learners[0].goodness.new_tensor([list(row.values()) for row in rows])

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
        total = drive.new_zeros(())
        for index, rule in enumerate(map(copy.copy, self._forms.values())):
            vars(rule).update({name: own[name] for name in constants(rule)})
            loss = phase_loss(rule, activity, goodness, last, phase, own["threshold"])
            total = total + loss * (own["form"] == index)
        return total, goodness
