"""How people write numbers and names. The patterns suit both Python's `re` and DuckDB's."""

import re
import unicodedata

SPACES = " \t\n\r\0\u00a0\u200b\u202f\u3000\ufeff"
MISSING = r"(?i:|--?|[.?]|#?n/a|nan?|<na>|null|none)"

MINUS = "\u2212"
GROUPING = " '\u00a0\u202f\u2019"
CURRENCIES = "$€£¥₹"
_AROUND = f"[{CURRENCIES}{GROUPING}]*"

# Meant as a number, whether or not we can read it: also (12), 12 kg and <0.5, but no date.
NUMBER_LIKE = (
    f"[-+{MINUS}(<>~]?{_AROUND}-?[.,]?[0-9][0-9.,{GROUPING}]*([eE][-+]?[0-9]+)?"
    f"[-+)%]?{_AROUND}([ \u00a0][^ 0-9]{{1,4}}|[kcm]?[gm]|lbs?|ml|°.?)?"
)
# 1.234 and 1,234 can each be about one or about a thousand.
AMBIGUOUS = "[^0-9.,]*[1-9][0-9]{0,2}[.,][0-9]{3}[^0-9.,]*"


def number_pattern(decimal: str) -> str:
    """A number with this decimal mark, and perhaps thousands marks, a currency or a % sign.

    >>> [bool(re.fullmatch(number_pattern(mark), "1.234,5 €")) for mark in ".,"]
    [False, True]
    """
    group = f"[{other_mark(decimal)}{GROUPING}]"
    whole = f"([0-9]+|[1-9][0-9]{{0,2}}({group}[0-9]{{3}})+)"
    digits = f"({whole}([{decimal}][0-9]*)?|[{decimal}][0-9]+)([eE][-+]?[0-9]+)?"
    sign = f"[-+{MINUS}]?"
    return f"({sign}{_AROUND}|{_AROUND}{sign}){digits}{_AROUND}%?"


def other_mark(decimal: str) -> str:
    return "," if decimal == "." else "."


def is_number_like(text: str) -> bool:
    return re.fullmatch(NUMBER_LIKE, text) is not None


def escape_formula(text: str) -> str:
    """Text for a CSV cell, with an apostrophe in front if a spreadsheet would run it.

    >>> [escape_formula(text) for text in ("=A1", "-1", "+")]
    ["'=A1", '-1', '+']
    """
    runs = re.match(r"[=+\-@\t\r].*\w", text, re.DOTALL)
    return f"'{text}" if runs and not re.fullmatch(number_pattern("."), text) else text


def fold(name: str) -> str:
    """A name without its letter case and stray spaces, for matching.

    >>> fold("  Petal  LENGTH ")
    'petal length'
    """
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
