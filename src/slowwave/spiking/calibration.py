"""Scales that carry a trained network's range of activations over to spikes."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from slowwave.core.checks import number
from slowwave.core.errors import InputError
from slowwave.spiking.arrays import not_finite, per_layer, weight_chain


def calibrate(
    weights: Iterable[ArrayLike], peak_activations: Iterable[float], gain: float
) -> tuple[float, ...]:
    """One scale per layer, from each layer's largest activation on waking data.

    With `previous = 1`, for each layer: `peak = max(largest weight, largest activation)`,
    `factor = peak / previous`, `scale = gain / factor`, `previous = factor`. The last step
    follows the authors' program, which carries the factor forward and not the peak.

    >>> calibrate([[[0.5, -1.0]], [[0.25]]], peak_activations=[2.0, 8.0], gain=10)
    (5.0, 2.5)
    """
    layers = weight_chain(weights)
    activations = per_layer("peak_activations", peak_activations, len(layers))
    gain = number("gain", gain, least=0)
    scales, previous = [], 1.0
    for index, (layer, activation) in enumerate(zip(layers, activations, strict=True)):
        largest = float(layer.max())
        if not np.isfinite(largest):
            raise not_finite(f"weights[{index}]")
        peak = max(largest, number(f"peak_activations[{index}]", activation))
        if peak <= 0:
            raise InputError(
                f"Layer {index} cannot be calibrated: neither weights[{index}] nor "
                f"peak_activations[{index}] has a value above 0."
            )
        previous = peak / previous
        scales.append(gain / previous)
    return tuple(scales)
