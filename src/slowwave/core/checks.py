"""Refusing a number that is out of its range, by the argument's name."""

import math
from numbers import Integral, Real

import numpy as np

from slowwave.core.errors import InputError


def whole_number(name: str, value: object, least: int = 1) -> int:
    """`value` as an int, or an error that names the argument."""
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}.")
    return int(value)


def number(
    name: str,
    value: object,
    *,
    above: float = -math.inf,
    least: float = -math.inf,
    below: float = math.inf,
    most: float = math.inf,
) -> float:
    """`value` as a finite float within the given limits, or an error that names the argument.

    >>> number("dropout", 1, least=0, below=1)
    Traceback (most recent call last):
    slowwave.core.errors.InputError: dropout must be a number at least 0 and below 1, not 1.
    """
    if getattr(value, "ndim", None) == 0:
        value = np.asarray(value).item()
    if isinstance(value, Real) and above < float(value) < below and least <= float(value) <= most:
        return float(value)
    limits = {"above": above, "at least": least, "below": below, "at most": most}
    stated = " and ".join(f"{word} {x:g}" for word, x in limits.items() if math.isfinite(x))
    raise InputError(f"{name} must be a number {stated or 'that is finite'}, not {value!r}.")
