"""A copy of the weights below a memory's layer, for a backbone that is trained."""

from collections.abc import Collection, Mapping
from itertools import chain

import torch
from torch import Tensor, nn

Weights = Mapping[str, Tensor]
STATISTICS = "running_mean", "running_var"


def named_tensors(model: nn.Module) -> dict[str, Tensor]:
    return dict(chain(model.named_parameters(), model.named_buffers()))


def movable(model: nn.Module, names: Collection[str]) -> dict[str, Tensor]:
    """Copies of those tensors that training can change: trainable ones, and running statistics."""
    return {
        name: tensor.detach().to("cpu", torch.promote_types(tensor.dtype, torch.float32), copy=True)
        for name, tensor in named_tensors(model).items()
        if name in names and (tensor.requires_grad or name.endswith(STATISTICS))
    }


@torch.no_grad()
def load(model: nn.Module, start: Weights, end: Weights | None = None, share: float = 0) -> None:
    """Set the model's tensors to `start`, or to this share of the way from there to `end`.

    Running statistics describe the latest task alone, so they move only with the whole change.
    """
    tensors = named_tensors(model)
    for name, value in start.items():
        own = float(share == 1) if name.endswith(STATISTICS) else share
        tensors[name].copy_(value if end is None else value.lerp(end[name].to(value), own))
