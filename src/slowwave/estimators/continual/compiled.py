"""A model's predictions through compiled code, for files large enough to repay loading Numba."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slowwave.core import simd
from slowwave.core.simd import WIDTH, compiled
from slowwave.data.encoders.encoder import InputEncoder
from slowwave.data.encoders.numeric import NumericEncoder
from slowwave.data.records import Records
from slowwave.estimators.continual.model_file import Layer, Model, softmax
from slowwave.estimators.continual.rescaling import REACH

Array = NDArray[Any]

VALUES_PER_CHUNK = 1 << 21
GROUP = 4


class CompiledModel:
    def __init__(self, model: Model) -> None:
        self._encoder = InputEncoder(
            [
                replace(part, interpolate=_interp) if isinstance(part, NumericEncoder) else part
                for part in model.encoder.parts
            ]
        )
        self._rescaling, self._classes = model.rescaling, len(model.labels)
        self._sizes = np.array([model.inputs, *(len(bias) for _, bias in model.layers)])
        self._weights = np.concatenate([_in_groups(layer) for layer in model.layers], None)

    def probabilities(self, records: Records) -> Iterator[Array]:
        """As `Model.in_chunks` gives them in float32."""
        rows = 1 + VALUES_PER_CHUNK // (self._encoder.width + self._classes)
        for start in range(0, len(records), rows):
            part = records.take(slice(start, start + rows))
            inputs = np.zeros((self._encoder.width, len(part) + -len(part) % WIDTH), np.float32)
            self._encoder.encode(part, out=inputs.T[: len(part)])
            scores = np.empty((self._classes, inputs.shape[1]), np.float32)
            _forward(inputs, *self._rescaling, self._weights, self._sizes, scores)
            yield softmax(scores[:, : len(part)]).T


def _in_groups(layer: Layer) -> Array:
    """For each `GROUP` of outputs in turn: their biases, and then each input's weights."""
    matrix = np.pad(np.column_stack(layer[::-1]), [(0, -len(layer[1]) % GROUP), (0, 0)])
    return matrix.reshape(-1, GROUP, matrix.shape[1]).transpose(0, 2, 1)


@compiled
def _interp(x: Array, values: Array, heights: Array) -> Array:
    """`np.interp`, but it passes every knot with many values at once, and so never has to guess."""
    slopes = np.zeros(len(values))
    for knot in range(len(values) - 1):
        slopes[knot] = (heights[knot + 1] - heights[knot]) / (values[knot + 1] - values[knot])
    found = np.zeros(len(x) + WIDTH)
    for row in range(len(x)):
        found[row] = x[row]
    for start in range(0, len(x), WIDTH):
        own = simd.load(found, start)
        result = simd.like(own, heights[0])
        for knot in range(len(values)):
            on_piece = (own - values[knot]) * slopes[knot] + heights[knot]
            result = simd.choose(simd.like(own, values[knot]), own, result, on_piece)
        simd.store(result, found, start)
    return found[: len(x)]


@compiled
def _forward(
    inputs: Array,
    columns: Array,
    centres: Array,
    scales: Array,
    weights: Array,
    sizes: Array,
    scores: Array,
) -> None:
    """From inputs by rows to `scores`, classes by rows. Each lane is a row."""
    room = (max(sizes) + GROUP) * WIDTH
    values, results = simd.aligned(room, np.float32), simd.aligned(room, np.float32)
    active, zero = np.empty(max(sizes), np.intp), simd.spread(np.float32(0))
    low, high = simd.like(zero, -REACH), simd.like(zero, REACH)
    for row in range(0, inputs.shape[1], WIDTH):
        for index in range(len(inputs)):
            simd.store(simd.load(inputs, index * inputs.shape[1] + row), values, index * WIDTH)
        for view, column in enumerate(columns):
            own = (simd.load(values, column * WIDTH) - centres[view]) / scales[view]
            own = simd.choose(own, high, high, simd.choose(own, low, own, low))
            simd.store(own, values, (len(inputs) + view) * WIDTH)
        start = 0
        for layer in range(len(sizes) - 1):
            count = 0
            for index in range(sizes[layer]):
                own = simd.load(values, index * WIDTH)
                if layer:
                    own = simd.choose(own, zero, own, zero)
                    simd.store(own, values, index * WIDTH)
                # Many are 0 in every row, such as idle units and the marks of missing values.
                active[count] = index
                count += simd.nonzero(own) != 0
            for first in range(0, sizes[layer + 1], GROUP):
                _outputs(weights, start, values, active, count, results, first)
                start += (1 + sizes[layer]) * GROUP
            values, results = results, values
        for output in range(len(scores)):
            simd.store(simd.load(values, output * WIDTH), scores, output * scores.shape[1] + row)


@simd.inlined
def _outputs(
    weights: Array, start: int, values: Array, active: Array, count: int, results: Array, first: int
) -> None:
    """Four outputs from `first` on, whose sums stay in registers."""
    a, b = simd.spread(weights[start]), simd.spread(weights[start + 1])
    c, d = simd.spread(weights[start + 2]), simd.spread(weights[start + 3])
    for place in range(count):
        own, at = simd.load(values, active[place] * WIDTH), start + (1 + active[place]) * GROUP
        a = simd.multiply_add(own, simd.spread(weights[np.uintp(at)]), a)
        b = simd.multiply_add(own, simd.spread(weights[np.uintp(at + 1)]), b)
        c = simd.multiply_add(own, simd.spread(weights[np.uintp(at + 2)]), c)
        d = simd.multiply_add(own, simd.spread(weights[np.uintp(at + 3)]), d)
    for offset, total in enumerate((a, b, c, d)):
        simd.store(total, results, (first + offset) * WIDTH)
