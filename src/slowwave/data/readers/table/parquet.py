"""A Parquet file. It has no header to find, and its columns keep their types."""

import glob
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from slowwave.core.errors import InputError
from slowwave.data.readers.frames import frame_columns
from slowwave.data.readers.table.cells import Chunk, TableSource, tidy
from slowwave.data.records import Layout, Options, check_size

VECTORS_PER_CHUNK = 16
"""Of DuckDB's 2,048 rows."""


@contextmanager
def open_parquet(path: Path, layout: Layout | None, options: Options) -> Iterator[TableSource]:
    try:
        with duckdb.connect(
            config={"autoinstall_known_extensions": False, "temp_directory": ""}
        ) as database:
            database.execute("SET enable_progress_bar = false")
            # DuckDB would take `a[1].parquet` for a pattern.
            table, name = (
                "read_parquet(?, hive_partitioning = false)",
                glob.escape(str(path.resolve())),
            )
            names = [
                row[0] for row in database.execute(f"DESCRIBE FROM {table}", [name]).fetchall()
            ]
            [(rows,)] = database.execute(f"SELECT count(*) FROM {table}", [name]).fetchall()
            check_size(path, rows, len(names) - 1)

            def chunks(as_typed: Collection[int]) -> Iterator[Chunk]:
                result = database.execute(f"FROM {table}", [name])
                while len(frame := result.fetch_df_chunk(VECTORS_PER_CHUNK)):
                    yield frame_columns(frame)

            yield TableSource(str(path), list(map(tidy, names)), chunks)
    except duckdb.Error as error:
        cause = str(error).split("Possible")[0][:500].strip()
        raise InputError(f"{path} cannot be read as a table. {cause}") from error
