"""The stage that trains on dreams."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from slowwave.consolidation.network import Network
from slowwave.consolidation.stage import Bedtime, Treatment, out_of_reach
from slowwave.dreaming.replay import replay
from slowwave.errors import InputError

BATCH_SIZE = 256
BATCH_VALUES = 1 << 22
DREAMS_PER_SAMPLE = 4
STEPS = (300, 1000)
LEAST_DREAMS_PER_CLASS = 1000
SMOOTHING = 0.1
SQUASHES = (
    torch.relu,
    torch.sigmoid,
    torch.tanh,
    lambda scores: scores.softmax(1),
)


@dataclass(frozen=True)
class DreamReplay:
    """Train on fresh dreams, balanced by class, with Adam and cross-entropy.

    Args:
        steps: Batches to train on. By default there are four dreams for each sample observed,
            in 300 to 1,000 steps, and more when there are hundreds of classes.
        learning_rate: Adam's rate at its peak.
    """

    name: ClassVar[str] = "dream replay"
    steps: int | None = None
    learning_rate: float = 3e-3

    def __post_init__(self) -> None:
        if self.steps is not None and self.steps < 1:
            raise InputError(f"steps must be at least 1, not {self.steps}.")
        if not self.learning_rate > 0:
            raise InputError(f"learning_rate must be positive, not {self.learning_rate}.")

    def run(self, bedtime: Bedtime) -> Treatment:
        network = bedtime.network
        size = max(16, min(BATCH_SIZE, BATCH_VALUES // network.features))
        steps = self.steps or _default_steps(bedtime)
        batches = bedtime.dreamer.batches(size)
        with _unsquashed(network, next(batches)[0]) as logits, torch.enable_grad():

            def loss(dreams: Tensor, labels: Tensor) -> Tensor:
                scores = logits(dreams).float()
                labels = labels.to(scores.device)
                return functional.cross_entropy(scores, labels, label_smoothing=SMOOTHING)

            replay(loss, list(network.parameters.values()), batches, steps, self.learning_rate)
        settings = {"steps": steps, "batch_size": size, "learning_rate": self.learning_rate}
        return Treatment(settings, out_of_reach(network))


def _default_steps(bedtime: Bedtime) -> int:
    counts = [mixture.samples for mixture in bedtime.contents.mixtures.values()]
    fewest, most = STEPS
    steps = max(fewest, min(most, DREAMS_PER_SAMPLE * sum(counts) // BATCH_SIZE))
    return max(steps, LEAST_DREAMS_PER_CLASS * len(counts) // BATCH_SIZE)


@contextmanager
def _unsquashed(network: Network, dreams: Tensor):
    yield network
