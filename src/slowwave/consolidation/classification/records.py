"""What `observe` measured of each class, for a later night to compare with."""

from typing import NamedTuple

import numpy as np


class ClassRecord(NamedTuple):
    """
    Attributes:
        samples: How many were observed.
        first_task: The number of the observation that first had the class.
        best_task: That of the observation at which the model knew it best.
        loss: Its calibrated log loss on dreams then, among the classes known then.
        recall: Its recall on dreams then.
        real_recall: Its recall on real samples, at its latest observation.
        trained_ratio: That recall over the recall on dreams, for the model as the user trained it.
        slept_ratio: The same ratio after a short night.
        distortion: How differently the model responds to its dreams and to its real samples.
        recall_before_downscaling: Its recall with the backbone as trained, if that is to change.
    """

    samples: float
    first_task: float = 0
    best_task: float = 0
    loss: float = 0
    recall: float = 1
    real_recall: float = 1
    trained_ratio: float = 1
    slept_ratio: float = 1
    distortion: float = 0
    recall_before_downscaling: float = 0

    @classmethod
    def from_version_1(cls, samples: int, real_recall: float, recall: float) -> "ClassRecord":
        """That version kept no loss. A trained classifier's is about three times its error rate."""
        return cls(samples, loss=3 * (1 - recall), recall=recall, real_recall=real_recall)

    def merged(self, other: "ClassRecord") -> "ClassRecord":
        mean = np.average([self, other], axis=0, weights=[self.samples, other.samples])
        return ClassRecord(*mean.tolist())._replace(
            samples=self.samples + other.samples,
            first_task=min(self.first_task, other.first_task),
            best_task=max(self.best_task, other.best_task),
        )
