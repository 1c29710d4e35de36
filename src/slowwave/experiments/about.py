"""What a reader is told of a method. Each protocol lists its own in its `about` module."""

from enum import StrEnum
from importlib import import_module
from types import ModuleType
from typing import NamedTuple


class Role(StrEnum):
    """Why a method is in an experiment. Joined methods take the earliest of their roles."""

    UPPER_BOUND = "upper bound"
    CONTROL = "control"
    USERS = "your own"
    SLOWWAVE = "slowwave's own"
    PAPER = "from the paper"
    RIVAL = "rival"
    LOWER_BOUND = "lower bound"


class About(NamedTuple):
    role: Role
    line: str


def about(protocol: str, method: str) -> About:
    """A method's role, and one line on what it does.

    >>> about("continual", "rehearsal+spike-replay").role.value
    'from the paper'
    """
    own = About(Role.USERS, "A method that is not one of slowwave's.")
    parts = [_module(protocol).METHODS.get(part, own) for part in method.split("+")]
    role = min((part.role for part in parts), key=list(Role).index)
    if len(parts) > 1:
        return About(role, f"{' and '.join(method.split('+'))}, acting together.")
    return About(role, parts[0].line)


def problem_settings(protocol: str) -> set[str]:
    """The settings that say what is to be learned. Runs that differ in one do not compete."""
    return {"data", "test_data", "label", "backbone", "score_on", *_module(protocol).PROBLEM}


def _module(protocol: str) -> ModuleType:
    return import_module(f"slowwave.experiments.{protocol.replace('-', '_')}.about")
