"""A classifier's logits, whatever it does to them before it returns."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from slowwave.models.split import Split

SQUASHES = (torch.relu, torch.sigmoid, torch.tanh, lambda logits: logits.softmax(1))


class Logits:
    """Some models end in a ReLU, a sigmoid or a softmax, through which a forgotten class gets
    little gradient or none. For those, the logits are taken from the last `Linear` layer."""

    def __init__(self, split: Split, dreams: Tensor) -> None:
        self._split = split
        self._layer: nn.Module | None = None
        self._rectified = False
        for name in split.trace.linears[-1:]:
            layer = split.model.get_submodule(name)
            scores, logits = self._scores_and_output(layer, dreams)
            for squash in SQUASHES if logits.shape == scores.shape else ():
                if not logits.equal(scores) and torch.allclose(squash(logits), scores):
                    self._layer, self._rectified = layer, squash is torch.relu
                    break

    def __call__(self, dreams: Tensor) -> Tensor:
        if self._layer is None:
            return self._split(dreams).float()
        logits = self._scores_and_output(self._layer, dreams)[1].float()
        # Behind a ReLU the right class must also beat zero, so zero competes as one more class.
        return functional.pad(logits, (0, 1)) if self._rectified else logits

    def _scores_and_output(self, layer: nn.Module, dreams: Tensor) -> tuple[Tensor, Tensor]:
        outputs: list[Tensor] = []
        with layer.register_forward_hook(lambda _, __, output: outputs.append(output.clone())):
            return self._split(dreams), outputs[-1]
