"""Deciding whether a model needs a night at all.

Dreams are easier than real data, so training on them raises any model's accuracy on dreams, even
while it lowers a sound model's accuracy on real data. The first question is therefore not whether
a night would gain, but whether the model has lost what it could do when each class was observed.
"""

from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from slowwave.core.errors import InputError

if TYPE_CHECKING:
    from slowwave.consolidation.classification.summary import ClassSummary

LEAST_GAIN = 0.005
LEAST_LOSS = 0.015
"""A smaller loss of accuracy is no more than a night itself may cost."""

RIVALRY = 2.0
"""Later classes take some dreams from earlier ones even in a model that forgot nothing, about as
many as they lost to them. So a loss counts only beyond this multiple of the errors made then."""

UNLEARNED_SHARE = 0.1


def least_gain(summary: "ClassSummary", now: NDArray[np.float64], per_class: int) -> float | None:
    """How much accuracy on dreams a stage must add to be kept, or None if nothing is amiss.

    `now` is the model's recall of each class, on `per_class` dreams.
    """
    real, then = np.array([summary.recalls[label] for label in summary.counts]).T
    lost = then - now
    beyond_chance = lost > 2 / per_class**0.5
    if np.where(beyond_chance & (now < then / 2), lost, 0).mean() > LEAST_LOSS:
        return LEAST_GAIN

    # Short of such a collapse, weak classes may be forgotten, never learned, or merely hard.
    # Only a stage that halves the errors shows that they were not merely hard.
    counts = list(summary.counts.values())
    drifted = lost.mean() > LEAST_LOSS + RIVALRY * (1 - then.mean())
    unlearned = np.average((real < 0.5) & (now < 0.5), weights=counts) > UNLEARNED_SHARE
    return float(1 - now.mean()) / 2 if drifted or unlearned else None


def check_observed(summary: "ClassSummary", answers: Tensor, labels: Tensor) -> None:
    """Refuse a night if the old classes were lost to a task that the memory has not seen."""
    mistakes = answers[answers != labels]
    strays = mistakes[(mistakes >= 0) & ~torch.isin(mistakes, labels)]
    errors_then = 1 - np.mean([recall.dreamt for recall in summary.recalls.values()])
    if len(strays) > max(0.95 * len(mistakes), (errors_then + 0.25) * len(labels)):
        raise InputError(
            f"The model now takes the remembered classes for class {int(strays.mode().values)}, "
            "which the memory lacks, so a night would erase that class. Call "
            "memory.observe(model, data) with the latest task before sleep()."
        )
