"""The stage that trains on dreams."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
from torch import nn

from slowwave.consolidation.objectives.classes import Objective
from slowwave.consolidation.stages.base import StageContext, StageOutcome, layer_of, out_of_reach
from slowwave.core.checks import whole_number
from slowwave.core.errors import InputError
from slowwave.core.optimiser import Rate
from slowwave.dreaming.replay import replay
from slowwave.models.split import Network

BATCH_SIZE = 256
DREAMS_PER_SAMPLE = 4
STEPS = (300, 1000)
SMOOTHING = 0.1
RATE_PER_USUAL_WEIGHT = 0.075
RATE_PER_ACTUAL_WEIGHT = 0.03
BLOCK_PACE = 0.02


@dataclass(frozen=True)
class DreamReplay:
    """Train on fresh dreams, balanced by class, with Adam and cross-entropy.

    Args:
        steps: Batches to train on. By default there are four dreams for each sample observed,
            in 300 to 1,000 steps.
        learning_rate: Adam's rate at its peak. By default it follows the layers' width and the
            size of their weights: about 0.003 for a 784-400-400-10 network. On dreams of
            tokens it is the head's, and the blocks learn at a fiftieth of it.
        batch_size: Dreams in a batch. By default 256, or 32 if they are tokens, and fewer if
            they are very large.
    """

    name: ClassVar[str] = "dream replay"
    steps: int | None = None
    learning_rate: float | None = None
    batch_size: int | None = None

    def __post_init__(self) -> None:
        for name, count in {"steps": self.steps, "batch_size": self.batch_size}.items():
            if count is not None:
                whole_number(name, count)
        if self.learning_rate is not None and not self.learning_rate > 0:
            raise InputError(f"learning_rate must be positive, not {self.learning_rate}.")

    def run(self, context: StageContext) -> StageOutcome:
        network = context.network
        size = self.batch_size or network.batch_size(BATCH_SIZE)
        steps = self.steps or _default_steps(context)
        batches = context.batches(size)
        loss = partial(Objective(network, next(batches)[0]), smoothing=SMOOTHING)
        parameters = list(network.parameters.values())
        rate = self.learning_rate or _default_rate(parameters)
        replay(loss, parameters, batches, steps, rate * _paces(network))
        settings = {"steps": steps, "batch_size": size, "learning_rate": rate}
        return StageOutcome(settings, out_of_reach(network))


def _paces(network: Network) -> Rate:
    """At the rate that a head needs, a transformer's blocks would lose their pretraining."""
    if not network.entry.tokens:
        return 1.0
    head = network.trace.linears[-1:]
    return np.array([1 if layer_of(name) in head else BLOCK_PACE for name in network.parameters])


def _default_steps(context: StageContext) -> int:
    samples = sum(mixture.samples for mixture in context.contents.mixtures.values())
    fewest, most = STEPS
    size = context.network.batch_size(BATCH_SIZE) if context.contents.entry.tokens else BATCH_SIZE
    return max(fewest, min(most, DREAMS_PER_SAMPLE * samples // size))


def _default_rate(parameters: list[nn.Parameter]) -> float:
    """A share of the usual size of a weight, 1 / sqrt(inputs), or of the actual size if larger."""
    weights = [parameter for parameter in parameters if parameter.ndim > 1] or parameters
    count = sum(weight.numel() for weight in weights)
    usual = (sum(len(weight) if weight.ndim > 1 else 1 for weight in weights) / count) ** 0.5
    actual = (sum(float(weight.float().square().sum()) for weight in weights) / count) ** 0.5
    return float(max(RATE_PER_USUAL_WEIGHT * usual, RATE_PER_ACTUAL_WEIGHT * actual))
