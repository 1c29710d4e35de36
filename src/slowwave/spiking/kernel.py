"""The compiled loops of a night.

Nothing feeds back and the neurons of a layer do not interact, so a tile of `WIDTH` neurons can
run through many steps alone, with its weights in cache and its potentials in registers.
"""

import numpy as np
from numba import njit
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from slowwave.spiking.arrays import FloatArray, IndexArray
from slowwave.spiking.lanes import WIDTH, at_least, load, spread, store, zero_within
from slowwave.spiking.rule import GATE_WIDTH

CACHE_LINE = 64
# Left alone, a fading potential sticks at a denormal value, which many CPUs multiply slowly.
FADED = 1e-30


@njit(cache=True, nogil=True)
def run_tile(
    rows: FloatArray,
    potentials: FloatArray,
    starts: IndexArray,
    slots: IndexArray,
    live: IndexArray,
    constants: FloatArray,
    gated: bool,
    events: NDArray[np.int64],
) -> int:
    """Run the neurons whose weights are `rows` through a chunk of steps, in place.

    The inputs that fire at step `t` are `live[slots[starts[t]:starts[t + 1]]]`. Each step at which
    a neuron fires adds `(step, a bit per neuron)` to `events`. Returns the number of events.
    """
    real = rows.dtype.type
    scale, threshold, decay = spread(constants[0]), spread(constants[1]), spread(constants[2])
    inc, dec = constants[3], constants[4]
    columns = _live_columns(rows, live)
    changes = np.empty(rows.shape[1], real)
    for source in range(len(changes)):
        changes[source] = -dec
    count = 0
    v = load(potentials, 0)
    for step in range(len(starts) - 1):
        first, last = np.uint32(starts[step]), np.uint32(starts[step + 1])
        drive = spread(real(0))
        for spike in range(first, last):
            drive = drive + load(columns, slots[spike] * WIDTH)
        v = zero_within(decay * v + scale * drive, spread(real(FADED)))
        fired = at_least(v, threshold)
        if not fired:
            continue

        events[count, 0], events[count, 1] = step, fired
        count += 1
        store(v, potentials, 0)
        for spike in range(first, last):
            changes[live[slots[spike]]] = inc
        while fired:
            neuron = trailing_zeros(fired)
            fired &= fired - 1
            potentials[neuron] = 0
            _learn(rows[neuron], changes, gated)
            for slot in range(len(live)):
                columns[slot * WIDTH + neuron] = rows[neuron, np.uint32(live[slot])]
        for spike in range(first, last):
            changes[live[slots[spike]]] = -dec
        v = load(potentials, 0)
    store(v, potentials, 0)
    return count


@njit(inline="always")
def _live_columns(rows: FloatArray, live: IndexArray) -> FloatArray:
    """`rows[:, live].T`, flat, padded to `WIDTH` neurons and aligned to a cache line."""
    size = len(live) * WIDTH
    memory = np.empty(size + CACHE_LINE, rows.dtype)
    columns = memory[-np.intp(memory.ctypes.data) % CACHE_LINE // rows.itemsize :]
    for block in range(0, len(live), 32):
        slots = range(np.uint32(block), np.uint32(min(block + 32, len(live))))
        for neuron in range(WIDTH):
            for slot in slots:
                weight = rows[neuron, np.uint32(live[slot])] if neuron < len(rows) else 0
                columns[np.uint64(slot * WIDTH + neuron)] = weight
    return columns


@njit(fastmath={"contract"}, error_model="numpy")
def _learn(row: FloatArray, changes: FloatArray, gated: bool) -> None:
    """`row += changes * gate(row)`, in arithmetic that vectorises, as a call to `exp` would not.

    A short series gives `e = exp(x / 256) - 1`, and `e * (e + 2)` doubles its exponent.
    """
    real = row.dtype.type
    for source in range(len(row)):
        freedom = real(1)
        if gated:
            x = min(max(row[source] * real(1 / GATE_WIDTH), real(-40)), real(40)) * real(1 / 256)
            e = real(1 / 24) + x * (real(1 / 120) + x * real(1 / 720))
            e = x * (real(1) + x * (real(1 / 2) + x * (real(1 / 6) + x * e)))
            for _ in range(8):
                e = e * e + (e + e)
            freedom = real(2) / (real(2) + e)
        row[source] += changes[source] * freedom


@njit(cache=True, nogil=True)
def number_live(neurons: IndexArray, width: int) -> tuple[IndexArray, IndexArray]:
    """`unique(neurons, return_inverse=True)` without the sort."""
    slot_of = np.zeros(width, np.int32)
    for neuron in neurons:
        slot_of[np.uint32(neuron)] = 1
    live, count = np.empty(width, np.int32), 0
    for neuron in range(width):
        if slot_of[neuron]:
            live[count], slot_of[neuron] = neuron, count
            count += 1
    slots = np.empty(len(neurons), np.int32)
    for spike in range(len(neurons)):
        slots[spike] = slot_of[np.uint32(neurons[spike])]
    return live[:count], slots


@njit(cache=True, nogil=True)
def merge_tiles(
    events: NDArray[np.int64], counts: NDArray[np.int64], totals: NDArray[np.int64]
) -> tuple[IndexArray, IndexArray]:
    """Every tile's events as one set of spike lists. Adds each neuron's spikes to `totals`."""
    tiles, steps, _ = events.shape
    starts = np.zeros(steps + 2, np.int32)
    for tile in range(tiles):
        for event in range(counts[tile]):
            fired = events[tile, event, 1]
            while fired:
                fired &= fired - 1
                starts[events[tile, event, 0] + 2] += 1
    for step in range(steps):
        starts[step + 2] += starts[step + 1]
    neurons = np.empty(starts[-1], np.int32)
    for tile in range(tiles):
        for event in range(counts[tile]):
            step, fired = events[tile, event, 0], events[tile, event, 1]
            while fired:
                neuron = tile * WIDTH + trailing_zeros(fired)
                fired &= fired - 1
                neurons[starts[step + 1]] = neuron
                starts[step + 1] += 1
                totals[neuron] += 1
    return starts[:-1], neurons
