"""What the commands print about a lesson, a model and its scores."""

import textwrap
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from slowwave.core.errors import listed
from slowwave.data.encoders.category import CategoryEncoder
from slowwave.data.records import Layout, Records
from slowwave.data.spelling import category_key
from slowwave.estimators.continual.checks import ColumnWatch
from slowwave.estimators.continual.model_file import Model

if TYPE_CHECKING:
    from slowwave.estimators.continual.training import LessonReport

MOST_CONFUSIONS = 5
MOST_COLUMNS = 200
MOST_WARNINGS = 5
REASONS = {"identifier": "identifiers", "empty": "empty", "ignored": "asked", "": "not taught"}


def lesson_summary(
    path: Path,
    old: Model | None,
    model: Model,
    lesson: "LessonReport",
    records: Records,
    unlabelled: int,
) -> str:
    known = len(lesson.before)
    rows = [["class", "", "rows", "right", "before", "after"]]
    for output, label in enumerate(lesson.labels):
        dreamt = (lesson.before[output], lesson.after[output]) if output < known else (None, None)
        count = f"{lesson.rows[output]:,}" if lesson.rows[output] else ""
        shares = map(_percent, (lesson.learned[output], *dreamt))
        rows.append([str(label), "old" if output < known else "new", count, *shares])
    title = (
        f"Lesson {model.lessons}: {_count(len(records), 'row')}. "
        f"{path} now knows {_count(len(model.labels), 'class')}."
    )
    table = _table([row if known else row[:4] for row in rows], 2)
    columns = _new_categories(old, model) if old else _inputs(model.layout)
    notes = [*_figures(lesson, unlabelled), *columns, *_left_out(model, records), *_twins(lesson)]
    # New classes may well lie far from the old, or lack a column.
    if old and known == len(model.labels):
        watch = ColumnWatch(old, "distinct")
        watch.add(records)
        notes += islice(watch.odd_columns(), MOST_WARNINGS)
    return "\n".join([title, "", *table, "", *notes])


def model_summary(path: Path, model: Model, counts: dict[int, int]) -> str:
    rows = [[str(label), f"{counts[output]:,}"] for output, label in enumerate(model.labels)]
    title = (
        f"{path} knows {_count(len(rows), 'class')}, from {_count(sum(counts.values()), 'row')} "
        f"in {_count(model.lessons, 'lesson')}."
    )
    vocabularies = model.encoder.part(CategoryEncoder).vocabularies
    categories = [
        f"Column {name!r} has {listed([*map(repr, words)]) or 'no category yet'}."
        for name, words in zip(model.layout.categorical, vocabularies, strict=True)
    ]
    table = _table([["class", "rows"], *rows], 1)
    return "\n".join([title, "", *table, "", *_inputs(model.layout), *categories])


def score_summary(scores: dict[str, Any]) -> str:
    classes = [
        [
            f"{one['label']}{'' if one['taught'] else ' (not taught)'}",
            f"{one['rows']:,}",
            *map(_percent, (one["recall"], one["precision"])),
        ]
        for one in scores["classes"]
    ]
    lines = [*_table([["class", "rows", "recall", "precision"], *classes], 1), ""]
    if confusions := scores["confusions"][:MOST_CONFUSIONS]:
        rows = [
            [str(one["label"]), str(one["prediction"]), f"{one['rows']:,}"] for one in confusions
        ]
        lines += [*_table([["class", "mistaken for", "rows"], *rows], 2), ""]
    lines += _unlabelled(scores["unlabelled_rows"])
    overall = f"Accuracy: {_percent(scores['accuracy'])} of {_count(scores['rows'], 'row')}."
    return "\n".join([*lines, overall])


def _figures(lesson: "LessonReport", unlabelled: int) -> Iterator[str]:
    if held := int(lesson.held_out.sum()):
        right = _percent(np.nansum(lesson.learned * lesson.held_out) / held)
        yield f"'right' is on {_count(held, 'held-out row')}: {right} in all."
    else:
        yield "There were too few rows to hold any out. To measure it, use slowwave evaluate."
    if lesson.night:
        yield "'before' and 'after' this lesson are estimates from dreams, and usually too high."
        if lesson.night.changed:
            yield "It slept, and the night brought faded classes back."
    yield from _unlabelled(unlabelled)


def _unlabelled(rows: int) -> list[str]:
    return [f"Left out: {_count(rows, 'row')} whose label is empty or a word such as NA."] * (
        rows > 0
    )


def _inputs(layout: Layout) -> Iterator[str]:
    if layout.kind == "array":
        yield f"Samples of shape {tuple(layout.shape)}."
    if layout.positions:
        yield "There is no header, so columns are read by position."
    kinds = {
        "Label": [layout.label] if layout.label else [],
        "Numbers": layout.numeric,
        "Categories": layout.categorical,
        "Dates": layout.dates,
        "Text": layout.texts,
    }
    yield from (_named(kind, names) for kind, names in kinds.items() if names)
    if layout.backbone:
        size = f", at {layout.image_size} pixels" if layout.image_size else ""
        yield f"Backbone: {layout.backbone}{size}."


def _new_categories(old: Model, model: Model) -> Iterator[str]:
    before, now = (one.encoder.part(CategoryEncoder).vocabularies for one in (old, model))
    for name, known, words in zip(model.layout.categorical, before, now, strict=True):
        if new := words[len(known) :]:
            yield f"Column {name!r} has new categories: {listed([*map(repr, new)])}."


def _left_out(model: Model, records: Records) -> Iterator[str]:
    for reason, shown in REASONS.items():
        if names := [name for name, why in records.unused_columns.items() if why == reason]:
            yield _named(f"Left out as {shown}", names)
    watch = ColumnWatch(model, "distinct")
    watch.add(records)
    yield from watch.unknown_categories()


def _twins(lesson: "LessonReport") -> Iterator[str]:
    first_spelling: dict[str, int] = {}
    for output, label in enumerate(lesson.labels):
        twin = first_spelling.setdefault(category_key(str(label)), output)
        if twin != output and output >= len(lesson.before):
            yield (
                f"{label!r} and {lesson.labels[twin]!r} look alike, and are now two classes. "
                "--alike same would have made them one."
            )


def _named(kind: str, names: list[str]) -> str:
    more = f" and {len(names) - MOST_COLUMNS:,} more" * (len(names) > MOST_COLUMNS)
    text = f"{kind}: {', '.join(map(repr, names[:MOST_COLUMNS]))}{more}."
    return textwrap.fill(text, 100, subsequent_indent="  ", break_on_hyphens=False)


def _table(rows: Sequence[Sequence[str]], text_columns: int) -> Iterator[str]:
    rows = [[cell if cell.isprintable() else repr(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(
            cell.ljust(width) if place < text_columns else cell.rjust(width)
            for place, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"


def _percent(share: float | None) -> str:
    return "" if share is None or np.isnan(share) else f"{share:.1%}"
