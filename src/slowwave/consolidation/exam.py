"""Measuring a model on a fixed set of dreams."""

import numpy as np
import torch
from numpy.typing import NDArray

from slowwave.consolidation.network import Network
from slowwave.dreaming.dreamer import Dreamer

DREAMS = 4000
MOST_VALUES = 1 << 24
PER_CLASS = (20, 400)


class Exam:
    """Dreams of the given classes that nothing trains on."""

    def __init__(self, dreamer: Dreamer, classes: list[int], dreams: int = DREAMS) -> None:
        self.classes = classes
        dreams = min(dreams, MOST_VALUES // dreamer.features)
        per_class = int(np.clip(dreams // len(classes), *PER_CLASS))
        self.dreams = torch.cat([dreamer.of_class(label, per_class) for label in classes])
        self.labels = torch.tensor(classes).repeat_interleave(per_class)

    def recall(self, network: Network) -> NDArray[np.float64]:
        """The share of each class's dreams that the network gets right."""
        right = network.predict(self.dreams) == self.labels
        return right.view(len(self.classes), -1).double().mean(1).numpy()
