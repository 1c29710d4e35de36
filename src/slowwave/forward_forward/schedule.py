"""When the network wakes and when it sleeps."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from slowwave.core.checks import whole_number


class Phase(NamedTuple):
    """What one batch is: positive (awake), negative (asleep), or both in one update.

    `awake` is the length of the waking period, by which the paper divides the positive rate.
    """

    positive: bool
    negative: bool
    awake: int = 1


# From the epoch and the number of batches so far, both counted from 0.
Schedule = Callable[[int, int], Phase]


@dataclass(frozen=True)
class Alternating:
    """`awake` positive batches, then `asleep` negative ones, running on across epochs.

    With `breaks`, every second epoch runs at `awake = 1`. The paper does not say whether the
    positive rate then rises to match; `breaks_change_rate` decides. With `waking_negatives`, each
    waking update also learns from a negative batch, as a control for paired rules.

    >>> [Alternating(awake=3)(0, batch).positive for batch in range(5)]
    [True, True, True, False, True]
    """

    awake: int = 1
    asleep: int = 1
    breaks: bool = False
    breaks_change_rate: bool = True
    waking_negatives: bool = False

    def __post_init__(self) -> None:
        whole_number("awake", self.awake)
        whole_number("asleep", self.asleep, least=0)

    def __call__(self, epoch: int, batch: int) -> Phase:
        awake = 1 if self.breaks and epoch % 2 else self.awake
        positive = batch % (awake + self.asleep) < awake
        negative = self.waking_negatives or not positive
        return Phase(positive, negative, awake if self.breaks_change_rate else self.awake)


@dataclass(frozen=True)
class Unseparated:
    """Hinton's schedule: every update sees a positive and a negative batch."""

    def __call__(self, epoch: int, batch: int) -> Phase:
        return Phase(positive=True, negative=True)
