"""Pieces of DuckDB SQL for reading a cell of text."""

from collections.abc import Sequence

from slowwave.data import spelling


def number(decimal: str) -> str:
    """SQL for the value of `cell`: NaN if it is missing, and infinity if it is no number."""
    other = spelling.other_mark(decimal)
    dropped = f"{other}%{spelling.SPACES}{spelling.GROUPING}{spelling.CURRENCIES}"
    bare = f"translate(cell, {text(decimal + spelling.MINUS + dropped)}, '.-')"
    plain = f"try_cast(replace(cell, '{decimal}', '.') AS DOUBLE)"
    return f"""coalesce(
        CASE WHEN NOT (contains(cell, '{other}') OR contains(cell, '_')) THEN {plain} END,
        CASE WHEN {matches(spelling.MISSING)} THEN 'nan'::DOUBLE
            WHEN {matches(spelling.number_pattern(decimal))}
            THEN try_cast({bare} AS DOUBLE) / if(contains(cell, '%'), 100, 1) END,
        'inf'::DOUBLE)"""


def text(value: str) -> str:
    """A text as an SQL expression. In hexadecimal, nothing in it needs escaping."""
    return f"decode(unhex('{value.encode().hex()}'))"


def matches(pattern: str) -> str:
    """SQL for whether `cell` fits the pattern, with any spaces around it."""
    spaces = f"[{spelling.SPACES}]*"
    return f"regexp_full_match(cell, {text(f'{spaces}({pattern}){spaces}')})"


def joined(places: Sequence[int]) -> str:
    return f"concat({', '.join(['NULL', *(f'c{place}' for place in places)])})"
