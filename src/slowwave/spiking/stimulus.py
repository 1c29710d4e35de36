"""The noise that drives a night: random spikes, shaped like the mean waking input."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array

from slowwave.core.checks import number, whole_number
from slowwave.core.errors import InputError
from slowwave.core.simd import compiled
from slowwave.core.threads import ALONE, Team
from slowwave.spiking.arrays import IndexArray, real_array
from slowwave.spiking.spikes import SpikeLists, in_blocks

SECONDS_PER_STEP = 0.002
CERTAIN = 2**32  # Chances are whole numbers out of this, to be compared with 32 random bits.
GUIDE_BITS = 11
GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class Stimulus:
    """Input `i` fires at each of `steps` steps with probability `mean[i] * rate * 0.002`.

    `mean` lies in [0, 1] and has any shape; inputs are numbered as in `mean.ravel()`. `rate` is in
    hertz. With `window` (a side, or a height and a width), only a patch of the last two axes is
    live at each step, placed uniformly. `shuffled` moves the mean's values to random inputs.

    No spike is stored: those of a step depend only on the seed and the step's number.

    >>> stimulus = Stimulus(np.ones((28, 28)), rate=500, steps=1000, window=11)
    >>> stimulus.shape, int(stimulus.raster(0, 1).sum())
    ((1000, 784), 121)
    """

    def __init__(
        self,
        mean: ArrayLike,
        rate: float,
        steps: int,
        seed: int = 0,
        *,
        window: int | tuple[int, int] | None = None,
        shuffled: bool = False,
    ) -> None:
        values = real_array("mean", mean).astype(np.float64)
        if not values.size or not ((values >= 0) & (values <= 1)).all():
            raise InputError("mean must have one value per input, each from 0 to 1, and no NaN.")
        chances = np.minimum(values.ravel() * number("rate", rate, least=0) * SECONDS_PER_STEP, 1)
        self.shape = (whole_number("steps", steps, 0), values.size)
        random = np.random.default_rng(whole_number("seed", seed, 0))
        key = random.integers(2**64, dtype=np.uint64)
        if shuffled:
            chances = random.permutation(chances)
        if window is None:
            corners, cells = np.zeros(1, np.intp), np.flatnonzero(chances)
        else:
            corners, cells = _window_layout(values.shape, window)
        self._tables = _Tables.build(key, chances, corners, cells)

    def raster(self, start: int = 0, stop: int | None = None) -> "csr_array[np.bool_]":
        """The spikes of steps `start:stop`, as a sparse steps x inputs array."""
        return self.draw(range(self.shape[0])[start:stop]).raster(self.shape[1])

    def draw(self, steps: range, team: Team = ALONE) -> SpikeLists:
        def draw_block(block: range, starts: NDArray[np.int64]) -> IndexArray:
            return _draw(block.start, starts, *self._tables)

        return in_blocks(draw_block, steps, 1 + 4 * len(self._tables.cells), team)


def _window_layout(
    shape: tuple[int, ...], window: ArrayLike
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The flat index of each place for the window's corner, and of its cells from that corner."""
    sides = real_array("window", window)
    if len(shape) < 2 or sides.shape not in ((), (2,)):
        raise InputError(
            f"window needs a side, or a height and a width, and a mean with at least two axes; "
            f"got window={window!r} and a mean of shape {shape}."
        )
    height, width = (whole_number("window", side) for side in np.resize(sides, 2).tolist())
    if height > shape[-2] or width > shape[-1]:
        raise InputError(f"window {height} x {width} does not fit a mean of shape {shape}.")
    index = np.arange(math.prod(shape)).reshape(-1, *shape[-2:])
    corners = index[0, : shape[-2] - height + 1, : shape[-1] - width + 1]
    return corners.ravel(), index[:, :height, :width].ravel()


class _Tables(NamedTuple):
    """For drawing by thinning, whose work follows the spikes and not the inputs.

    Hop over the live cells as if each fired with the highest chance, and keep a cell that is
    landed on with its own share of that chance.
    """

    key: np.uint64
    corners: NDArray[np.uint64]
    cells: NDArray[np.uint64]
    keep: NDArray[np.uint64]
    within: NDArray[np.uint64]
    """The chance that a hop skips at most so many cells."""
    guide: NDArray[np.uint64]
    """Where to start searching `within`, by the top bits of a random number."""

    @classmethod
    def build(
        cls,
        key: np.uint64,
        chances: NDArray[np.float64],
        corners: NDArray[np.intp],
        cells: NDArray[np.intp],
    ) -> "_Tables":
        highest = max(chances.max(), 1 / CERTAIN)
        keep = np.round(chances / highest * CERTAIN)
        within = np.round((1 - (1 - highest) ** np.arange(1, len(cells) + 2)) * CERTAIN)
        within[-1] = CERTAIN  # Any longer hop leaves the cells too.
        guide = within.searchsorted(np.arange(0, CERTAIN, CERTAIN >> GUIDE_BITS), side="right")
        return cls(key, *(x.astype(np.uint64) for x in (corners, cells, keep, within, guide)))


@compiled
def _draw(
    start: int,
    starts: NDArray[np.int64],
    key: np.uint64,
    corners: NDArray[np.uint64],
    cells: NDArray[np.uint64],
    keep: NDArray[np.uint64],
    within: NDArray[np.uint64],
    guide: NDArray[np.uint64],
) -> IndexArray:
    one, half, size = np.uint64(1), np.uint64(32), np.uint64(len(cells))
    steps = len(starts) - 1
    neurons = np.empty(steps * len(cells) + 1, np.int32)
    count = np.uint64(0)
    for step in range(steps):
        state = _mix(key + np.uint64(start + step) * GOLDEN)
        corner = corners[(state >> half) * np.uint64(len(corners)) >> half]
        cell = np.uint64(0)
        while True:
            state += GOLDEN
            bits = _mix(state)
            skipped = guide[bits >> np.uint64(64 - GUIDE_BITS)]
            while bits >> half >= within[skipped]:
                skipped += one
            cell += skipped
            if cell >= size:
                break
            neuron = corner + cells[cell]
            neurons[count] = neuron
            count += np.uint64(np.uint32(bits) < keep[neuron])
            cell += one
        starts[step + 1] = count
    return neurons[:count].copy()


@njit(nogil=True)
def _mix(x: np.uint64) -> np.uint64:
    """The output function of SplitMix64 (Steele, Lea and Flood, 2014)."""
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))
