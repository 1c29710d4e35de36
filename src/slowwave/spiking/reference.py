"""The rule in plain NumPy, one step at a time: slow, easy to read, and the kernel's yardstick."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csc_array

from slowwave.spiking.arrays import FloatArray
from slowwave.spiking.engine import Night
from slowwave.spiking.inputs import InputSpikes, finite_copies, read_spikes, starting_state
from slowwave.spiking.rule import Rule, gate


@dataclass(frozen=True, eq=False)
class LayerStep:
    """What one layer did in one step. Later steps leave these arrays alone."""

    pre: NDArray[np.bool_]
    charged: FloatArray
    """The potentials that were compared with the threshold."""
    fired: NDArray[np.bool_]
    potentials: FloatArray
    weights: FloatArray


def step(
    weights: FloatArray, potentials: FloatArray, pre: NDArray[np.bool_], rule: Rule, layer: int = 0
) -> LayerStep:
    """One step of one layer: charge, fire, and change the rows of the neurons that fired."""
    charged = rule.decay * potentials + rule.scales[layer] * (weights @ pre)
    fired = charged >= rule.thresholds[layer]
    if fired.any():
        freedom = gate(weights[fired]) if rule.gated else 1
        weights = weights.copy()
        weights[fired] += np.where(pre, rule.inc, -rule.dec) * freedom
    return LayerStep(pre, charged, fired, np.where(fired, 0, charged), weights)


def steps(
    weights: Iterable[ArrayLike],
    input_spikes: InputSpikes,
    rule: Rule,
    *,
    potentials: Iterable[ArrayLike] | None = None,
) -> Iterator[list[LayerStep]]:
    """Yield a record of every layer at every step. The arguments are those of `night`.

    >>> rule = Rule(scales=[1], thresholds=[1], decay=0.5, inc=0.1, dec=0.1)
    >>> [float(layer.charged[0]) for (layer,) in steps([[[0.75]]], [[1], [1], [0]], rule)]
    [0.75, 1.125, 0.0]
    """
    matrices, levels = _copied_state(weights, rule, potentials)
    inputs = matrices[0].shape[1]
    for chunk in read_spikes(input_spikes, inputs, length=1024):
        for pre in chunk.raster(inputs).toarray():
            records = []
            for layer in range(len(matrices)):
                record = step(matrices[layer], levels[layer], pre, rule, layer)
                matrices[layer], levels[layer], pre = (
                    record.weights,
                    record.potentials,
                    record.fired,
                )
                records.append(record)
            yield records


def reference_night(
    weights: Iterable[ArrayLike],
    input_spikes: InputSpikes,
    rule: Rule,
    *,
    potentials: Iterable[ArrayLike] | None = None,
) -> Night:
    """What `night` computes, by way of `steps`."""
    matrices, levels = _copied_state(weights, rule, potentials)
    fired: list[list[NDArray[np.bool_]]] = [[] for _ in matrices]
    for records in steps(matrices, input_spikes, rule, potentials=levels):
        for layer, record in enumerate(records):
            matrices[layer], levels[layer] = record.weights, record.potentials
            fired[layer].append(record.fired)
    rasters = [
        np.array(rows, bool).reshape(-1, len(matrix))
        for rows, matrix in zip(fired, matrices, strict=True)
    ]
    counts = [raster.sum(axis=0) for raster in rasters]
    return Night(matrices, [csc_array(raster) for raster in rasters], levels, counts)


def _copied_state(
    weights: Iterable[ArrayLike], rule: Rule, potentials: Iterable[ArrayLike] | None
) -> tuple[list[FloatArray], list[FloatArray]]:
    matrices, levels = starting_state(weights, rule, potentials)
    return finite_copies("weights", matrices, matrices[0].dtype), levels
