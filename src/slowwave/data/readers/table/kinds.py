"""What each column of a first lesson is: the label, numbers, dates, text, categories or nothing."""

import re
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from slowwave.core.errors import InputError
from slowwave.data import dates
from slowwave.data.readers.table.cells import Chunk, Column, TableSource
from slowwave.data.records import FEWEST_ROWS, Coded, Layout, Options
from slowwave.data.spelling import fold, is_missing, is_number_like, read_number

Kind = Literal["number", "date", "text", "category", "identifier", "empty", "ignored"]

LABEL_NAMES = ("label", "class", "target")
ID_NAME = re.compile(r"(.* )?(id|uid|uuid|guid)|id .*")
SERIAL_NAME = re.compile(
    r"(.* )?(index|idx|key|no|nr|num|number|ref|row|serial|#)|unnamed.*|index.*|\w{3,}[^a ]id"
)
TIME_NAME = re.compile(r"(.* )?(\w*time(stamp)?|date|epoch|created|updated|at|ts)( m?s| utc)?")
LONG_DIGITS = re.compile(r"(?=(\D*\d){7})\+?[\d ()/-]+")
LIST_OF_NUMBERS = re.compile(r"[\[(]\s*-?\d[-+\d.e]*[,\s]+-?\d[-+\d.e,\s]*[\])]")
PLAIN_NUMBER = re.compile(r"-?\d*[.,]?\d*")
CODE = re.compile(r"(?=.*\d)(?=.*[^\W\d_])[\w ./-]+")
# Chinese, Japanese and Thai put no spaces between words, which are about two characters long.
WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u9fff]{1,2}|[^\s\u0e00-\u0e7f\u3040-\u9fff]+")
SAMPLE_ROWS = 2_000
FEW_ROWS = 10
"""With fewer rows than this, any column may happen to hold no value twice."""
FEW_VALUES = 20
EXPECTED_REPEATS = 7
"""Amounts that should repeat so often by chance fail to in under one table of 1,000."""


def named_label(source: TableSource, layout: Layout | None, options: Options) -> int | None:
    """The label's place, if it can be told without reading the rows."""
    if name := options.label or (layout and layout.label):
        return source.find(name)
    named = [name for name in source.names if fold(name) in LABEL_NAMES]
    if len(named) == 1 or source.by_position:
        return source.find((named or source.names)[-1])
    return None


def last_column_label(source: TableSource, chunks: list[Chunk]) -> int:
    """The last column, if it is the only one of categories."""
    kinds = [_kind(name, _parts(chunks, source.find(name))) for name in source.names]
    if kinds[-1] == "category" and kinds.count("category") == 1:
        return source.find(source.names[-1])
    raise InputError(f"{source.name}: name the column of classes with --label. {source.describe()}")


def choose_layout(
    source: TableSource, chunks: list[Chunk], label: int | None, options: Options
) -> tuple[Layout, dict[str, str]]:
    """The layout, and why each of the other columns is left out."""
    told: dict[Kind, Sequence[str]] = {
        "text": options.text,
        "category": options.categorical,
        "ignored": options.ignore,
    }
    asked = {source.find(name): kind for kind, names in told.items() for name in names}
    places = {name: place for name in source.names if (place := source.find(name)) != label}
    kinds = {name: asked.get(p) or _kind(name, _parts(chunks, p)) for name, p in places.items()}
    if not {"number", "date", "text", "category"} & set(kinds.values()):
        kinds |= _last_resort(kinds, {name: _parts(chunks, p) for name, p in places.items()})

    def of(*wanted: Kind) -> list[str]:
        return [name for name, kind in kinds.items() if kind in wanted]

    if not (columns := of("number", "date", "text", "category")):
        raise InputError(f"{source.name} has no column to learn from. {source.describe()}")
    layout = Layout(
        "table",
        columns=columns,
        categorical=of("category"),
        dates=of("date"),
        texts=of("text"),
        label=None if label is None else source.header[label],
        positions=(len(source.names) + (label is None)) * source.by_position,
    )
    return layout, {name: kinds[name] for name in of("identifier", "empty", "ignored")}


def _parts(chunks: list[Chunk], place: int) -> list[Column]:
    return [chunk[place] for chunk in chunks]


def _last_resort(kinds: dict[str, Kind], columns: dict[str, list[Column]]) -> dict[str, Kind]:
    """Where nothing else is left, values that only look like identifiers are what there is."""
    return {
        name: "text" if _whole_numbers(columns[name]) is None else "number"
        for name, kind in kinds.items()
        if kind == "identifier" and not ID_NAME.fullmatch(_words(name))
    }


