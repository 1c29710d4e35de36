"""Adam, with its whole state in a `state_dict`."""

import torch
from torch import Tensor, nn
from torch.optim.adam import adam


class Adam(nn.Module):
    """PyTorch's fused update at its default constants, for one layer's parameters.

    `torch.optim.Adam` makes its state late, and takes seconds to import a compiler.
    """

    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        self.targets: list[Tensor] = list(layer.parameters())
        for name, target in layer.named_parameters():
            self.register_buffer(f"{name}_mean", torch.zeros_like(target))
            self.register_buffer(f"{name}_square", torch.zeros_like(target))
            self.register_buffer(f"{name}_steps", torch.zeros((), device=target.device))

    def descend(self, loss: Tensor, rate: float) -> None:
        # The fused update reads memory in order, whatever the strides say.
        slopes = [slope.contiguous() for slope in torch.autograd.grad(loss, self.targets)]
        state = list(self.buffers())
        with torch.no_grad():
            adam(
                self.targets,
                slopes,
                exp_avgs=state[0::3],
                exp_avg_sqs=state[1::3],
                max_exp_avg_sqs=[],
                state_steps=state[2::3],
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=rate,
                weight_decay=0.0,
                eps=1e-8,
                maximize=False,
            )
