"""How one layer learns from one batch."""

import torch
from torch import Tensor

from slowwave.core.optimiser import Adam
from slowwave.forward_forward import kernels
from slowwave.forward_forward.layer import Layer
from slowwave.forward_forward.rules.base import Response, Rule
from slowwave.forward_forward.schedule import Phase

POSITIVE, NEGATIVE = 0, 1


class Learner:
    """A layer, with what it keeps between batches: an Adam and a mean goodness for each phase."""

    def __init__(self, layer: Layer, rule: Rule, threshold: float, classes: int) -> None:
        self.layer = layer
        self.rule = rule
        self.threshold = threshold
        self.classes = classes
        self.awake = Adam(layer.parameters())
        self.asleep = Adam(layer.parameters())
        self.goodness = layer.weight.new_zeros(2)

    def state(self) -> dict[str, Tensor]:
        """All that training changes, by its name in a checkpoint. These are not copies."""
        state = {"goodness": self.goodness, **self.layer.state_dict(prefix="layer.")}
        for phase, adam in {"awake": self.awake, "asleep": self.asleep}.items():
            parts = {"mean": adam.means, "square": adam.squares, "steps": adam.steps}
            for index, (name, _) in enumerate(self.layer.named_parameters()):
                state |= {f"{phase}.{name}_{part}": kept[index] for part, kept in parts.items()}
        return state

    def update(
        self, inputs: dict[int, Tensor], labels: dict[int, Tensor], phase: Phase, rate: float
    ) -> None:
        """One step on normalised inputs, keyed by POSITIVE, NEGATIVE or both."""
        activity = {kind: self.layer.respond(batch) for kind, batch in inputs.items()}
        goodness = {kind: kernels.mean_square(each) for kind, each in activity.items()}
        for kind, each in goodness.items():
            self.goodness[kind] = each.detach().mean()

        def seen(kind: int) -> Response:
            other = NEGATIVE - kind
            return Response(
                layer=self.layer,
                inputs=inputs[kind],
                activity=activity[kind],
                goodness=goodness[kind],
                opposite=goodness[other] if self.rule.paired else self.goodness[other].clone(),
                labels=labels[kind],
                classes=self.classes,
                threshold=self.threshold,
                awake=phase.awake,
            )

        losses = []
        if phase.positive:
            losses.append(self.rule.positive_loss(seen(POSITIVE)).mean())
        if phase.negative and NEGATIVE in inputs:
            losses.append(self.rule.negative_loss(seen(NEGATIVE)).mean())
        optimiser = self.awake if phase.positive else self.asleep
        grads = torch.autograd.grad(sum(losses[1:], losses[0]), optimiser.parameters)
        for grad, scale in zip(grads, self.layer.grad_scales, strict=False):
            if scale != 1:
                grad.mul_(scale)
        optimiser.step(grads, rate)

    @torch.no_grad()
    def outputs(self, inputs: dict[int, Tensor]) -> dict[int, Tensor]:
        return {kind: self.layer.respond(batch) for kind, batch in inputs.items()}
