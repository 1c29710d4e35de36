"""Check the arguments of a night, convert its state, and read its input in chunks of steps."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray
from scipy.sparse import csr_array, issparse, sparray, spmatrix

from slowwave.core.errors import InputError
from slowwave.core.threads import ALONE, Team
from slowwave.spiking.arrays import (
    FloatArray,
    IndexArray,
    not_finite,
    per_layer,
    real_array,
    weight_chain,
)
from slowwave.spiking.rule import Rule
from slowwave.spiking.spikes import NOT_BINARY, SpikeLists, in_blocks, scan, spans
from slowwave.spiking.stimulus import Stimulus

InputSpikes: TypeAlias = "ArrayLike | sparray[Any, Any] | spmatrix[Any] | Stimulus"


def starting_state(
    weights: Iterable[ArrayLike], rule: Rule, potentials: Iterable[ArrayLike] | None
) -> tuple[list[FloatArray], list[FloatArray]]:
    """The weights and potentials: in float32 if that holds the weights, else in float64.

    The weights may be the caller's own arrays. Whoever copies them checks that they are finite.
    """
    chain = weight_chain(weights)
    if not isinstance(rule, Rule):
        raise InputError(f"rule must be a Rule, not {type(rule).__name__}.")
    per_layer("rule.scales", rule.scales, len(chain))
    real = np.float32 if np.result_type(np.float32, *chain) == np.float32 else np.float64
    levels: list[FloatArray] = [np.zeros(len(layer), real) for layer in chain]
    if potentials is not None:
        levels = finite_copies("potentials", _potentials(potentials, chain), real)
    return [np.require(layer, real, ["C", "A", "W"]) for layer in chain], levels


def finite_copies(name: str, arrays: list[NDArray[Any]], real: DTypeLike) -> list[FloatArray]:
    copies = [array.astype(real) for array in arrays]
    for index, copy in enumerate(copies):
        if not np.isfinite(copy).all():
            raise not_finite(f"{name}[{index}]")
    return copies


def _potentials(given: Iterable[ArrayLike], chain: list[NDArray[Any]]) -> list[NDArray[Any]]:
    levels = []
    for index, values in enumerate(per_layer("potentials", given, len(chain))):
        levels.append(real_array(f"potentials[{index}]", values))
        if levels[-1].shape != chain[index].shape[:1]:
            raise InputError(
                f"potentials[{index}] has shape {levels[-1].shape}, "
                f"but weights[{index}] has {len(chain[index])} outputs."
            )
    return levels


def read_spikes(
    input_spikes: InputSpikes, inputs: int, length: int, team: Team = ALONE
) -> Iterator[SpikeLists]:
    """Check all of `input_spikes`, then yield at least one chunk of up to `length` steps."""
    source: Any = input_spikes
    if not (isinstance(source, Stimulus) or issparse(source)):
        source = real_array("input_spikes", source)
    if len(source.shape) != 2 or source.shape[1] != inputs:
        raise InputError(
            f"input_spikes must be steps x {inputs}, as weights[0] takes {inputs} inputs, "
            f"but its shape is {source.shape}."
        )
    chunks = spans(range(source.shape[0]), length)
    if isinstance(source, Stimulus):
        yield from (source.draw(span, team) for span in chunks)
        return
    starts, neurons = _from_sparse(source) if issparse(source) else _from_dense(source, team)
    for span in chunks:
        marks = starts[span.start : span.stop + 1]
        fired = np.require(neurons[marks[0] : marks[-1]], np.int32, ["C", "W"])
        yield SpikeLists((marks - marks[0]).astype(np.int64), fired)


def _from_sparse(source: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    raster = csr_array(source)
    if not (raster.has_canonical_format and (raster.data == 1).all()):
        raster = raster.copy()
        raster.sum_duplicates()
        raster.eliminate_zeros()
        if (raster.data != 1).any():
            raise InputError(NOT_BINARY)
    # SciPy does not check this when it builds an array, and the kernel checks no bounds.
    if raster.nnz and not 0 <= raster.indices.min() <= raster.indices.max() < raster.shape[1]:
        raise InputError("input_spikes is damaged: it has column indices outside its shape.")
    return raster.indptr, raster.indices


def _from_dense(raster: NDArray[Any], team: Team) -> SpikeLists:
    steps, width = raster.shape

    def scan_block(span: range, starts: NDArray[np.int64]) -> IndexArray:
        cells = raster[span.start : span.stop].ravel()
        if cells.dtype == bool:
            cells = cells.view(np.uint8)
        elif cells.dtype not in (np.uint8, np.int64, np.float32, np.float64):
            cells = cells.astype(np.float64)
        return scan(cells, width, starts)

    return in_blocks(scan_block, range(steps), width, team)
