"""The way in for users' files: tables, NumPy archives and folders of images or texts."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slowwave.core.errors import InputError
from slowwave.core.storage import PathLike
from slowwave.data.encoders.encoder import InputEncoder
from slowwave.data.encoders.numeric import NumericEncoder
from slowwave.data.readers.folders import find_files
from slowwave.data.readers.table.cells import TableSource
from slowwave.data.readers.table.delimited import open_delimited
from slowwave.data.readers.table.json_lines import open_json_lines
from slowwave.data.readers.table.table import table_records
from slowwave.data.readers.text_folders import TEXT_SUFFIXES, read_texts
from slowwave.data.records import (
    IMAGE_SUFFIXES,
    MAX_CLASSES,
    Kind,
    Layout,
    Options,
    Records,
    check_limit,
)
from slowwave.data.samples import DataSet, Samples
from slowwave.data.spelling import fold

KINDS = {"table": "a table or texts", "array": "an .npz file", "image": "images"}
UNREAD = (".numbers", ".npy", ".json", ".pkl", ".zip", ".safetensors", ".pdf", ".docx")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
TEST_SHARE = 0.25


def read(
    path: PathLike,
    options: Options | None = None,
    layout: Layout | None = None,
    labelled: bool = True,
) -> Records:
    """The rows of a file or folder. With a model's `layout`, the features that this model reads."""
    return Records.concatenate(list(read_in_chunks(path, options, layout, labelled)))


def read_in_chunks(
    path: PathLike, options: Options | None, layout: Layout | None, labelled: bool
) -> Iterator[Records]:
    """As `read`. A fault may show only after earlier chunks have been given."""
    path, options = Path(path).expanduser(), options or Options()
    kind = _kind_of(path, layout)
    _check_options(path, kind, options, layout)
    # Each reader brings its own libraries, and a command should load only those that it needs.
    if kind == "array":
        from slowwave.data.readers.arrays import read_arrays

        yield read_arrays(path, layout, options.label, labelled)
    elif kind == "image":
        from slowwave.data.readers.images import read_images

        yield read_images(path, layout, options, labelled)
    elif path.is_dir():
        yield from read_texts(path, layout, options, labelled)
    else:
        with _open_table(path, layout, options) as source:
            yield from table_records(source, layout, options, labelled)


def _open_table(
    path: Path, layout: Layout | None, options: Options
) -> AbstractContextManager[TableSource]:
    name = path.name.lower()
    if name.endswith(WORKBOOKS):
        from slowwave.data.readers.table.workbook import open_workbook

        return open_workbook(path, layout, options)
    if name.endswith((".parquet", ".pq")):
        from slowwave.data.readers.table.parquet import open_parquet

        return open_parquet(path, layout, options)
    is_json = name.removesuffix(".gz").endswith((".jsonl", ".ndjson"))
    return (open_json_lines if is_json else open_delimited)(path, layout, options)


def load_data_set(
    path: PathLike, label: str | None = None, test: PathLike | None = None
) -> DataSet:
    """A user's file as a data set, scaled on its training rows, with its classes in sorted order.

    The test rows come from the file `test`, or else are a fixed quarter of each class.
    """
    records = read(path, Options(label=label)).with_labels()
    assert records.labels is not None
    names = [str(name) for name in records.labels.values]
    check_limit(path, len(names), "classes", MAX_CLASSES)
    if all(name.isdecimal() for name in names):
        names.sort(key=int)
    if test is None:
        rows: NDArray[Any] = np.arange(len(records.numbers))
        split = Samples(rows, records.labels.codes).hold_out(TEST_SHARE)
        parts = [records.take(part.x) for part in split]
    else:
        parts = [records, read(test, Options(label=label), records.layout).with_labels()]
    # Unlike a model file's, an experiment's inputs have no marks for missing numbers.
    plain = NumericEncoder([np.empty((2, 0))] * records.numbers.shape[1], is_narrow=False)
    encoder = InputEncoder([plain, *InputEncoder().parts[1:]]).extend(parts[0])
    train, held = (Samples(encoder.encode(p).copy(), _numbered(p, names)) for p in parts)
    return DataSet(train, held, train.x.shape[1:], tuple(names))


def _numbered(records: Records, names: list[str]) -> NDArray[np.int64]:
    assert records.labels is not None
    found = [str(name) for name in records.labels.values]
    if strangers := set(found) - set(names):
        raise InputError(f"The test file has a class that the other lacks: {min(strangers)!r}.")
    return np.array([names.index(name) for name in found], np.int64)[records.labels.codes]


def _kind_of(path: Path, layout: Layout | None) -> Kind:
    suffix = path.suffix.lower()
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if path.is_dir() and layout and layout.kind != "array":
        return layout.kind
    if path.is_dir():
        files = find_files(path, (*IMAGE_SUFFIXES, *TEXT_SUFFIXES))
        if not files:
            raise InputError(f"{path} has no images and no text files.")
        # Pictures may each have a caption or an annotation beside them.
        images = sum(file.suffix.lower() in IMAGE_SUFFIXES for file in files)
        return "image" if 4 * images >= len(files) else "table"
    if suffix in UNREAD:
        raise InputError(
            f"{path}: {suffix} files are not read. Use CSV, a workbook, Parquet, .npz, or JSON "
            "Lines with the extension .jsonl."
        )
    return "image" if suffix in IMAGE_SUFFIXES else "array" if suffix == ".npz" else "table"


def _check_options(path: Path, kind: Kind, options: Options, layout: Layout | None) -> None:
    """Refuse an option that would otherwise go without effect."""
    if options.decimal not in (None, ".", ","):
        raise InputError(f"--decimal takes . or , and not {options.decimal!r}.")
    if kind != "image" and options.image_size:
        raise InputError(f"--image-size is for images, and {path} is not.")
    if kind == "array" and options.backbone:
        raise InputError(f"--backbone is for images and text, and {path} is neither.")
    for name in ("ignore", "categorical", "text", "keep"):
        if getattr(options, name) and (kind != "table" or path.is_dir()):
            raise InputError(f"--{name} is for tables, and {path} is not one.")
    if layout is None:
        return
    if kind != layout.kind:
        raise InputError(f"The model reads {KINDS[layout.kind]}, and {path} is {KINDS[kind]}.")
    if (
        options.image_size not in (None, layout.image_size)
        or {*map(fold, options.ignore)} & {*map(fold, layout.columns)}
        or {*map(fold, options.categorical)}
        & {*map(fold, layout.numeric + layout.dates + layout.texts)}
        or {*map(fold, options.text)} - {*map(fold, layout.texts)}
    ):
        raise InputError(
            "--ignore, --categorical, --text and --image-size cannot change what a model's first "
            "lesson settled. Start a new model for that."
        )
