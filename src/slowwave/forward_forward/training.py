"""Training, an epoch at a time, that can stop after any epoch and go on identically."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from slowwave.core.checks import whole_number
from slowwave.core.errors import InputError
from slowwave.core.storage import Arrays
from slowwave.forward_forward.batch import Batch
from slowwave.forward_forward.learner import NEGATIVE, POSITIVE, Learner
from slowwave.forward_forward.negatives import Negatives, WrongLabel
from slowwave.forward_forward.network import Network
from slowwave.forward_forward.rules.base import Rule
from slowwave.forward_forward.schedule import Phase, Schedule, Unseparated


@dataclass
class Passes:
    """How many batches of each kind ran. A rule that needs no negatives rests in its sleep."""

    positive: int = 0
    negative: int = 0
    resting: int = 0


class Trainer:
    """Trains `network` in place on raw features `x` and class numbers `y`.

    Each layer makes `repeats` updates on a batch, then hands its new output to the next.
    """

    def __init__(
        self,
        network: Network,
        rule: Rule,
        x: ArrayLike,
        y: ArrayLike,
        *,
        epochs: int,
        schedule: Schedule | None = None,
        negatives: Negatives | None = None,
        repeats: int = 1,
        seed: int = 0,
    ) -> None:
        whole_number("epochs", epochs)
        whole_number("repeats", repeats)
        self.network = network
        self.rule = rule
        self.data = _scaled(network, x, y)
        self.epochs = epochs
        self.schedule = schedule or Unseparated()
        self.negatives = negatives or WrongLabel()
        self.repeats = repeats
        self.seed = seed
        self.epoch = 0
        self.passes = Passes()
        thresholds = rule.thresholds_for(len(network.layers))
        self._learners = [
            Learner(layer, rule, threshold, network.classes)
            for layer, threshold in zip(network.layers, thresholds, strict=True)
        ]

    def run(self) -> Network:
        """Train for the epochs that are left."""
        while self.epoch < self.epochs:
            self.run_epoch()
        return self.network

    @torch.enable_grad()
    def run_epoch(self) -> None:
        """Train for one more epoch."""
        if self.epoch >= self.epochs:
            raise InputError(f"All {self.epochs} epochs have run.")
        # Each epoch has its own generator, so there is no random state to keep.
        rng = np.random.default_rng([self.seed, self.epoch])
        order = self.network.as_labels(rng.permutation(len(self.data.y)))
        batches = torch.split(order, int(self.rule.batch_size))
        for count, rows in enumerate(batches, self.epoch * len(batches)):
            phase = self.schedule(self.epoch, count)
            rate = self.rule.rate(phase, count / (self.epochs * len(batches)))
            self._learn(self._batches_for(self.data.take(rows), phase, rng), phase, rate, rng)
        self.epoch += 1
        if not all(math.isfinite(p.detach().sum()) for p in self.network.parameters()):
            raise InputError(
                f"The weights stopped being finite in epoch {self.epoch}. Lower the learning "
                "rate, or check that the rule's losses are finite."
            )

    def goodness(self) -> dict[str, list[float]]:
        """Each layer's mean goodness on the last positive and the last negative batch."""
        positive, negative = torch.stack([each.goodness for each in self._learners]).T.tolist()
        return {"positive": positive, "negative": negative}

    def state(self) -> tuple[dict[str, NDArray[Any]], dict[str, Any]]:
        """Copies of the arrays, and JSON fields, from which `restore` goes on."""
        arrays = {name: tensor.numpy(force=True).copy() for name, tensor in self._tensors().items()}
        return arrays, {"epoch": self.epoch, "passes": asdict(self.passes)}

    def restore(self, arrays: Arrays, fields: Mapping[str, Any]) -> None:
        """Take up the `state` of a trainer that was made with the same arguments."""
        for name, tensor in self._tensors().items():
            tensor.copy_(torch.tensor(arrays[name]))
        self.epoch = fields["epoch"]
        self.passes = Passes(**fields["passes"])

    def _tensors(self) -> dict[str, torch.Tensor]:
        return {
            f"{depth}.{name}": tensor
            for depth, learner in enumerate(self._learners)
            for name, tensor in learner.state().items()
        }

    def _batches_for(self, real: Batch, phase: Phase, rng: np.random.Generator) -> dict[int, Batch]:
        """The batches that the network sees in this phase, counted as they are made."""
        batches = {}
        both = self.rule.paired and (phase.positive or phase.negative)
        if phase.positive or both:
            batches[POSITIVE] = real
            self.passes.positive += 1
        if (phase.negative or both) and self.rule.needs_negatives:
            batches[NEGATIVE] = self.negatives(real, self.data, rng)
            self.passes.negative += 1
        if not batches:
            self.passes.resting += 1
        return batches

    def _learn(
        self, batches: dict[int, Batch], phase: Phase, rate: float, rng: np.random.Generator
    ) -> None:
        if not batches:
            return
        labels = {kind: batch.y for kind, batch in batches.items()}
        inputs = {kind: self.network.encode(batch.x, batch.y) for kind, batch in batches.items()}
        for depth, learner in enumerate(self._learners):
            inputs = {
                kind: self.rule.perturb(learner.layer.normalise(each), depth, rng)
                for kind, each in inputs.items()
            }
            for _ in range(self.repeats):
                learner.update(inputs, labels, phase, rate)
            if learner is not self._learners[-1]:
                inputs = learner.outputs(inputs)


def _scaled(network: Network, x: ArrayLike, y: ArrayLike) -> Batch:
    data = Batch.of(x, y, network.layers[0].weight.dtype)
    if data.classes > network.classes:
        raise InputError(f"y has {data.classes} classes, and the network {network.classes}.")
    scaled = network.scaler(network.as_input(data.x))
    return Batch(scaled, network.as_labels(data.y), network.classes)
