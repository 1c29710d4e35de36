"""What each column of a table is for: the label, a number, a category, or nothing."""

import re
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from slowwave.core.errors import InputError
from slowwave.data.readers.table.table import TableFile
from slowwave.data.records import MAX_CLASSES, Coded, Layout, Options, Records, check_limit
from slowwave.data.spelling import fold

LABEL_NAMES = ("label", "class", "target")
ROW_NUMBER = re.compile(r"id|index|row|#|.*[ _]id|unnamed: 0|__index_level_0__")
TOTAL = re.compile(r"(grand )?totals?:?|sum:?")
# With fewer rows than this, any column may happen to hold no value twice.
FEW_ROWS = 10


def read_table(path: Path, layout: Layout | None, options: Options, labelled: bool) -> Records:
    with closing(TableFile(path, options, layout.columns if layout else ())) as table:
        if layout is None:
            layout = _choose_layout(table, options)
        label = options.label or layout.label
        features = [table.find(name) for name in layout.columns]
        labels = None
        if labelled:
            label = table.find(label or _choose_label(table, table.text_columns()))
            if label in features:
                raise InputError(f"{path}: the model reads {label!r} as a feature, not a label.")
            labels = _read_labels(table, label)
        used = {*features, label}
        return Records(
            replace(layout, label=layout.label or label),
            table.numbers(layout.numeric),
            [table.coded(name) for name in layout.categorical],
            labels,
            unused_columns=[name for name in table.names if name not in used],
        )


def _choose_layout(table: TableFile, options: Options) -> Layout:
    text = table.text_columns()
    label = table.find(options.label or _choose_label(table, text))
    asked = {table.find(name) for name in options.categorical}
    left_out = {label, *(table.find(name) for name in options.ignore)}
    for name in set(table.names) - left_out - asked:
        if name in text or ROW_NUMBER.fullmatch(fold(name)):
            column = table.coded(name)
            if _names_rows(column) and (name in text or "".join(column.values).isdecimal()):
                left_out.add(name)
    columns = [name for name in table.names if name not in left_out]
    if not columns:
        raise InputError(f"{table.path} has no column to learn from. {table.describe()}")
    categorical = [name for name in columns if name in asked or name in text]
    return Layout("table", columns=columns, categorical=categorical, label=label)


def _choose_label(table: TableFile, text_columns: list[str]) -> str:
    named = [name for name in table.names if fold(name) in LABEL_NAMES]
    if len(named) == 1:
        return named[0]
    if not named and text_columns == table.names[-1:]:
        return text_columns[0]
    raise InputError(f"{table.path}: name the column of classes with --label. {table.describe()}")


def _names_rows(column: Coded) -> bool:
    """Is this an identifier or free text? It says nothing of new rows, and can leak the label."""
    filled = int(np.count_nonzero(column.codes >= 0))
    return filled >= FEW_ROWS and len(column.values) > 0.9 * filled


def _read_labels(table: TableFile, name: str) -> Coded:
    labels = table.coded(name)
    if (labels.codes < 0).any():
        raise table.fault(int(labels.codes.argmin()), name, "the label is empty.")
    check_limit(f"{table.path}, column {name!r},", len(labels.values), "classes", MAX_CLASSES)
    last = labels.codes[-1]
    if TOTAL.fullmatch(fold(labels.values[last])) and np.count_nonzero(labels.codes == last) == 1:
        raise table.fault(len(table) - 1, name, "this looks like a row of totals. Delete it.")
    return labels
