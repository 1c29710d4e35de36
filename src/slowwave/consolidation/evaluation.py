"""Measuring a model on fixed dreams, and on any real samples that are still at hand."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from slowwave.core.errors import InputError
from slowwave.dreaming.gaussian.sampler import Dreamer
from slowwave.models.batches import Inputs
from slowwave.models.split import Network

DREAMS = 4000
MOST_VALUES = 1 << 24
FEWEST_PER_CLASS, MOST_PER_CLASS = 20, 400


class Exam:
    """Dreams of the given classes that nothing trains on."""

    def __init__(self, dreamer: Dreamer, classes: list[int]) -> None:
        self.classes = classes
        share = min(DREAMS, MOST_VALUES // dreamer.features) // len(classes)
        self.per_class = max(FEWEST_PER_CLASS, min(share, MOST_PER_CLASS))
        self.dreams = torch.cat([dreamer.of_class(label, self.per_class) for label in classes])
        self.labels = torch.tensor(classes).repeat_interleave(self.per_class)

    def recall(self, network: Network) -> NDArray[np.float64]:
        """The share of each class's dreams that the network gets right."""
        return self.marked(network.predict(self.dreams))

    def marked(self, answers: Tensor) -> NDArray[np.float64]:
        return (answers == self.labels).view(len(self.classes), -1).double().mean(1).numpy()


class RealExam:
    """The first samples of each class in some real data, as many as `exam` has dreams of it."""

    def __init__(
        self, network: Network, exam: Exam, batches: Iterator[tuple[Inputs, Tensor]]
    ) -> None:
        self._classes = exam.classes
        taken: Counter[int] = Counter()
        parts = []
        for inputs, labels in batches:
            wanted = []
            for row, label in enumerate(labels.tolist()):
                taken[label] += 1
                if taken[label] <= exam.per_class:
                    wanted.append(row)
            if wanted:
                samples, _ = network.read({name: x[wanted] for name, x in inputs.items()})
                parts.append((samples, labels[wanted]))
        if unseen := sorted(set(taken) - set(exam.classes)):
            raise InputError(
                f"The recent data has class {unseen[0]}, which the memory lacks: "
                "call memory.observe(model, data) before sleep()."
            )
        self._samples, self._labels = map(torch.cat, zip(*parts, strict=True))

    def recall(self, network: Network) -> NDArray[np.float64]:
        """The share of each class that the network gets right, or NaN if it has no sample."""
        right = (network.predict(self._samples) == self._labels).double()
        return np.array([right[self._labels == label].mean().item() for label in self._classes])
