"""Keeping a fine-tune's change where the new task needs it, and taking it back elsewhere.

For a linear layer with the change D, let N and O be the second moments of its inputs on the new
task and on the base's dreams. The change that least disturbs both, in the sense of least squares,
is

    D s N (s N + (1 - s) O)^-1,

which minimises s E|(X - D) x|^2 over the new inputs plus (1 - s) E|X x|^2 over the old. Inputs that
only the new task has keep all of the change, those that only the old text has keep none, and those
common to both keep the share s. Every other parameter keeps the share s.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from slowwave.core.matmul import product
from slowwave.core.progress import track
from slowwave.dreaming.text import Passage
from slowwave.models.language.forward import CausalModel, padded_batches
from slowwave.models.language.weights import Origins

OLD_RIDGE, NEW_RIDGE = 0.3, 0.01
"""Added to the moments. A task is narrow and the base is broad, so an input that neither sample
shows is taken to be the base's."""
LEAST_MOMENT_BYTES = 1 << 30
"""The moments held at once may take this much, or else a quarter as much as the model."""


@torch.no_grad()
def keep_share(
    model: CausalModel,
    origins: Origins,
    weights: Sequence[nn.Parameter],
    share: float,
    texts: tuple[Sequence[Passage], Sequence[Passage]],
    progress: bool,
) -> None:
    """Change `weights` in place. `texts` are the old passages and the new."""
    left = {weight for weight in weights if weight in origins}
    layers = [one for one in model.module.modules() if _is_linear(one) and one.weight in left]
    if share == 1:
        return
    for group in _within_memory(model, layers) if share else ():
        old, new = (_moments(model, group, passages, progress) for passages in texts)
        for layer in track(group, "Downscaling", progress):
            if layer in old and layer in new and layer.weight in left:
                moments = old.pop(layer).mul_(1 - share), new.pop(layer).mul_(share)
                if _project(layer, origins, *moments):
                    left.remove(layer.weight)
    for weight in left:
        weight.lerp_(origins.of(weight), 1 - share)


def _is_linear(layer: nn.Module) -> bool:
    return isinstance(layer, nn.Linear) or type(layer).__name__ == "Conv1D"


def _by_output(layer: nn.Module, weight: Tensor) -> Tensor:
    """GPT-2's `Conv1D` is a linear layer that keeps its weights transposed."""
    return weight if isinstance(layer, nn.Linear) else weight.T


def _within_memory(model: CausalModel, layers: list[Any]) -> Iterator[list[Any]]:
    most = max(LEAST_MOMENT_BYTES, sum(p.nbytes for p in model.module.parameters()) // 4)
    group: list[Any] = []
    held = 0
    for layer in layers:
        size = 2 * 4 * _by_output(layer, layer.weight).shape[1] ** 2
        if group and held + size > most:
            yield group
            group, held = [], 0
        group.append(layer)
        held += size
    if group:
        yield group


def _moments(
    model: CausalModel, layers: list[Any], passages: Sequence[Passage], progress: bool
) -> dict[nn.Module, Tensor]:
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
            if layer in head and _by_output(layer, layer.weight).shape[1] == hidden.shape[-1]:
                hook(layer, (hidden,))
        total += int(counted.sum())
    return {layer: moment.div_(total) for layer, moment in sums.items()}


def _second_moment(rows: Tensor, fast: torch.dtype) -> Tensor:
    """Around their mean, rows are little correlated, and the fast type's rounding does no harm."""
    rows = rows.float()
    mean = rows.mean(0)
    columns = (rows - mean).T.to(fast if rows.is_cpu else rows.dtype).contiguous()
    return product(columns, columns).float().addr_(mean, mean, alpha=len(rows))


def _project(layer: Any, origins: Origins, old: Tensor, new: Tensor) -> bool:
    """It fails if the inputs overflowed."""
    for moment, ridge in (old, OLD_RIDGE), (new, NEW_RIDGE):
        sizes = moment.diagonal()
        sizes += ridge * (sizes + sizes.median()) + torch.finfo(sizes.dtype).tiny
    factor, failed = torch.linalg.cholesky_ex(old.add_(new))
    if failed:
        return False
    weight, origin = (_by_output(layer, w) for w in (layer.weight, origins.of(layer.weight)))
    if len(weight) <= len(new):
        kept = torch.cholesky_solve(product(new, weight.float() - origin.float()), factor)
        weight.copy_(origin + kept.T)
        return True
    # With more outputs than inputs, as in the head, it is cheaper to form the projection.
    projection = torch.cholesky_solve(new, factor).contiguous()
    for rows, start in zip(
        torch.split(weight, len(new)), torch.split(origin, len(new)), strict=True
    ):
        rows.copy_(start + product(rows.float() - start.float(), projection))
    return True
