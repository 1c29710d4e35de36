"""Every key of the page's address: its default, the values it takes, and those values in words.

The page checks its address and its fields against these, so an export refuses as a server does.
"""

from collections.abc import Iterable
from itertools import product

from slowwave.experiments.patches.model import NAMES
from slowwave.explorer.api import FORWARD_RULES
from slowwave.explorer.controls import LABELS, Choices
from slowwave.explorer.playback import Json
from slowwave.explorer.values import choice, describe, number, plain

OVERLAPS = range(10, 17)
AWAKE_PERIODS = (1, 2, 4, 8, 16, 32, 64)
RECORDED_AWAKE = (1, 4, 16)

STAGES = {"first": 0, "second": 1, "morning": 2}
LETTERS = {name: index for index, name in enumerate(NAMES)}
FOLDS = {"open": True, "closed": False}


def describe_keys() -> dict[str, Json]:
    """The settings, then what is on show. `recorded` lists the values that an export holds.

    >>> keys = describe_keys()
    >>> keys["night.threshold"]["expects"], keys["picture"]["expects"]
    ('a number above 0, up to 1,000', 'A, B, C or D')
    """
    steps = Choices().night.steps
    run = choice(plain(_runs(AWAKE_PERIODS)), None) | {
        "expects": "a rule and a waking period, such as caffeine-16",
        "recorded": _runs(RECORDED_AWAKE),
    }
    return _settings() | {
        "stage": choice(STAGES, 0),
        "picture": choice(LETTERS, 0),
        "output": choice(LETTERS, 2),
        "spike": number({"type": "integer", "minimum": 1, "maximum": steps}, 1),
        "shared": choice(plain(OVERLAPS), 14),
        "guess": choice(plain(range(len(NAMES) + 1)), None),
        "answer": choice(FOLDS, False),
        "table": choice(FOLDS, False),
        "specialists": choice(FOLDS, False),
        "step": number({"type": "integer", "minimum": 0, "maximum": steps}, 0),
        "speed": choice(plain(["fast", "slow"]), "fast"),
        "digits": choice(STAGES, None),
        "rule": choice(plain(FORWARD_RULES), FORWARD_RULES[0]),
        "awake": choice(plain(AWAKE_PERIODS), 1) | {"recorded": RECORDED_AWAKE},
        "trained": run,
        "against": run,
    }


def _settings() -> dict[str, Json]:
    keys = {key: describe(Choices)[key] | {"setting": True} for key in LABELS}
    for key, setting in keys.items():
        setting["recorded"] = list(OVERLAPS) if key == "overlap" else [setting["default"]]
    return keys


def _runs(periods: Iterable[int]) -> list[str]:
    return [f"{rule}-{awake}" for rule, awake in product(FORWARD_RULES, periods)]
