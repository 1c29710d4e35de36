"""The way in for users' files: tables, NumPy archives and folders of images."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slowwave.core.errors import InputError
from slowwave.core.storage import PathLike
from slowwave.data.encoders.encoder import InputEncoder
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

KINDS = {"table": "a table", "array": "an .npz file", "image": "images"}
UNREAD = (".xls", ".ods", ".numbers", ".npy", ".json", ".jsonl", ".pkl", ".zip", ".safetensors")
TEST_SHARE = 0.25


def read(
    path: PathLike,
    options: Options | None = None,
    layout: Layout | None = None,
    labelled: bool = True,
) -> Records:
    """The rows of a file or folder. With a model's `layout`, the features that this model reads."""
    path, options = Path(path).expanduser(), options or Options()
    kind = _kind_of(path)
    _check_options(path, kind, options, layout)
    # Each reader brings its own libraries, and a command should load only those that it needs.
    if kind == "table":
        from slowwave.data.readers.table.columns import read_table

        return read_table(path, layout, options, labelled)
    if kind == "array":
        from slowwave.data.readers.arrays import read_arrays

        return read_arrays(path, layout, options.label, labelled)
    from slowwave.data.readers.images import read_images

    return read_images(path, layout, options, labelled)


def load_data_set(
    path: PathLike, label: str | None = None, test: PathLike | None = None
) -> DataSet:
    """A user's file as a data set, scaled on its training rows, with its classes in sorted order.

    The test rows come from the file `test`, or else are a fixed quarter of each class.
    """
    records = read(path, Options(label=label))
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
        parts = [records, read(test, Options(label=label), records.layout)]
    encoder = InputEncoder().extend(parts[0])
    train, held = (Samples(encoder.encode(part), _numbered(part, names)) for part in parts)
    return DataSet(train, held, train.x.shape[1:], tuple(names))


def _numbered(records: Records, names: list[str]) -> NDArray[np.int64]:
    assert records.labels is not None
    found = [str(name) for name in records.labels.values]
    if strangers := set(found) - set(names):
        raise InputError(f"The test file has a class that the other lacks: {min(strangers)!r}.")
    return np.array([names.index(name) for name in found], np.int64)[records.labels.codes]


def _kind_of(path: Path) -> Kind:
    suffix = path.suffix.lower()
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if path.is_dir() or suffix in IMAGE_SUFFIXES:
        return "image"
    if suffix in UNREAD:
        raise InputError(f"{path}: {suffix} files are not read. Use CSV, xlsx, Parquet or .npz.")
    return "array" if suffix == ".npz" else "table"


def _check_options(path: Path, kind: Kind, options: Options, layout: Layout | None) -> None:
    """Refuse an option that would otherwise go without effect."""
    if options.decimal not in (None, ".", ","):
        raise InputError(f"--decimal takes . or , and not {options.decimal!r}.")
    if kind != "image" and (options.backbone or options.image_size):
        raise InputError(f"--backbone and --image-size are for images, and {path} is not.")
    if kind != "table" and (options.ignore or options.categorical):
        raise InputError(f"--ignore and --categorical are for tables, and {path} is not one.")
    if layout is None:
        return
    if kind != layout.kind:
        raise InputError(f"The model reads {KINDS[layout.kind]}, and {path} is {KINDS[kind]}.")
    if (
        options.image_size not in (None, layout.image_size)
        or {*map(fold, options.ignore)} & {*map(fold, layout.columns)}
        or {*map(fold, options.categorical)} & {*map(fold, layout.numeric)}
    ):
        raise InputError(
            "--ignore, --categorical and --image-size cannot change what a model's first lesson "
            "settled. Start a new model for that."
        )
