"""The compiled loop that makes all of one layer's updates on one batch, on a processor.

The batch, the weights and Adam's state stay in cache from the first update to the last. A vector
holds `WIDTH` rows of the batch, or `WIDTH` of a neuron's weights. The operands of products are
*words*: floats, or integers that each pack two bfloat16.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from slowwave.core.simd import (
    WIDTH,
    aligned,
    compiled,
    like,
    load,
    multiply_add,
    reciprocal,
    reciprocal_root,
    spread,
    store,
    store_rounded,
)
from slowwave.forward_forward.stack.formula import Formula, evaluate, slots_for
from slowwave.forward_forward.stack.layer import BETA1, BETA2, EPSILON

NEURONS_AT_ONCE = 4
TINY = 1e-37  # Keeps the root of 0 from being 0 times infinity.

Array = NDArray[Any]


class AdamState(NamedTuple):
    """Neurons x inputs, padded to multiples of `NEURONS_AT_ONCE` and of `WIDTH`."""

    weights: Array
    means: Array
    squares: Array
    grad_scales: Array


@compiled
def learn(
    batch: Array,
    word: Array,
    adam: AdamState,
    factors: Array,
    activation: Formula,
    loss: Formula,
    context: Array,
    activity: Array,
    goodness: Array,
) -> None:
    """One update for each row of `factors`, which holds Adam's rate and its second correction.

    `batch` is sides x rows x inputs, with bfloat16 as its bits, and `word` has the words' type.
    `activation` gives the activity and its slope. `loss` takes each side's goodness and mean
    activity, then `context`, and gives its gradients by the former.
    Fills `activity` (sides x rows x neurons) as it is after the last update, and `goodness`
    (sides) as it was before it.
    """
    real = adam.weights.dtype
    sides, rows, width = activity.shape
    neurons, columns = adam.weights.shape
    tiles = -(-rows // WIDTH)
    length, packing = sides * tiles * WIDTH, word.itemsize // batch.itemsize
    by_input, by_row = _tiled(batch, length, columns, word)
    weights = aligned(neurons * columns // packing, word.dtype)
    grads = aligned(neurons * length // packing, word.dtype)
    for start in range(0, neurons * columns, WIDTH):
        store_rounded(load(adam.weights, start), weights, start)
    grads[:] = 0
    values, slopes = aligned(neurons * length, real), aligned(neurons * length, real)
    sums = aligned(2 * length, real)
    activation_slots, loss_slots = slots_for(activation, real), slots_for(loss, real)
    for index in range(len(context)):
        store(spread(context[index]), loss_slots, (2 * sides + index) * WIDTH)

    for repeat in range(len(factors) + 1):
        _drive(weights, by_input, neurons, batch.shape[2] // packing, values)
        _activate(activation, activation_slots, values, slopes, sums, width)
        if repeat == len(factors):
            break
        _differentiate(loss, loss_slots, sums, rows, width, goodness)
        for start in range(0, length, WIDTH):
            by_square, by_activity = load(sums, start), load(sums, length + start)
            for place in range(start, width * length, length):
                grad = multiply_add(load(values, place), by_square, by_activity)
                store_rounded(grad * load(slopes, place), grads, place)
        _step(grads, by_row, adam, factors[repeat, 0], factors[repeat, 1], weights)

    for side in range(sides):
        for row in range(rows):
            for neuron in range(width):
                activity[side, row, neuron] = values[neuron * length + side * tiles * WIDTH + row]


@njit(nogil=True)
def _tiled(batch: Array, length: int, columns: int, word: Array) -> tuple[Array, Array]:
    """The batch as each product reads it: tiles x words x `WIDTH`, of rows and of inputs."""
    sides, rows, inputs = batch.shape
    packing = word.itemsize // batch.itemsize
    padded = np.zeros((length, columns), batch.dtype)
    for side in range(sides):
        for row in range(rows):
            source, target = batch[side, row], padded[side * length // sides + row]
            for column in range(inputs):
                target[column] = source[column]
    words = padded.view(word.dtype)
    by_input = aligned(words.size, word.dtype).reshape(length // WIDTH, -1, WIDTH)
    for tile in range(len(by_input)):
        for index in range(inputs // packing):
            for lane in range(WIDTH):
                by_input[tile, index, lane] = words[tile * WIDTH + lane, index]
    by_row = aligned(words.size, word.dtype).reshape(columns // WIDTH, -1, WIDTH)
    halves = by_row.view(batch.dtype)
    for tile in range(len(by_row)):
        for index in range(length // packing):
            for lane in range(WIDTH):
                for half in range(packing):
                    value = padded[index * packing + half, tile * WIDTH + lane]
                    halves[tile, index, lane * packing + half] = value
    return by_input, by_row


@njit(nogil=True, forceinline=True)
def _products(left: Array, first: int, right: Array, tile: int, depth: int, zero: Any) -> Any:
    """Rows `first` to `first + 3` of the flat matrix `left`, times one tile of `right`."""
    stride = np.uint64(right.shape[1])
    a = b = c = d = zero
    for index in range(depth):
        lanes = load(right, (tile * right.shape[1] + index) * WIDTH)
        place = np.uint64(first) * stride + np.uint64(index)
        a = multiply_add(lanes, spread(left[place]), a)
        b = multiply_add(lanes, spread(left[place + stride]), b)
        c = multiply_add(lanes, spread(left[place + stride + stride]), c)
        d = multiply_add(lanes, spread(left[place + stride + stride + stride]), d)
    return a, b, c, d


@njit(nogil=True)
def _drive(weights: Array, by_input: Array, neurons: int, depth: int, values: Array) -> None:
    length, zero = len(by_input) * WIDTH, like(load(values, 0), 0)
    for tile in range(len(by_input)):
        for first in range(0, neurons, NEURONS_AT_ONCE):
            a, b, c, d = _products(weights, first, by_input, tile, depth, zero)
            place = first * length + tile * WIDTH
            store(a, values, place)
            store(b, values, place + length)
            store(c, values, place + 2 * length)
            store(d, values, place + 3 * length)


@njit(nogil=True)
def _activate(
    activation: Formula, slots: Array, values: Array, slopes: Array, sums: Array, width: int
) -> None:
    """Turn drives into activities. `sums` gets each row's goodness, then its mean activity."""
    length, code = len(sums) // 2, activation.code
    value_slot, slope_slot = activation.results[0] * WIDTH, activation.results[1] * WIDTH
    for start in range(0, length, WIDTH):
        squares = total = like(load(sums, 0), 0)
        for place in range(start, width * length, length):
            store(load(values, place), slots, 0)
            evaluate(code, slots)
            value = load(slots, value_slot)
            store(value, values, place)
            store(load(slots, slope_slot), slopes, place)
            squares, total = multiply_add(value, value, squares), total + value
        store(squares / width, sums, start)
        store(total / width, sums, length + start)


