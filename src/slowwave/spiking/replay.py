"""The paper's night: fixed constants, and noise shaped like the mean input."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from slowwave.spiking.engine import Night, night
from slowwave.spiking.rule import Rule
from slowwave.spiking.stimulus import Stimulus


def replay_mean(
    weights: Sequence[ArrayLike], scales: Sequence[float], mean: ArrayLike, seed: int, given: Any
) -> Night:
    """`given` has the constants as attributes. `shuffled` and `pseudocode` may be left out."""
    thresholds = np.resize(given.thresholds, len(weights)).tolist()
    rule = Rule(scales, thresholds, given.decay, given.inc, given.dec)
    rule = rule.pseudocode() if getattr(given, "pseudocode", False) else rule
    shuffled = getattr(given, "shuffled", False)
    noise = Stimulus(
        mean, given.input_rate, given.steps, seed, window=given.window, shuffled=shuffled
    )
    return night(weights, noise, rule, keep_spikes=False)
