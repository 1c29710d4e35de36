"""How a classifier is trained on dreams."""

from collections.abc import Collection, Iterator, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from slowwave.consolidation.classification.verdict import balanced
from slowwave.consolidation.classification.whitening import WhitenedChange
from slowwave.consolidation.objectives.base import Priors, ReplayPlan
from slowwave.core.checks import number
from slowwave.core.errors import InputError, listed
from slowwave.core.matmul import FastProducts
from slowwave.core.optimiser import Rate
from slowwave.dreaming.gaussian.sampler import Dreamer
from slowwave.dreaming.preconditioning import Preconditioned
from slowwave.dreaming.replay import Recipe
from slowwave.dreaming.token_sets import thinned
from slowwave.models.logits import Logits
from slowwave.models.split import layer_of


class Effort(NamedTuple):
    """How long and how fast a night trains. The rate is a share of a weight's usual size."""

    batch_size: int
    dreams_per_sample: float
    steps: tuple[int, int]
    rate: float


ON_VECTORS = Effort(batch_size=384, dreams_per_sample=1.9, steps=(200, 700), rate=0.18)
"""About the cost of one epoch on the real samples."""

ON_TOKENS = Effort(batch_size=32, dreams_per_sample=4, steps=(300, 1000), rate=0.12)
BLOCK_PACE = 0.02
MOST_WHITENED = 2048
WHITENED_RATE = 0.12
KEPT_SHARES = (1.0, 0.5, 0.2, 0.05, 0.0)

RECIPE = Recipe(beta1=0.8, beta2=0.9, cool_down=0.6)
"""The first gradients of a damaged model are huge, so Adam must forget them quickly."""

DECAY_PER_STEP = 0.004
"""Of wide layers, at the usual rate's peak. It clears away what the last task overlearned."""

OVERGROWN = 3
"""A lone head decays only if it is so many times the usual size. Others would just grow timid."""

SMOOTHING = 0.005
"""Of the labels. Wide layers soon answer most dreams rightly, and would then learn nothing more."""

ONE_HOT_ERROR = 0.3
ONE_HOT_SHARPNESS, ONE_HOT_SMOOTHING = 4.0, 0.1
"""A model trained by squared error must keep its outputs near 1, or its next task may diverge."""


