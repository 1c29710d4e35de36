"""Training, an epoch at a time, that can stop after any epoch and go on identically."""

import math
from collections.abc import Collection, Mapping, Sequence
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

    def count(self, kinds: Collection[int]) -> None:
        self.positive += POSITIVE in kinds
        self.negative += NEGATIVE in kinds
        self.resting += not kinds


class Trainer:
    """Trains `network` in place on raw features `x` and class numbers `y`.

    Each layer makes `repeats` updates on a batch, then hands its new output to the next.
    With `rows`, an epoch has as many batches as without, and each has exactly so many rows.
    `scaled` is the `data` of a trainer with the same samples and scaler, to share its memory.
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
        rows: int | None = None,
        scaled: Batch | None = None,
    ) -> None:
        whole_number("epochs", epochs)
        whole_number("repeats", repeats)
        self.network = network
        self.rule = rule
        self.data = scaled or _scaled(network, x, y)
        self.batches = math.ceil(len(self.data.y) / rule.batch_size)
        most = min(int(rule.batch_size), len(self.data.y))
        self.rows = None if rows is None else min(whole_number("rows", rows), most)
        self.epochs = epochs
        self.schedule = schedule or Unseparated()
        self.negatives = negatives or WrongLabel()
        self.repeats = repeats
        self.seed = seed
        self.epoch = 0
        self.passes = Passes()
        thresholds = rule.thresholds_for(len(network.layers))
        self.learners = [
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
        rng, batches = self.shuffle()
        for rows, (phase, rate) in zip(batches, self.phases(), strict=True):
            real = self.data.take(rows)
            seen = {
                kind: real if kind == POSITIVE else self.negatives(real, self.data, rng)
                for kind in self.kinds_in(phase)
            }
            self.passes.count(seen)
            self._learn(seen, phase, rate, rng)
        self.epoch += 1
        self.check_finite()

    def shuffle(self) -> tuple[np.random.Generator, Sequence[torch.Tensor]]:
        # Each epoch has its own generator, so there is no random state to keep.
        rng = np.random.default_rng([self.seed, self.epoch])
        order, size = rng.permutation(len(self.data.y)), int(self.rule.batch_size)
        if self.rows is None:
            return rng, torch.split(self.network.as_labels(order), size)
        full = np.resize(order, (self.batches, size))
        return rng, self.network.as_labels(full[:, : self.rows]).unbind()

    def phases(self) -> list[tuple[Phase, float]]:
        if self.epoch >= self.epochs:
            raise InputError(f"All {self.epochs} epochs have run.")
        counts = range(self.epoch * self.batches, (self.epoch + 1) * self.batches)
        phases = {count: self.schedule(self.epoch, count) for count in counts}
        total = self.epochs * self.batches
        return [(phase, self.rule.rate(phase, count / total)) for count, phase in phases.items()]

    def kinds_in(self, phase: Phase) -> list[int]:
        both = self.rule.paired and (phase.positive or phase.negative)
        kinds = [POSITIVE] if phase.positive or both else []
        if (phase.negative or both) and self.rule.needs_negatives:
            kinds.append(NEGATIVE)
        return kinds

    def check_finite(self) -> None:
        if not math.isfinite(sum(p.detach().sum() for p in self.network.parameters())):
            raise InputError(
                f"The weights stopped being finite in epoch {self.epoch}. Lower the learning "
                "rate, or check that the rule's losses are finite."
            )

    def goodness(self) -> dict[str, list[float]]:
        """Each layer's mean goodness on the last positive and the last negative batch."""
        positive, negative = torch.stack([each.goodness for each in self.learners]).T.tolist()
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
            for depth, learner in enumerate(self.learners)
            for name, tensor in learner.state().items()
        }

    def _learn(
        self, batches: dict[int, Batch], phase: Phase, rate: float, rng: np.random.Generator
    ) -> None:
        if not batches:
            return
        labels = {kind: batch.y for kind, batch in batches.items()}
        inputs = {kind: self.network.encode(batch.x, batch.y) for kind, batch in batches.items()}
        for depth, learner in enumerate(self.learners):
            inputs = {
                kind: self.rule.perturb(learner.layer.normalise(each), depth, rng)
                for kind, each in inputs.items()
            }
            for _ in range(self.repeats):
                learner.update(inputs, labels, phase, rate)
            if learner is not self.learners[-1]:
                inputs = learner.outputs(inputs)


def _scaled(network: Network, x: ArrayLike, y: ArrayLike) -> Batch:
    data = Batch.of(x, y, network.layers[0].weight.dtype)
    if data.classes > network.classes:
        raise InputError(f"y has {data.classes} classes, and the network {network.classes}.")
    scaled = network.scaler(network.as_input(data.x))
    return Batch(scaled, network.as_labels(data.y), network.classes)
