"""One pass over a task's data: from a classifier's summary to its next."""

import json
import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from functools import partial
from itertools import chain

from torch import Tensor, nn

from slowwave.consolidation.classification.evaluation import DreamTestSet, LabelledRows, Reservoir
from slowwave.consolidation.classification.fidelity import are_faithful, measured
from slowwave.consolidation.classification.following import SHARES, choose_share
from slowwave.consolidation.classification.records import ClassRecord
from slowwave.consolidation.classification.summary import ClassSummary, Downscaling
from slowwave.core.progress import log, track
from slowwave.dreaming.gaussian.fit import DEFAULT_BUDGET, Gatherer, Statistics
from slowwave.dreaming.token_sets import TokenSets
from slowwave.models import backbone
from slowwave.models.batches import Inputs, few
from slowwave.models.forward import Snapshot
from slowwave.models.layer_choice import candidates
from slowwave.models.logits import Logits
from slowwave.models.split import Split
from slowwave.models.split_point import SplitPoint
from slowwave.models.validation import check_labels, check_no_bypass

Batches = Iterator[tuple[Inputs, Tensor]]
Completion = Callable[[LabelledRows, Counter[int]], ClassSummary]

CHUNK_BYTES = 128_000_000
"""So much input waits at a time, to go through one backbone after another."""


def empty_summary(point: SplitPoint) -> ClassSummary:
    source = (
        TokenSets.empty(*point.shape) if point.tokens else Statistics.empty(math.prod(point.shape))
    )
    return ClassSummary(point, source, {})


def observe_first(
    model: nn.Module, stream: Batches, at: str | None, budget: int | None
) -> ClassSummary:
    """Remember the first of the candidate layers whose dreams are faithful, or else the last."""
    first = next(stream)
    points = candidates(model, few(first[0]), at)
    tasks = [_Task(Split(model, point), empty_summary(point), budget) for point in points]
    for batch in track(chain([first], stream), "Observing"):
        for task in tasks:
            task.add(*batch)
    for task in tasks:
        if are_faithful((summary := task.finish()).records, summary.point):
            break
    log.info("Remembering the input of %s.", summary.point.at or "the model")
    return summary


def observe(
    model: nn.Module,
    stream: Batches,
    old: ClassSummary,
    budget: int | None,
    complete: Completion | None = None,
) -> ClassSummary:
    """Add a task. `complete` may fill in the old summary, from the task as seen at share 0."""
    old.point.check_fresh(model, old.backbone)
    split, first = Split(model, old.point), next(stream)
    samples, scores = split.read(few(first[0]))
    if old.point.at:
        check_no_bypass(split(samples), scores, old.point.at)
    stream = track(chain([first], stream), "Observing")
    if (seen := old.point.digest_in(model)) != old.point.digest:
        return _follow(split, seen, stream, old, budget, complete)
    task = _Task(split, old, budget)
    for batch in stream:
        task.add(*batch)
    return task.finish(complete(task.reservoir.sample(), task.counts) if complete else old)


def _follow(
    split: Split,
    seen: str,
    stream: Batches,
    old: ClassSummary,
    budget: int | None,
    complete: Completion | None,
) -> ClassSummary:
    """See the task through each share of the backbone's change, and remember it for the best.

    `seen` is the digest of the backbone as it was trained.
    """
    model, tensors = split.model, backbone.named_tensors(split.model)
    trained = {name: tensors[name].detach().to(x, copy=True) for name, x in old.backbone.items()}
    keep = partial(backbone.load, model, old.backbone, trained)
    tasks = [_Task(split, old, budget, empty_summary(old.point)) for _ in SHARES]
    snapshot = Snapshot(tensors[name] for name in trained)
    try:
        for chunk in _chunks(stream):
            for share, task in zip(SHARES, tasks, strict=True):
                keep(share)
                for batch in chunk:
                    task.add(*batch)
        real, counts = [task.reservoir.sample() for task in tasks], tasks[0].counts
        old = complete(real[0], counts) if complete else old
        test = DreamTestSet(old.dreamer(0), list(old.records)) if old.records else None
        dreams = LabelledRows(test.dreams, test.labels) if test else None
        index, transport, recall, spared = choose_share(
            Logits(split), dreams, real, counts + Counter(old.counts)
        )
        if transport and isinstance(old.source, Statistics):
            old = replace(old, source=transport.carried(old.source))
        keep(SHARES[index])
        new = tasks[index].finish(old)
    finally:
        snapshot.restore()
    if new.point.digest == seen:
        return new
    records = {}
    for (label, one), before in zip(new.records.items(), recall.tolist(), strict=True):
        best = before if one.first_task == old.tasks else one.recall
        records[label] = one._replace(recall=best, recall_before_downscaling=before)
    return replace(new, records=records, downscaling=Downscaling(SHARES[index], seen, spared))


