"""A night on a classifier: what it lowers, and how it is judged."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from slowwave.consolidation.classification import diagnosis, unobserved
from slowwave.consolidation.classification.evaluation import DreamTestSet, LabelledRows, real_sample
from slowwave.consolidation.classification.fidelity import are_faithful
from slowwave.consolidation.classification.records import ClassRecord
from slowwave.consolidation.classification.training import DreamTraining
from slowwave.consolidation.classification.verdict import Calibration, Forgetting
from slowwave.consolidation.objectives.base import NightOptions, ReplayPlan
from slowwave.consolidation.report import SleepReport, StageReport
from slowwave.consolidation.stages.base import Stage, StageRun
from slowwave.consolidation.stages.downscale import Downscale
from slowwave.consolidation.stages.dream_replay import DreamReplay
from slowwave.consolidation.stages.retire import Retire
from slowwave.core.errors import InputError
from slowwave.core.metrics import class_means
from slowwave.models import backbone, validation
from slowwave.models.batches import batches
from slowwave.models.forward import Snapshot
from slowwave.models.logits import Logits
from slowwave.models.split import Split

if TYPE_CHECKING:
    from slowwave.consolidation.classification.summary import ClassSummary

LEAST_GAIN = 0.005
"""A stage is kept if it gains so much accuracy, or, for less than half as much, if it gains so
many nats or halves the loss."""

UNFAITHFUL_RATIO = 0.5
"""Of the accuracy that a night reaches on unfaithful dreams, only this share is believed."""

PerClass = NDArray[np.float64]


class ClassScore(NamedTuple):
    """The logits on dreams; each class's recall on them and on `recent` (or NaN); estimates
    of real accuracy and loss; and how many stages of upkeep are still due."""

    logits: Tensor
    dreamt: PerClass
    real: PerClass
    accuracy: float
    loss: float
    due: int


class ClassObjective:
    def __init__(self, model: nn.Module, summary: "ClassSummary", options: NightOptions) -> None:
        if options.balance is not None or options.prompts is not None:
            raise InputError("balance and prompts are for language models, not for classifiers.")
        due = summary.downscaling
        self._downscaling = due if due and due.digest == summary.point.digest_in(model) else None
        if not self._downscaling:
            summary.point.check_fresh(model)
        self.summary, self.split = summary, Split(model, summary.point)
        self.left_out = self.split.left_out
        self._classes = list(summary.counts)
        validation.check_labels(torch.tensor(self._classes), self.split.outputs)
        validation.check_trainable(self.split.parameters)
        self._logits, dreamer = Logits(self.split), summary.dreamer(options.seed)
        self.test = DreamTestSet(dreamer, self._classes)
        self.training = DreamTraining(
            self._logits, dreamer, summary.counts, options.priors, summary.one_hot
        )
        self._recent = [] if options.recent is None else self._sampled(options)
        self._records = ClassRecord(*np.array(list(summary.records.values())).T)
        self._faithful = are_faithful(summary.records, summary.point)
        self._unknown = sorted({*range(self.split.outputs)} - {*self._classes, *summary.retired})
        self._retire = self._retirement()
        self._first: Tensor | None = None

    @property
    def parameters(self) -> dict[str, Any]:
        """Those above the memory's layer, and the backbone too until it has been downscaled."""
        tensors = backbone.named_tensors(self.split.model)
        below = self.summary.backbone if self._downscaling else ()
        return self.split.parameters | {name: tensors[name] for name in below}

    @property
    def default_shares(self) -> Sequence[float]:
        return [self._downscaling.share if self._downscaling else 1.0]

    def keep_share(self, share: float) -> None:
        if [share] != self.default_shares:
            raise InputError("For a classifier, observe chooses the share: use Downscale().")
        if self._downscaling:
            backbone.load(self.split.model, self.summary.backbone)
        self._downscaling = None

    def snapshot(self) -> Snapshot:
        return Snapshot(self.parameters.values())

    def default_stages(self) -> Sequence[Stage]:
        return [DreamReplay()]

    def schedule(self, stages: Sequence[Stage]) -> Sequence[Stage]:
        if self._at_risk:
            return []
        if self._downscaling:
            stages = [Downscale(), *(one for one in stages if not isinstance(one, Downscale))]
        return (
            [*stages, self._retire]
            if self._retire and (stages or not self._retire.is_done)
            else stages
        )

    def replay_plan(self, batch_size: int | None) -> ReplayPlan:
        return self.training.plan(batch_size)

    def score(self) -> ClassScore:
        logits = self._logits.of_many(self.test.dreams)
        dreamt, losses = self._marks(logits, self.test.labels)
        if self._first is None:
            self._first, self._forgetting = logits, self._forgetting_in(logits)
            self._at_risk = unobserved.are_trained(self._logits, self.test, logits, self._unknown)
        real = real_losses = np.full_like(dreamt, np.nan)
        if self._downscaling:  # The dreams are those of the backbone that is to come.
            dreamt = np.asarray(self._records.recall_before_downscaling)
        if self._recent:
            rows, labels = self._recent[0 if self._downscaling else -1]
            real, real_losses = self._marks(self._logits.of_many(rows), labels)
        # Real samples speak for their classes, and dreams for the rest.
        ratios = self._ratios(as_trained=not validation.differ(logits, self._first))
        believed = np.where(np.isnan(real), dreamt * ratios, real)
        accuracy = self.training.priors.numpy() @ believed
        loss = self.training.shares.numpy() @ np.where(np.isnan(real), losses, real_losses)
        due = bool(self._retire and not self._retire.is_done) + bool(self._downscaling)
        return ClassScore(logits, dreamt, real, float(accuracy), float(loss), due)

    def needs_night(self, score: ClassScore) -> bool:
        if self._forgetting.is_real and not self._downscaling:
            unobserved.check_latest_was_observed(
                score.logits.argmax(1), self.test.labels, self._unknown, self.summary.records
            )
        fallen = self._recent and np.nanmean(self._records.real_recall - score.real) > LEAST_GAIN
        return bool(self._forgetting.is_real or fallen or self._downscaling)

    def improves(self, new: ClassScore, old: ClassScore) -> bool:
        gain = new.accuracy - old.accuracy
        if new.due != old.due:
            spared = self.summary.downscaling.spared if self.summary.downscaling else 0
            return new.due < old.due or gain - spared >= LEAST_GAIN
        if self._recent and not self._forgetting.is_real:  # Then dreams have nothing to add.
            gain = min(gain, float(np.nanmean(new.real - old.real)))
            return gain >= LEAST_GAIN
        sharper = old.loss - new.loss > min(LEAST_GAIN, old.loss / 2) and gain > -LEAST_GAIN / 2
        return gain >= LEAST_GAIN or sharper

    def report(
        self, before: ClassScore, after: ClassScore, runs: Sequence[StageRun]
    ) -> SleepReport:
        mixtures = self.summary.source.mixtures
        cause = self._cause(after, any(run.kept and run.name != Retire.name for run in runs))
        return SleepReport(
            classes=self._classes,
            observed=np.asarray(self._records.recall),
            before=before.dreamt,
            after=after.dreamt,
            stages=[
                StageReport(r.name, r.kept, r.score.dreamt, r.seconds, *r.outcome) for r in runs
            ],
            borrowers=[label for label, one in mixtures.items() if not one.has_spread],
            unknown_outputs=self._unknown,
            recent=(float(np.nanmean(before.real)), float(np.nanmean(after.real)))
            if self._recent
            else None,
            causes=[cause] if cause else [],
            faithful=self._faithful,
            at=self.summary.point.at,
            accuracy=(before.accuracy, after.accuracy),
        )

    def _cause(self, now: ClassScore, slept: bool) -> str | None:
        if self._at_risk:
            return diagnosis.unobserved_outputs(self._unknown)
        left = self._forgetting if now.logits is self._first else self._forgetting_in(now.logits)
        cost = self._cost_of_dreams(now) if slept else None
        return diagnosis.damage(left, self._faithful, self.summary.tasks, cost)

    def _cost_of_dreams(self, now: ClassScore) -> float:
        """The accuracy on dreams that real samples lack, apart from what training on them would
        only have learned by heart."""
        ratios = self._ratios(as_trained=False) * np.maximum(self._records.trained_ratio, 1)
        return float(self.training.priors.numpy() @ (now.dreamt * (1 - ratios)))

    def _ratios(self, as_trained: bool) -> PerClass:
        """Each class's recall on real samples over that on dreams, as `observe` found it."""
        if not as_trained:
            most = 1 if self._faithful else UNFAITHFUL_RATIO
            return np.asarray(np.minimum(self._records.slept_ratio, most))
        # What a model gained by fitting its very training rows is the first thing that it forgets.
        most = 1 if self._forgetting.is_real else np.inf
        return np.asarray(np.minimum(self._records.trained_ratio, most))

    def _marks(self, logits: Tensor, labels: Tensor) -> tuple[PerClass, PerClass]:
        """Each class's recall and loss, or NaN if it has no row."""
        adjusted = logits + self.training.offsets.cpu()
        marks = (
            logits.argmax(1) == labels,
            functional.cross_entropy(adjusted, labels, reduction="none"),
        )
        recall, loss = (
            class_means(one, labels, self.split.outputs)[self._classes] for one in marks
        )
        return recall, loss

    def _forgetting_in(self, logits: Tensor) -> Forgetting:
        return Calibration(logits, self.summary.records, self.training.priors).forgetting()

    def _retirement(self) -> Retire | None:
        head = self._logits.head
        retired = [label for label in self.summary.retired if head and label < head.out_features]
        if head and head.out_features > 1 and retired and self.split.may_change(head.weight):
            return Retire(head, retired, self._classes)
        return None

    def _sampled(self, options: NightOptions) -> list[LabelledRows]:
        """A sample of `recent` as it reaches the layer: now, and after any downscaling."""
        stream: Iterable[Any] = batches(options.recent, options.adapter)
        if not self._downscaling:
            return [real_sample(self.split, stream, self._classes)]
        stream, snapshot = list(stream), Snapshot(self.parameters.values())
        now = real_sample(self.split, stream, self._classes)
        try:
            backbone.load(self.split.model, self.summary.backbone)
            return [now, real_sample(self.split, stream, self._classes)]
        finally:
            snapshot.restore()
