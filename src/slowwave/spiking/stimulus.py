"""The noise that drives a night: random spikes, shaped like the mean waking input."""

import numpy as np
from numba import njit
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array

from slowwave.errors import InputError
from slowwave.spiking.arrays import IndexArray, SpikeLists, number, real_array, whole_number

SECONDS_PER_STEP = 0.002


class Stimulus:
    """Input `i` fires at each of `steps` steps with probability `mean[i] * rate * 0.002`.

    `mean` lies in [0, 1] and has any shape; inputs are numbered as in `mean.ravel()`. `rate` is in
    hertz. With `window` (a side, or a height and a width), only a patch of the last two axes is
    live at each step, placed uniformly. `shuffled` moves the mean's values to random inputs.

    Nothing is stored: a step's spikes depend only on the seed and the step's number.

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
        chances = values.ravel() * number("rate", rate) * SECONDS_PER_STEP
        self.shape = (whole_number("steps", steps), values.size)
        random = np.random.default_rng(whole_number("seed", seed))
        self._key = random.integers(2**64, dtype=np.uint64)
        if shuffled:
            chances = random.permutation(chances)
        self._limits = np.round(np.minimum(chances, 1) * 2**31).astype(np.uint32)
        if window is None:
            self._corners, self._cells = np.zeros(1, np.int32), np.flatnonzero(self._limits)
        else:
            self._corners, self._cells = _window_layout(values.shape, window)
        self._corners, self._cells = self._corners.astype(np.uint32), self._cells.astype(np.uint32)

    def raster(self, start: int = 0, stop: int | None = None) -> "csr_array[np.bool_]":
        """The spikes of steps `start:stop`, as a sparse steps x inputs array."""
        return self.spike_lists(start, stop).raster(self.shape[1])

    def spike_lists(self, start: int, stop: int | None) -> SpikeLists:
        span = range(self.shape[0])[start:stop]
        return SpikeLists(
            *_draw(self._limits, self._corners, self._cells, self._key, span.start, len(span))
        )


def _window_layout(shape, window):
    """The flat index of each place for the window's corner, and of its cells from that corner."""
    sides = real_array("window", window)
    if len(shape) < 2 or sides.shape not in ((), (2,)):
        raise InputError(
            f"window needs a side, or a height and a width, and a mean with at least two axes; "
            f"got window={window!r} and a mean of shape {shape}."
        )
    height, width = (whole_number("window", side, 1) for side in np.broadcast_to(sides, 2).tolist())
    if height > shape[-2] or width > shape[-1]:
        raise InputError(f"window {height} x {width} does not fit a mean of shape {shape}.")
    index = np.arange(np.prod(shape)).reshape(-1, *shape[-2:])
    corners = index[0, : shape[-2] - height + 1, : shape[-1] - width + 1]
    return corners.ravel(), index[:, :height, :width].ravel()


@njit(cache=True, nogil=True)
def _draw(limits, corners, cells, key, start, steps):
    u32, u64 = np.uint32, np.uint64
    starts = np.zeros(steps + 1, np.int32)
    neurons = np.empty(steps * len(cells) + 1, np.int32)
    noise = np.empty(len(cells), u32)
    count = u64(0)
    for step in range(steps):
        bits = _mix(key + u64(start + step) * u64(0x9E3779B97F4A7C15))
        corner = corners[(_mix(bits) >> u64(32)) * u64(len(corners)) >> u64(32)]
        for cell in range(len(cells)):
            x = u32(u32(bits) + u32(cell) * u32(0x9E3779B9))
            x = u32(u32(x ^ (x >> u32(16))) * u32(0x7FEB352D)) ^ u32(bits >> u64(32))
            x = u32(u32(u32(x) ^ (u32(x) >> u32(15))) * u32(0x846CA68B))
            noise[cell] = x >> u32(1)
        for cell in range(len(cells)):
            neuron = corner + cells[cell]
            neurons[count] = neuron
            count += u64(noise[cell] < limits[neuron])
        starts[step + 1] = count
    return starts, neurons[:count].copy()


@njit
def _mix(x):
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))