def _chunks(stream: Batches) -> Iterator[list[tuple[Inputs, Tensor]]]:
    chunk, size = [], 0
    for batch in stream:
        chunk.append(batch)
        size += sum(values.nbytes for values in batch[0].values())
        if size > CHUNK_BYTES:
            yield chunk
            chunk, size = [], 0
    yield chunk


class _Task:
    """A task's samples as they reach one layer: their statistics, and a random few of them."""

    def __init__(
        self, split: Split, old: ClassSummary, budget: int | None, start: ClassSummary | None = None
    ) -> None:
        self._split, self._old, self._start = split, old, start or old
        self._names = _followed(split, old, budget)
        reserved = len(json.dumps(json.dumps(asdict(old.point)))) + _charged(
            split.model, self._names
        )
        self._updater = self._start.source.updater(budget, reserved)
        self.reservoir, self.counts = Reservoir(), Counter[int]()

    def add(self, inputs: Inputs, labels: Tensor) -> None:
        check_labels(labels, self._split.outputs)
        rows = self._split.rows(inputs)
        self._updater.add(rows, labels)
        self.reservoir.add(rows, labels)
        self.counts.update(labels.tolist())

    def finish(self, old: ClassSummary | None = None) -> ClassSummary:
        """The summary for the model's backbone as it is now."""
        old, model = old or self._old, self._split.model
        if old is not self._start and isinstance(self._updater, Gatherer):
            assert isinstance(old.source, Statistics)
            self._updater.absorb(old.source)
        records = dict(old.records)
        for label, count in self.counts.items():
            known = records.get(label, ClassRecord(0, old.tasks, old.tasks))
            records[label] = known._replace(samples=known.samples + count)
        new = ClassSummary(
            point=replace(old.point, digest=old.point.digest_in(model)),
            source=self._updater.finish(),
            records=dict(sorted(records.items())),
            retired=tuple(label for label in old.retired if label not in self.counts),
            outputs=self._split.outputs,
            tasks=old.tasks + 1,
            backbone=backbone.movable(model, self._names),
        )
        logits, real = Logits(self._split), self.reservoir.sample()
        records, one_hot = measured(logits, new.dreamer(0), new.records, real, old.tasks)
        return replace(new, records=records, one_hot=one_hot)


def _followed(split: Split, old: ClassSummary, budget: int | None) -> set[str]:
    """The tensors to keep a copy of. Only a vector can be carried to another backbone."""
    names = set(old.point.below) if len(old.point.shape) == 1 else set()
    return names if 4 * _charged(split.model, names) < (budget or DEFAULT_BUDGET) else set()


def _charged(model: nn.Module, names: set[str]) -> int:
    """A frozen backbone's running statistics count against the budget. Trained weights do not."""
    tensors = [tensor for name, tensor in backbone.named_tensors(model).items() if name in names]
    if any(tensor.requires_grad for tensor in tensors):
        return 0
    return sum(x.nbytes + len(name) + 90 for name, x in backbone.movable(model, names).items())
