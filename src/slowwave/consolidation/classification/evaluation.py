"""Measuring a model on fixed dreams, and on any real samples that are still at hand."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from slowwave.core.errors import InputError
from slowwave.core.metrics import recall
from slowwave.dreaming.gaussian.sampler import Dreamer
from slowwave.models.batches import Inputs
from slowwave.models.split import Split

DREAMS = 4000
MOST_VALUES = 1 << 24
FEWEST_PER_CLASS, MOST_PER_CLASS = 20, 400


class DreamTestSet:
    """Dreams of the given classes that nothing trains on."""

    def __init__(self, dreamer: Dreamer, classes: list[int]) -> None:
        self.classes = classes
        share = min(DREAMS, MOST_VALUES // dreamer.features) // len(classes)
        self.per_class = max(FEWEST_PER_CLASS, min(share, MOST_PER_CLASS))
        self.dreams = torch.cat([dreamer.of_class(label, self.per_class) for label in classes])
        self.labels = torch.tensor(classes).repeat_interleave(self.per_class)

    def recall(self, split: Split) -> NDArray[np.float64]:
        """The share of each class's dreams that the model gets right."""
        return self.marked(split.predict(self.dreams))

    def marked(self, answers: Tensor) -> NDArray[np.float64]:
        return recall(answers, self.labels)[self.classes]


class RealTestSet:
    """The first samples of each class in some real data, as many as `test` has dreams of it."""

    def __init__(
        self, split: Split, test: DreamTestSet, batches: Iterator[tuple[Inputs, Tensor]]
    ) -> None:
        self._classes = test.classes
        taken: Counter[int] = Counter()
        parts = []
        for inputs, labels in batches:
            wanted = []
            for row, label in enumerate(labels.tolist()):
                taken[label] += 1
                if taken[label] <= test.per_class:
                    wanted.append(row)
            if wanted:
                samples, _ = split.read({name: x[wanted] for name, x in inputs.items()})
                parts.append((samples, labels[wanted]))
        if unseen := sorted(set(taken) - set(test.classes)):
            raise InputError(
                f"The recent data has class {unseen[0]}, which the memory lacks: "
                "call memory.observe(model, data) before sleep()."
            )
        self._samples, self._labels = map(torch.cat, zip(*parts, strict=True))

    def recall(self, split: Split) -> NDArray[np.float64]:
        """The share of each class that the model gets right, or NaN if it has no sample."""
        answers = split.predict(self._samples)
        return recall(answers, self._labels, 1 + self._classes[-1])[self._classes]
