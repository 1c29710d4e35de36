"""Training on dreams."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor

from slowwave.core.optimiser import Adam, Rate
from slowwave.core.progress import track

WARM_UP_STEPS = 20


class Recipe(NamedTuple):
    """Adam's betas, the share of the steps over which the rate falls, and the weight decay."""

    beta1: float = 0.9
    beta2: float = 0.99
    cool_down: float = 1.0
    decay: Rate = 0.0


class Optimiser(Protocol):
    def step(self, grads: Sequence[Tensor], rate: Rate) -> None: ...


class Checkpoint(Protocol):
    """Lets a replay that was killed go on where it was."""

    def restore(self, optimiser: Any) -> int:
        """Bring back the weights and the optimiser, if they were saved, and give the steps done."""

    def save(self, optimiser: Any, done: int) -> None:
        """Called after each step."""


def replay(
    loss: Callable[..., Tensor],
    parameters: Sequence[Tensor],
    batches: Iterator[Any],
    steps: int,
    learning_rate: Rate,
    *,
    warm_up: int = WARM_UP_STEPS,
    recipe: Recipe = Recipe(),  # noqa: B008
    progress: bool = False,
    optimiser: Optimiser | None = None,
    checkpoint: Checkpoint | None = None,
) -> None:
    """Step on `loss(*batch)`, by default with Adam, at a rate that warms up and falls to zero."""
    optimiser = optimiser or Adam(parameters, recipe.beta2, recipe.beta1, recipe.decay)
    done = checkpoint.restore(optimiser) if checkpoint else 0
    batches = islice(batches, done, None)
    for step in track(range(done, steps), "Dream replay", progress):
        with torch.enable_grad():
            grads = torch.autograd.grad(loss(*next(batches)), parameters, materialize_grads=True)
        factor = min(1, (step + 1) / warm_up) * min(1, (1 - step / steps) / recipe.cool_down)
        optimiser.step(grads, learning_rate * factor)
        del grads  # or two sets would be alive during the next step
        if checkpoint:
            checkpoint.save(optimiser, step + 1)
