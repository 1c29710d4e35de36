"""What in a user's file suggests a slip: a respelled label or category, or other units."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from slowwave.core.errors import InputError, listed
from slowwave.data.encoders.category import CategoryEncoder, look_up
from slowwave.data.encoders.numeric import NumericEncoder
from slowwave.data.records import FEWEST_ROWS, Coded, Records
from slowwave.data.spelling import category_key, is_missing, read_number
from slowwave.estimators.continual.model_file import Model

Alike = Literal["same", "distinct"]
APART = 1.0
"""In encoded units, which are about standard deviations."""
SAMPLE_ROWS = 1_000
MOST_STRANGERS = 100
FEW_CLASSES = 20


def check_not_amounts(records: Records) -> None:
    """Refuse labels that are measurements, each of which would become a class of its own."""
    assert records.labels is not None
    labels = list(map(str, records.labels.values))
    if len(labels) > max(FEW_CLASSES, len(records) / 2):
        amounts = [read_number(label, "," if "," in label else ".") for label in labels]
        if None not in amounts and any(amount % 1 for amount in amounts if amount):
            raise InputError(
                f"The labels are amounts such as {labels[0]}, and not classes: {len(labels):,} "
                f"differ in {len(records):,} rows. Group them, or name another --label."
            )


def with_one_spelling(records: Records, known: list[Any]) -> Records:
    """Labels that look alike become one: the known spelling, or else the commonest."""
    assert records.labels is not None
    names, found = list(map(str, known)), list(map(str, records.labels.values))
    by_rows = [found[place] for place in np.argsort(-records.labels.counts(), kind="stable")]
    usual = {category_key(label): label for label in reversed([*names, *by_rows])}
    chosen = [label if label in names else usual[category_key(label)] for label in found]
    return records if chosen == found else _relabelled(records, chosen)


def with_known_spellings(model: Model, records: Records, alike: Alike | None) -> Records:
    """Give the model's spelling to labels that stand for its classes.

    Taught as a new class, a respelled label would take its twin's place. One that differs only by
    `.0` is the same. For others the user must say, unless their rows are unlike the twin's.
    """
    assert records.labels is not None
    if alike == "same":
        return with_one_spelling(records, model.labels)
    known, found = list(map(str, model.labels)), list(map(str, records.labels.values))
    absent = {category_key(label): label for label in sorted(set(known) - set(found))}
    new = set(found) - set(known)
    twins = {label: absent[category_key(label)] for label in new if category_key(label) in absent}
    if not twins or alike == "distinct":
        return records
    for place, label in enumerate(found):
        if (twin := twins.get(label)) is None:
            continue
        if label.removesuffix(".0") == twin.removesuffix(".0"):
            found[place] = twin
        elif _resemble(model, records.take(records.labels.codes == place), known.index(twin)):
            raise InputError(
                f"The label {label!r} is new, but it and its rows look like the model's {twin!r}. "
                "Say which it is, with --alike same or --alike distinct."
            )
    return _relabelled(records, found)


def _relabelled(records: Records, labels: list[str]) -> Records:
    assert records.labels is not None
    return replace(records, labels=Coded.of(np.array(labels)).take(records.labels.codes))


def _resemble(model: Model, rows: Records, output: int) -> bool:
    """Whether no input sets the rows clearly apart from this class's dreams."""
    from slowwave.consolidation import Memory

    dreams = Memory.from_state(*model.memory).dreamer().of_class(output, SAMPLE_ROWS).numpy()
    offsets = model.encoder.encode(rows).mean(0) - dreams.mean(0)
    return bool(abs(offsets).max() < APART + 3 / np.sqrt(len(rows)))


