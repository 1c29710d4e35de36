"""The second moments of the inputs that some text gives a model's linear layers."""

from collections.abc import Callable, Iterator, Sequence, Set
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from slowwave.core.matmul import product
from slowwave.core.progress import track
from slowwave.dreaming.text import Passage
from slowwave.models.language.forward import CausalModel, padded_batches

LEAST_MOMENT_BYTES = 1 << 30
"""The moments held at once may take this much, or else a quarter as much as the model."""


def linear_layers(model: CausalModel, weights: Set[Tensor]) -> list[Any]:
    """Those whose weight is one of these."""
    return [
        layer
        for layer in model.module.modules()
        if (isinstance(layer, nn.Linear) or type(layer).__name__ == "Conv1D")
        and layer.weight in weights
    ]


def by_output(layer: nn.Module, weight: Tensor) -> Tensor:
    """GPT-2's `Conv1D` is a linear layer that keeps its weights transposed."""
    return weight if isinstance(layer, nn.Linear) else weight.T


def within_memory(model: CausalModel, layers: list[Any]) -> Iterator[list[Any]]:
    """The layers in groups, of which two sets of moments may be held at once."""
    most = max(LEAST_MOMENT_BYTES, sum(p.nbytes for p in model.module.parameters()) // 4)
    group: list[Any] = []
    held = 0
    for layer in layers:
        size = 2 * 4 * by_output(layer, layer.weight).shape[1] ** 2
        if group and held + size > most:
            yield group
            group, held = [], 0
        group.append(layer)
        held += size
    if group:
        yield group


def input_moments(
    model: CausalModel, layers: list[Any], passages: Sequence[Passage], progress: bool
) -> dict[Any, Tensor]:
    """The mean of x x^T over the counted positions, for each layer that has any."""
    sums: dict[nn.Module, Tensor] = {}
    latest: list[Any] = [None, None]

    def add(counted: Tensor, layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        # Queries, keys and values read the same tensor, and so do both halves of a gate.
        if inputs[0] is not latest[0]:
            rows = inputs[0].flatten(0, -2)
            # An expert's rows are a choice of the positions, which cannot be told from padding.
            rows = rows[counted.flatten()] if len(rows) == counted.numel() else rows
            with torch.autocast(rows.device.type, enabled=False):
                latest[:] = inputs[0], _second_moment(rows, model.dtype)
        sums[layer] = sums[layer].add_(latest[1]) if layer in sums else latest[1].clone()

    total, head = 0, set(model.output_layer.modules())
    for _, tokens, counted in track([*padded_batches(passages)], "Comparing inputs", progress):
        hook: Callable[..., None] = partial(add, counted)
        with ExitStack() as hooks, model.autocast():
            for layer in layers:
                if layer not in head:
                    hooks.enter_context(layer.register_forward_pre_hook(hook))
            hidden, _ = model.body(tokens, use_cache=False)
        for layer in layers:
            if layer in head and by_output(layer, layer.weight).shape[1] == hidden.shape[-1]:
                hook(layer, (hidden,))
        total += int(counted.sum())
    return {layer: moment.div_(total) for layer, moment in sums.items()}


def _second_moment(rows: Tensor, fast: torch.dtype) -> Tensor:
    """Around their mean, rows are little correlated, and the fast type's rounding does no harm."""
    rows = rows.float()
    mean = rows.mean(0)
    columns = (rows - mean).T.to(fast if rows.is_cpu else rows.dtype).contiguous()
    return product(columns, columns).float().addr_(mean, mean, alpha=len(rows))