def _kind(name: str, parts: list[Column]) -> Kind:
    arrays = [part for part in parts if not isinstance(part, Coded)]
    stored = sum(int(np.count_nonzero(part == part)) for part in arrays)
    text = Coded.concatenate([part for part in parts if isinstance(part, Coded)])
    filled = text.codes[np.array([*(not is_missing(v) for v in text.values), False])[text.codes]]
    if not (cells := stored + len(filled)):
        return "empty"
    if stored and arrays[0].dtype.kind == "M":
        return "date"
    sample, counts = np.unique(filled[:: 1 + len(filled) // SAMPLE_ROWS], return_counts=True)

    def mean(measure: Callable[[str], Any]) -> float:
        """Over all the filled cells, with 0 for those that are stored as numbers."""
        total = counts @ np.array([measure(value) for value in text.values[sample]], float)
        return float(total / max(counts.sum(), 1) * len(filled) / cells)

    if mean(_is_date) >= 0.9:
        return "date"
    if mean(lambda value: bool(LIST_OF_NUMBERS.fullmatch(value))) >= 0.5:
        raise InputError(
            f"Column {name!r} holds lists of numbers. Give each number a column of its own, or "
            "leave it out with --ignore."
        )

    def distinct() -> int:
        return np.unique(np.concatenate(arrays or [np.empty(0)])).size + np.unique(filled).size

    # One cell such as 1O5 is a slip, to be reported. Many are codes, or values like 3+ and 16 GB.
    slips = max(0.05, 1.5 / cells)
    numbers = stored / cells + mean(lambda value: is_number_like(value) and not _is_code(value))
    if numbers >= 0.5 and mean(_is_code) <= slips:
        if mean(_is_unreadable) > slips and distinct() <= min(FEW_VALUES, cells / FEWEST_ROWS):
            return "category"
        return _kind_of_numbers(_words(name), _whole_numbers(parts))
    differing = distinct() / cells
    if mean(_count_words) >= (3 if differing > 0.5 else 5):
        return "text"
    return "identifier" if cells >= FEW_ROWS and differing > 0.9 else "category"


def _count_words(text: str) -> int:
    return 1 if LONG_DIGITS.fullmatch(text) else len(WORD.findall(text))


def _is_unreadable(text: str) -> bool:
    return all(read_number(text, mark) is None for mark in ".,")


def _is_date(text: str) -> bool:
    is_plain = PLAIN_NUMBER.fullmatch(text)
    return not is_plain and any(dates.seconds(text, order) is not None for order in dates.ORDERS)


def _is_code(text: str) -> bool:
    """Letters with digits, as in QX 700, an address such as 10.0.0.1, or a telephone number."""
    if LONG_DIGITS.fullmatch(text):
        return len(text) > 15 if text.isdecimal() else _is_unreadable(text)
    if text.count(".") > 1 and text.replace(".", "").isdecimal():
        return read_number(text, ",") is None
    return bool(CODE.fullmatch(text)) and not is_number_like(text)


def _kind_of_numbers(name: str, whole: NDArray[np.float64] | None) -> Kind:
    if whole is None:
        return "number"
    values = np.unique(whole)
    is_id, unique = ID_NAME.fullmatch(name), len(values) > 0.9 * len(whole)
    digits = {len(f"{value:.0f}") for value in values[[0, -1]]}
    # A time since 1970 looks like any amount or account, unless its name or its 000 shows it.
    is_unix = TIME_NAME.fullmatch(name) or (digits == {13} and not (values % 1000).any())
    if len(digits) == 1 and digits <= ({8, 10, 13, 14} if is_unix else {8, 14}):
        sample = values[:: 1 + len(values) // SAMPLE_ROWS]
        if all(dates.seconds(f"{value:.0f}", "ymd") is not None for value in sample):
            return "date"
    if len(whole) >= FEW_ROWS and unique and (is_id or SERIAL_NAME.fullmatch(name)):
        return "identifier"
    low, high = np.quantile(values, [0.25, 0.75])
    repeats_by_chance = len(whole) * (len(whole) - 1) / 2 / max(2 * (high - low), 1)
    if len(values) > 0.98 * len(whole) and repeats_by_chance >= EXPECTED_REPEATS + 4 * (
        len(whole) - len(values)
    ):
        return "identifier"
    return "category" if is_id else "number"


def _whole_numbers(parts: list[Column]) -> NDArray[np.float64] | None:
    """The filled cells, if all are whole numbers."""
    found = []
    for part in parts:
        if isinstance(part, Coded):
            values = []
            for text in part.values:
                value = np.nan if is_missing(text) else read_number(text, ".")
                if value is None or value % 1 > 0 or np.isinf(value):
                    return None
                values.append(value)
            part = np.array([*values, np.nan])[part.codes]
        found.append(part[part == part])
        if part.dtype.kind == "M" or np.isinf(found[-1]).any() or (found[-1] % 1).any():
            return None
    return np.concatenate(found).astype(np.float64)


def _words(name: str) -> str:
    """
    >>> _words("CustomerID"), _words("order_no."), _words("Ticket#")
    ('customer id', 'order no', 'ticket #')
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+|#", fold(spaced)))
