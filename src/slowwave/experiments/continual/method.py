"""What a continual-learning method is. Subclass `Method` to write your own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn

from slowwave.data.samples import Samples
from slowwave.experiments.continual.networks import scores
from slowwave.experiments.continual.settings import ContinualSettings


@dataclass(frozen=True)
class Task:
    """One lesson, as the hooks of a method get it."""

    index: int
    """0 for the first."""
    samples: Samples
    shape: tuple[int, ...]
    """Of one sample, before it was flattened."""
    seed: int
    """For the method's own randomness; it differs by run and by task."""
    earlier: Sequence[Samples]
    """Old data, for reproducing protocols that read it. Set `reads_old_data` if you do."""


class Method:
    """Plain sequential training. Other methods override the hooks that they need.

    Whatever a method carries from one call to the next belongs in `kept`, which is checkpointed,
    and counted as the method's bytes.
    """

    reads_old_data = False
    trains_network = True
    is_probed = True

    def __init__(self, network: nn.Module, settings: ContinualSettings) -> None:
        self.network = network
        self.settings = settings
        self.kept: dict[str, NDArray[Any]] = {}

    @property
    def bytes_kept(self) -> int:
        return sum(array.nbytes for array in self.kept.values())

    def extra_samples(self, task: Task) -> Samples | None:
        """Samples to train on beside the task's own."""
        return None

    def adjust_gradients(self, parameters: list[Tensor], gradients: list[Tensor]) -> None:
        """Change a batch's gradients in place, before the optimiser takes them."""

    def remember(self, task: Task) -> None:
        """Called once the task is learned: the last chance to see its data."""

    def night(self, task: Task) -> Mapping[str, Any] | None:
        """Change the network between tasks, and return what is worth recording about that."""
        return None

    def predict(self, x: NDArray[np.float32]) -> NDArray[np.int64]:
        """A class number for each flat row. By default it is the network's answer."""
        return scores(self.network, x).argmax(dim=1).numpy()


class Joint(Method):
    """Its curriculum is one lesson, with the data of every task."""

    reads_old_data = True
