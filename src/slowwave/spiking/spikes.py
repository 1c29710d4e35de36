"""Spikes as they pass between layers: lists of who fired, a chunk of steps at a time.

No compiled function returns a tuple of arrays: Numba would turn a Ctrl-C into a SystemError.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from slowwave.core.errors import InputError
from slowwave.core.simd import WIDTH, compiled, load, lowest_bit, nonzero
from slowwave.core.threads import Team
from slowwave.spiking.arrays import IndexArray

BLOCK_CELLS = 2**21
NOT_BINARY = "input_spikes must hold only 0 and 1. To draw spikes from rates, pass a Stimulus."


class SpikeLists(NamedTuple):
    """Who fired when: `neurons[starts[t]:starts[t + 1]]` at step `t`, in rising order."""

    starts: NDArray[np.int64]
    neurons: IndexArray

    def raster(self, width: int) -> "csr_array[np.bool_]":
        fired = np.ones(len(self.neurons), bool)
        return csr_array((fired, self.neurons, self.starts), shape=(len(self.starts) - 1, width))


def spans(steps: range, length: int) -> Iterator[range]:
    """`steps` in parts of up to `length`. No steps at all make one empty part."""
    return (steps[first : first + length] for first in range(0, max(len(steps), 1), length))


def in_blocks(
    read: Callable[[range, NDArray[np.int64]], IndexArray], steps: range, width: int, team: Team
) -> SpikeLists:
    """Spike lists put together by the team. `read(block, starts)` returns a block's neurons."""

    def read_block(block: range) -> SpikeLists:
        starts = np.zeros(len(block) + 1, np.int64)
        return SpikeLists(starts, read(block, starts))

    blocks = list(spans(steps, 1 + BLOCK_CELLS // width))
    parts = team.share(read_block, blocks, worthwhile=len(blocks) > 3)
    if len(parts) == 1:
        return parts[0]
    counts = np.concatenate([[0], *(np.diff(part.starts) for part in parts)])
    return SpikeLists(counts.cumsum(), np.concatenate([part.neurons for part in parts]))


@compiled
def scan(cells: NDArray[Any], width: int, starts: NDArray[np.int64]) -> IndexArray:
    """The spike lists of a flattened dense raster: fills `starts`, and returns the neurons."""
    places, count, binary = np.empty(len(cells), np.int32), 0, True
    whole = len(cells) - len(cells) % WIDTH
    for first in range(0, whole, WIDTH):
        found = nonzero(load(cells, first))
        while found:
            places[count] = first + lowest_bit(found)
            binary &= cells[places[count]] == 1
            found &= found - 1
            count += 1
    for place in range(whole, len(cells)):
        if cells[place]:
            places[count] = place
            binary &= cells[place] == 1
            count += 1
    if not binary:
        raise InputError(NOT_BINARY)
    neurons, spike = np.empty(count, np.int32), 0
    for step in range(len(starts) - 1):
        while spike < count and places[spike] < (step + 1) * width:
            neurons[spike] = places[spike] - step * width
            spike += 1
        starts[step + 1] = spike
    return neurons


@compiled
def distinct(neurons: IndexArray, width: int) -> IndexArray:
    """`unique(neurons)` without the sort."""
    seen, count = np.zeros(width, np.int32), 0
    for neuron in neurons:
        seen[np.uint32(neuron)] = 1
    for neuron in range(width):
        if seen[neuron]:
            seen[count] = neuron
            count += 1
    return seen[:count]


@compiled
def unpack(events: NDArray[np.int64]) -> NDArray[np.int64]:
    """Two rows: the step and the neuron of each spike in the kernel's `events`."""
    count = 0
    for event in range(len(events)):
        fired = events[event, 2]
        while fired:
            fired &= fired - 1
            count += 1
    spikes, count = np.empty((2, count), np.int64), 0
    for event in range(len(events)):
        fired = events[event, 2]
        while fired:
            spikes[0, count] = events[event, 0]
            spikes[1, count] = events[event, 1] + lowest_bit(fired)
            fired &= fired - 1
            count += 1
    return spikes


def group(
    keys: NDArray[np.int64], values: NDArray[np.int64], groups: int
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """A stable counting sort: where each key's group starts, and the values in that order."""
    starts = np.zeros(groups + 2, np.int64)
    return starts[:-1], _group(keys, values, starts)


@compiled
def _group(
    keys: NDArray[np.int64], values: NDArray[np.int64], starts: NDArray[np.int64]
) -> NDArray[np.int64]:
    for key in keys:
        starts[key + 2] += 1
    for key in range(2, len(starts)):
        starts[key] += starts[key - 1]
    ordered = np.empty(len(values), np.int64)
    for index in range(len(keys)):
        ordered[starts[keys[index] + 1]] = values[index]
        starts[keys[index] + 1] += 1
    return ordered
