"""What every reader of users' files takes and gives, and the limits that they all keep."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from slowwave.core.errors import InputError

MAX_FEATURES = 10_000
MAX_VALUES = 200_000_000
MAX_CLASSES = 1_000
MAX_CATEGORIES = 10_000

# Pillow cannot open .heic without a plugin. It is listed so that photos fail aloud.
IMAGE_SUFFIXES = (
    *(".avif", ".bmp", ".gif", ".heic", ".heif", ".jfif", ".jp2", ".jpeg", ".jpg"),
    *(".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"),
)

Kind = Literal["table", "array", "image"]


@dataclass(frozen=True)
class Options:
    """What the user says about a file. Each field is the command-line option of that name."""

    label: str | None = None
    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    encoding: str = "utf-8"
    separator: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    backbone: str | None = None
    image_size: int | None = None


@dataclass(frozen=True)
class Layout:
    """Which features a model reads. Its first lesson settles that, and later files must fit."""

    kind: Kind
    shape: list[int] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    categorical: list[str] = field(default_factory=list)
    label: str | None = None
    backbone: str | None = None
    image_size: int | None = None
    signature: list[float] = field(default_factory=list)

    @property
    def numeric(self) -> list[str]:
        categorical = set(self.categorical)
        return [name for name in self.columns if name not in categorical]


class Coded(NamedTuple):
    """A column of few distinct values: row i holds `values[codes[i]]`, or nothing for code -1."""

    values: NDArray[Any]
    codes: NDArray[np.intp]

    @classmethod
    def of(cls, column: NDArray[Any]) -> "Coded":
        return cls(*np.unique(column, return_inverse=True))

    def take(self, rows: NDArray[Any] | slice) -> "Coded":
        return Coded(self.values, self.codes[rows])


@dataclass(frozen=True)
class Records:
    """A user's rows, not yet scaled. A missing number is NaN."""

    layout: Layout
    numbers: NDArray[np.floating[Any]]
    categories: list[Coded] = field(default_factory=list)
    labels: Coded | None = None
    row_names: list[str] = field(default_factory=list)
    unused_columns: list[str] = field(default_factory=list)

    def take(self, rows: NDArray[Any] | slice) -> "Records":
        categories = [column.take(rows) for column in self.categories]
        labels = self.labels.take(rows) if self.labels else None
        return Records(self.layout, self.numbers[rows], categories, labels)


def check_limit(source: object, count: float, what: str, limit: int) -> None:
    if count > limit:
        raise InputError(f"{source} has {count:,} {what}, and the limit is {limit:,}.")


def check_size(source: object, rows: int, features: int) -> None:
    check_limit(source, features, "features", MAX_FEATURES)
    check_limit(source, rows * features, "values", MAX_VALUES)
