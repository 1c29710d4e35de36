"""The settings that the page offers, under the names that `slowwave run patches --set` takes."""

from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import Field

from slowwave.core.errors import unknown
from slowwave.experiments.config.settings import Settings, assign, flatten, validate
from slowwave.experiments.patches.settings import PatchesSettings

GROUPS = {
    "Pictures": {"overlap": "Shared cells", "seed": "Seed"},
    "Lesson on A and B": {"first.learning_rate": "Learning rate", "first.updates": "Updates"},
    "Lesson on C and D": {"second.learning_rate": "Learning rate", "second.updates": "Updates"},
    "Night": {
        "night.inc": "Strengthen (inc)",
        "night.dec": "Weaken (dec)",
        "night.decay": "Decay",
        "night.threshold": "Threshold",
        "night.gated": "Gate",
        "night.shuffled": "Shuffled input",
    },
}
KEYS = [key for group in GROUPS.values() for key in group]


class Choices(PatchesSettings):
    """The four pictures' settings, and a seed."""

    seed: int = Field(default=0, ge=0, le=2**32 - 1)


def read_choices(query: Mapping[str, str]) -> Choices:
    """
    >>> read_choices({"night.gated": "false"}).night.gated
    False
    """
    for key in query:
        if key not in KEYS:
            raise unknown("setting", key, KEYS)
    return validate(Choices, assign({}, query))


def describe_controls() -> dict[str, list[dict[str, Any]]]:
    """Each control's label, with its type, default and range as the settings state them."""
    schemas, defaults = dict(_schemas(Choices)), flatten(Choices().model_dump())
    return {
        group: [
            {**schemas[key], "key": key, "label": label, "default": defaults[key]}
            for key, label in labels.items()
        ]
        for group, labels in GROUPS.items()
    }


def _schemas(model: type[Settings], prefix: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    for name, schema in model.model_json_schema()["properties"].items():
        yield prefix + name, schema
        if isinstance(table := model.model_fields[name].default, Settings):
            yield from _schemas(type(table), f"{prefix}{name}.")
