"""What the commands print about a lesson and about a model's accuracy."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from slowwave.core.errors import listed
from slowwave.core.metrics import recall
from slowwave.data.records import Records
from slowwave.estimators.continual.checks import bare_label
from slowwave.estimators.continual.model_file import Model

if TYPE_CHECKING:
    from slowwave.estimators.continual.training import LessonReport


def lesson_summary(path: Path, model: Model, lesson: "LessonReport", records: Records) -> str:
    known = len(lesson.before)
    header = ["class", "", "rows", "right", *(["before", "after"] if known else [])]
    rows = []
    for output, label in enumerate(lesson.labels):
        taught = [f"{lesson.rows[output]:,}", _percent(lesson.learned[output])]
        if output < known:
            dreamt = map(_percent, (lesson.before[output], lesson.after[output]))
            rows.append(
                [str(label), "old", *(taught if lesson.rows[output] else ["", ""]), *dreamt]
            )
        else:
            rows.append([str(label), "new", *taught, *(["", ""] if known else [])])
    title = (
        f"Lesson {model.lessons}: {len(records.numbers):,} rows. "
        f"{path} now knows {len(model.labels):,} {'class' if len(rows) == 1 else 'classes'}."
    )
    return "\n".join([title, "", *_table([header, *rows], 2), "", *_notes(lesson, records)])


def accuracy_summary(
    labels: list[Any], known: int, truth: NDArray[np.int64], chosen: NDArray[np.intp]
) -> str:
    """`labels` are the model's `known` ones, followed by those that it was never taught."""
    counts = np.bincount(truth, minlength=len(labels))
    recalls = recall(chosen, truth)
    rows = [
        [f"{labels[n]}{' (not taught)' * (n >= known)}", f"{counts[n]:,}", _percent(recalls[n])]
        for n in map(int, np.flatnonzero(counts))
    ]
    lines = _table([["class", "rows", "accuracy"], *rows], 1)
    overall = f"Accuracy: {_percent(np.mean(chosen == truth))} of {len(truth):,} rows."
    return "\n".join([*lines, "", overall])


def _notes(lesson: "LessonReport", records: Records) -> Iterator[str]:
    layout, known = records.layout, len(lesson.before)
    yield "'right' is on the rows just taught. To measure on other rows, use slowwave evaluate."
    if lesson.night:
        yield "'before' and 'after' this lesson are estimates from dreams, and usually too high."
        if lesson.night.changed:
            yield "It slept, and the night brought faded classes back."
        else:
            yield "It slept, and the night found nothing that it could mend."
    elif layout.kind == "table":
        yield f"Label column: {layout.label!r}. Numeric columns: {len(layout.numeric):,}."
        if layout.categorical:
            yield f"Columns of categories: {listed([*map(repr, layout.categorical)])}."
    elif layout.kind == "image":
        yield f"Backbone: {layout.backbone}, at {layout.image_size} pixels."
    if records.unused_columns:
        yield f"Columns left out: {listed([*map(repr, records.unused_columns)])}."
    first_spelling: dict[str, int] = {}
    for output, label in enumerate(lesson.labels):
        twin = first_spelling.setdefault(bare_label(label), output)
        if twin != output and output >= known:
            yield f"{label!r} and {lesson.labels[twin]!r} look alike, and are now two classes."


def _table(rows: Sequence[Sequence[str]], text_columns: int) -> Iterator[str]:
    rows = [[cell if cell.isprintable() else repr(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(
            cell.ljust(width) if place < text_columns else cell.rjust(width)
            for place, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()


def _percent(share: float) -> str:
    return f"{share:.1%}"
