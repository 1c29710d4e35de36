"""What is measured along a run."""

import statistics
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slowwave.experiments.continual.curriculum import TaskSequence

HISTOGRAM_BINS = 48
FIELDS_KEPT = 6
MAX_CONFUSION_CLASSES = 100


def evaluate(predictions: NDArray[np.int64], curriculum: TaskSequence) -> dict[str, Any]:
    """Accuracy in percent on the whole test and on each task, and the confusion matrix."""
    truth, classes = curriculum.test.y, len(curriculum.class_names)
    right = predictions == truth
    confusion = None
    if classes <= MAX_CONFUSION_CLASSES:
        counts = np.bincount(truth * classes + predictions, minlength=classes**2)
        confusion = counts.reshape(classes, classes).tolist()
    return {
        "accuracy": _percent(right),
        "by_task": [_percent(right[rows]) for rows in curriculum.test_rows],
        "confusion": confusion,
    }


def _percent(right: NDArray[np.bool_]) -> float:
    return round(100 * float(right.mean()), 4)


def forgetting(before: Sequence[Sequence[float]], after: Sequence[Sequence[float]]) -> float | None:
    """The mean fall of each task but the last, from its best since it was taught to the end.

    Row i of each matrix has every task's accuracy after lesson i, before or after its night.

    >>> forgetting([[90, 0], [10, 95]], [[80, 0], [60, 85]])
    30.0
    """
    last = len(after) - 1
    falls = [
        max(row[task] for row in (*before[task:last], *after[task:last])) - after[last][task]
        for task in range(last)
    ]
    return round(statistics.fmean(falls), 4) if falls else None


def weight_histograms(
    before: Sequence[NDArray[np.float32]], after: Sequence[NDArray[np.float32]]
) -> list[dict[str, Any]]:
    histograms = []
    for old, new in zip(before, after, strict=True):
        span = (float(min(old.min(), new.min())), float(max(old.max(), new.max())))
        counts = [np.histogram(w, HISTOGRAM_BINS, span)[0].tolist() for w in (old, new)]
        changed = float(np.mean(old != new))
        histograms.append(
            {"span": span, "before": counts[0], "after": counts[1], "changed": changed}
        )
    return histograms


def most_changed_fields(
    before: NDArray[np.float32], after: NDArray[np.float32], shape: tuple[int, ...]
) -> dict[str, NDArray[np.float16]]:
    """Incoming weights, as images within ±1, of the first-layer neurons that changed most."""
    if len(shape) != 3 or before.shape[1] != np.prod(shape):
        return {}
    neurons = np.argsort(-np.abs(after - before).sum(axis=1), kind="stable")[:FIELDS_KEPT]
    fields = np.stack([before[neurons], after[neurons]]).reshape(2, -1, *shape).mean(axis=2)
    fields /= np.abs(fields).max(axis=(2, 3), keepdims=True).clip(min=1e-9)
    return dict(zip(("fields_before", "fields_after"), fields.astype(np.float16), strict=True))
