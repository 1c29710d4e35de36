"""What a memory keeps of a trained classifier whose data is gone, until the next task is seen."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, ClassVar, NoReturn

import numpy as np
import torch
from torch import Tensor, nn

from slowwave.consolidation.classification.evaluation import LabelledRows
from slowwave.consolidation.classification.following import shrunk_covariance
from slowwave.consolidation.classification.observing import empty_summary, observe
from slowwave.consolidation.classification.records import ClassRecord
from slowwave.consolidation.classification.summary import BACKBONE, ClassSummary
from slowwave.core.errors import InputError
from slowwave.core.metrics import recall
from slowwave.core.storage import Arrays, State, with_prefix
from slowwave.dreaming.gaussian.clusters import centres
from slowwave.dreaming.gaussian.fit import Statistics
from slowwave.dreaming.gaussian.mixture import FEWEST_SAMPLES, normal
from slowwave.models import backbone
from slowwave.models.batches import Adapter, batches, few, unlabelled_batches
from slowwave.models.forward import layer_named
from slowwave.models.layer_choice import point_at
from slowwave.models.split_point import picks_a_token, tap

INPUTS = "inputs."
ROWS_PER_CLASS = 400
SHRINKAGE = 1.0
TRAINED_VARIANCE = 1.5
"""A trained logit varies more than this many features do. A random one varies a third as much."""


@dataclass(frozen=True)
class Inheritance:
    """
    Attributes:
        at: The name of the output layer.
        head: Its weights, with the bias as one more column.
        classes: The outputs to adopt, if the user named them.
        inputs: The statistics of unlabelled inputs, under the labels that the model gave them.
    """

    kind: ClassVar[str] = "inheritance"
    at: str
    head: Tensor
    backbone: backbone.Weights
    classes: list[int] | None
    inputs: Statistics | None

    @classmethod
    def of(
        cls,
        model: nn.Module,
        inputs: Any,
        at: str | None,
        classes: Collection[int] | None,
        budget: int | None,
    ) -> "Inheritance":
        inside = layer_named(model, at or "").named_modules(prefix=at or "")
        name, layer = [(at, None), *((n, m) for n, m in inside if isinstance(m, nn.Linear))][-1]
        if layer is None or name is None:
            raise InputError(
                "Memory.of needs a model that ends in a Linear layer, or its name as `at`."
            )
        bias = layer.weight.new_zeros(layer.out_features) if layer.bias is None else layer.bias
        head = torch.cat([layer.weight, bias[:, None]], dim=1).to("cpu", torch.float32)
        head = torch.cat([torch.zeros_like(head), head]) if len(head) == 1 else head
        if classes is not None and not {*classes} <= {*range(len(head))}:
            raise InputError(f"classes must be outputs of the model, from 0 to {len(head) - 1}.")
        own = {id(parameter) for parameter in layer.parameters()}
        others = {n for n, x in backbone.named_tensors(model).items() if id(x) not in own}
        known = None if classes is None else sorted(map(int, classes))
        statistics = None
        if inputs is not None:
            gatherer = Statistics.empty(layer.in_features).updater(budget, head.nbytes)
            stream = unlabelled_batches(inputs)
            first = next(stream)
            picked = picks_a_token(model, few(first), name)
            for batch in chain([first], stream):
                rows = tap(model, batch, name or None, picked)[0].to("cpu", torch.float32)
                sureness, labels = _logits(head, rows).softmax(1).max(1)
                # An input of a class that the model lacks would blur the class it is taken for.
                known_class = sureness >= sureness.median() / 2
                gatherer.add(rows[known_class], labels[known_class])
            statistics = gatherer.finish()
        return cls(name, head, backbone.movable(model, others), known, statistics)

    @property
    def counts(self) -> dict[int, int]:
        return {}

    def observed(
        self, model: nn.Module, data: Any, adapter: Adapter | None, budget: int | None
    ) -> ClassSummary:
        stream = batches(data, adapter)
        first = next(stream)
        point = point_at(model, few(first[0]), self.at)
        if point.shape != [self.head.shape[1] - 1]:
            raise InputError(f"Layer {self.at!r} must take one vector for each sample, as it did.")
        weights = {name: x for name, x in self.backbone.items() if name in point.below}
        point = replace(point, digest=point.digest_in(model, weights))
        start = replace(empty_summary(point), backbone=weights)
        complete = partial(self._completed, start, budget)
        return observe(model, chain([first], stream), start, budget, complete)

    def _completed(
        self, start: ClassSummary, budget: int | None, real: LabelledRows, counts: Counter[int]
    ) -> ClassSummary:
        """The inherited classes, as large as the new task's and with their spread."""
        classes = self._trained(real) if self.classes is None else self.classes
        if not classes:
            return start
        gatherer = Statistics.empty(real.rows.shape[1]).updater(budget, 0)
        seen = self.inputs.mixtures if self.inputs else {}
        sampled = [c for c in classes if c in seen and seen[c].samples >= FEWEST_SAMPLES // 2]
        if self.inputs and sampled:
            gatherer.absorb(self.inputs.relabelled({label: label for label in sampled}))
        for label, rows in self._implied(real, classes).items():
            if label not in sampled:
                gatherer.add(rows, torch.full([len(rows)], label))
        record = ClassRecord(round(np.mean(list(counts.values()))))
        return replace(
            start, source=gatherer.finish(), records=dict.fromkeys(classes, record), tasks=1
        )

    def _trained(self, real: LabelledRows) -> list[int]:
        """The outputs that had been trained. Spare ones are all alike, and like the task's own."""
        logits = _logits(self.head, real.rows)
        known = recall(logits.argmax(1), real.labels, len(self.head))[: len(self.head)]
        spare = np.flatnonzero(known < 0.5).tolist()
        variances = (logits - logits[:, spare or slice(None)].mean(1, keepdim=True)).var(0)
        trained = variances > TRAINED_VARIANCE * real.rows.var(0).mean()
        if not spare and trained.float().mean() > 0.5:
            return list(range(len(self.head)))
        return [label for label in trained.nonzero()[:, 0].tolist() if label not in spare]

    def _implied(self, real: LabelledRows, classes: list[int]) -> dict[int, Tensor]:
        """Rows for each class. In discriminant analysis, a class's centre lies along its weights
        times the covariance. The new task lends that, and how far apart classes lie."""
        rows, (labels, places) = real.rows, torch.unique(real.labels, return_inverse=True)
        deviations = rows - centres(rows, places)[places]
        weights = self.head[classes, :-1] - self.head[classes, :-1].mean(0)
        offsets = weights @ shrunk_covariance(rows - rows.mean(0), SHRINKAGE)
        between = rows.var(0, correction=0).sum() - deviations.var(0, correction=0).sum()
        if len(labels) > 1 and offsets.any():
            offsets *= (
                between * len(labels) / (len(labels) - 1) / offsets.square().sum(1).mean()
            ).sqrt()
        factor = torch.linalg.cholesky(shrunk_covariance(deviations.double(), SHRINKAGE)).float()
        generator, implied = torch.Generator().manual_seed(0), {}
        for place, (label, centre) in enumerate(zip(classes, rows.mean(0) + offsets, strict=True)):
            drawn = centre + normal(generator, ROWS_PER_CLASS, len(centre)) @ factor.T
            drawn = drawn if (rows < 0).any() else drawn.relu()
            # The half that the inherited model takes most surely for this class.
            sureness = _logits(self.head[classes], drawn).log_softmax(1)[:, place]
            implied[label] = drawn[sureness.topk(ROWS_PER_CLASS // 2).indices]
        return implied

    def objective(self, *_: Any, **__: Any) -> NoReturn:
        raise InputError("The memory has seen no task yet: call memory.observe(model, data) first.")

    def dream(self, count: int, seed: int) -> NoReturn:
        self.objective()

    def state(self) -> State:
        tensors = {"head": self.head} | {BACKBONE + name: x for name, x in self.backbone.items()}
        if self.inputs:
            tensors |= {INPUTS + name: part for name, part in self.inputs.state().items()}
        labels = self.inputs and list(self.inputs.mixtures)
        fields = {"layer": self.at, "classes": self.classes, "labels": labels}
        return {name: tensor.numpy() for name, tensor in tensors.items()}, fields

    @classmethod
    def restored(cls, arrays: Arrays, fields: dict[str, Any]) -> "Inheritance":
        tensors = {name: torch.tensor(array) for name, array in arrays.items()}
        head, labels = tensors["head"], fields["labels"]
        inputs = labels and Statistics.restored(
            with_prefix(tensors, INPUTS), labels, head.shape[1] - 1
        )
        return cls(fields["layer"], head, with_prefix(tensors, BACKBONE), fields["classes"], inputs)


def _logits(head: Tensor, rows: Tensor) -> Tensor:
    return torch.addmm(head[:, -1], rows, head[:, :-1].T)
