"""Every key of the page's address: its default, the values it takes, and those values in words.

The page checks its address and its fields against these, so an export refuses as a server does.
"""

from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from itertools import product
from typing import Any

from slowwave.experiments.config.settings import Settings, flatten
from slowwave.experiments.patches.model import NAMES
from slowwave.explorer.api import FORWARD_RULES
from slowwave.explorer.controls import LABELS, Choices
from slowwave.explorer.playback import Json

OVERLAPS = range(10, 17)
AWAKE_PERIODS = (1, 2, 4, 8, 16, 32, 64)
RECORDED_AWAKE = (1, 4, 16)

STAGES = {"first": 0, "second": 1, "morning": 2}
LETTERS = {name: index for index, name in enumerate(NAMES)}
FOLDS = {"open": True, "closed": False}
TRUTHS = dict.fromkeys(["true", "t", "yes", "y", "on", "1"], True)
TRUTHS |= dict.fromkeys(["false", "f", "no", "n", "off", "0"], False)


def describe_keys() -> dict[str, Json]:
    """The settings, then what is on show. `recorded` lists the values that an export holds.

    >>> keys = describe_keys()
    >>> keys["night.threshold"]["expects"], keys["picture"]["expects"]
    ('a number above 0, up to 1,000', 'A, B, C or D')
    """
    steps = Choices().night.steps
    run = _choice(_plain(_runs(AWAKE_PERIODS)), None) | {
        "expects": "a rule and a waking period, such as caffeine-16",
        "recorded": _runs(RECORDED_AWAKE),
    }
    return _settings() | {
        "stage": _choice(STAGES, 0),
        "picture": _choice(LETTERS, 0),
        "output": _choice(LETTERS, 2),
        "spike": _number({"type": "integer", "minimum": 1, "maximum": steps}, 1),
        "shared": _choice(_plain(OVERLAPS), 14),
        "guess": _choice(_plain(range(len(NAMES) + 1)), None),
        "answer": _choice(FOLDS, False),
        "table": _choice(FOLDS, False),
        "specialists": _choice(FOLDS, False),
        "step": _number({"type": "integer", "minimum": 0, "maximum": steps}, 0),
        "speed": _choice(_plain(["fast", "slow"]), "fast"),
        "digits": _choice(STAGES, None),
        "rule": _choice(_plain(FORWARD_RULES), FORWARD_RULES[0]),
        "awake": _choice(_plain(AWAKE_PERIODS), 1) | {"recorded": RECORDED_AWAKE},
        "trained": run,
        "against": run,
    }


def _settings() -> dict[str, Json]:
    schemas, defaults = dict(_schemas(Choices)), flatten(Choices().model_dump())
    keys = {}
    for key in LABELS:
        schema, default = schemas[key], defaults[key]
        if schema["type"] == "boolean":
            described = _choice(TRUTHS, default) | {"expects": "true or false"}
        else:
            described = _number(schema, default)
        recorded = list(OVERLAPS) if key == "overlap" else [default]
        keys[key] = described | {"setting": True, "recorded": recorded}
    return keys


def _schemas(model: type[Settings], prefix: str = "") -> Iterator[tuple[str, Json]]:
    for name, schema in model.model_json_schema()["properties"].items():
        yield prefix + name, schema
        if isinstance(table := model.model_fields[name].default, Settings):
            yield from _schemas(type(table), f"{prefix}{name}.")


def _number(schema: Json, default: float) -> Json:
    whole, above = schema["type"] == "integer", "exclusiveMinimum" in schema
    low, high = schema["exclusiveMinimum" if above else "minimum"], schema["maximum"]
    span = f"above {low:,.10g}, up" if above else f"from {low:,.10g}"
    return {
        "default": default,
        "range": {"low": low, "high": high, "above": above, "whole": whole},
        # A field's arrows move the default's last digit.
        "step": 10 ** int(Decimal(str(default)).as_tuple().exponent),
        "expects": f"a {'whole ' if whole else ''}number {span} to {high:,.10g}",
    }


def _choice(options: Mapping[str, Any], default: object) -> Json:
    """`options` maps a word of the address to its value in the page."""
    *others, last = options
    expects = f"{', '.join(others)} or {last}"
    return {"default": default, "options": list(options.items()), "expects": expects}


def _plain(values: Iterable[object]) -> dict[str, object]:
    return {str(value): value for value in values}


def _runs(periods: Iterable[int]) -> list[str]:
    return [f"{rule}-{awake}" for rule, awake in product(FORWARD_RULES, periods)]
