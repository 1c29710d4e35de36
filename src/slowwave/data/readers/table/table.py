"""Any kind of table as records, by one set of rules."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from slowwave.core.errors import InputError
from slowwave.data.encoders.text import TextColumns
from slowwave.data.readers.table.cells import Chunk, TableSource, as_text, length
from slowwave.data.readers.table.kinds import choose_layout, last_column_label, named_label
from slowwave.data.readers.table.values import ValueReader
from slowwave.data.records import Coded, Layout, Options, Records, check_size
from slowwave.data.spelling import fold

TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt|totale):?")


def table_records(
    source: TableSource,
    layout: Layout | None,
    options: Options,
    labelled: bool,
    check_totals: bool = True,
) -> Iterator[Records]:
    """With a model's `layout`, only a chunk of rows is held at a time."""
    label = named_label(source, layout, options) if labelled else None
    kept = [source.find(name) for name in options.keep]
    typed = (
        [*layout.categorical, *layout.texts] if layout else [*options.categorical, *options.text]
    )
    as_typed = {*kept, *map(source.find, typed)}
    if labelled:
        as_typed.add(source.find(source.names[-1]) if label is None else label)
    chunks = _checked(source, source.chunks(as_typed), check_totals)
    reasons: dict[str, str] = {}
    seen: list[Chunk] = []
    if layout is None or (labelled and label is None):
        seen = list(chunks)
        if labelled and label is None:
            label = last_column_label(source, seen)
    if layout is None:
        layout, reasons = choose_layout(source, seen, label, options)

    features = list(map(source.find, layout.columns))
    if label is not None and label in features:
        name = source.header[label]
        raise InputError(f"{source.name}: the model reads {name!r} as a feature, not a label.")
    used = {*features, label}
    unused = {n: reasons.get(n, "") for p, n in enumerate(source.header) if n and p not in used}
    numeric, dated = list(map(source.find, layout.numeric)), list(map(source.find, layout.dates))
    values = ValueReader(source, options.dates)
    values.settle(seen, numeric, dated)
    texts = TextColumns(layout, options.backbone)
    if label is not None:
        layout = replace(layout, label=layout.label or source.header[label])

    def beyond_doubt() -> Iterator[Chunk]:
        """Rows such as those of 01/02/2025 wait for a later one that shows how to read them."""
        for chunk in chunks:
            seen.append(chunk)
            values.settle([chunk], numeric, dated)
            if not values.doubt():
                yield from _emptying(seen)
        if doubt := values.doubt():
            raise InputError(f"{source.name}: {doubt}")
        yield from _emptying(seen)

    before = 0
    for chunk in beyond_doubt():
        rows = length(chunk[0])
        numbers = np.empty((rows, len(numeric)), order="F")
        for index, place in enumerate(numeric):
            numbers[:, index] = values.numbers(chunk[place], place, before)
        times = [values.times(chunk[place], place, before) for place in dated]
        encoded = [texts.features(as_text(chunk[source.find(name)])) for name in layout.texts]
        yield Records(
            texts.noted_in(layout),
            numbers,
            [as_text(chunk[source.find(name)]) for name in layout.categorical],
            None if label is None else as_text(chunk[label]),
            times,
            encoded,
            kept={source.header[place]: as_text(chunk[place]) for place in kept},
            unused_columns=unused,
        )
        before += rows


def _emptying(chunks: list[Chunk]) -> Iterator[Chunk]:
    while chunks:
        yield chunks.pop(0)


def _checked(source: TableSource, chunks: Iterable[Chunk], check_totals: bool) -> Iterator[Chunk]:
    rows, last = 0, []
    for chunk in chunks:
        if chunk and length(chunk[0]):
            rows, last = rows + length(chunk[0]), chunk
            check_size(source.name, rows, len(source.names) - 1)
            yield chunk
    if not rows:
        raise InputError(f"{source.name} has a header and no rows.")
    for place, column in enumerate(last if check_totals and rows > 2 and len(last) > 1 else []):
        if isinstance(column, Coded) and (code := column.codes[-1]) >= 0:
            once = np.count_nonzero(column.codes == code) == 1
            if once and TOTAL.fullmatch(fold(column.values[code])):
                raise source.fault(rows - 1, place, "this looks like a row of totals. Delete it.")
