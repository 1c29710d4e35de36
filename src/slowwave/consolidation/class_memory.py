"""What a memory holds, and its layout as arrays and JSON fields."""

import math
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from slowwave.core.storage import Arrays
from slowwave.dreaming.gaussian.budget import Plan
from slowwave.dreaming.gaussian.fit import Statistics
from slowwave.dreaming.gaussian.mixture import Mixture
from slowwave.dreaming.gaussian.sampler import Bounds, Dreamer
from slowwave.dreaming.token_sets import TokenDreamer
from slowwave.models.activity import Activity
from slowwave.models.entry import Entry

DETAILS = "details."


class Recall(NamedTuple):
    """The share of a class that the model got right: of its latest real samples when they were
    observed, and of its dreams at the best of its observations."""

    real: float
    dreamt: float


@dataclass(frozen=True)
class Contents:
    entry: Entry
    statistics: Statistics
    details: Statistics | None
    """Only for tokens, whose `statistics` describe their gists."""
    recalls: dict[int, Recall]
    activities: dict[str, Activity]

    @property
    def mixtures(self) -> dict[int, Mixture]:
        return self.statistics.mixtures

    def dreamer(self, seed: int) -> Dreamer:
        generator = torch.Generator().manual_seed(int(seed))
        if self.details:
            return TokenDreamer(self.statistics, self.details, self.entry.shape[0], generator)
        return Dreamer(*self.statistics, generator)

    def arrays(self) -> dict[str, NDArray[Any]]:
        tensors = _flattened(self.statistics)
        if self.details:
            tensors |= {DETAILS + name: part for name, part in _flattened(self.details).items()}
        tensors["labels"] = torch.tensor(list(self.mixtures))
        tensors["recalls"] = torch.from_numpy(
            np.array([self.recalls[label] for label in self.mixtures])
        )
        for index, activity in enumerate(self.activities.values()):
            tensors[f"chain{index}"] = activity.summary.clone()
        return {name: tensor.numpy() for name, tensor in tensors.items()}

    def fields(self) -> dict[str, Any]:
        chains = [
            {"layers": list(one.layers), "rows": one.rows, "peaks": list(one.peaks)}
            for one in self.activities.values()
        ]
        return {"entry": asdict(self.entry), "chains": chains}

    @classmethod
    def restored(cls, arrays: Arrays, fields: dict[str, Any]) -> "Contents":
        tensors = {name: torch.from_numpy(np.array(array)) for name, array in arrays.items()}
        if not all(tensor.isfinite().all() for tensor in tensors.values()):
            raise ValueError("it holds NaN or infinity")
        entry, labels = Entry(**fields["entry"]), tensors["labels"].tolist()
        activities = [
            Activity(**chain, summary=tensors[f"chain{index}"])
            for index, chain in enumerate(fields["chains"])
        ]
        return cls(
            entry,
            _unflattened(tensors, "", labels, entry.remembered),
            _unflattened(tensors, DETAILS, labels, entry.shape[-1]) if entry.tokens else None,
            dict(zip(labels, map(Recall._make, tensors["recalls"].tolist()), strict=True)),
            {activity.layers[0]: activity for activity in activities},
        )


def _flattened(statistics: Statistics) -> dict[str, Tensor]:
    """Each part of the mixtures as one flat array, class after class."""
    mixtures = list(statistics.mixtures.values())
    tensors = {
        name: torch.cat([part.flatten() for part in parts])
        for name, parts in zip(Mixture._fields, zip(*mixtures, strict=True), strict=True)
    }
    tensors["sizes"] = torch.tensor([one.directions.shape for one in mixtures]).int()
    return tensors | {"bounds": torch.stack(statistics.bounds)}


def _unflattened(
    tensors: dict[str, Tensor], prefix: str, labels: list[int], features: int
) -> Statistics:
    shapes = [_shapes(features, Plan(R, K, r)) for K, r, R in tensors[f"{prefix}sizes"].tolist()]
    parts = [
        map(torch.reshape, torch.split(tensors[prefix + name], list(map(math.prod, own))), own)
        for name, own in zip(Mixture._fields, zip(*shapes, strict=True), strict=True)
    ]
    mixtures = dict(zip(labels, map(Mixture, *parts), strict=True))
    return Statistics(mixtures, Bounds(*tensors[f"{prefix}bounds"].view(2, features)))


def _shapes(features: int, plan: Plan) -> list[tuple[int, ...]]:
    """The shape of each part of a `Mixture`, in the order of its fields."""
    axes, components, rank = plan
    per_feature, per_axis = (features,), (components, axes)
    own = [(axes, features), per_axis, (components, rank, axes), per_axis]
    return [(components,), per_feature, per_feature, per_feature, *own]
