"""Carrying class statistics from one backbone's features to another's."""

from typing import NamedTuple

import torch
from torch import Tensor

from slowwave.dreaming.gaussian.fit import Statistics
from slowwave.dreaming.gaussian.mixture import Bounds, Mixture
from slowwave.dreaming.gaussian.moments import power_of_two, standard_deviation, unpack

RIDGES = (0.01, 0.1, 1.0, 10.0)
"""As multiples of the mean variance of a feature."""

FOLDS = 4
REACH = 2.5


class Transport(NamedTuple):
    """The affine map from old features to new ones, fitted on samples seen through both backbones.

    Attributes:
        errors: What the map gets wrong on samples whose class was left out of its fit. The old
            classes are in just that position.
        floor: Zero for features that are never negative, and otherwise minus infinity.
    """

    matrix: Tensor
    shift: Tensor
    errors: Tensor
    floor: Tensor

    @classmethod
    def fitted(cls, old: Tensor, new: Tensor, labels: Tensor) -> "Transport":
        """Ridge regression that shrinks to the identity, as strongly as unseen classes need."""
        groups = torch.unique(labels, return_inverse=True)[1]
        folds = (groups if groups.any() else torch.arange(len(labels))) % FOLDS
        change = new - old
        errors = change.expand(len(RIDGES), -1, -1).clone()
        for fold in torch.unique(folds) if folds.any() else ():
            out = folds == fold
            for index, (matrix, shift) in enumerate(_ridges(old[~out], change[~out], RIDGES)):
                errors[index, out] -= old[out] @ matrix + shift
        best = int(errors.square().sum((1, 2)).argmin())
        ((matrix, shift),) = _ridges(old, change, RIDGES[best : best + 1])
        floor = torch.zeros_like(shift).masked_fill((old < 0).any() | (new < 0).any(), -torch.inf)
        return cls(matrix + torch.eye(len(matrix)).to(matrix), shift, errors[best], floor)

    def __call__(self, rows: Tensor) -> Tensor:
        return torch.addmm(self.shift, rows, self.matrix).maximum(self.floor)

    def carried(self, statistics: Statistics) -> Statistics:
        mixtures = {label: self._carried(one) for label, one in statistics.mixtures.items()}
        means = torch.stack([one.mean for one in mixtures.values()])
        reach = REACH * torch.stack([standard_deviation(one) for one in mixtures.values()])
        low, high = (means - reach).amin(0).maximum(self.floor), (means + reach).amax(0)
        return Statistics(mixtures, Bounds(low, high))

    def _carried(self, mixture: Mixture) -> Mixture:
        """The components keep their places in the subspace, and the subspace moves."""
        mean = self(mixture.mean[None])[0]
        if not mixture.has_spread:
            return mixture._replace(mean=mean)
        basis = (mixture.basis.float() * mixture.unit) @ self.matrix
        outside = (mixture.residual.float() * mixture.unit).square() @ self.matrix.square()
        inside = (unpack(mixture).clusters.covariance() @ basis * basis).sum(0)
        unit = power_of_two((4 * (inside + outside).sqrt()).maximum(basis.abs().sum(0) / 1e3))
        return mixture._replace(
            mean=mean,
            exponents=unit.log2().round().to(torch.int8),
            basis=(basis / unit).half(),
            residual=(outside.sqrt() / unit).half(),
        )


def _ridges(x: Tensor, y: Tensor, ridges: tuple[float, ...]) -> list[tuple[Tensor, Tensor]]:
    centred = x - x.mean(0)
    variances, axes = (part.float() for part in torch.linalg.eigh((centred.T @ centred).double()))
    projected = axes.T @ (centred.T @ (y - y.mean(0)))
    matrices = (axes / (variances + r * variances.mean() + 1e-30) @ projected for r in ridges)
    return [(matrix, y.mean(0) - x.mean(0) @ matrix) for matrix in matrices]
