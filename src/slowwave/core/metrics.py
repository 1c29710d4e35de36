"""Scores of a classifier's answers."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def class_means(values: ArrayLike, labels: ArrayLike, classes: int = 0) -> NDArray[np.float64]:
    """The mean of `values` for each class number, or NaN for a class with no sample."""
    numbers = np.asarray(labels, np.intp)
    with np.errstate(invalid="ignore"):
        return np.bincount(numbers, np.asarray(values), classes) / np.bincount(
            numbers, None, classes
        )


def recall(answers: ArrayLike, labels: ArrayLike, classes: int = 0) -> NDArray[np.float64]:
    """The share of each class's samples that were answered rightly.

    >>> recall([0, 2, 2], [0, 0, 2]).tolist()
    [0.5, nan, 1.0]
    """
    return class_means(np.asarray(answers) == np.asarray(labels), labels, classes)
