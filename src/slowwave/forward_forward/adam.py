"""Adam, with its whole state in a `state_dict`."""

import torch
from torch import Tensor, nn

from slowwave.adam import adam_step


class Adam(nn.Module):
    """The optimiser of one layer's parameters."""

    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        self.targets: list[Tensor] = list(layer.parameters())
        for name, target in layer.named_parameters():
            self.register_buffer(f"{name}_mean", torch.zeros_like(target))
            self.register_buffer(f"{name}_square", torch.zeros_like(target))
            self.register_buffer(f"{name}_steps", torch.zeros((), device=target.device))

    def descend(self, loss: Tensor, rate: float) -> None:
        slopes, state = torch.autograd.grad(loss, self.targets), list(self.buffers())
        adam_step(self.targets, slopes, state[0::3], state[1::3], state[2::3], rate)
