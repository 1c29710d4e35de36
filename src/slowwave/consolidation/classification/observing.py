"""One pass over a task's data: from a classifier's summary to its next."""

import json
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import chain

from torch import Tensor, nn

from slowwave.consolidation.classification.evaluation import Reservoir
from slowwave.consolidation.classification.fidelity import measured
from slowwave.consolidation.classification.records import ClassRecord
from slowwave.consolidation.classification.summary import ClassSummary
from slowwave.core.progress import track
from slowwave.dreaming.gaussian.fit import Statistics
from slowwave.dreaming.token_sets import TokenSets
from slowwave.models.batches import Inputs
from slowwave.models.logits import Logits
from slowwave.models.split import Split
from slowwave.models.split_point import SplitPoint
from slowwave.models.validation import check_labels, check_no_bypass

Batches = Iterator[tuple[Inputs, Tensor]]


def observe_first(
    model: nn.Module, stream: Batches, at: str | None, budget: int | None
) -> ClassSummary:
    first = next(stream)
    point = SplitPoint.of(model, _few(first[0]), at)
    source: Statistics | TokenSets = Statistics.empty(math.prod(point.shape))
    if at and (split := Split(model, point)).takes_a_set_of_tokens(split.read(_few(first[0]))[0]):
        point, source = replace(point, tokens=True), TokenSets.empty(*point.shape)
    return observe(model, chain([first], stream), ClassSummary(point, source, {}), budget)


def observe(
    model: nn.Module, stream: Batches, old: ClassSummary, budget: int | None
) -> ClassSummary:
    split, first = Split(model, old.point), next(stream)
    if old.point.at:
        samples, scores = split.read(_few(first[0]))
        check_no_bypass(split(samples), scores, old.point.at)
    updater = old.source.updater(budget, len(json.dumps(json.dumps(asdict(old.point)))))
    reservoir, counts = Reservoir(), Counter[int]()
    for inputs, labels in track(chain([first], stream), "Observing"):
        check_labels(labels, split.outputs)
        samples = split.read(inputs)[0]
        updater.add(samples, labels)
        reservoir.add(samples, labels)
        counts.update(labels.tolist())

    records = dict(old.records)
    for label, count in counts.items():
        known = records.get(label, ClassRecord(0, old.tasks, old.tasks))
        records[label] = known._replace(samples=known.samples + count)
    retired = tuple(label for label in old.retired if label not in counts)
    new = ClassSummary(old.point, updater.finish(), {}, retired, split.outputs, old.tasks + 1)
    records = dict(sorted(records.items()))
    real = reservoir.sample()
    return replace(new, records=measured(Logits(split), new.dreamer(0), records, real, old.tasks))


def check_first_batch(model: nn.Module, stream: Batches, at: str | None) -> None:
    inputs, labels = next(stream)
    split = Split(model, SplitPoint.of(model, _few(inputs), at))
    check_labels(labels, split.outputs)


def _few(inputs: Inputs) -> Inputs:
    return {name: values[:4] for name, values in inputs.items()}
