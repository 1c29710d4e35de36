"""The engine's array types, and the checks that turn a caller's values into them."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from slowwave.core.errors import InputError

FloatArray = NDArray[np.floating[Any]]
IndexArray = NDArray[np.int32]


def real_array(name: str, values: ArrayLike) -> NDArray[Any]:
    try:
        array = np.asarray(values)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{name} cannot be read as an array: {error}") from error
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold real numbers, not {array.dtype.name} values.")
    return array


def per_layer(name: str, values: Iterable[Any], layers: int | None = None) -> list[Any]:
    try:
        entries = list(values)
    except TypeError:
        raise InputError(f"{name} must be a list with one entry per layer.") from None
    if not entries:
        raise InputError(f"{name} is empty: it needs one entry per layer.")
    if layers is not None and len(entries) != layers:
        raise InputError(f"{name} needs one entry per layer, so {layers}, not {len(entries)}.")
    return entries


def weight_chain(weights: Iterable[ArrayLike]) -> list[NDArray[Any]]:
    """The weights as matrices, each of which takes the outputs of the one before."""
    chain: list[NDArray[Any]] = []
    for index, values in enumerate(per_layer("weights", weights)):
        layer = real_array(f"weights[{index}]", values)
        if layer.ndim != 2 or not layer.size:
            raise InputError(
                f"weights must be a list of outputs x inputs matrices, none of them empty, "
                f"but weights[{index}] has shape {layer.shape}."
            )
        if chain and layer.shape[1] != len(chain[-1]):
            raise InputError(
                f"weights[{index}] takes {layer.shape[1]} inputs, but weights[{index - 1}] has "
                f"{len(chain[-1])} outputs. Each matrix must be outputs x inputs."
            )
        chain.append(layer)
    return chain


def not_finite(name: str) -> InputError:
    return InputError(f"{name} holds NaN or infinite values.")
