"""Limiting what one row can decide, so that it neither spoils its class nor can be read back."""

import hashlib
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from slowwave.dreaming.gaussian.mixture import FEWEST_SAMPLES, Bounds, normal

PROJECTIONS, CELLS = 8, 4096
MOST_COPIES = 3
"""No row counts more often than this multiple of the usual row."""

EXTREMES = 3
"""A feature's limits rest on this many rows."""

BLOCKS = 128
BLUR = 0.5
"""The least distance from a small group's stored centre to any of its rows, in spreads."""


def without_excess_copies(rows: Tensor) -> tuple[Tensor, int]:
    """The rows, with the copies of any one limited, and how many distinct rows there are.

    Rows that differ only by rounding are copies, as the features of one sample in two batches.
    """
    low = rows.amin(0)
    unit = (rows.amax(0) - low + 1e-3 * low.abs()).clamp(min=1e-30)[:, None]
    axes = normal(torch.Generator().manual_seed(0), len(low), PROJECTIONS) / len(low) ** 0.5
    cells = (((rows - low) @ (axes / unit)) * CELLS).round().long().numpy()
    keys = cells.view(f"V{cells.itemsize * PROJECTIONS}")[:, 0]
    _, groups, copies = np.unique(keys, return_inverse=True, return_counts=True)
    most = MOST_COPIES * np.sort(copies)[(len(copies) - 1) // 2]
    if copies.max() > most:
        rank = np.arange(len(rows)) - np.repeat(copies.cumsum() - copies, copies)
        rows = rows[np.sort(groups.argsort(kind="stable")[rank < most])]
    return rows, len(copies)


def winsorised(rows: Tensor) -> tuple[Tensor, Bounds]:
    """The rows with wild values pulled in, and bounds that are averages of values that are not.

    A value is wild if it lies further beyond the third most extreme than the other rows range.
    """
    low, high = (_extremes(rows, largest) for largest in (False, True))
    last = EXTREMES - 1
    span = high[last] - low[last]
    fences, bounds = Bounds(low[last] - span, high[last] + span), []
    for ends in (low, high):
        wild = (fences.clip(ends.clone()) != ends).sum(0)
        bounds.append(_mean(ends.gather(0, wild + torch.arange(EXTREMES)[:, None])))
    return fences.clip(rows), Bounds(*bounds)


def _extremes(rows: Tensor, largest: bool) -> Tensor:
    """Each feature's most extreme values. Of many rows, only one of each block is a candidate."""
    if size := len(rows) // BLOCKS:
        blocks = rows[: size * BLOCKS].view(size, BLOCKS, -1)
        rows = torch.cat([blocks.amax(0) if largest else blocks.amin(0), rows[size * BLOCKS :]])
    return rows.topk(2 * EXTREMES - 1, 0, largest).values


def _mean(rows: Tensor) -> Tensor:
    """In float64, so that the mean of equal values is that value."""
    return rows.double().mean(0).float()


def blurred_centre(
    rows: Tensor, spread: Tensor, bounds: Bounds, draw: Callable[[torch.Generator], Tensor]
) -> Tensor:
    """The mean of a few rows, moved along a random deviation if it lies too near one of them.

    The rows themselves seed the deviation, so nobody who lacks them can take it off again.
    """
    mean, least = _mean(rows), BLUR * spread.norm()
    if (rows - mean).norm(dim=1).min() >= least:
        return mean
    seed = int.from_bytes(hashlib.sha256(rows.numpy().tobytes()).digest()[:7])
    generator = torch.Generator().manual_seed(seed)
    # Bounds that the rows respect still hold, so that black pixels do not turn negative.
    low = bounds.low.where(bounds.low <= mean, -torch.inf)
    high = bounds.high.where(bounds.high >= mean, torch.inf)
    best, distance = mean, -1.0
    for size in np.geomspace(0.25, 4, 25):
        deviation = draw(generator)
        centre = (mean + deviation * (size * least / deviation.norm().clamp(min=1e-30))).clamp(
            low, high
        )
        if (nearest := float((rows - centre).norm(dim=1).min())) > distance:
            best, distance = centre, nearest
        if distance >= 0.99 * least:
            break
    return best


def guessed_spread(groups: Sequence[Tensor]) -> Tensor:
    """Each feature's standard deviation within a class, when no class is large enough to tell."""
    everything = torch.cat(list(groups))
    within = torch.cat([rows - _mean(rows) for rows in groups])
    candidates = (within, (everything - _mean(everything)) / 2, everything)
    deviations = next((one for one in candidates if one.any()), everything)
    variance = deviations.square().mean(0)
    # The variance of each feature among a few rows would give those rows away.
    few = len(torch.unique(deviations[deviations.any(1)], dim=0)) < FEWEST_SAMPLES
    return (variance.mean().expand_as(variance) if few else variance).sqrt()
