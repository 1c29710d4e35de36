"""The constants of a night, and the gate on its plasticity."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from scipy.special import expit

from slowwave.core.checks import number
from slowwave.core.errors import InputError
from slowwave.spiking.arrays import FloatArray, per_layer

GATE_WIDTH = 0.001


@dataclass(frozen=True)
class Rule:
    """Sleep Replay Consolidation (Tadros, Krishnan, Ramyaa and Bazhenov, 2022).

    At each step, for each layer in order, with `pre` the spikes of the layer below:

    1. `v = decay * v + scale * (W @ pre)`
    2. Neurons with `v >= threshold` fire, and their `v` goes to 0.
    3. In their rows, `w += inc * gate(w)` where `pre` is 1, and `w -= dec * gate(w)` elsewhere.

    `scales` and `thresholds` have one value per layer. With `gated=False` the gate is 1.

    >>> Rule(scales=[4.25], thresholds=[1.045], decay=0.999, inc=0.0035, dec=0.0002).pseudocode()
    Rule(scales=(4.25,), thresholds=(1.045,), decay=1.0, inc=0.0035, dec=0.0002, gated=False)
    """

    scales: Sequence[float]
    thresholds: Sequence[float]
    decay: float
    inc: float
    dec: float
    gated: bool = True

    def __post_init__(self) -> None:
        scales = per_layer("scales", self.scales)
        thresholds = per_layer("thresholds", self.thresholds, len(scales))
        checked = {
            "scales": tuple(number("Each of scales", value, least=0) for value in scales),
            "thresholds": tuple(number("Each of thresholds", t, above=0) for t in thresholds),
            "decay": number("decay", self.decay, least=0, most=1),
            "inc": number("inc", self.inc, least=0),
            "dec": number("dec", self.dec, least=0),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        if self.gated not in (True, False):
            raise InputError(f"gated must be True or False, not {self.gated!r}.")

    def pseudocode(self) -> "Rule":
        """The variant printed as the paper's Algorithm 1: no gate and no leak."""
        return replace(self, decay=1.0, gated=False)


def gate(weight: FloatArray) -> FloatArray:
    """How freely a connection may change: 2 / (1 + exp(weight / 0.001)).

    Near 2 for negative weights and near 0 for positive ones. The authors' program has this
    factor and their pseudocode does not; without it the loudest outputs grow without bound.
    """
    return 2 * expit(-weight / GATE_WIDTH)