class ColumnWatch:
    """Compares a file's columns with what a model was taught, a chunk of rows at a time."""

    def __init__(self, model: Model, alike: Alike | None) -> None:
        self._layout, self._alike = model.layout, alike
        self._words = model.encoder.part(CategoryEncoder).vocabularies
        knots = model.encoder.part(NumericEncoder).knots[: len(model.layout.numeric)]
        ends = [own[0, [0, -1]] if own.shape[1] > 1 else (-np.inf, np.inf) for own in knots]
        self._low, self._high = np.array(ends, np.float64).reshape(-1, 2).T
        self._rows = self._sampled = 0
        self._far, self._filled = np.zeros(len(knots), int), np.zeros(len(knots), bool)
        self._known, self._unknown = [0] * len(self._words), [0] * len(self._words)
        self._strangers: list[Counter[str]] = [Counter() for _ in self._words]

    def add(self, records: Records) -> Records:
        """The rows, with abbreviated categories spelled out if the user says they are the same."""
        self._rows += len(records)
        if len(self._far):
            sample, span = (
                records.numbers[:: 1 + len(records) // SAMPLE_ROWS],
                self._high - self._low,
            )
            self._far += ((sample < self._low - span) | (sample > self._high + span)).sum(0)
            self._sampled += len(sample)
            self._filled[~self._filled] = ~np.isnan(records.numbers[:, ~self._filled]).all(0)
        columns = [self._add(index, column) for index, column in enumerate(records.categories)]
        return replace(records, categories=columns)

    def _add(self, index: int, column: Coded) -> Coded:
        words, strangers, values = self._words[index], self._strangers[index], column.values.copy()
        for code, (place, count) in enumerate(
            zip(look_up(words, values), column.counts(), strict=True)
        ):
            if not count or (place < 0 and is_missing(values[code])):
                continue
            if place < 0 and self._alike == "same" and (twin := _twin(values[code], words)):
                values[code] = twin
            elif place < 0:
                self._unknown[index] += count
                if len(strangers) < MOST_STRANGERS or values[code] in strangers:
                    strangers[values[code]] += count
                continue
            self._known[index] += count
        return Coded(values, column.codes)

    def check(self, remedy: str) -> None:
        """Refuse a column that has none of its categories, but their abbreviations."""
        for index, name in enumerate(self._layout.categorical if self._alike is None else ()):
            if self._known[index] or self._unknown[index] < 2:
                continue
            twins = {value: _twin(value, self._words[index]) for value in self._strangers[index]}
            if all(twins.values()):
                pairs = listed([f"{value!r} for {twin!r}" for value, twin in twins.items()])
                raise InputError(f"Column {name!r} seems to be respelled: it has {pairs}. {remedy}")

    def odd_columns(self) -> Iterator[str]:
        for index, name in enumerate(self._layout.numeric):
            if self._far[index] > self._sampled / 2:
                taught = f"{self._low[index]:.3g} to {self._high[index]:.3g}"
                yield f"Column {name!r} lies far outside the {taught} taught. Other units?"
            elif not self._filled[index]:
                yield f"Column {name!r} is empty, and its usual value stands in."
        for index, name in enumerate(self._layout.categorical):
            if self._words[index] and not self._known[index] + self._unknown[index]:
                yield f"Column {name!r} is empty."

    def unknown_categories(self) -> Iterator[str]:
        for index, name in enumerate(self._layout.categorical):
            if strangers := [repr(value) for value, _ in self._strangers[index].most_common()]:
                yield (
                    f"Column {name!r}: {self._unknown[index]:,} of {self._rows:,} rows count as "
                    f"missing, since no lesson had {FEWEST_ROWS} rows of {listed(strangers)}. "
                    f"The model knows {listed([*map(repr, self._words[index])]) or 'none'}."
                )


def _twin(value: str, words: list[str]) -> str | None:
    """The one word that `value` abbreviates or spells out."""
    key, twins = category_key(value), []
    for word in words:
        short, long = sorted([key, category_key(word)], key=len)
        initials = "".join(part[0] for part in long.split())
        if short.isalpha() and (short == initials or (long.startswith(short) and long.isalpha())):
            twins.append(word)
    return twins[0] if len(twins) == 1 else None
