"""A night on a classifier: cross-entropy on dreams of each class."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from slowwave.consolidation.classification.evaluation import DreamTestSet, RealTestSet
from slowwave.consolidation.classification.verdict import LEAST_GAIN, check_observed, least_gain
from slowwave.consolidation.objectives.base import NightOptions, ReplayPlan
from slowwave.consolidation.report import SleepReport, StageReport
from slowwave.consolidation.stages.base import Stage, StageRun
from slowwave.consolidation.stages.dream_replay import DreamReplay
from slowwave.core.optimiser import Rate
from slowwave.dreaming.token_sets import thinned
from slowwave.models import validation
from slowwave.models.batches import batches
from slowwave.models.logits import Logits
from slowwave.models.split import Split, layer_of

if TYPE_CHECKING:
    from slowwave.consolidation.classification.summary import ClassSummary

BATCH_SIZE = 256
DREAMS_PER_SAMPLE = 4
STEPS = (300, 1000)
SMOOTHING = 0.1
RATE_PER_USUAL_WEIGHT = 0.075
RATE_PER_ACTUAL_WEIGHT = 0.03
BLOCK_PACE = 0.02


class ClassScore(NamedTuple):
    """The answers on dreams, and each class's recall on those and on real samples (or NaN)."""

    answers: Tensor
    dreamt: NDArray[np.float64]
    real: NDArray[np.float64]

    @property
    def accuracy(self) -> float:
        """The best estimate: real samples speak for their classes, and dreams for the rest."""
        return float(np.where(np.isnan(self.real), self.dreamt, self.real).mean())


class ClassObjective:
    def __init__(self, model: nn.Module, summary: "ClassSummary", options: NightOptions) -> None:
        self.summary, self.split = summary, Split(model, summary.point)
        self.parameters, self.left_out = self.split.parameters, self.split.left_out
        validation.check_labels(torch.tensor(list(summary.counts)), self.split.outputs)
        validation.check_trainable(self.parameters)
        self.dreamer = summary.dreamer(options.seed)
        self._test = DreamTestSet(self.dreamer, list(summary.counts))
        self._real, self._bar = None, 0.0
        if options.recent is not None:
            recent = batches(options.recent, options.adapter)
            self._real = RealTestSet(self.split, self._test, recent)

    def default_stages(self) -> Sequence[Stage]:
        return [DreamReplay()]

    def batches(self, size: int) -> Iterator[tuple[Tensor, Tensor]]:
        """Endless dreams to train on, with their labels."""
        for dreams, labels in self.dreamer.batches(size):
            if self.split.takes_fewer_tokens:
                dreams = thinned(dreams.view(size, *self.summary.point.shape))
            yield dreams, labels

    def replay_plan(self, batch_size: int | None) -> ReplayPlan:
        usual = self.split.batch_size(BATCH_SIZE)
        stream = self.batches(batch_size or usual)
        loss = partial(cross_entropy, Logits(self.split, next(stream)[0]), smoothing=SMOOTHING)
        dreams = DREAMS_PER_SAMPLE * sum(self.summary.counts.values())
        steps = int(np.clip(dreams // (usual if self.summary.point.tokens else BATCH_SIZE), *STEPS))
        return ReplayPlan(loss, stream, batch_size or usual, steps, self._rate(), self._paces())

    def score(self) -> ClassScore:
        answers = self.split.predict(self._test.dreams)
        unknown = np.full(len(self._test.classes), np.nan)
        real = self._real.recall(self.split) if self._real else unknown
        return ClassScore(answers, self._test.marked(answers), real)

    def needs_night(self, score: ClassScore) -> bool:
        gain = least_gain(self.summary, score.dreamt, self._test.per_class)
        if gain is not None:
            check_observed(self.summary, score.answers, self._test.labels)
            self._bar = score.dreamt.mean() + gain
        return gain is not None

    def improves(self, new: ClassScore, old: ClassScore) -> bool:
        return bool(new.dreamt.mean() >= self._bar) and new.accuracy - old.accuracy >= LEAST_GAIN

    def report(
        self, before: ClassScore, after: ClassScore, runs: Sequence[StageRun]
    ) -> SleepReport:
        classes, mixtures = self._test.classes, self.summary.source.mixtures
        return SleepReport(
            classes=classes,
            observed=np.array([self.summary.recalls[label].dreamt for label in classes]),
            before=before.dreamt,
            after=after.dreamt,
            stages=[
                StageReport(r.name, r.kept, r.score.dreamt, r.seconds, *r.outcome) for r in runs
            ],
            borrowers=[label for label, one in mixtures.items() if not one.has_spread],
            unknown_outputs=sorted(set(range(self.split.outputs)) - set(classes)),
            recent=(float(np.nanmean(before.real)), float(np.nanmean(after.real)))
            if self._real
            else None,
        )

    def _paces(self) -> Rate:
        """At the rate that a head needs, a transformer's blocks would lose their pretraining."""
        if not self.summary.point.tokens:
            return 1.0
        head = self.split.trace.linears[-1:]
        return np.array([1 if layer_of(name) in head else BLOCK_PACE for name in self.parameters])

    def _rate(self) -> float:
        """A share of the usual size of a weight, 1 / sqrt(inputs), or of its actual size."""
        parameters = list(self.parameters.values())
        weights = [parameter for parameter in parameters if parameter.ndim > 1] or parameters
        count = sum(weight.numel() for weight in weights)
        usual = (sum(len(weight) if weight.ndim > 1 else 1 for weight in weights) / count) ** 0.5
        actual = (sum(float(weight.float().square().sum()) for weight in weights) / count) ** 0.5
        return float(max(RATE_PER_USUAL_WEIGHT * usual, RATE_PER_ACTUAL_WEIGHT * actual))


def cross_entropy(
    logits: Logits, dreams: Tensor, labels: Tensor, *, sharpness: float = 1, smoothing: float = 0
) -> Tensor:
    scores = sharpness * logits(dreams)
    return functional.cross_entropy(scores, labels.to(scores.device), label_smoothing=smoothing)
