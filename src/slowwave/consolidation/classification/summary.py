"""What a memory keeps of a classifier's tasks, and its layout as arrays and JSON fields."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from slowwave.consolidation.classification.records import ClassRecord
from slowwave.consolidation.objectives.base import NightOptions
from slowwave.consolidation.objectives.classes import ClassObjective
from slowwave.core.storage import Arrays, State, with_prefix
from slowwave.dreaming.base import DreamSource
from slowwave.dreaming.gaussian.fit import Statistics
from slowwave.dreaming.gaussian.sampler import Dreamer
from slowwave.dreaming.token_sets import TokenSets
from slowwave.models.batches import Adapter, batches
from slowwave.models.split_point import SplitPoint
from slowwave.models.validation import all_finite

BACKBONE = "backbone."


class Downscaling(NamedTuple):
    """The share of a task's change to keep, the digest of the backbone with all of it, and the
    accuracy that the known classes may give up for the sake of classes to come."""

    share: float
    digest: str
    spared: float = 0


@dataclass(frozen=True)
class ClassSummary:
    """
    Attributes:
        retired: The outputs whose classes were forgotten on purpose.
        outputs: How many the model had when it was last observed.
        tasks: How many observations there were.
        backbone: What training can change of the backbone that the statistics describe.
        downscaling: Set if the observed model had another backbone, which a night must replace.
        one_hot: Whether the model was last seen to answer with ones and zeros, and not with logits.
    """

    kind: ClassVar[str] = "classes"
    point: SplitPoint
    source: DreamSource
    records: dict[int, ClassRecord]
    retired: tuple[int, ...] = ()
    outputs: int = 0
    tasks: int = 0
    backbone: Mapping[str, Tensor] = field(default_factory=dict)
    downscaling: Downscaling | None = None
    one_hot: bool = False

    @property
    def counts(self) -> dict[int, int]:
        return {label: int(record.samples) for label, record in self.records.items()}

    def observed(
        self, model: nn.Module, data: Any, adapter: Adapter | None, budget: int | None
    ) -> "ClassSummary":
        from slowwave.consolidation.classification.observing import observe

        return observe(model, batches(data, adapter), self, budget)

    def relabelled(self, labels: Mapping[int, int | None]) -> "ClassSummary":
        """With each of these classes merged into another, or with None dropped, and so retired."""
        moves = {old: new for old in self.records if (new := labels.get(old, old)) is not None}
        records: dict[int, ClassRecord] = {}
        for old, new in sorted(moves.items(), key=lambda move: move[1]):
            record = self.records[old]
            records[new] = records[new].merged(record) if new in records else record
        retired = tuple(sorted({*self.retired, *labels} - {*records}))
        return replace(self, source=self.source.relabelled(moves), records=records, retired=retired)

    def objective(self, model: nn.Module, options: NightOptions) -> ClassObjective:
        return ClassObjective(model, self, options)

    def dreamer(self, seed: int) -> Dreamer:
        return self.source.sampler(torch.Generator().manual_seed(int(seed)))

    def dream(self, count: int, seed: int) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
        dreams, labels = self.dreamer(seed).draw(count)
        return dreams.view(-1, *self.point.shape).numpy(), labels.numpy()

    def state(self) -> State:
        arrays = {name: tensor.numpy() for name, tensor in self.source.state().items()}
        arrays |= {BACKBONE + name: tensor.numpy() for name, tensor in self.backbone.items()}
        arrays["labels"] = np.array(list(self.records), np.int64)
        arrays["records"] = np.array(list(self.records.values()), np.float64)
        fields = {"retired": list(self.retired), "outputs": self.outputs, "tasks": self.tasks}
        return arrays, {
            "entry": asdict(self.point),
            "downscaling": self.downscaling,
            "one_hot": self.one_hot,
        } | fields

    @classmethod
    def restored(cls, arrays: Arrays, fields: dict[str, Any]) -> "ClassSummary":
        tensors = {name: torch.from_numpy(np.array(array)) for name, array in arrays.items()}
        if not all_finite(tensors.values()):
            raise ValueError("it holds NaN or infinity")
        point, labels = SplitPoint(**fields["entry"]), tensors["labels"].tolist()
        source = (
            TokenSets.restored(tensors, labels, *point.shape)
            if point.tokens
            else Statistics.restored(tensors, labels, math.prod(point.shape))
        )
        if fields["version"] == 1:
            pairs = zip(source.mixtures.values(), arrays["recalls"].tolist(), strict=True)
            records = [ClassRecord.from_version_1(one.samples, *recalls) for one, recalls in pairs]
            known = dict(zip(labels, records, strict=True))
            return cls(point, source, known, outputs=1 + max(labels, default=-1), tasks=1)
        records = [ClassRecord(*row) for row in arrays["records"].tolist()]
        return cls(
            point,
            source,
            dict(zip(labels, records, strict=True)),
            tuple(fields["retired"]),
            fields["outputs"],
            fields["tasks"],
            with_prefix(tensors, BACKBONE),
            Downscaling(*due) if (due := fields.get("downscaling")) else None,
            fields.get("one_hot", False),
        )
