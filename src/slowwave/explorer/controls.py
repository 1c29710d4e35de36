"""The settings that the page offers, under the names that `slowwave run patches --set` takes."""

from collections.abc import Mapping

from pydantic import Field

from slowwave.core.errors import unknown
from slowwave.experiments.patches.settings import PatchesSettings
from slowwave.explorer.values import read

GROUPS = {
    "Pictures": {"overlap": "Shared cells", "seed": "Seed"},
    "Lesson on A and B": {"first.learning_rate": "Learning rate", "first.updates": "Updates"},
    "Lesson on C and D": {"second.learning_rate": "Learning rate", "second.updates": "Updates"},
    "Night": {
        "night.inc": "Strengthen (inc)",
        "night.dec": "Weaken (dec)",
        "night.decay": "Decay",
        "night.threshold": "Threshold",
        "night.gain": "Gain",
        "night.input_rate": "Input rate (Hz)",
        "night.gated": "Gate",
        "night.shuffled": "Shuffled input",
    },
}
LABELS = {key: label for group in GROUPS.values() for key, label in group.items()}


class Choices(PatchesSettings):
    """The four pictures' settings, and a seed."""

    # At overlap 14 the seed decides. Seed 1 is the first to get 3 of 4, the nearest to the mean.
    seed: int = Field(default=1, ge=0, le=2**32 - 1)


def read_choices(query: Mapping[str, str]) -> Choices:
    """
    >>> read_choices({"night.gated": "false"}).night.gated
    False
    """
    for key in query:
        if key not in LABELS:
            raise unknown("setting", key, LABELS)
    return read(Choices, query)
