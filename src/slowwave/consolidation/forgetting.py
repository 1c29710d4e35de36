"""Deciding whether a model needs a night at all.

Dreams are easier than real data, so training on them raises any model's accuracy on dreams, even
while it lowers a sound model's accuracy on real data. The test is therefore not whether a night
would gain, but whether the model has lost what it could do when each class was observed.
"""

import numpy as np
from numpy.typing import NDArray

from slowwave.consolidation.contents import Contents

NOISE = 0.015
"""A loss of recall that the dreams of one exam cannot tell from none."""

RIVALRY = 2.0
"""Later classes take some dreams from earlier ones even in a model that forgot nothing, about as
many as they lost to them. So a loss counts only beyond this multiple of the errors made then."""

LEAST_GAIN = 0.005
UNLEARNED_SHARE = 0.1


def least_gain(contents: Contents, now: NDArray[np.float64]) -> float | None:
    """How much accuracy on dreams a stage must add to be kept, or None if nothing is amiss.

    `now` is the model's recall of each class on dreams.
    """
    real, then = np.array([contents.recalls[label] for label in contents.mixtures]).T
    lost = then - now
    drifted = lost.mean() > NOISE + RIVALRY * (1 - then.mean())
    collapsed = np.where(now < then / 2, lost, 0).mean() > NOISE
    if drifted or collapsed:
        return LEAST_GAIN

    # Classes that were mostly wrong even when observed were lost earlier, or never learned, or
    # are just hard. Only a stage that halves the errors shows that they were not just hard.
    counts = [mixture.samples for mixture in contents.mixtures.values()]
    if np.average((real < 0.5) & (now < 0.5), weights=counts) > UNLEARNED_SHARE:
        return float(1 - now.mean()) / 2
    return None
