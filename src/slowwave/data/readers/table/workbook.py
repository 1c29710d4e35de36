"""An Excel worksheet, as the text that it shows."""

import csv
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from slowwave.core.errors import InputError, needs_extra, unknown
from slowwave.data.records import MAX_VALUES, check_limit

MAX_SHEET_BYTES = 1_000_000_000


def write_sheet(path: Path, copy: Path, sheet: str | None) -> int:
    """Write a worksheet as comma-separated text, and return its width."""
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        check_limit(path, unpacked, "bytes unpacked", MAX_SHEET_BYTES)
        rows = list(_sheet_rows(path, sheet))
    except (zipfile.BadZipFile, KeyError, SyntaxError, zlib.error) as error:
        raise InputError(f"{path} is damaged, encrypted or not a workbook ({error}).") from error
    width = max(map(len, rows), default=1)
    check_limit(path, len(rows) * width, "values", MAX_VALUES)
    with copy.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(row + [""] * (width - len(row)) for row in rows)
    return width


def _sheet_rows(path: Path, name: str | None) -> Iterator[list[str]]:
    blanks: set[str] = set()
    for row in _sheet_cells(path, name, computed=True):
        # An EmptyCell is absent from the file, and has no position.
        stored = (cell for cell in row if cell.value is None and hasattr(cell, "row"))
        blanks.update(cell.coordinate for cell in stored if cell.data_type == "n")
        texts = [_as_shown(cell) for cell in row]
        while texts and not texts[-1]:
            texts.pop()
        if texts:
            yield texts
    for row in _sheet_cells(path, name, computed=False) if blanks else ():
        for cell in row:
            if cell.data_type == "f" and cell.coordinate in blanks:
                raise InputError(
                    f"{path}, cell {cell.coordinate}: the formula's result is not stored. "
                    "Open the file in a spreadsheet program and save it."
                )


def _sheet_cells(path: Path, name: str | None, computed: bool) -> Iterator[Any]:
    with needs_extra("excel"):
        from openpyxl import load_workbook
    with closing(load_workbook(path, read_only=True, data_only=computed)) as book:
        sheets = {sheet.title: sheet for sheet in book.worksheets}
        for sheet in sheets.values():
            sheet.reset_dimensions()  # Some programs store wrong ones, which would cut rows off.
        if name is None:
            visible = (sheet for sheet in sheets.values() if sheet.sheet_state == "visible")
            filled = [sheet.title for sheet in visible if _holds_table(sheet)]
            if len(filled) > 1:
                raise InputError(f"{path} has the sheets {', '.join(filled)}: pick with --sheet.")
            name = filled[0] if filled else book.worksheets[0].title
        if name not in sheets:
            raise unknown("sheet", name, sheets)
        yield from sheets[name].iter_rows()


def _holds_table(sheet: Any) -> bool:
    """Notes and read-me sheets do not: they lack two rows of two cells each."""
    wide = (row for row in sheet.values if sum(value is not None for value in row) > 1)
    return len(list(islice(wide, 2))) == 2


def _as_shown(cell: Any) -> str:
    """A cell's text. The number 7 in the format 000 is '007', since labels come back as typed."""
    if isinstance(cell.value, bool):
        return str(cell.value).upper()
    if isinstance(cell.value, int) and re.fullmatch("0+", cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))
    return "" if cell.value is None else str(cell.value)
