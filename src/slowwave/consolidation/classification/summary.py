"""What a memory keeps of a classifier's tasks, and its layout as arrays and JSON fields."""

import json
import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from itertools import chain
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from slowwave.consolidation.classification.evaluation import DreamTestSet
from slowwave.consolidation.objectives.base import NightOptions
from slowwave.consolidation.objectives.classes import ClassObjective
from slowwave.core.metrics import recall
from slowwave.core.storage import Arrays
from slowwave.dreaming.gaussian.fit import Statistics
from slowwave.dreaming.gaussian.sampler import Dreamer
from slowwave.dreaming.token_sets import TokenSets
from slowwave.models.activity import Activity, continued, recording
from slowwave.models.batches import Adapter, Inputs, batches
from slowwave.models.split import Split
from slowwave.models.split_point import SplitPoint
from slowwave.models.validation import all_finite, check_labels, check_no_bypass


class Recall(NamedTuple):
    """The share of a class that the model got right: of its latest real samples when they were
    observed, and of its dreams at the best of its observations."""

    real: float
    dreamt: float


@dataclass(frozen=True)
class ClassSummary:
    kind: ClassVar[str] = "classes"
    point: SplitPoint
    source: Statistics | TokenSets
    recalls: dict[int, Recall]
    activities: dict[str, Activity]

    @classmethod
    def first(
        cls,
        model: nn.Module,
        data: Any,
        adapter: Adapter | None,
        budget: int | None,
        at: str | None,
    ) -> "ClassSummary":
        stream = batches(data, adapter)
        first = next(stream)
        point = SplitPoint.of(model, _few(first[0]), at)
        source: Statistics | TokenSets = Statistics.empty(math.prod(point.shape))
        if at and (split := Split(model, point)).takes_a_set_of_tokens(
            split.read(_few(first[0]))[0]
        ):
            point, source = replace(point, tokens=True), TokenSets.empty(*point.shape)
        return cls(point, source, {}, {})._extended(model, chain([first], stream), budget)

    def observed(
        self, model: nn.Module, data: Any, adapter: Adapter | None, budget: int | None
    ) -> "ClassSummary":
        return self._extended(model, batches(data, adapter), budget)

    def _extended(
        self, model: nn.Module, stream: Iterator[tuple[Inputs, Tensor]], budget: int | None
    ) -> "ClassSummary":
        split, first = Split(model, self.point), next(stream)
        if self.point.at:
            samples, scores = split.read(_few(first[0]))
            check_no_bypass(split(samples), scores, self.point.at)
        activities = continued(model, split.trace.chains, self.activities)
        updater = self.source.updater(budget, _reserved(self.point, activities))
        marks = []
        with recording(model, activities):
            for inputs, labels in chain([first], stream):
                check_labels(labels, split.outputs)
                samples, scores = split.read(inputs)
                updater.add(samples, labels)
                marks.append(torch.stack([scores.argmax(1).cpu(), labels]))
        answers, labels = torch.cat(marks, dim=1)
        activities = {name: activity for name, activity in activities.items() if activity.rows}
        new = ClassSummary(self.point, updater.finish(), dict(self.recalls), activities)
        test, real = DreamTestSet(new.dreamer(0), labels.unique().tolist()), recall(answers, labels)
        for label, dreamt in zip(test.classes, test.recall(split).tolist(), strict=True):
            best = max(dreamt, self.recalls[label].dreamt) if label in self.recalls else dreamt
            new.recalls[label] = Recall(real[label], best)
        return new

    @property
    def counts(self) -> dict[int, int]:
        return {label: mixture.samples for label, mixture in self.source.mixtures.items()}

    def objective(self, model: nn.Module, options: NightOptions) -> ClassObjective:
        return ClassObjective(model, self, options)

    def dreamer(self, seed: int) -> Dreamer:
        return self.source.sampler(torch.Generator().manual_seed(int(seed)))

    def dream(self, count: int, seed: int) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
        dreams, labels = self.dreamer(seed).draw(count)
        return dreams.view(-1, *self.point.shape).numpy(), labels.numpy()

    def state(self) -> tuple[dict[str, NDArray[Any]], dict[str, Any]]:
        arrays = {name: tensor.numpy() for name, tensor in self.source.state().items()}
        arrays["labels"] = np.array(list(self.counts), np.int64)
        arrays["recalls"] = np.array([self.recalls[label] for label in self.counts])
        chains = []
        for index, one in enumerate(self.activities.values()):
            arrays[f"chain{index}"] = one.summary.numpy().copy()
            chains.append({"layers": list(one.layers), "rows": one.rows, "peaks": list(one.peaks)})
        return arrays, {"entry": asdict(self.point), "chains": chains}

    @classmethod
    def restored(cls, arrays: Arrays, fields: dict[str, Any]) -> "ClassSummary":
        tensors = {name: torch.from_numpy(np.array(array)) for name, array in arrays.items()}
        if not all_finite(tensors.values()):
            raise ValueError("it holds NaN or infinity")
        point, labels = SplitPoint(**fields["entry"]), tensors["labels"].tolist()
        activities = [
            Activity(**chain, summary=tensors[f"chain{index}"])
            for index, chain in enumerate(fields["chains"])
        ]
        return cls(
            point,
            TokenSets.restored(tensors, labels, *point.shape)
            if point.tokens
            else Statistics.restored(tensors, labels, math.prod(point.shape)),
            dict(zip(labels, map(Recall._make, tensors["recalls"].tolist()), strict=True)),
            {activity.layers[0]: activity for activity in activities},
        )


def _few(inputs: Inputs) -> Inputs:
    return {name: values[:4] for name, values in inputs.items()}


def _reserved(point: SplitPoint, activities: dict[str, Activity]) -> int:
    """The bytes that a memory needs apart from its dream source."""
    text = json.dumps([asdict(point), [one.layers for one in activities.values()]])
    chains = sum(one.summary.nbytes + 150 + 25 * len(one.layers) for one in activities.values())
    return len(json.dumps(text)) + chains
