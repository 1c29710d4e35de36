"""What a first lesson takes each column for."""

import numpy as np
import pandas as pd
import pytest

from slowwave.core.errors import InputError
from slowwave.data.readers.table.cells import TableSource, column_of
from slowwave.data.readers.table.kinds import choose_layout
from slowwave.data.records import Options

ROWS = range(200)
RANDOM = np.random.default_rng(0)
SPARSE = RANDOM.choice(10**6, 200, replace=False).tolist()
COLUMNS = [
    *(
        ("identifier", name, SPARSE)
        for name in ("CustomerId", "ORDER_ID", "Ticket No.", "id_client")
    ),
    ("identifier", "Kundennummer", [5000 + n for n in ROWS]),
    ("identifier", "Zeile", RANDOM.permutation(300)[:200].tolist()),
    ("identifier", "who", [f"C-{n:05}" for n in ROWS]),
    ("identifier", "voucher", [f"QX {n}" if n % 4 == 0 else 5000 + n for n in ROWS]),
    ("category", "plan", [f"A{n % 3}" if n % 4 == 0 else n % 5 for n in ROWS]),
    ("category", "StoreId", [n % 7 for n in ROWS]),
    ("category", "month", ["may", "june"] * 100),
    ("category", "answer", ["Neither agree nor disagree", "I strongly agree"] * 100),
    ("number", "amount paid", SPARSE),
    ("number", "age", RANDOM.integers(18, 90, 200).tolist()),
    ("number", "room number", [n % 9 for n in ROWS]),
    ("number", "index", RANDOM.random(200).tolist()),
    ("number", "flag", [True, False, None, True] * 50),
    ("number", "size", ["1O5", *(n % 9 for n in ROWS[1:])]),
    ("date", "day", [20250101 + n % 28 for n in ROWS]),
    ("date", "dotted", [f"{1 + n % 28}.01.2025" for n in ROWS]),
    ("identifier", "host", [f"10.0.0.{n}" for n in ROWS]),
    ("date", "time", [f"{n % 24}:{n % 60:02}" for n in ROWS]),
    ("date", "stamp", pd.date_range("2025", periods=200, freq="7h").astype(str).tolist()),
    ("text", "title", [f"printer {n} broken" for n in ROWS]),
    ("text", "reply", ["thank you for your kind letter", "we will call you back soon"] * 100),
    ("text", "内容", [f"我的第{n}张卡还没有到" for n in ROWS]),
    ("identifier", "customerid", SPARSE),
    ("identifier", "phone", [f"+1 555 {1_000_000 + n}" for n in SPARSE]),
    ("identifier", "post", [str(10**18 + n) for n in ROWS]),
    ("category", "bedrooms", ["studio", 1, 2, "3+"] * 50),
    ("category", "memory", ["8 GB", "16 GB"] * 100),
    ("number", "price", [f"CHF {n}.50" for n in ROWS]),
    ("number", "grouped", [f"1 {100 + n % 50} 000" for n in ROWS]),
    ("number", "dumped", [r"\N", 1.5] * 100),
    ("number", "revenue", [1_700_000_000 + n for n in SPARSE]),
    ("date", "created_at", [1_700_000_000 + n for n in SPARSE]),
    ("date", "from to_json", [(1_700_000_000 + n) * 1000 for n in SPARSE]),
    ("date", "compact", [20250101120000 + n % 60 for n in ROWS]),
    ("empty", "notes", ["", "NA"] * 100),
]


@pytest.mark.parametrize("typed", [True, False])
@pytest.mark.parametrize(("kind", "name", "cells"), COLUMNS, ids=[name for _, name, _ in COLUMNS])
def test_a_column_has_the_same_kind_however_it_is_stored(kind, name, cells, typed):
    source = TableSource("table", [name, "other"], None)
    chunks = [
        [column_of(cells[rows], typed), column_of([0.5] * 100)]
        for rows in (slice(100), slice(100, None))
    ]
    layout, left_out = choose_layout(source, chunks, None, Options())
    kinds = {"number": layout.numeric, "category": layout.categorical}
    kinds |= {"date": layout.dates, "text": layout.texts}
    assert (left_out | {n: k for k, names in kinds.items() for n in names})[name] == kind


def test_lists_of_numbers_are_not_taken_for_text():
    chunks = [[column_of([[n / 7, -1.5, 2e-9] for n in ROWS])]]
    with pytest.raises(InputError, match="'vector' holds lists of numbers"):
        choose_layout(TableSource("table", ["vector"], None), chunks, None, Options())


def test_short_texts_are_used_where_nothing_else_is():
    chunks = [[column_of([f"shoes{n}" for n in ROWS]), column_of(list(ROWS))]]
    layout, _ = choose_layout(TableSource("table", ["title", "id"], None), chunks, None, Options())
    assert layout.columns == layout.texts == ["title"]
