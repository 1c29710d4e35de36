"""How people write numbers and names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import islice

SPACES = " \t\n\r\0\u00a0\u200b\u202f\u3000\ufeff"
MISSING = {"", "-", "--", ".", "?", "n/a", "#n/a", "na", "nan", "nat", "<na>", "null", "none"}
MISSING.add(r"\N".lower())  # As databases export it.
NO_LABEL = {"?", "N/A", "n/a", "#N/A", "NA", "NaN", "nan", "<NA>", "NULL", "null", r"\N"}
"""Fewer than `MISSING`, since `none`, `-` and `Na` are good names for classes."""
TRUTH = {"true": 1.0, "false": 0.0}
VOTERS = 1_000

FULL_WIDTH = {ord(plain) + 0xFEE0: plain for plain in "0123456789.,+-%"}
"""As East Asian keyboards type them."""
MINUS = "\u2212"
GROUPING = " '\u00a0\u202f\u2019"
_AROUND = f"(?:[$€£¥₹{GROUPING}]|USD|EUR|GBP|CHF|[ACR][$]|US[$])*"

# Meant as a number, whether or not we can read it: also (12), 12 kg and <0.5, but no date.
NUMBER_LIKE = re.compile(
    f"[-+{MINUS}(<>~]?{_AROUND}-?[.,]?[0-9][0-9.,{GROUPING}]*([eE][-+]?[0-9]+)?"
    f"[-+)%]?{_AROUND}([ \u00a0][^ 0-9]{{1,4}}|[kcm]?[gm]|lbs?|ml|°.?)?"
)
# 1.234 and 1,234 can each be about one or about a thousand.
AMBIGUOUS = "[^0-9.,]*[1-9][0-9]{0,2}[.,][0-9]{3}[^0-9.,]*"


@cache
def number_pattern(decimal: str) -> re.Pattern[str]:
    """A number with this decimal mark, and perhaps thousands marks, a currency or a % sign.

    >>> [bool(re.fullmatch(number_pattern(mark), "1.234,5 €")) for mark in ".,"]
    [False, True]
    """
    group = f"[{other_mark(decimal)}{GROUPING}]"
    whole = f"([0-9]+|[1-9][0-9]{{0,2}}({group}[0-9]{{3}})+)"
    digits = f"({whole}([{decimal}][0-9]*)?|[{decimal}][0-9]+)([eE][-+]?[0-9]+)?"
    sign = f"[-+{MINUS}]?"
    return re.compile(f"({sign}{_AROUND}|{_AROUND}{sign}){digits}{_AROUND}%?")


def other_mark(decimal: str) -> str:
    return "," if decimal == "." else "."


def read_number(text: str, mark: str) -> float | None:
    """
    >>> [read_number(text, ",") for text in ("1.234,5 €", "12%", "TRUE", "1.5")]
    [1234.5, 0.12, 1.0, None]
    """
    text = text if text.isascii() else text.translate(FULL_WIDTH)
    if "_" not in text and (mark == "." or "." not in text):
        try:
            return float(text if mark == "." else text.replace(",", "."))
        except ValueError:
            pass
    if not number_pattern(mark).fullmatch(text):
        return TRUTH.get(text.lower())
    bare = re.sub(_AROUND, "", text).translate(
        str.maketrans(mark + MINUS, ".-", f"{other_mark(mark)}%")
    )
    return float(bare) / (100 if "%" in text else 1)


def mark_votes(cells: Iterable[str]) -> Counter[str]:
    """The decimal marks that cells show, as 1,5 and 1.234,5 do and 1,234 does not."""
    marked = (cell for cell in cells if "." in cell or "," in cell)
    fits = ([mark for mark in ".," if number_pattern(mark).fullmatch(cell)] for cell in marked)
    return Counter(islice((marks[0] for marks in fits if len(marks) == 1), VOTERS))


def is_number_like(text: str) -> bool:
    return bool(NUMBER_LIKE.fullmatch(text.translate(FULL_WIDTH))) or text.lower() in TRUTH


def is_missing(text: str) -> bool:
    return text.lower() in MISSING


def escape_formula(text: str) -> str:
    """Text for a CSV cell, with an apostrophe in front if a spreadsheet would run it.

    >>> [escape_formula(text) for text in ("=A1", "-1", "+")]
    ["'=A1", '-1', '+']
    """
    runs = re.match(r"[=+\-@\t\r].*\w", text, re.DOTALL)
    return f"'{text}" if runs and not re.fullmatch(number_pattern("."), text) else text


@lru_cache(maxsize=100_000)
def category_key(text: str) -> str:
    """What is left of a label or a category once a spreadsheet or a typist has had it.

    >>> [category_key(text) for text in ("007", "7.0", "Self-employed.", "Café", "<=50K")]
    ['7', '7', 'self employed', 'cafe', '<=50k']
    """
    letters = "".join(
        c for c in unicodedata.normalize("NFD", text) if not "\u0300" <= c <= "\u036f"
    )
    bare = fold(re.sub(r"(?<=[^\W\d])[-_](?=\w)", " ", letters)).strip(".,;:!'\" ") or text
    return re.sub(r"^0*(\d+?)(\.0+)?$", r"\1", bare.removesuffix(" 00:00:00"))


def fold(name: str) -> str:
    """A name without its letter case and stray spaces, for matching.

    >>> fold("  Petal  LENGTH ")
    'petal length'
    """
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
