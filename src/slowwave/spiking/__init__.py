"""Spike replay on NumPy arrays: the rule, its fast engine and its reference stepper."""

from slowwave.spiking.calibration import calibrate
from slowwave.spiking.engine import Night, night
from slowwave.spiking.reference import LayerStep, reference_night, step, steps
from slowwave.spiking.rule import Rule, gate
from slowwave.spiking.stimulus import Stimulus

__all__ = [
    "LayerStep",
    "Night",
    "Rule",
    "Stimulus",
    "calibrate",
    "gate",
    "night",
    "reference_night",
    "step",
    "steps",
]
