"""What in a user's file suggests a slip: a known label respelled, or a column in other units."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import numpy as np

from slowwave.core.errors import InputError
from slowwave.data.records import Coded, Records
from slowwave.data.spelling import fold
from slowwave.estimators.continual.model_file import Model

Alike = Literal["same", "distinct"]
APART = 1.0
"""In encoded units, which are about standard deviations."""


def bare_label(label: object) -> str:
    """What is left of a label once a spreadsheet or a typist has had it.

    >>> bare_label("007"), bare_label("7.0"), bare_label("Bolt")
    ('7', '7', 'bolt')
    """
    return fold(str(label)).removesuffix(".0").lstrip("0")


def with_known_spellings(model: Model, records: Records, alike: Alike | None) -> Records:
    """Give the model's spelling to labels that stand for its classes.

    Taught as a new class, a respelled label would take its twin's place. One that differs only by
    `.0` is the same. For others, the user must say, if their rows resemble the twin's too.
    """
    assert records.labels is not None
    known, found = list(map(str, model.labels)), list(map(str, records.labels.values))
    absent = {bare_label(label): label for label in sorted(set(known) - set(found))}
    twins = {
        label: absent[bare_label(label)]
        for label in set(found) - set(known)
        if bare_label(label) in absent
    }
    if not twins or alike == "distinct":
        return records
    for place, label in enumerate(found):
        if (twin := twins.get(label)) is None:
            continue
        if alike == "same" or label.removesuffix(".0") == twin.removesuffix(".0"):
            found[place] = twin
            continue
        if _resemble(model, records.take(records.labels.codes == place), known.index(twin)):
            raise InputError(
                f"The label {label!r} is new, but it and its rows look like the model's {twin!r}. "
                "Say which it is, with --alike same or --alike distinct."
            )
    respelled = Coded.of(np.array(found))
    return replace(records, labels=respelled.take(records.labels.codes))


def _resemble(model: Model, rows: Records, output: int) -> bool:
    """Whether the model takes the rows for this class, and no column sets them clearly apart."""
    means = model.memory[0]["mean"].reshape(len(model.labels), -1)
    offsets = model.encoder.encode(rows).mean(0) - means[output]
    return bool(np.mean(model.choose(rows)[0] == output) > 0.5 and abs(offsets).max() < APART)


def strange_columns(model: Model, records: Records) -> Iterator[str]:
    """Warnings for the columns that tell the model nothing, or nothing like what it has seen."""
    for name, column, (taught, _) in zip(
        records.layout.numeric, records.numbers.T, model.knots, strict=False
    ):
        if len(taught) < 2:
            continue
        low, high = taught[0], taught[-1]
        sample = column[:: 1 + len(column) // 10_000]
        if np.mean(abs(sample - (low + high) / 2) > 2 * (high - low)) > 0.5:
            yield f"Column {name!r} lies far outside the {low:g} to {high:g} taught. Other units?"
        elif np.isnan(sample).all() and np.isnan(column).all():
            yield f"Column {name!r} is empty, and its usual value stands in."
