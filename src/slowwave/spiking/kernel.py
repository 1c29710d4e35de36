"""The compiled loops of a night.

Nothing feeds back and the neurons of a layer do not interact, so a tile of `WIDTH` neurons can
run through many steps alone, with its weights in cache and its potentials in registers.
Indices are cast to unsigned in the hot loops, which spares Numba's check for negative ones.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from slowwave.spiking.arrays import FloatArray, IndexArray
from slowwave.spiking.rule import GATE_WIDTH
from slowwave.spiking.simd import (
    BLOCK,
    WIDTH,
    at_least,
    compiled,
    load,
    lowest_bit,
    spread,
    store,
    transpose,
    zero_within,
)

CACHE_LINE = 64
# Left alone, a fading potential sticks at a denormal value, which many CPUs multiply slowly.
FADED = 1e-30


@compiled
def run_tile(
    rows: FloatArray,
    potentials: FloatArray,
    starts: NDArray[np.int64],
    sources: IndexArray,
    live: IndexArray,
    constants: FloatArray,
    gated: bool,
    first: int,
) -> NDArray[np.int64]:
    """Run the neurons whose weights are `rows` through a chunk of steps, in place.

    `starts` and `sources` are the input's spike lists, and `live` holds the inputs among them.
    Returns a row `(step, first, a bit per neuron)` for each step at which a neuron fires, where
    `first` is the number of the tile's first neuron.
    """
    real = rows.dtype.type
    scale, threshold, decay = spread(constants[0]), spread(constants[1]), spread(constants[2])
    inc, dec, faded = constants[3], constants[4], spread(real(FADED))
    columns = _blank_columns(rows, live)
    _mirror(rows, columns, live, -1)
    changes = np.empty(rows.shape[1], real)
    for source in range(len(changes)):
        changes[source] = -dec
    events, count = np.empty((len(starts), 3), np.int64), 0
    v = load(potentials, 0)
    for step in range(len(starts) - 1):
        spikes = range(np.uint32(starts[step]), np.uint32(starts[step + 1]))
        v = decay * v
        if starts[step] == starts[step + 1] and step % 16:
            continue  # With no input nothing can fire, and what has faded can be zeroed later.
        drive = spread(real(0))
        for spike in spikes:
            drive = drive + load(columns, sources[spike] * WIDTH)
        v = zero_within(v, faded) + scale * drive
        fired = at_least(v, threshold)
        if not fired:
            continue

        events[count, 0], events[count, 1], events[count, 2] = step, first, fired
        count += 1
        store(v, potentials, 0)
        for spike in spikes:
            changes[sources[spike]] = inc
        waiting = fired
        while waiting:
            neuron = lowest_bit(waiting)
            waiting &= waiting - 1
            potentials[neuron] = 0
            _learn(rows[neuron], changes, gated)
        _mirror(rows, columns, live, fired)
        for spike in spikes:
            changes[sources[spike]] = -dec
        v = load(potentials, 0)
    store(zero_within(v, faded), potentials, 0)
    return events[:count].copy()


@njit(inline="always")
def _blank_columns(rows: FloatArray, live: IndexArray) -> FloatArray:
    """Room for `rows.T`: flat, aligned to a cache line, and padded with zeros to `WIDTH`."""
    memory = np.empty(rows.shape[1] * WIDTH + CACHE_LINE, rows.dtype)
    columns = memory[-np.intp(memory.ctypes.data) % CACHE_LINE // rows.itemsize :]
    if len(rows) < WIDTH:
        for source in live:
            store(spread(rows.dtype.type(0)), columns, source * WIDTH)
    return columns


@njit(nogil=True)
def _mirror(rows: FloatArray, columns: FloatArray, live: IndexArray, stale: int) -> None:
    """Copy the rows whose bit is set in `stale` into `columns`, at least at the `live` inputs."""
    neurons, inputs = rows.shape
    for top in range(0, neurons, BLOCK):
        bits = (stale >> top) & ((1 << min(BLOCK, neurons - top)) - 1)
        several = bits & (bits - 1)
        if several and neurons >= BLOCK and inputs >= BLOCK:
            # A square that would cross an edge moves back, and overlaps the one before.
            top, done = min(top, neurons - BLOCK), 0
            for source in live:
                if source >= done:
                    left = min(source, inputs - BLOCK)
                    transpose(rows, top * inputs + left, inputs, columns, left * WIDTH + top)
                    done = left + BLOCK
            continue
        while bits:
            neuron = top + lowest_bit(bits)
            bits &= bits - 1
            for source in live:
                columns[np.uint64(source * WIDTH + neuron)] = rows[neuron, np.uint64(source)]


@njit(fastmath={"contract"}, error_model="numpy")
def _learn(row: FloatArray, changes: FloatArray, gated: bool) -> None:
    """`row += changes * gate(row)`, in arithmetic that vectorises, as a call to `exp` would not.

    A short series gives `e = exp(x) - 1` for a small `x`, and `e * (e + 2)` doubles that `x`.
    """
    real = row.dtype.type
    doublings = np.finfo(real).bits // 8
    for source in range(len(row)):
        freedom = real(1)
        if gated:
            x = min(max(row[source] * real(1 / GATE_WIDTH), real(-40)), real(40))
            x *= real(1 / (1 << doublings))
            e = real(1 / 24) + x * (real(1 / 120) + x * real(1 / 720))
            e = x * (real(1) + x * (real(1 / 2) + x * (real(1 / 6) + x * e)))
            for _ in range(doublings):
                e = e * e + (e + e)
            freedom = real(2) / (real(2) + e)
        row[source] += changes[source] * freedom
