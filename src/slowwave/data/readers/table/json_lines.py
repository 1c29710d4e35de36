"""JSON Lines: an object on each line, whose keys are the columns."""

import json
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from slowwave.core.errors import InputError
from slowwave.data.readers.table.cells import Chunk, TableSource, column_of, tidy
from slowwave.data.readers.table.text_file import open_text
from slowwave.data.records import MAX_FEATURES, Layout, Options, check_limit
from slowwave.data.spelling import fold

BLOCK_CHARACTERS = 1 << 22


@contextmanager
def open_json_lines(path: Path, layout: Layout | None, options: Options) -> Iterator[TableSource]:
    # A key may be absent from most lines. A model's own are enough, but a first lesson needs all.
    keys: dict[str, None] = {}
    with closing(_blocks(path, options.encoding)) as blocks:  # type: ignore[type-var]
        for objects in blocks:
            keys.update((key, None) for one in objects for key in one)
            check_limit(path, len(keys) - 1, "features", MAX_FEATURES)
            if layout and set(map(fold, layout.columns)) <= set(map(fold, keys)):
                break
    if not keys:
        raise InputError(f"{path} is empty.")

    def chunks(as_typed: Collection[int]) -> Iterator[Chunk]:
        for objects in _blocks(path, options.encoding):
            cells = ([one.get(key) for one in objects] for key in keys)
            yield [column_of(column, place in as_typed) for place, column in enumerate(cells)]

    yield TableSource(str(path), list(map(tidy, keys)), chunks)


def _blocks(path: Path, encoding: str) -> Iterator[list[dict[str, Any]]]:
    with open_text(path, encoding) as file:
        before = 0
        while block := file.read(BLOCK_CHARACTERS):
            lines = enumerate(block.split("\n"), before + 1)
            yield [_object(path, number, line) for number, line in lines if line.strip()]
            before += block.count("\n")


def _object(path: Path, number: int, line: str) -> dict[str, Any]:
    try:
        if isinstance(value := json.loads(line), dict):
            return dict(_flattened(value))
        problem = f"it is {line.strip()[:40]}"
    except (ValueError, RecursionError) as error:
        problem = getattr(error, "msg", str(error))
    raise InputError(f"{path}, line {number} is not one whole JSON object ({problem}).")


def _flattened(value: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """`{"a": {"b": 1}}` has the column `a.b`."""
    for key, item in value.items():
        if isinstance(item, dict):
            yield from _flattened(item, f"{prefix}{key}.")
        else:
            yield prefix + key, item
