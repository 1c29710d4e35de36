"""The layers at which a memory can remember a model, and why others cannot serve."""

import math
from dataclasses import replace

from torch import nn

from slowwave.core.errors import InputError
from slowwave.models.batches import Inputs
from slowwave.models.forward import takes_tokens
from slowwave.models.split import Split, layer_of
from slowwave.models.split_point import SplitPoint
from slowwave.models.tracing import Trace
from slowwave.models.validation import check_no_bypass

LARGEST_INPUT = 1 << 14
"""Inputs of more numbers than this are photographs or the like, whose dreams are never faithful."""


def candidates(model: nn.Module, inputs: Inputs, at: str | None) -> list[SplitPoint]:
    """The points worth trying, the preferred one first. `at=""` is the model's own input."""
    if at is not None:
        return [point_at(model, inputs, at)]
    if takes_tokens(model, inputs) or len(inputs) > 1:
        return [_head(model, inputs)]
    whole = point_at(model, inputs, "")
    try:
        head = _head(model, inputs)
    except InputError:
        return [whole]
    if not head.below and math.prod(head.shape) == math.prod(
        whole.shape
    ):  # The head is the whole model.
        return [whole]
    return [head] if math.prod(whole.shape) > LARGEST_INPUT else [whole, head]


def point_at(model: nn.Module, inputs: Inputs, at: str) -> SplitPoint:
    point = SplitPoint.of(model, inputs, at or None)
    if not at:
        return point
    split = Split(model, point)
    samples, scores = split.read(inputs)
    check_no_bypass(split(samples), scores, at)
    return replace(point, tokens=split.takes_a_set_of_tokens(samples))


def _head(model: nn.Module, inputs: Inputs) -> SplitPoint:
    """The first of the `Linear` layers that lead, side by side in one module, to the scores.

    In a text model, a trainable one elsewhere counts too: BERT's pooler loses what its input knew.
    """
    try:
        trace = Trace(model, inputs)
    except (RuntimeError, TypeError, IndexError) as error:
        raise InputError(f"The model fails on these inputs: {error}") from error
    last = trace.linears[-1] if trace.linears else ""
    chain = next((chain for chain in trace.chains if chain[-1] == last), [])
    obstacle = "It has no Linear layer."
    for name in chain:
        trainable = model.get_parameter(f"{name}.weight".lstrip(".")).requires_grad
        if layer_of(name) == layer_of(last) or (trainable and takes_tokens(model, inputs)):
            try:
                point = point_at(model, inputs, name)
            except InputError as error:
                obstacle = str(error).split(" Name a layer")[0]
            else:
                if len(point.shape) == 1:
                    return point
                obstacle = f"Layer {name!r} takes a vector for each token, not for each sample."
    raise InputError(
        f"Neither the model's input nor its head's can be remembered. {obstacle} Pool the "
        "features to one vector for each sample before a last Linear layer, or name a layer "
        "that takes such a vector with Memory(at=...)."
    )
