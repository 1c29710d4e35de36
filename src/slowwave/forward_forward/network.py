"""Networks, and how they score the classes. Calling one never trains it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from slowwave.forward_forward import kernels
from slowwave.forward_forward.layer import Layer

# Prediction holds this many rows of activity at a time, however many samples and classes come.
# A GPU needs many more to be busy.
ROWS_AT_ONCE, ROWS_AT_ONCE_ON_GPU = 512, 1 << 17


class Network(nn.Module, ABC):
    """A fixed scaler and a stack of layers. `network(x)` is each class's goodness for raw `x`."""

    def __init__(self, scaler: nn.Module, layers: Sequence[Layer], classes: int) -> None:
        super().__init__()
        kernels.raise_mmap_threshold()
        self.scaler = scaler
        self.layers: Sequence[Layer] = nn.ModuleList(layers)  # type: ignore[assignment]
        self.classes = classes

    @abstractmethod
    def encode(self, scaled: Tensor, labels: Tensor) -> Tensor:
        """The first layer's input for these samples under these labels."""

    @abstractmethod
    def forward(self, x: Tensor) -> Tensor:
        """The goodness of each sample (rows) for each class (columns), summed over layers."""

    def as_input(self, x: ArrayLike) -> Tensor:
        weight = self.layers[0].weight
        return torch.as_tensor(x, dtype=weight.dtype, device=weight.device)

    def as_labels(self, y: ArrayLike) -> Tensor:
        return torch.as_tensor(y, dtype=torch.int64, device=self.layers[0].weight.device)

    @torch.no_grad()
    def goodness(self, x: ArrayLike) -> Tensor:
        """`network(x)` for any number of samples, a few at a time."""
        return torch.cat(list(self._goodness_in_chunks(x)))

    @torch.no_grad()
    def predict(self, x: ArrayLike) -> Tensor:
        """The class of highest goodness for each sample."""
        return torch.cat([goodness.argmax(1) for goodness in self._goodness_in_chunks(x)])

    def accuracy(self, x: ArrayLike, y: ArrayLike) -> float:
        """The percentage of samples predicted rightly."""
        right = self.predict(x) == self.as_labels(y)
        return 100 * int(right.sum()) / len(right)

    @torch.no_grad()
    def activities(self, scaled: Tensor, labels: Tensor) -> list[Tensor]:
        """Each layer's activity on scaled samples under these labels."""
        return list(_activities(self.layers, self.encode(scaled, labels)))

    def _goodness_in_chunks(self, x: ArrayLike) -> Iterator[Tensor]:
        rows = self.as_input(x)
        return map(self, torch.split(rows, rows_at_once(rows)))


class LabelNetwork(Network):
    """The papers' network: the label is part of the input, and prediction tries every one.

    The label is one-hot, at `strength`. It follows the features, or, with `overwrite`, replaces
    the first of them as in the papers.
    """

    strength: Tensor

    def __init__(
        self,
        scaler: nn.Module,
        layers: Sequence[Layer],
        classes: int,
        strength: float,
        overwrite: bool = False,
    ) -> None:
        super().__init__(scaler, layers, classes)
        self.register_buffer("strength", torch.tensor(strength))
        start = 0 if overwrite else layers[0].weight.shape[1] - classes
        self.label_columns = slice(start, start + classes)

    def encode(self, scaled: Tensor, labels: Tensor) -> Tensor:
        inputs = self._unlabelled(scaled)
        inputs[:, self.label_columns].scatter_(1, labels[:, None], float(self.strength))
        return inputs

    def forward(self, x: Tensor) -> Tensor:
        # A label adds one column of the weights to the first product, and the same to the
        # input's length whichever it is. So all labels share that product.
        first = self.layers[0]
        inputs = self._unlabelled(self.scaler(x))
        gain = first.gain(kernels.lengths(inputs).hypot(self.strength))
        shared = kernels.linear(inputs.mul_(gain[:, None]), first.weight, first.bias).T[:, None]
        columns = first.weight[:, self.label_columns, None] * self.strength
        parts = []
        for some in torch.split(columns, max(1, rows_at_once(x) // max(1, len(x))), dim=1):
            drive = torch.addcmul(shared, some, gain)  # neurons x labels x samples
            activity = first.activate(drive.flatten(1).T)
            total = kernels.mean_square(activity)
            for deeper in _activities(self.layers[1:], activity):
                total = total + kernels.mean_square(deeper)
            parts.append(total.view(drive.shape[1:]))
        return torch.cat(parts).T

    def _unlabelled(self, scaled: Tensor) -> Tensor:
        inputs = nn.functional.pad(scaled, (0, self.layers[0].weight.shape[1] - scaled.shape[1]))
        inputs[:, self.label_columns] = 0
        return inputs


class GroupNetwork(Network):
    """Each class owns an equal group of neurons in every layer, so prediction is one pass."""

    def encode(self, scaled: Tensor, labels: Tensor) -> Tensor:
        return scaled

    def forward(self, x: Tensor) -> Tensor:
        activities = _activities(self.layers, self.scaler(x))
        return torch.stack([group_goodness(each, self.classes) for each in activities]).sum(0)


def group_goodness(activity: Tensor, classes: int) -> Tensor:
    return kernels.mean_square(torch.unflatten(activity, 1, (classes, -1)))


def rows_at_once(x: Tensor) -> int:
    return ROWS_AT_ONCE_ON_GPU if x.is_cuda else ROWS_AT_ONCE


def _activities(layers: Sequence[Layer], activity: Tensor) -> Iterator[Tensor]:
    for layer in layers:
        activity = layer(activity)
        yield activity
