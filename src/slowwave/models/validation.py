"""What a user's model and its data must be like, with the remedy for each fault."""

from collections.abc import Iterable, Mapping

import torch
from torch import Tensor

from slowwave.core.errors import InputError

AT_HINT = "Name a layer that takes one vector for each sample, as in Memory(at='classifier')."
LARGEST_VALUE = 1e30


def check_labels(labels: Tensor, outputs: int) -> None:
    lowest, highest = int(labels.min()), int(labels.max())
    if lowest < 0:
        raise InputError(f"Label {lowest} is outside the output layer: labels count from 0.")
    if highest >= outputs:
        raise InputError(
            f"Label {highest} is outside the output layer, which has {outputs} outputs. "
            f"Labels count from 0; slowwave.grow_output(model, {highest + 1}) adds outputs."
        )


def check_trainable(parameters: Mapping[str, Tensor]) -> None:
    if not parameters:
        raise InputError("Every parameter that a night could change is frozen.")
    if not all_finite(parameters.values()):
        raise InputError("The model's weights have a NaN or an infinity. Did its training diverge?")


def check_shape(samples: Tensor, shape: list[int], at: str | None) -> None:
    if list(samples.shape[1:]) != shape:
        raise InputError(
            f"The memory was made for samples of shape {tuple(shape)}, and these have "
            f"shape {tuple(samples.shape[1:])}. {AT_HINT if at else ''}".strip()
        )


def check_values(rows: Tensor, at: str | None) -> None:
    if not (rows.amax() < LARGEST_VALUE and rows.amin() > -LARGEST_VALUE):
        place = f" where it reaches layer {at!r}" if at else ""
        raise InputError(
            f"The data has a NaN, an infinity or a value beyond {LARGEST_VALUE:g}{place}. "
            "Fill in or drop such values."
        )


def check_scores(scores: Tensor) -> None:
    if not scores.amax(1).isfinite().all():
        raise InputError("The model's scores have a NaN or an infinity. Did training diverge?")


def check_no_bypass(from_layer: Tensor, scores: Tensor, at: str) -> None:
    if differ(from_layer, scores):
        raise InputError(
            f"The model's scores depend on more than the input of layer {at!r}: a "
            f"skip connection, a mask or another branch goes around it. {AT_HINT}"
        )


def all_finite(tensors: Iterable[Tensor]) -> bool:
    return all(tensor.isfinite().all() for tensor in tensors)


def differ(found: Tensor, scores: Tensor) -> bool:
    """Whether two sets of scores differ by more than rounding."""
    tolerance = max(1e-3, 4 * torch.finfo(scores.dtype).eps) * scores.abs().max()
    return bool((found - scores).abs().max() > tolerance)
