"""Dates and times as people write them. A time zone is dropped, so a time stays the local one."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

ORDERS = ("dmy", "mdy", "ymd")
MONTHS = "january february march april may june july august september october november december"
SECONDS_PER_DAY = 86_400
EPOCH = datetime(1970, 1, 1)

UNORDERED = re.compile(r"\D*\d\d?([-/])\d\d?\1\d\d(\d\d)?(?!\d)")
"""A date whose order of day, month and year is not plain from its form."""
UNIX_TIME = re.compile(r"(1\d{9})(\d{3})?")
"""In seconds or milliseconds, from 2001 to 2033."""

_ISO_LINES = re.compile(
    r"(?:[12]\d{3}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?Z?)?\n)*+", re.ASCII
)
_TIME = re.compile(
    r"(?:^|[ t,_]+|,? at |(?<=\d{4}):)(\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)? ?(?:([ap])\.?m\.?)?"
    r" ?(?:z|[a-z]{1,3}[ct])? ?(?:[+-]\d\d?(?::?\d\d)?)?(?=( \d{4})?$)"
)
_OTHER_TIMES = (
    (re.compile(r"^(\d{8})[t_ ]?(\d\d)(\d\d)(\d\d)(?!\d)"), r"\1 \2:\3:\4"),
    (re.compile(r"(?<=\d)[ t_](\d\d)([.-])(\d\d)\2(\d\d)$"), r" \1:\3:\4"),
    (re.compile(r"(?<=\d{4}) (\d\d?)\.(\d\d)$"), r" \1:\2"),
    (re.compile(r"(?<![\d:])(\d\d?)(?= ?[ap]\.?m\b)"), r"\1:00"),
)
"""As in 20250205T143000, 14.30.00, 14.30 and 2 PM."""
_ORNAMENTS = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\b|(?<=\d)(st|nd|rd|th)\b|\bof\b")
_YEAR = re.compile(r"(1[6-9]|2[01])\d\d")


def seconds(text: str, order: str) -> float | None:
    """Seconds since 1970, or None if this is no date. `order` settles one such as 01/02/2025.

    >>> {seconds(text, "mdy") for text in ("1970-01-02T13:00Z", "2.1.1970 1:00 PM", "1/2/70 13:00")}
    {133200.0}
    """
    if text[4:5] == text[7:8] == "-":
        with suppress(ValueError):
            return (datetime.fromisoformat(text).replace(tzinfo=None) - EPOCH).total_seconds()
    if unix := UNIX_TIME.fullmatch(text):
        return float(unix[1])
    text, clock = " ".join(text.lower().split()), 0
    for spelling, usual in () if ":" in text else _OTHER_TIMES:
        text = spelling.sub(usual, text)
    if time := _TIME.search(text):
        hour, minute, second = (int(part or 0) for part in time.groups()[:3])
        if hour > (12 if time[4] else 24) or minute > 59 or second > 60:
            return None
        hour = hour % 12 + 12 * (time[4] == "p") if time[4] else hour
        text, clock = text[: time.start()] + text[time.end() :], 3600 * hour + 60 * minute + second
        if not text:
            return float(clock)
    day = _day(text, order)
    return None if day is None else float((day - EPOCH.date()).days * SECONDS_PER_DAY + clock)


def iso_seconds(texts: Sequence[str]) -> NDArray[np.float64] | None:
    """As `seconds` but many times faster, if all are written as 2025-01-31 14:30:00 is.

    >>> iso_seconds(["1970-01-02T13:00:00.5Z", "1970-01-03"]).tolist(), iso_seconds(["2025-02-30"])
    ([133200.5, 172800.0], None)
    """
    lines = "\n".join([*texts, ""])
    if lines.count("\n") == len(texts) and _ISO_LINES.fullmatch(lines):
        with suppress(ValueError):
            times = np.array(lines.replace("Z", "").splitlines(), "M8[us]")
            return times.astype(np.int64) / 1e6
    return None


@lru_cache(maxsize=100_000)
def _day(text: str, order: str) -> date | None:
    text = _ORNAMENTS.sub("", text).strip(" ,.")
    if re.fullmatch(r"(19|20)\d{6}", text):
        text = f"{text[:4]}-{text[4:6]}-{text[6:]}"
    elif re.fullmatch(r"\d\d/\d{4}", text):
        text = f"{text[3:]}/{text[:2]}"
    parts = re.findall(r"\d+|[^-/.,\d 年月日]+", text)
    named = [part for part in parts if not part.isdecimal()]
    numbers = [part for part in parts if part.isdecimal()]
    if len(named) == 1 and len(numbers) in (1, 2):
        months = [n for n, name in enumerate(MONTHS.split(), 1) if name.startswith(named[0])]
        if len(named[0]) < 3 or not months or (len(numbers) == 1 and len(numbers[0]) != 4):
            return None
        day, year = sorted(["1", *numbers][-2:], key=lambda part: len(part) == 4)
        return _valid(year, str(months[0]), day)
    if named or not numbers:
        return None
    if _YEAR.fullmatch(numbers[0]):
        is_month = re.fullmatch(r"\d{4}([-/]\d\d|年\d\d?月)", text)
        return _valid(*[*numbers, "1"][:3]) if len(numbers) == 3 or is_month else None
    if re.fullmatch(r"\d\d?\. ?\d\d?\. ?\d{4}\.?|\d\d\.\d\d\.\d\d", text):
        order = "dmy"  # Nobody puts the month first between points.
    elif not UNORDERED.fullmatch(text) or (
        order == "ymd" and not re.fullmatch(r"\d\d-\d\d-\d\d", text)
    ):
        return None
    return _valid(*(numbers[order.index(part)] for part in "ymd"))


def _valid(year: str, month: str, day: str) -> date | None:
    if len(year) == 2:
        year = ("19" if year >= "69" else "20") + year  # As POSIX and Python read them.
    with suppress(ValueError, OverflowError):
        return date(int(year), int(month), int(day)) if _YEAR.fullmatch(year) else None
    return None
