"""The mixtures of all classes as a few flat arrays."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor

from slowwave.dreaming.gaussian.mixture import Mixture


def flattened(mixtures: Mapping[int, Mixture]) -> dict[str, Tensor]:
    """Each part of the mixtures as one flat array, class after class."""
    tensors = {
        name: torch.cat([part.flatten() for part in parts])
        for name, parts in zip(Mixture._fields, zip(*mixtures.values(), strict=True), strict=True)
    }
    sizes = [mixture.directions.shape for mixture in mixtures.values()]
    return tensors | {"sizes": torch.tensor(sizes).int()}


def unflattened(tensors: Mapping[str, Tensor], labels: list[int], d: int) -> dict[int, Mixture]:
    """The mixtures of `d` features that `flattened` laid out."""
    shapes = [
        [(K,), (d,), (d,), (d,), (R, d), (K, R), (K, r, R), (K, R)]
        for K, r, R in tensors["sizes"].tolist()
    ]
    parts = [
        map(torch.reshape, torch.split(tensors[name], list(map(math.prod, own))), own)
        for name, own in zip(Mixture._fields, zip(*shapes, strict=True), strict=True)
    ]
    return dict(zip(labels, map(Mixture, *parts), strict=True))
