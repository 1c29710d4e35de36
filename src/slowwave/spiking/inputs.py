"""Check the arguments of a night, and read its input a chunk of steps at a time."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array, issparse, sparray, spmatrix

from slowwave.errors import InputError
from slowwave.spiking.arrays import (
    FloatArray,
    SpikeLists,
    not_finite,
    per_layer,
    real_array,
    weight_chain,
)
from slowwave.spiking.rule import Rule
from slowwave.spiking.stimulus import Stimulus

InputSpikes: TypeAlias = "ArrayLike | sparray | spmatrix | Stimulus"


def starting_state(
    weights: Iterable[ArrayLike], rule: Rule, potentials: Iterable[ArrayLike] | None
) -> tuple[list[FloatArray], list[FloatArray]]:
    """Copies of the weights and potentials: in float32 if that holds them, else in float64."""
    chain = weight_chain(weights)
    if not isinstance(rule, Rule):
        raise InputError(f"rule must be a Rule, not {type(rule).__name__}.")
    per_layer("rule.scales", rule.scales, len(chain))
    real = np.float32 if np.result_type(np.float32, *chain) == np.float32 else np.float64
    if potentials is None:
        potentials = [np.zeros(len(layer)) for layer in chain]
    layers, levels = [], []
    for index, values in enumerate(per_layer("potentials", potentials, len(chain))):
        level = real_array(f"potentials[{index}]", values)
        if level.shape != chain[index].shape[:1]:
            raise InputError(
                f"potentials[{index}] has shape {level.shape}, "
                f"but weights[{index}] has {len(chain[index])} outputs."
            )
        layers.append(_finite_copy(f"weights[{index}]", chain[index], real))
        levels.append(_finite_copy(f"potentials[{index}]", level, real))
    return layers, levels


def _finite_copy(name, values, real):
    copy = np.array(values, real, order="C")
    if not np.isfinite(copy).all():
        raise not_finite(name)
    return copy


def chunks(input_spikes: InputSpikes, inputs: int, length: int) -> Iterator[SpikeLists]:
    """Check all of `input_spikes` now, and yield at least one chunk of up to `length` steps."""
    source = input_spikes
    if not (isinstance(source, Stimulus) or issparse(source)):
        source = real_array("input_spikes", source)
    if len(source.shape) != 2 or source.shape[1] != inputs:
        raise InputError(
            f"input_spikes must be steps x {inputs}, as weights[0] takes {inputs} inputs, "
            f"but its shape is {source.shape}."
        )
    firsts = range(0, max(source.shape[0], 1), length)
    if isinstance(source, Stimulus):
        return (source.spike_lists(first, first + length) for first in firsts)
    source = csr_array(source, copy=True)
    source.sum_duplicates()
    source.eliminate_zeros()
    if (source.data != 1).any():
        raise InputError("input_spikes must hold only 0 and 1.")
    parts = (source[first : first + length] for first in firsts)
    return (SpikeLists(p.indptr.astype(np.int32), p.indices.astype(np.int32)) for p in parts)
