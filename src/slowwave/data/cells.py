"""A table file's cells, as text in a DuckDB table named `raw`, with columns c0, c1, ...

A cell that is empty holds '', and one that its line is too short to have holds NULL. A Parquet
file has no header to find, and keeps its types: it goes to a table named `stored`.
"""

import csv
import gzip
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import duckdb

from slowwave.data.records import MAX_FEATURES, MAX_VALUES, Options, check_limit, check_size
from slowwave.errors import InputError, needs_extra, unknown

WORKBOOKS = (".xlsx", ".xlsm")
PARQUET = (".parquet", ".pq")
MAX_BYTES = 4_000_000_000
MAX_SHEET_BYTES = 1_000_000_000
# Room for a title, or a faulty line, with more separators than the lines that DuckDB samples.
SPARE_COLUMNS = 8
DIALECT = """header = false, all_varchar = true, quote = '"', escape = '"', comment = '',
    null_padding = true, parallel = false"""


class Cells(NamedTuple):
    database: duckdb.DuckDBPyConnection
    usual_mark: str | None = "."
    """The decimal mark to assume where the cells do not show theirs."""
    stored_names: list[str] | None = None


def load_cells(path: Path, options: Options) -> Cells:
    check_limit(path, path.stat().st_size, "bytes", MAX_BYTES)
    database = duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": ""})
    database.execute("SET enable_progress_bar = false")
    # DuckDB gets a copy, since it would read `a[1].csv` as a pattern, and knows few encodings.
    with TemporaryDirectory() as folder:
        copy = Path(folder, "table")
        try:
            if path.suffix.lower() in PARQUET:
                names = _load_parquet(database, shutil.copyfile(path, copy), path)
                return Cells(database, stored_names=names)
            if path.suffix.lower() in WORKBOOKS:
                _load_text(database, copy, path, ",", _write_sheet(path, copy, options.sheet))
            else:
                _decode(path, copy, options.encoding)
                separator, width = _sniff(database, copy, options.separator)
                _load_text(database, copy, path, separator, width)
                return Cells(database, None if separator == ";" else ".")
        except duckdb.Error as error:
            cause = str(error).split("Possible")[0].replace(str(copy), str(path))
            raise InputError(f"{path} cannot be read as a table. {cause[:500].strip()}") from error
    return Cells(database)


def _decode(path: Path, copy: Path, encoding: str) -> None:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding=encoding) as text, copy.open("w", encoding="utf-8") as out:
            shutil.copyfileobj(text, out)
    except LookupError as error:
        raise InputError(f"Unknown --encoding {encoding!r}.") from error
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {encoding} text. Save it as 'CSV UTF-8', or name its encoding, as in "
            "--encoding cp1252 (Excel's plain CSV) or --encoding utf-16 (its Unicode text)."
        ) from error
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path} is truncated or damaged ({error}).") from error


def _sniff(database: duckdb.DuckDBPyConnection, copy: Path, given: str | None) -> tuple[str, int]:
    """Only the separator and width. DuckDB's other guesses can skip rows without a word."""
    fixed, parameters = (", delim = ?", [str(copy), given]) if given else ("", [str(copy)])
    source = f"sniff_csv(?, {DIALECT}, ignore_errors = true, sample_size = 200{fixed})"
    [found] = database.execute(
        f"SELECT Delimiter, len(Columns) FROM {source}", parameters
    ).fetchall()
    return found[0], found[1]


def _load_text(
    database: duckdb.DuckDBPyConnection, copy: Path, path: Path, separator: str, width: int
) -> None:
    check_limit(path, width - 1, "features", MAX_FEATURES)
    with copy.open("rb") as file:
        lines = sum(block.count(b"\n") for block in iter(lambda: file.read(1 << 20), b""))
    check_size(path, lines - 1, width - 1)
    columns = {f"c{index}": "VARCHAR" for index in range(width + SPARE_COLUMNS)}
    database.execute(
        f"""CREATE TABLE raw AS FROM read_csv(?, {DIALECT}, delim = ?, auto_detect = false,
            columns = {columns}, nullstr = chr(10), allow_quoted_nulls = false)""",
        [str(copy), separator],
    )


def _load_parquet(database: duckdb.DuckDBPyConnection, copy: Path, path: Path) -> list[str]:
    source = database.read_parquet(str(copy))
    names = source.columns
    check_size(path, len(source), len(names) - 1)
    source.select(", ".join(f"#{n + 1} AS c{n}" for n in range(len(names)))).create("stored")
    return names


def _write_sheet(path: Path, copy: Path, sheet: str | None) -> int:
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
