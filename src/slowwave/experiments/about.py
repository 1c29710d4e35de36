"""What a reader is told of methods and settings. A protocol's `about` module has its methods."""

import re
from collections.abc import Iterable
from enum import StrEnum
from importlib import import_module
from types import ModuleType
from typing import NamedTuple

from slowwave.experiments.config.settings import dotted_fields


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


def meanings(protocol: str, keys: Iterable[str]) -> dict[str, str]:
    """The description of each of these settings that has one, as plain text.

    >>> meanings("patches", ["night.threshold", "gone"])
    {'night.threshold': 'The potential at which an output fires.'}
    """
    # Found by its name, since the protocol itself would import PyTorch.
    model = getattr(_module(protocol, "settings"), f"{protocol.title().replace('-', '')}Settings")
    described = {name: field.description for name, field in dotted_fields(model)}
    return {key: _without_markdown(text) for key in keys if (text := described.get(key))}


def _without_markdown(text: str) -> str:
    unlinked = re.sub(r"\[(.+?)\]\(.+?\)", r"\1", " ".join(text.split()))
    return re.sub(r"`(.+?)`", r"“\1”", unlinked)


def _module(protocol: str, name: str = "about") -> ModuleType:
    return import_module(f"slowwave.experiments.{protocol.replace('-', '_')}.{name}")
