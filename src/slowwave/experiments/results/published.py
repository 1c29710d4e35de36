"""The published figures that ours are compared with."""

import csv
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

SOURCES = {
    "replay-paper": "Tadros, Krishnan, Ramyaa and Bazhenov (2022)",
    "explainer": "an independent write-up of Figure 1 of Tadros et al. (2022)",
    "deprivation-paper": "Lică and Dinucu-Jianu (2023)",
    "caffeine-paper": "Minimizing the Effect of Sleep Deprivation in the Forward-Forward Algorithm",
}
SECOND_HAND = " (second-hand)"


@dataclass(frozen=True)
class Published:
    """One accuracy in percent. A second-hand one was read from a work that quotes the paper."""

    source: str
    table: str
    dataset: str
    method: str
    setting: str
    accuracy: float
    std: float | None
    second_hand: bool


@cache
def figures() -> tuple[Published, ...]:
    """Every published figure.

    >>> next(f.accuracy for f in figures() if (f.dataset, f.method) == ("mnist", "spike-replay"))
    48.47
    """
    text = files(__package__).joinpath("published.csv").read_text(encoding="utf-8")
    return tuple(
        Published(
            source=row["source"].removesuffix(SECOND_HAND),
            table=row["table"],
            dataset=row["dataset"],
            method=row["method"],
            setting=row["setting"],
            accuracy=float(row["accuracy"]),
            std=float(row["std"]) if row["std"] else None,
            second_hand=row["source"].endswith(SECOND_HAND),
        )
        for row in csv.DictReader(text.splitlines())
    )
