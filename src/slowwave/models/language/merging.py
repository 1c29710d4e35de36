"""Keeping a fine-tune's change where the new task needs it, and taking it back elsewhere.

For a linear layer with the change D, let N and O be the second moments of its inputs on the new
task and on the base's dreams. The change that least disturbs both, in the sense of least squares,
is

    D s N (s N + (1 - s) O)^-1,

which minimises s E|(X - D) x|^2 over the new inputs plus (1 - s) E|X x|^2 over the old. Inputs that
only the new task has keep all of the change, those that only the old text has keep none, and those
common to both keep the share s. Every other parameter keeps the share s.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from slowwave.core.matmul import product
from slowwave.core.progress import track
from slowwave.dreaming.text import Passage
from slowwave.models.language.forward import CausalModel
from slowwave.models.language.moments import by_output, input_moments, linear_layers, within_memory
from slowwave.models.language.weights import Origins

OLD_RIDGE, NEW_RIDGE = 0.3, 0.01
"""Added to the moments. A task is narrow and the base is broad, so an input that neither sample
shows is taken to be the base's."""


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
    if share == 1:
        return
    for group in within_memory(model, linear_layers(model, left)) if share else ():
        old, new = (input_moments(model, group, passages, progress) for passages in texts)
        for layer in track(group, "Downscaling", progress):
            if layer in old and layer in new and layer.weight in left:
                moments = old.pop(layer).mul_(1 - share), new.pop(layer).mul_(share)
                if _project(layer, origins, *moments):
                    left.remove(layer.weight)
    for weight in left:
        weight.lerp_(origins.of(weight), 1 - share)


def _project(layer: Any, origins: Origins, old: Tensor, new: Tensor) -> bool:
    """It fails if the inputs overflowed."""
    for moment, ridge in (old, OLD_RIDGE), (new, NEW_RIDGE):
        sizes = moment.diagonal()
        sizes += ridge * (sizes + sizes.median()) + torch.finfo(sizes.dtype).tiny
    factor, failed = torch.linalg.cholesky_ex(old.add_(new))
    if failed:
        return False
    weight, origin = (by_output(layer, w) for w in (layer.weight, origins.of(layer.weight)))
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
