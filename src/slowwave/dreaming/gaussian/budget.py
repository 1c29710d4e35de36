"""How a class spends its bytes."""

from typing import NamedTuple

from slowwave.dreaming.gaussian.mixture import FEWEST_SAMPLES, SAMPLES_PER_DIRECTION

MOST_AXES = 128
MOST_COMPONENTS = 64
RANK = 14
BASIS_SHARE = 0.5
"""When bytes are short the subspace gets this share of them, and the components the rest."""


class Plan(NamedTuple):
    """The size of a mixture: R axes, K components and r directions for each."""

    axes: int
    components: int
    rank: int

    def nbytes(self, features: int) -> int:
        halves = self.axes * (features + self.components * (self.rank + 2))
        return 7 * features + 8 * self.components + 2 * halves


MEAN_AND_VARIANCE = Plan(axes=0, components=1, rank=0)


def plan(samples: int, features: int, allowance: int) -> Plan:
    """The richest mixture that the samples can support and `allowance` bytes can hold.

    >>> plan(samples=40, features=13, allowance=200_000)
    Plan(axes=13, components=1, rank=0)
    """
    if samples < FEWEST_SAMPLES:
        return MEAN_AND_VARIANCE
    room = max(0, allowance - MEAN_AND_VARIANCE.nbytes(features))
    most_axes = min(features, samples // SAMPLES_PER_DIRECTION, MOST_AXES)
    fewest_axes = min(most_axes, int(BASIS_SHARE * room) // (2 * features))
    rank = min(RANK, fewest_axes)
    supported = min(MOST_COMPONENTS, samples // (2 * FEWEST_SAMPLES + SAMPLES_PER_DIRECTION * rank))
    affordable = (room - 2 * fewest_axes * features) // (2 * fewest_axes * (rank + 2) + 8)
    components = max(1, min(supported, affordable)) if rank else 1
    if components == 1:
        rank = 0  # The axes are the principal directions of a lone component.
    per_axis = 2 * (features + components * (rank + 2))
    return Plan(min(most_axes, (room - 8 * (components - 1)) // per_axis), components, rank)
