"""The compiled loops of a night.

Nothing feeds back and the neurons of a layer do not interact, so a tile of `WIDTH` neurons can
run through many steps alone, with its weights in cache and its potentials in registers.
Indices are cast to unsigned in the hot loops, which spares Numba's check for negative ones.
"""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from slowwave.core.simd import (
    BLOCK,
    WIDTH,
    aligned,
    at_least,
    choose,
    compiled,
    like,
    load,
    lowest_bit,
    magnitude,
    multiply_add,
    spread,
    store,
    transpose,
)
from slowwave.spiking.arrays import FloatArray, IndexArray
from slowwave.spiking.rule import GATE_WIDTH

# Left alone, a fading potential sticks at a denormal value, which many CPUs multiply slowly.
FADED = 1e-30
# Mirroring a whole tile costs about as much as reading this many weights for each live input.
MIRROR_COST = 6


@compiled
def run_tiles(
    given: FloatArray,
    weights: FloatArray,
    potentials: FloatArray,
    starts: NDArray[np.int64],
    sources: IndexArray,
    live: IndexArray,
    constants: FloatArray,
    gated: bool,
    first: int,
    last: int,
) -> NDArray[np.int64]:
    """Run the neurons `first:last` of a layer through a chunk of steps, in place.

    Unless `given` is empty, each tile of `weights` is first copied from it, and so is in cache.
    `starts` and `sources` are the input's spike lists, and `live` holds the inputs among them.
    Returns a row `(step, first neuron, a bit per neuron)` for each step at which a tile fires.
    """
    columns = aligned(weights.shape[1] * WIDTH, weights.dtype)
    events = np.empty((len(starts) * ((last - first) // WIDTH + 1), 3), np.int64)
    count = 0
    for top in range(first, last, WIDTH):
        rows, levels = weights[top : top + WIDTH], potentials[top // WIDTH]
        if len(given) and not _copy_finite(given[top : top + WIDTH].ravel(), rows.ravel()):
            raise FloatingPointError
        spikes = starts, sources, live
        added = _run_tile(rows, columns, levels, *spikes, constants, gated, events[count:])
        for event in range(count, count + added):
            events[event, 1] = top
        count += added
    return events[:count].copy()


@njit(nogil=True)
def _copy_finite(source: FloatArray, target: FloatArray) -> bool:
    finite = True
    for index in range(len(source)):
        target[index] = source[index]
        finite &= abs(source[index]) < source.dtype.type(np.inf)
    return finite


@njit(nogil=True)
def _run_tile(
    rows: FloatArray,
    columns: FloatArray,
    potentials: FloatArray,
    starts: NDArray[np.int64],
    sources: IndexArray,
    live: IndexArray,
    constants: FloatArray,
    gated: bool,
    events: NDArray[np.int64],
) -> int:
    """Learning changes `rows`, and a step adds up `columns`, which mirror them.

    A neuron that has fired is stale in the mirror, and is summed from its row. It may well fire
    again soon, so the mirror is mended only once those sums have cost as much as mending would.
    Its first such sum is made `ahead`, while learning has its row in the nearest cache.
    """
    real = rows.dtype.type
    scale, threshold, decay = spread(constants[0]), spread(constants[1]), spread(constants[2])
    inc, dec = constants[3], constants[4]
    if len(rows) < WIDTH:
        for source in live:
            store(spread(real(0)), columns, source * WIDTH)
    _mirror(rows, columns, live, -1)
    changes, spare = aligned(rows.shape[1] + WIDTH, rows.dtype), aligned(WIDTH, rows.dtype)
    changes[:], spare[:] = -dec, 0
    ahead = np.empty(WIDTH, real)
    count = stale = summed = reads = 0
    v = load(potentials, 0)
    for step in range(len(starts) - 1):
        spikes = range(np.uint32(starts[step]), np.uint32(starts[step + 1]))
        v = decay * v
        if starts[step] == starts[step + 1] and step % 16:
            summed = 0
            continue  # With no input nothing can fire, and what has faded can be zeroed later.
        drive = spread(real(0))
        for spike in spikes:
            drive = drive + load(columns, sources[spike] * WIDTH)
        if stale:
            store(drive, spare, 0)
            waiting, neurons = stale & ~summed, 0
            while waiting:
                spare[lowest_bit(waiting)] = _sum(rows, lowest_bit(waiting), starts, sources, step)
                waiting &= waiting - 1
                neurons += 1
            while summed:
                spare[lowest_bit(summed)] = ahead[lowest_bit(summed)]
                summed &= summed - 1
            drive = load(spare, 0)
            reads += neurons * (1 + len(spikes))
            if reads > len(live) * min(neurons, MIRROR_COST):
                _mirror(rows, columns, live, stale)
                stale = reads = 0
        v = _unless_faded(v) + scale * drive
        fired = at_least(v, threshold)
        if not fired:
            continue

        events[count, 0], events[count, 2] = step, fired
        count += 1
        if not fired & ~stale:
            reads = 0  # All were stale already, so mending would have been in vain.
        stale, summed = stale | fired, fired
        store(v, potentials, 0)
        for spike in spikes:
            changes[sources[spike]] = inc
        while fired:
            neuron = lowest_bit(fired)
            potentials[neuron] = 0
            _learn(rows, neuron, changes, gated, spare)
            if step + 2 < len(starts):
                ahead[neuron] = _sum(rows, neuron, starts, sources, step + 1)
            fired &= fired - 1
        for spike in spikes:
            changes[sources[spike]] = -dec
        v = load(potentials, 0)
    store(_unless_faded(v), potentials, 0)
    return count


@njit(nogil=True, forceinline=True)
def _sum(
    rows: FloatArray, neuron: int, starts: NDArray[np.int64], sources: IndexArray, step: int
) -> Any:
    total = rows.dtype.type(0)
    for spike in range(np.uint32(starts[step]), np.uint32(starts[step + 1])):
        total += rows[np.uint64(neuron), np.uint32(sources[spike])]
    return total


@njit(nogil=True, forceinline=True)
def _unless_faded(v: Any) -> Any:
    return choose(like(v, FADED), magnitude(v), like(v, 0), v)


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


@njit(nogil=True, forceinline=True)
def _learn(
    rows: FloatArray, neuron: int, changes: FloatArray, gated: bool, end: FloatArray
) -> None:
    """`rows[neuron] += changes * gate(rows[neuron])`. The row's ragged end goes through `end`."""
    inputs = rows.shape[1]
    whole, first = inputs - inputs % WIDTH, neuron * inputs
    for lane in range(inputs - whole):
        end[lane] = rows[np.uint64(neuron), np.uint64(whole + lane)]
    for source in range(0, whole, WIDTH):
        store(_changed(rows, first + source, load(changes, source), gated), rows, first + source)
    if whole < inputs:
        store(_changed(end, 0, load(changes, whole), gated), end, 0)
    for lane in range(inputs - whole):
        rows[np.uint64(neuron), np.uint64(whole + lane)] = end[lane]


@njit(nogil=True, forceinline=True)
def _changed(weights: FloatArray, place: int, change: Any, gated: bool) -> Any:
    """The gate is `1 - tanh(x / 2)`, in arithmetic that vectorises, as a call to `exp` would not.

    `p / q` is the continued fraction of tanh for a part of that angle, which is then doubled.
    """
    weight = load(weights, place)
    if not gated:
        return weight + change
    # Beyond `limit`, the gate is 0 or 2 to rounding.
    doublings, limit = (0, 20) if weights.itemsize == 4 else (3, 40)
    zero, most = like(weight, 0), like(weight, limit * GATE_WIDTH)
    size = magnitude(weight)
    # The angle is `y * unit`. The coefficients take in `unit`, which spares a multiplication.
    y, unit = choose(size, most, most, size), 1 / (GATE_WIDTH * (4 << doublings))
    z, square = y * y, unit * unit
    p = multiply_add(z + 378 / square, z, like(z, 17325 / square**2))
    p = y * multiply_add(p, z, like(z, 135135 / square**3))
    q = multiply_add(z, like(z, 28 / unit), like(z, 3150 / unit / square))
    q = multiply_add(q, z, like(z, 62370 / unit / square**2))
    q = multiply_add(q, z, like(z, 135135 / unit / square**3))
    for _ in range(doublings):
        p, q = (p + p) * q, multiply_add(p, p, q * q)
    gate = (q - p) * (q - p) / multiply_add(p, p, q * q)
    return multiply_add(change, choose(weight, zero, gate, 2 - gate), weight)
