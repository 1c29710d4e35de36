"""Refusing settings that cannot be used, by name."""

import math
from numbers import Real

from slowwave.core.errors import InputError


def require_positive(**settings: object) -> None:
    for name, value in settings.items():
        if not (isinstance(value, Real) and 0 < float(value) < math.inf):
            raise InputError(f"{name} must be a number above 0, not {value!r}.")


def require_lists(**settings: object) -> None:
    for name, value in settings.items():
        if not (isinstance(value, list | tuple) and value):
            raise InputError(f"{name} must be a list of one number or more, not {value!r}.")


def require_shares(**settings: object) -> None:
    for name, value in settings.items():
        if not (isinstance(value, Real) and 0 <= float(value) < 1):
            raise InputError(f"{name} must be at least 0 and below 1, not {value!r}.")
