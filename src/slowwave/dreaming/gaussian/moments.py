"""A mixture at full precision while it is being built: from samples, or from other mixtures."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from slowwave.core.matmul import product
from slowwave.dreaming.gaussian.budget import Plan
from slowwave.dreaming.gaussian.clusters import Clusters, cluster
from slowwave.dreaming.gaussian.mixture import SAMPLES_PER_DIRECTION, Mixture

SPARE_AXES = 10
MOST_SCATTERED = 1024
FEWEST_FOR_AXES, ROW_STEP = 1024, 256
MOST_LEVERAGE = 0.8
"""A row with more leverage has an axis to itself, from which it could be read back."""
REFITS = 2


class Moments(NamedTuple):
    """Like a `Mixture`, with whole covariances, and each feature's variance in its unit."""

    mean: Tensor
    unit: Tensor
    variance: Tensor
    basis: Tensor
    clusters: Clusters


def measure(
    samples: Tensor, distinct: int, plan: Plan, generator: torch.Generator, parts: int = 1
) -> Moments:
    """The moments of one class's rows, less those that would have an axis of their own.

    Rows that are only one of so many `parts` of their class need less care in finding its axes.
    """
    stride = max(1, min(parts, len(samples) // FEWEST_FOR_AXES))
    for refits_left in range(REFITS, -1, -1):
        low, high = samples.amin(0), samples.amax(0)
        unit = power_of_two(high - low)
        rows = (samples - low).div_(unit)
        offset = rows.mean(0)
        rows -= offset
        # oneDNN keeps megabytes for each shape that it has seen, so a stream must repeat shapes.
        some = rows[::stride][: len(rows) // stride // ROW_STEP * ROW_STEP] if stride > 1 else rows
        basis = _principal_axes(some, plan.axes, generator)
        places = rows @ basis.T
        ordinary = _leverage(places) * (len(rows) / distinct) <= MOST_LEVERAGE
        if ordinary.all() or not refits_left or ordinary.sum() <= len(rows) / 2:
            break
        samples = samples[ordinary]
    # Copies of a row give it weight, and are no more evidence.
    clusters = cluster(places, plan.components, generator).resized(distinct)
    return Moments(low + offset * unit, unit, rows.square_().mean(0), basis, clusters)


def around(centre: Tensor, spread: Tensor, count: int) -> Moments:
    """The moments of `count` rows of which only the centre is known, with a borrowed spread."""
    unit, nothing = power_of_two(4 * spread), centre.new_zeros
    clusters = Clusters(torch.tensor([count]), nothing(1, 0), nothing(1, 0, 0))
    return Moments(centre, unit, (spread / unit) ** 2, nothing(0, len(centre)), clusters)


def combine(parts: Sequence[Moments], plan: Plan, generator: torch.Generator) -> Moments:
    """The moments of all the parts' samples together. Means and variances are exact."""
    sizes = torch.stack([part.clusters.counts.sum() for part in parts])
    shares = (sizes / sizes.sum(dtype=torch.float64)).tolist()
    means = torch.stack([part.mean for part in parts]).double()
    mean = (torch.tensor(shares, dtype=torch.float64) @ means).float()
    unit = power_of_two((means.amax(0) - means.amin(0)).float())
    unit = torch.stack([unit, *(part.unit for part in parts)]).amax(0)

    offsets = [(part.mean - mean) / unit for part in parts]
    bases = [part.basis * (part.unit / unit) for part in parts]
    variance, rows = torch.zeros_like(mean), []
    for part, share, offset, own in zip(parts, shares, offsets, bases, strict=True):
        variance += share * (part.variance * (part.unit / unit) ** 2 + offset**2)
        # These few rows have the same second moments as all of the part's samples.
        spread = _directions(part.clusters.covariance(), len(own)) @ own
        rows.append(share**0.5 * torch.cat([spread, offset[None]]))
    basis = _principal_axes(torch.cat(rows), plan.axes, generator)
    moved = [
        part.clusters.moved(own @ basis.T, offset @ basis.T)
        for part, offset, own in zip(parts, offsets, bases, strict=True)
    ]
    return Moments(mean, unit, variance, basis, Clusters(*map(torch.cat, zip(*moved, strict=True))))


def pack(moments: Moments, plan: Plan) -> Mixture:
    """Cut moments down to the plan, and to what enough samples stand behind."""
    clusters = moments.clusters.merged(plan.components)
    directions = _directions(clusters.covariances, min(plan.rank, len(moments.basis)))
    supported = clusters.counts // SAMPLES_PER_DIRECTION
    directions[torch.arange(directions.shape[1]) >= supported[:, None]] = 0
    scatter = clusters.covariances.diagonal(dim1=1, dim2=2) - directions.square().sum(1)
    residual = moments.variance - _explained(clusters, moments.basis)
    mixture = Mixture(
        counts=clusters.counts,
        mean=moments.mean,
        exponents=moments.unit.log2().round().to(torch.int8),
        residual=residual.clamp(min=0).sqrt().half(),
        basis=moments.basis.half(),
        centres=clusters.centres.half(),
        directions=directions.half(),
        scatter=scatter.clamp(min=0).sqrt().half(),
    )
    return mixture if mixture.has_spread else _mean_alone(mixture)


def unpack(mixture: Mixture, borrowed: Tensor | None = None) -> Moments:
    """The moments of a mixture. `borrowed` is a standard deviation for one that has none."""
    directions, basis = mixture.directions.float(), mixture.basis.float()
    covariances = directions.mT @ directions + torch.diag_embed(mixture.scatter.float() ** 2)
    clusters = Clusters(mixture.counts, mixture.centres.float(), covariances)
    if borrowed is not None and not mixture.has_spread:
        return around(mixture.mean, borrowed, mixture.samples)
    variance = mixture.residual.float() ** 2 + _explained(clusters, basis)
    return Moments(mixture.mean, mixture.unit, variance, basis, clusters)


def standard_deviation(mixture: Mixture) -> Tensor:
    """That of each feature among the class's real samples."""
    return unpack(mixture).variance.clamp(min=0).sqrt() * mixture.unit


def _mean_alone(mixture: Mixture) -> Mixture:
    return mixture._replace(
        exponents=torch.zeros_like(mixture.exponents), residual=torch.zeros_like(mixture.residual)
    )


def power_of_two(spans: Tensor) -> Tensor:
    return spans.log2().round().clamp(-100, 127).exp2()


def _explained(clusters: Clusters, basis: Tensor) -> Tensor:
    """The variance of each feature that lies inside the subspace."""
    return (clusters.covariance() @ basis * basis).sum(0)


def _directions(covariances: Tensor, rank: int) -> Tensor:
    """The leading principal directions as rows, each as long as its standard deviation."""
    variances, vectors = torch.linalg.eigh(covariances.double())
    directions: Tensor = (vectors * variances.clamp(min=0).sqrt()[..., None, :]).mT
    return directions.flip(-2)[..., :rank, :].float()


def _leverage(places: Tensor) -> Tensor:
    """How many of the axes each row accounts for."""
    squares = places.square()
    totals = squares.sum(0)
    return squares @ (1 / (totals + 1e-8 * totals.sum() + 1e-30))


def _principal_axes(rows: Tensor, axes: int, generator: torch.Generator) -> Tensor:
    """The leading right singular vectors: exactly if most are wanted, or by randomised SVD."""
    if rows.shape[1] <= min(len(rows), MOST_SCATTERED):
        rows = product(rows.T.contiguous(), rows.T)  # The same vectors, with their gaps squared.
        if len(rows) <= 2 * (axes + SPARE_AXES):
            vectors: Tensor = torch.linalg.eigh(rows.double()).eigenvectors
            return vectors.flip(1)[:, :axes].T.float()
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.set_state(generator.get_state())
        vectors = torch.svd_lowrank(rows, min(axes + SPARE_AXES, *rows.shape))[2]
    return vectors[:, :axes].T
