"""A table file's cells, as text in a DuckDB table named `raw`, with columns c0, c1, ...

A cell that is empty holds '', and one that its line is too short to have holds NULL. A Parquet
file has no header to find, and keeps its types: it goes to a table named `stored`.
"""

import gzip
import shutil
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import duckdb

from slowwave.core.errors import InputError
from slowwave.data.readers.table.workbook import write_sheet
from slowwave.data.records import MAX_FEATURES, Options, check_limit, check_size

WORKBOOKS = (".xlsx", ".xlsm")
PARQUET = (".parquet", ".pq")
MAX_BYTES = 4_000_000_000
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
                _load_text(database, copy, path, ",", write_sheet(path, copy, options.sheet))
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
