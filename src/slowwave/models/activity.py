"""What spike replay needs to know about a chain of `Linear` layers."""

from contextlib import ExitStack
from functools import partial

import torch
from torch import Tensor, nn

from slowwave.models.split import Split


class Activity:
    """A chain's input and each of its layers' highest output, on some rows.

    Attributes:
        mean: The mean input, mapped to [0, 1] by its range.
    """

    def __init__(self, split: Split, layers: list[str], rows: Tensor) -> None:
        self.layers, self.peaks = layers, [0.0] * len(layers)
        self._rows = 0
        self._inputs: list[Tensor] = []
        with ExitStack() as hooks:
            for depth, name in enumerate(layers):
                layer = split.model.get_submodule(name)
                hooks.enter_context(layer.register_forward_hook(partial(self._note, depth)))
            for part in torch.split(rows, split.batch_size(512)):
                split(part)
        sums, lows, highs = torch.stack(self._inputs, dim=1)
        self._low, self._high = lows.amin(0), highs.amax(0)
        self.mean = self.scaled(sums.sum(0) / self._rows)

    def scaled(self, values: Tensor) -> Tensor:
        shares: Tensor = (values - self._low) / (self._high - self._low)
        return shares.nan_to_num(0, 0, 0).clamp(0, 1)

    def _note(self, depth: int, _: nn.Module, args: tuple[Tensor, ...], output: Tensor) -> None:
        if not output.numel():  # an expert that got no sample of this batch
            return
        self.peaks[depth] = max(self.peaks[depth], float(output.max()))
        if depth == 0:
            rows = args[0].reshape(-1, args[0].shape[-1]).float()
            self._rows += len(rows)
            self._inputs.append(torch.stack([rows.sum(0), rows.amin(0), rows.amax(0)]).cpu())