class DreamTraining:
    """Cross-entropy on dreams, such that the model's probabilities follow the priors.

    Rare classes are dreamt more often than they occur, so that they are learned. Adding the log of
    that excess to their logits in the loss takes it out of the model again (logit adjustment).
    """

    def __init__(
        self,
        logits: Logits,
        dreamer: Dreamer,
        counts: Mapping[int, int],
        priors: Priors = None,
        one_hot: bool = False,
    ) -> None:
        self.logits, self.split, self.dreamer = logits, logits.split, dreamer
        self._one_hot = one_hot
        self.priors = _shares(counts, priors)
        self.shares, self._samples = balanced(self.priors), sum(counts.values())
        self.offsets = torch.zeros_like(logits(self.split.probe)[0])
        self.offsets[list(counts)] = (self.shares / self.priors).log().to(self.offsets)

    def loss(
        self,
        dreams: Tensor,
        labels: Tensor,
        sharpness: float = 1,
        mode: FastProducts | None = None,
        smoothing: float = 0,
    ) -> Tensor:
        if self._one_hot:
            sharpness, smoothing = sharpness * ONE_HOT_SHARPNESS, ONE_HOT_SMOOTHING
        scores = sharpness * self.logits(dreams, mode) + self.offsets
        return functional.cross_entropy(scores, labels.to(scores.device), label_smoothing=smoothing)

    def batches(self, size: int) -> Iterator[tuple[Tensor, Tensor]]:
        """Endless dreams, with their labels."""
        for dreams, labels in self.dreamer.batches(size, self.shares):
            if self.split.takes_fewer_tokens:
                dreams = thinned(dreams.view(size, *self.split.point.shape))
            yield dreams, labels

    def plan(self, batch_size: int | None = None) -> ReplayPlan:
        effort = ON_TOKENS if self.split.point.tokens else ON_VECTORS
        size = batch_size or self.split.batch_size(effort.batch_size)
        steps = effort.dreams_per_sample * self._samples / effort.batch_size
        size_of_weights = self._weight_size()
        steps, rate = int(np.clip(steps, *effort.steps)), effort.rate * size_of_weights
        plan = ReplayPlan(self.loss, self.batches(size), size, steps, rate)
        if self.split.point.tokens:
            return plan._replace(paces=self._paces())
        if not self._one_hot and (change := self._whitened_change()):
            return self._whitened(plan, change)
        mode = Preconditioned(self.split.parameters.values())
        linears = self.split.weights(self.split.trace.linears)
        clears = len(linears) > 1 or size_of_weights > OVERGROWN * self._usual_size()
        decaying = mode.weights & {*linears} if clears else set()
        decay = DECAY_PER_STEP / plan.learning_rate * self._in_use(decaying)
        return plan._replace(
            loss=partial(self.loss, mode=mode, smoothing=SMOOTHING * bool(decaying)),
            recipe=RECIPE._replace(decay=decay),
        )

    def _in_use(self, weights: Collection[Tensor]) -> Rate:
        """1 for each of these weights that shapes the logits, unlike a second head's."""
        if not weights:
            return 0.0
        parameters = list(self.split.parameters.values())
        with torch.enable_grad():
            total = self.logits(self.split.probe).sum()
            grads = torch.autograd.grad(total, parameters, allow_unused=True)
        used = [
            grad is not None and p in weights for p, grad in zip(parameters, grads, strict=True)
        ]
        return np.array(used, float)

    def _whitened(self, plan: ReplayPlan, change: WhitenedChange) -> ReplayPlan:
        # A head that was fitted to faint directions answers later classes wildly.
        rows, truth = next(plan.batches)
        change.kept = min(KEPT_SHARES, key=lambda share: float(self.loss(rows, truth, share)))

        def loss(dreams: Tensor, labels: Tensor) -> Tensor:
            with torch.no_grad():
                scores = change.kept * self.logits(dreams) + self.offsets
            return functional.cross_entropy(
                scores + change.logits(dreams), labels.to(scores.device)
            )

        rate = WHITENED_RATE / self.split.features**0.5  # The head's own size says nothing here.
        return plan._replace(
            loss=loss, learning_rate=rate, parameters=change.parameters, finish=change.apply
        )

    def _whitened_change(self) -> WhitenedChange | None:
        """Only for a head that is the whole of what lies above the layer, and is all trainable."""
        head, probe = self.logits.head, self.split.probe
        if (
            head is None
            or self.split.point.shape != [head.in_features]
            or head.in_features > MOST_WHITENED
        ):
            return None
        own = head(probe.to(head.weight)).float()
        if {*self.split.parameters.values()} != {*head.parameters()} or not own.equal(
            self.logits(probe)
        ):
            return None
        return WhitenedChange.if_needed(
            head, next(self.batches(max(2048, 2 * head.in_features)))[0]
        )

    def _paces(self) -> Rate:
        """At the rate that a head needs, a transformer's blocks would lose their pretraining."""
        head, names = self.split.trace.linears[-1:], self.split.parameters
        return np.array([1 if layer_of(name) in head else BLOCK_PACE for name in names])

    def _matrices(self) -> list[Tensor]:
        parameters: list[Tensor] = list(self.split.parameters.values())
        return [parameter for parameter in parameters if parameter.ndim > 1] or parameters

    def _usual_size(self) -> float:
        """Of a weight: 1 / sqrt(inputs)."""
        outputs = sum(len(weight) if weight.ndim > 1 else 1 for weight in self._matrices())
        return float((outputs / sum(weight.numel() for weight in self._matrices())) ** 0.5)

    def _weight_size(self) -> float:
        """The usual size of a weight, unless the actual ones are far larger."""
        squares = sum(float(weight.float().square().sum()) for weight in self._matrices())
        actual = (squares / sum(weight.numel() for weight in self._matrices())) ** 0.5
        if len(self.split.trace.linears) == 1:  # A lone head must grow to suit short features.
            length = float(self.dreamer.draw(2)[0].norm(dim=1).median())
            actual = max(actual, 1 / length if length else 0)
        return float(max(self._usual_size(), actual / 4))


def answers_one_hot(scores: Tensor, labels: Tensor) -> bool:
    """Whether a model answers its training rows with ones and zeros, as squared error teaches."""
    targets = functional.one_hot(labels, scores.shape[1])
    return bool((scores.relu() - targets).square().sum(1).mean() < ONE_HOT_ERROR)


def _shares(counts: Mapping[int, int], priors: Priors) -> Tensor:
    if priors is None or (isinstance(priors, str) and priors == "equal"):
        priors = dict.fromkeys(counts, 1) if priors else counts
    if not isinstance(priors, Mapping):
        raise InputError(f"priors must be 'equal' or a share for each class, not {priors!r}.")
    if odd := sorted(set(priors) ^ set(counts), key=str):
        raise InputError(f"priors must have the memory's classes, and differs in {listed(odd)}.")
    shares = [number(f"The prior of class {label}", priors[label], above=0) for label in counts]
    return torch.tensor(shares, dtype=torch.float64) / sum(shares)
