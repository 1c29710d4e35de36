"""A worksheet, read by calamine."""

import re
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from slowwave.core.errors import InputError, needs_extra, unknown
from slowwave.data.readers.table.cells import Chunk, TableSource, length
from slowwave.data.readers.table.header import HEAD_ROWS, find_header
from slowwave.data.readers.table.rows import body_columns
from slowwave.data.records import Layout, Options, check_limit, check_size

with needs_extra("excel"):
    import python_calamine as calamine

MAX_SHEET_BYTES = 1_000_000_000
CELLS_PER_CHUNK = 500_000
PADDED_FORMAT = re.compile(rb'formatCode="00+"')
NO_RESULT = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")


@contextmanager
def open_workbook(path: Path, layout: Layout | None, options: Options) -> Iterator[TableSource]:
    try:
        needs_more = _needs_openpyxl(path)
        with calamine.CalamineWorkbook.from_path(path) as book:
            sheet = _choose_sheet(path, book, options.sheet)
        check_size(path, sheet.height - 1, sheet.width - 1)
        padded = _padded_cells(path, sheet.name) if needs_more else {}
    except (calamine.CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is damaged, encrypted or not a workbook ({error}).") from error
    rows = _rows(sheet, padded)
    head = list(islice(rows, HEAD_ROWS))
    header = find_header(path, head, layout, options)

    def chunks(as_typed: Collection[int]) -> Iterator[Chunk]:
        part, before, size = head[header.body :], 0, 1 + CELLS_PER_CHUNK // sheet.width
        while part := part + list(islice(rows, size)):
            yield (chunk := body_columns(path, part, header.names, as_typed, before))
            part, before = [], before + (length(chunk[0]) if chunk else 0)

    yield TableSource(str(path), header.names, chunks, header.by_position, options.decimal or ".,")


def _choose_sheet(path: Path, book: Any, name: str | None) -> Any:
    if name is not None and name not in book.sheet_names:
        raise unknown("sheet", name, book.sheet_names)
    shown = calamine.SheetTypeEnum.WorkSheet, calamine.SheetVisibleEnum.Visible
    visible = [one.name for one in book.sheets_metadata if (one.typ, one.visible) == shown]
    names = [name] if name else visible or book.sheet_names[:1]
    sheets = [book.get_sheet_by_name(one, load_merged_cells=False) for one in names]
    filled = list(filter(_holds_table, sheets))
    if len(filled) > 1:
        names = [sheet.name for sheet in filled]
        raise InputError(f"{path} has the sheets {', '.join(names)}: pick with --sheet.")
    return (filled or sheets)[0]


def _holds_table(sheet: Any) -> bool:
    """Notes and read-me sheets do not: they lack two rows of two cells each."""
    wide = (row for row in _rows(sheet, {}) if len(row) - row.count(None) > 1)
    return len(list(islice(wide, 2))) == 2


def _rows(sheet: Any, padded: dict[int, dict[int, str]]) -> Iterator[list[Any]]:
    """The rows that hold anything, from the first column that does."""
    cells = sheet.iter_rows(preserve_errors=True, empty_as_none=True) if sheet.start else ()
    for number, row in enumerate(cells):
        if row.count(None) == len(row):
            continue
        if not {float, str, type(None)}.issuperset(map(type, row)):
            row = list(map(_as_shown, row))
        for column, text in padded.get(number, {}).items():
            row[column - sheet.start[1]] = text
        yield row


def _as_shown(cell: Any) -> Any:
    if isinstance(cell, calamine.CellError):
        return cell.value
    return str(cell).upper() if isinstance(cell, bool) else cell


def _needs_openpyxl(path: Path) -> bool:
    """calamine shows no formats and no formulas. Most workbooks have none that matter."""
    if not zipfile.is_zipfile(path):
        check_limit(path, path.stat().st_size, "bytes", MAX_SHEET_BYTES)
        return False
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        check_limit(path, unpacked, "bytes unpacked", MAX_SHEET_BYTES)
        signs = {"xl/styles.xml": PADDED_FORMAT, "xl/worksheets/": NO_RESULT}
        return any(
            name.startswith(part) and name.endswith(".xml") and sign.search(archive.read(name))
            for name in archive.namelist()
            for part, sign in signs.items()
        )


def _padded_cells(path: Path, name: str) -> dict[int, dict[int, str]]:
    """By row and column, the numbers that show as 007. A formula with no result is refused."""
    padded: dict[int, dict[int, str]] = {}
    blanks = set()
    for cell in _stored_cells(path, name, computed=True):
        if isinstance(cell.value, int) and re.fullmatch("00+", cell.number_format):
            text = str(cell.value).zfill(len(cell.number_format))
            padded.setdefault(cell.row - 1, {})[cell.column - 1] = text
        elif cell.value is None and cell.data_type == "n":
            blanks.add(cell.coordinate)
    for cell in _stored_cells(path, name, computed=False) if blanks else ():
        if cell.data_type == "f" and cell.coordinate in blanks:
            raise InputError(
                f"{path}, cell {cell.coordinate}: the formula's result is not stored. "
                "Open the file in a spreadsheet program and save it."
            )
    return padded


def _stored_cells(path: Path, name: str, computed: bool) -> Iterator[Any]:
    with needs_extra("excel"):
        from openpyxl import load_workbook
    with closing(load_workbook(path, read_only=True, data_only=computed)) as book:
        book[name].reset_dimensions()  # Some programs store wrong ones, which would cut rows off.
        yield from (cell for row in book[name].iter_rows() for cell in row if hasattr(cell, "row"))
