"""A night of spike replay: chunk by chunk, layer by layer, tile by tile."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array, vstack

from slowwave.spiking.arrays import FloatArray, SpikeLists
from slowwave.spiking.inputs import InputSpikes, chunks, starting_state
from slowwave.spiking.kernel import merge_tiles, number_live, run_tile
from slowwave.spiking.lanes import WIDTH
from slowwave.spiking.rule import Rule
from slowwave.spiking.threads import Team

# A chunk's steps times the widest layer. It bounds the memory used, and the wait after Ctrl-C.
CHUNK_CELLS = 2**25
CHUNK_STEPS = 2**16


@dataclass(frozen=True, eq=False)
class Night:
    """The state after a night. Each list has one entry per layer."""

    weights: list[FloatArray]
    """Outputs x inputs."""
    spikes: "list[csr_array[np.bool_]]"
    """Steps x outputs. The list is empty after `keep_spikes=False`."""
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
    whole or in pieces. With `keep_spikes=False`, memory does not grow with the night.

    >>> rule = Rule(scales=[1], thresholds=[1], decay=1, inc=0.5, dec=0.25, gated=False)
    >>> result = night([[[0.5, 0.5]]], [[1, 0], [1, 0]], rule)
    >>> result.spikes[0].toarray().ravel(), result.weights[0]
    (array([False,  True]), array([[1.  , 0.25]]))
    """
    matrices, levels = starting_state(weights, rule, potentials)
    widest = max(max(matrix.shape) for matrix in matrices)
    length = max(1, min(CHUNK_CELLS // widest, CHUNK_STEPS))
    layers = [_Layer(matrix, levels[index], rule, index) for index, matrix in enumerate(matrices)]
    with Team(threads) as team:
        for spikes in chunks(input_spikes, matrices[0].shape[1], length):
            for layer in layers:
                spikes = layer.run(spikes, team)
                if keep_spikes:
                    layer.rasters.append(spikes.raster(len(layer.weights)))
    return Night(
        weights=matrices,
        spikes=[layer.raster() for layer in layers if keep_spikes],
        potentials=[layer.potentials.ravel()[: len(layer.weights)] for layer in layers],
        spike_counts=[layer.spike_counts for layer in layers],
    )


class _Layer:
    def __init__(self, weights: FloatArray, potentials: FloatArray, rule: Rule, index: int) -> None:
        self.weights = weights
        self.potentials = np.zeros((-(-len(weights) // WIDTH), WIDTH), weights.dtype)
        self.potentials.ravel()[: len(weights)] = potentials
        threshold = max(rule.thresholds[index], 1e-30)
        constants = rule.scales[index], threshold, rule.decay, rule.inc, rule.dec
        self.constants = np.array(constants, weights.dtype)
        self.gated = bool(rule.gated)
        self.spike_counts = np.zeros(len(weights), np.int64)
        self.rasters: list[csr_array[np.bool_]] = []

    def run(self, spikes: SpikeLists, team: Team) -> SpikeLists:
        tiles, steps = len(self.potentials), len(spikes.starts) - 1
        live, slots = number_live(spikes.neurons, self.weights.shape[1])
        events = np.empty((tiles, steps, 2), np.int64)
        counts = np.empty(tiles, np.int64)

        def run(tile: int) -> None:
            rows = self.weights[tile * WIDTH : (tile + 1) * WIDTH]
            counts[tile] = run_tile(
                rows,
                self.potentials[tile],
                spikes.starts,
                slots,
                live,
                self.constants,
                self.gated,
                events[tile],
            )

        team.share(run, tiles, worthwhile=tiles * (steps + len(slots) + 16 * len(live)) > 100_000)
        return SpikeLists(*merge_tiles(events, counts, self.spike_counts))

    def raster(self) -> "csr_array[np.bool_]":
        return self.rasters[0] if len(self.rasters) == 1 else vstack(self.rasters, format="csr")
