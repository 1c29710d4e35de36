"""A classifier's logits, whatever it does to them before it returns."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from slowwave.core.matmul import FastProducts
from slowwave.models.split import Split

SQUASHES = (torch.relu, torch.sigmoid, torch.tanh, lambda logits: logits.softmax(1))


class Logits:
    """Some models end in a ReLU, a sigmoid or a softmax, through which a forgotten class gets
    little gradient or none. For those, the logits are taken from the last `Linear` layer.

    Attributes:
        head: That layer, if it has an output for each of the model's.
    """

    def __init__(self, split: Split) -> None:
        self.split = split
        self.head: nn.Linear | None = None
        self._squash = None
        for name in split.trace.linears[-1:]:
            layer = split.model.get_submodule(name)
            scores, _, logits = self._around(layer, split.probe)
            if isinstance(layer, nn.Linear) and logits.shape == scores.shape:
                self.head = layer
                if not logits.equal(scores):
                    fitting = (one for one in SQUASHES if torch.allclose(one(logits), scores))
                    self._squash = next(fitting, None)

    def __call__(self, rows: Tensor, mode: FastProducts | None = None) -> Tensor:
        squashed = self.head and self._squash
        logits = self._around(self.head, rows, mode)[2] if squashed else self.split(rows, mode)
        logits = logits.float()
        if logits.shape[1] == 1:  # A lone logit is that of class 1 against class 0.
            return functional.pad(logits, (1, 0))
        # Behind a ReLU the right class must also beat zero, so zero competes as one more class.
        return functional.pad(logits, (0, 1)) if self._squash is torch.relu else logits

    def of_many(self, rows: Tensor) -> Tensor:
        """The logits of any number of rows, on the CPU. NaN counts as the lowest value."""
        logits = torch.cat(
            [self(part).cpu() for part in torch.split(rows, self.split.batch_size(512))]
        )
        return logits.nan_to_num(-1e30, 1e30, -1e30)

    def head_inputs(self, rows: Tensor) -> Tensor:
        parts = torch.split(rows, self.split.batch_size(512))
        return torch.cat([self._around(self.head, part)[1].float().cpu() for part in parts])

    def _around(
        self, layer: nn.Module | None, rows: Tensor, mode: FastProducts | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The model's scores, and the layer's input and output on the way to them."""
        assert layer is not None
        seen: list[Tensor] = []
        with layer.register_forward_hook(lambda _, x, out: seen.extend([x[0], out.clone()])):
            return self.split(rows, mode), seen[-2], seen[-1]
