"""A night of spike replay: chunk by chunk, layer by layer, tile by tile."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csc_array

from slowwave.core.simd import CACHE_LINE, WIDTH
from slowwave.core.threads import Team
from slowwave.spiking.arrays import FloatArray, not_finite
from slowwave.spiking.inputs import InputSpikes, read_spikes, starting_state
from slowwave.spiking.kernel import FADED, run_tiles
from slowwave.spiking.rule import Rule
from slowwave.spiking.spikes import SpikeLists, distinct, group, unpack

# These bound the memory that a night needs, and the wait after Ctrl-C.
CHUNK_STEPS = 2**16
CHUNK_CELLS = 2**25
# A call takes tiles until they make this many steps, since Python between calls holds threads up.
CALL_STEPS = 2**15
# Rows added or decayed, below which waking a thread costs more than it saves.
WORTH_SHARING = 100_000


@dataclass(frozen=True, eq=False)
class Night:
    """The state after a night. Each list has one entry per layer."""

    weights: list[FloatArray]
    """Outputs x inputs."""
    spikes: "list[csc_array[np.bool_]]"
    """Steps x outputs, stored by neuron so that silence takes no room. Empty if not kept."""
    potentials: list[FloatArray]
    """Pass these, with `weights`, to go on with the same night."""
    spike_counts: list[NDArray[np.int64]]
    """How often each neuron fired."""


def night(
    weights: Iterable[ArrayLike],
    input_spikes: InputSpikes,
    rule: Rule,
    *,
    potentials: Iterable[ArrayLike] | None = None,
    threads: int | None = None,
    keep_spikes: bool = True,
) -> Night:
    """Run a chain of layers through `input_spikes` under `rule`. No argument is changed.

    `weights` are outputs x inputs matrices, and set the precision: float32 or float64.
    `input_spikes` is a steps x inputs array of 0 and 1, dense or sparse, or a `Stimulus`.
    The result is the same, bit for bit, for any number of `threads`, and whether the night runs
    whole or in pieces. Only the spikes kept make memory grow with the night.

    >>> rule = Rule(scales=[1], thresholds=[1], decay=1, inc=0.5, dec=0.25, gated=False)
    >>> result = night([[[0.5, 0.5]]], [[1, 0], [1, 0]], rule)
    >>> result.spikes[0].toarray().ravel(), result.weights[0]
    (array([False,  True]), array([[1.  , 0.25]]))
    """
    with Team(threads) as team:
        given, levels = starting_state(weights, rule, potentials)
        matrices = _room_for(given)
        layers = [_Layer(given[i], matrices[i], levels[i], rule, i) for i in range(len(given))]
        widest = max(max(matrix.shape) for matrix in matrices)
        length = min(1 + CHUNK_CELLS // widest, CHUNK_STEPS)
        for spikes in read_spikes(input_spikes, matrices[0].shape[1], length, team):
            for layer in layers:
                spikes = layer.run(spikes, team, keep_spikes)
        team.shutdown(wait=False)  # The helpers end while the result is put together.
        return Night(
            weights=matrices,
            spikes=[layer.raster() for layer in layers if keep_spikes],
            potentials=[layer.potentials.ravel()[: len(layer.weights)] for layer in layers],
            spike_counts=[layer.spike_counts for layer in layers],
        )


def _room_for(arrays: list[FloatArray]) -> list[FloatArray]:
    # One allocation is large enough for huge pages, and so spares thousands of page faults.
    sizes = [array.size + -array.size % WIDTH for array in arrays]
    memory = np.empty(sum(sizes) + CACHE_LINE, arrays[0].dtype)
    first = -memory.ctypes.data % CACHE_LINE // memory.itemsize
    return [
        memory[start : start + array.size].reshape(array.shape)
        for array, start in zip(arrays, accumulate([first, *sizes]), strict=False)
    ]


class _Layer:
    """One layer's state between chunks. Its potentials are padded to whole tiles.

    The first chunk fills `weights` from `given`.
    """

    def __init__(
        self, given: FloatArray, weights: FloatArray, potentials: FloatArray, rule: Rule, index: int
    ) -> None:
        self.given, self.weights, self.index = given, weights, index
        self.potentials = np.zeros((math.ceil(len(weights) / WIDTH), WIDTH), weights.dtype)
        self.potentials.ravel()[: len(weights)] = potentials
        # The padding stays at 0, so it must not meet a threshold that has been rounded to 0.
        threshold = max(rule.thresholds[index], FADED)
        constants = rule.scales[index], threshold, rule.decay, rule.inc, rule.dec
        self.constants = np.array(constants, weights.dtype)
        self.gated = bool(rule.gated)
        self.spike_counts = np.zeros(len(weights), np.int64)
        self.elapsed = 0
        self.kept: list[tuple[NDArray[np.int64], NDArray[np.int64]]] = []

    def run(self, spikes: SpikeLists, team: Team, keep_spikes: bool) -> SpikeLists:
        outputs, inputs = self.weights.shape
        length, live = len(spikes.starts) - 1, distinct(spikes.neurons, inputs)

        tiles = len(self.potentials)
        size = WIDTH * min(math.ceil(tiles / team.size), 1 + CALL_STEPS // (1 + length))
        state = self.given, self.weights, self.potentials, *spikes, live, self.constants, self.gated

        def run_from(first: int) -> NDArray[np.int64]:
            return run_tiles(*state, first, min(first + size, outputs))

        work = tiles * (length + len(spikes.neurons) + 16 * len(live)) + self.given.size // 16
        try:
            events = team.share(run_from, range(0, outputs, size), worthwhile=work > WORTH_SHARING)
        except FloatingPointError:
            raise not_finite(f"weights[{self.index}]") from None
        self.given = self.weights[:0]
        steps, neurons = unpack(np.concatenate(events))
        self.spike_counts += np.bincount(neurons, minlength=outputs)
        if keep_spikes:
            self.kept.append((steps + self.elapsed, neurons))
        self.elapsed += length
        starts, neurons = group(steps, neurons, length)
        return SpikeLists(starts, neurons.astype(np.int32))

    def raster(self) -> "csc_array[np.bool_]":
        steps, neurons = map(np.concatenate, zip(*self.kept, strict=True))
        starts, steps = group(neurons, steps, len(self.weights))
        fired = np.ones(len(steps), bool)
        return csc_array((fired, steps, starts), shape=(self.elapsed, len(self.weights)))
