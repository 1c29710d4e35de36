"""A NumPy archive with the samples in `x` and their labels in `y`."""

import math
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slowwave.core.errors import InputError
from slowwave.data.records import MAX_VALUES, Coded, Layout, Records, check_limit, check_size

SAMPLE_NAMES = ("x", "data", "features", "arr_0")
LABEL_NAMES = ("y", "target", "label", "labels", "arr_1")


def read_arrays(path: Path, layout: Layout | None, label: str | None, labelled: bool) -> Records:
    x = _load(path, SAMPLE_NAMES)
    if x.dtype.kind not in "biuf" or x.ndim < 2 or not x.size:
        raise InputError(
            f"{path}: the samples must be numbers, one sample a row, and not {x.dtype} in the "
            f"shape {x.shape}."
        )
    check_size(path, len(x), x[0].size)
    layout = layout or Layout("array", shape=list(x.shape[1:]))
    # Rows that are flat on either side fit; 8x4 does not fit 4x8.
    either_is_flat = 1 in (x.ndim - 1, len(layout.shape))
    fits = (
        x[0].size == math.prod(layout.shape) if either_is_flat else x.shape[1:] == (*layout.shape,)
    )
    if not fits:
        raise InputError(
            f"{path} has samples of shape {x.shape[1:]}, and the model {tuple(layout.shape)}."
        )
    numbers = x.reshape(len(x), -1).astype(np.result_type(x, np.float32), copy=False)
    if (infinite := np.isinf(numbers).any(axis=1)).any():
        raise InputError(f"{path}: sample {infinite.argmax()} has an infinite value.")
    if not labelled:
        return Records(layout, numbers)
    y = _load(path, (label.lower(),) if label else LABEL_NAMES)
    return Records(layout, numbers, labels=_labels(path, y, len(x)))


def _labels(path: Path, y: NDArray[Any], count: int) -> Coded:
    if y.shape not in ((count,), (count, 1)):
        raise InputError(f"{path} has {count} samples, but labels in the shape {y.shape}.")
    if y.dtype.kind == "S":
        y = np.char.decode(y, "utf-8", "replace")
    if y.dtype.kind == "f" and np.isfinite(y).all() and (y % 1 == 0).all():
        y = y.astype(np.int64)
    if y.dtype.kind not in "biuU":
        raise InputError(f"{path}: the labels must be whole numbers or text, with none missing.")
    return Coded.of(y.ravel())


def _load(path: Path, names: tuple[str, ...]) -> NDArray[Any]:
    """The one array that has any of these names, in any letter case."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = {info.filename.removesuffix(".npy"): info for info in archive.infolist()}
            found = [info for name, info in members.items() if name.lower() in names]
            if len(found) != 1:
                raise InputError(
                    f"{path} needs exactly one array named {' or '.join(names)}. "
                    f"It has: {', '.join(members) or 'none'}."
                )
            check_limit(path, found[0].file_size, "bytes in one array", 8 * MAX_VALUES + 1024)
            with archive.open(found[0]) as file:
                return np.lib.format.read_array(file, allow_pickle=False)
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError) as error:
        raise InputError(
            f"{path} is not a whole .npz file of plain arrays ({error}). Arrays of objects are "
            "never loaded: save text with .astype(str)."
        ) from error