@njit(nogil=True, error_model="numpy")
def _differentiate(
    loss: Formula, slots: Array, sums: Array, rows: int, width: int, goodness: Array
) -> None:
    """Turn `sums` into `p` and `q`, such that an activity `a` has the gradient `p * a + q`."""
    sides = len(goodness)
    span = len(sums) // (2 * sides)
    for side in range(sides):
        goodness[side] = _mean(sums, side * span, rows)
        mean = _mean(sums, (sides + side) * span, rows)
        store(like(load(sums, 0), mean), slots, (sides + side) * WIDTH)
    for start in range(0, span, WIDTH):
        for side in range(sides):
            store(load(sums, side * span + start), slots, side * WIDTH)
        evaluate(loss.code, slots)
        for index in range(2 * sides):
            share = (2 if index < sides else 1) / (rows * width)
            store(load(slots, loss.results[index] * WIDTH) * share, sums, index * span + start)
    # The mean activity is that of the whole batch, so every row's loss pulls on every row.
    for first in range(sides * span, 2 * sides * span, span):
        pull = like(load(sums, 0), _mean(sums, first, rows))
        for start in range(first, first + span, WIDTH):
            store(pull, sums, start)


@njit(nogil=True, fastmath={"reassoc"}, error_model="numpy", forceinline=True)
def _mean(values: Array, start: int, count: int) -> Any:
    total = values.dtype.type(0)
    for index in range(count):
        total += values[np.uint64(start + index)]
    return total / count


@njit(nogil=True)
def _step(
    grads: Array, by_row: Array, adam: AdamState, rate: float, correction: float, rounded: Array
) -> None:
    neurons, columns = adam.weights.shape
    zero = like(load(adam.weights, 0), 0)
    for tile in range(len(by_row)):
        scales = load(adam.grad_scales, tile * WIDTH)
        for first in range(0, neurons, NEURONS_AT_ONCE):
            a, b, c, d = _products(grads, first, by_row, tile, by_row.shape[1], zero)
            place = first * columns + tile * WIDTH
            _adam(a * scales, adam, place, rate, correction, rounded)
            _adam(b * scales, adam, place + columns, rate, correction, rounded)
            _adam(c * scales, adam, place + 2 * columns, rate, correction, rounded)
            _adam(d * scales, adam, place + 3 * columns, rate, correction, rounded)


@njit(nogil=True, forceinline=True)
def _adam(
    grad: Any, adam: AdamState, place: int, rate: float, correction: float, rounded: Array
) -> None:
    mean = multiply_add(load(adam.means, place), like(grad, BETA1), grad * (1 - BETA1))
    square = multiply_add(load(adam.squares, place), like(grad, BETA2), grad * grad * (1 - BETA2))
    size = square * reciprocal_root(square + TINY, rounded)
    size = multiply_add(size, like(grad, correction), like(grad, EPSILON))
    weight = multiply_add(mean * -rate, reciprocal(size, rounded), load(adam.weights, place))
    store(mean, adam.means, place)
    store(square, adam.squares, place)
    store(weight, adam.weights, place)
    store_rounded(weight, rounded, place)
