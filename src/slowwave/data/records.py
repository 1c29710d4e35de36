"""What every reader of users' files takes and gives, and the limits that they all keep."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from slowwave.core.errors import InputError
from slowwave.data.spelling import NO_LABEL

MAX_FEATURES = 10_000
MAX_VALUES = 200_000_000
MAX_CLASSES = 1_000
MAX_CATEGORIES = 10_000

HASH_FACTOR = 0x9E3779B97F4A7C15

FEWEST_ROWS = 5
"""A model file holds no name or number that fewer rows than this decide."""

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
    text: Sequence[str] = ()
    keep: Sequence[str] = ()
    no_header: bool = False
    dates: str | None = None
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
    dates: list[str] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    positions: int = 0
    """How many columns the first lesson had, with its label, if it had no header."""

    @property
    def numeric(self) -> list[str]:
        others = {*self.categorical, *self.dates, *self.texts}
        return [name for name in self.columns if name not in others]

    @property
    def reads_text_alone(self) -> bool:
        return len(self.texts) == len(self.columns) == 1

    def check_backbone(self, name: str, signature: list[float]) -> None:
        now, then = np.array(signature), np.array(self.signature)
        if now.shape != then.shape or np.linalg.norm(now - then) > 0.01 * np.linalg.norm(then):
            raise InputError(
                f"{name} gives other features than {self.backbone} did when this model was "
                "taught. Name a copy of that backbone with --backbone."
            )


class Coded(NamedTuple):
    """A column of few distinct values: row i holds `values[codes[i]]`, or nothing for code -1."""

    values: NDArray[Any]
    codes: NDArray[np.intp]

    @classmethod
    def of(cls, column: NDArray[Any]) -> "Coded":
        return cls(*np.unique(column, return_inverse=True))

    @classmethod
    def concatenate(cls, parts: Sequence["Coded"]) -> "Coded":
        if len(parts) == 1:
            return parts[0]
        places: dict[Any, int] = {}
        codes = [
            np.array([*(places.setdefault(v, len(places)) for v in values), -1])[own]
            for values, own in parts
        ]
        return cls(np.array(list(places), object), np.concatenate([np.empty(0, np.intp), *codes]))

    def take(self, rows: NDArray[Any] | slice) -> "Coded":
        return Coded(self.values, self.codes[rows])

    def counts(self) -> NDArray[np.intp]:
        return np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]

    def compact(self) -> "Coded":
        """The same column with its values sorted, and without those that no row has."""
        present = np.flatnonzero(self.counts())
        present = present[self.values[present].argsort()]
        places = np.full(len(self.values) + 1, -1)
        places[present] = np.arange(len(present))
        return Coded(self.values[present], places[self.codes])


@dataclass(frozen=True)
class Records:
    """A user's rows, not yet scaled. A missing number or date is NaN."""

    layout: Layout
    numbers: NDArray[np.floating[Any]]
    categories: list[Coded] = field(default_factory=list)
    labels: Coded | None = None
    dates: list[NDArray[np.float64]] = field(default_factory=list)
    """In seconds since 1970."""
    texts: list[NDArray[np.float32]] = field(default_factory=list)
    """The backbone's features of each column of text."""
    kept: dict[str, Coded] = field(default_factory=dict)
    """Columns to show beside the predictions."""
    unused_columns: dict[str, str] = field(default_factory=dict)
    """The table's other columns, each with the reason if this is the first lesson."""

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, rows: NDArray[Any] | slice) -> "Records":
        return replace(
            self,
            numbers=self.numbers[rows],
            categories=[column.take(rows) for column in self.categories],
            labels=self.labels and self.labels.take(rows),
            dates=[column[rows] for column in self.dates],
            texts=[column[rows] for column in self.texts],
            kept={name: column.take(rows) for name, column in self.kept.items()},
        )

    @classmethod
    def concatenate(cls, parts: Sequence["Records"]) -> "Records":
        def joined(name: str, join: Callable[[Any], Any]) -> list[Any]:
            return list(map(join, zip(*(getattr(part, name) for part in parts), strict=True)))

        first = parts[0]
        if len(parts) == 1:
            return first
        return replace(
            first,
            numbers=np.concatenate([part.numbers for part in parts]),
            categories=joined("categories", Coded.concatenate),
            labels=first.labels and Coded.concatenate([p.labels for p in parts if p.labels]),
            dates=joined("dates", np.concatenate),
            texts=joined("texts", np.concatenate),
            kept={name: Coded.concatenate([p.kept[name] for p in parts]) for name in first.kept},
        )

    @cached_property
    def identities(self) -> NDArray[np.intp]:
        """For each row, the first that has the same values."""
        codes = [column.codes for column in self.categories]
        columns = [*self.numbers.T, *codes, *self.dates, *(text.sum(1) for text in self.texts)]
        digest = np.zeros(len(self), np.uint64)
        for column in columns:
            digest = (digest ^ column.astype(np.float64).view(np.uint64)) * np.uint64(HASH_FACTOR)
            digest ^= digest >> np.uint64(32)
        _, first, groups = np.unique(digest, return_index=True, return_inverse=True)
        return first[groups]

    def individuals(self) -> NDArray[np.intp]:
        """As `identities`, where a repeat is likely to be a copy of one case.

        That is so if most rows do not repeat, or if a repeat agrees in three measured fractions.
        In a table of only categories, or of a few counts, each row is a case of its own.
        """
        identities = self.identities
        counts = np.bincount(identities)
        measured = len(self.categories) < max(len(self.layout.columns), 1)
        mostly_unique = 2 * np.count_nonzero(counts == 1) > np.count_nonzero(counts)
        fractions = np.count_nonzero((self.numbers[:: 1 + len(self) // 100] % 1 > 0).any(0))
        return (
            identities if measured and (mostly_unique or fractions >= 3) else np.arange(len(self))
        )

    def with_labels(self, known: Collection[Any] = ()) -> "Records":
        """The rows that have a label. A word such as NA is one only if it is a `known` class."""
        assert self.labels is not None
        values, codes = self.labels
        real = np.array([*(v in known or v not in NO_LABEL for v in values.tolist()), False])
        rows = self if real[codes].all() else self.take(real[codes])
        if not len(rows):
            raise InputError("No row has a label.")
        return replace(rows, labels=rows.labels and rows.labels.compact())


def is_first(identities: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Whether each row is no repeat of an earlier one."""
    return np.asarray(identities == np.arange(len(identities)))


def check_limit(source: object, count: float, what: str, limit: int) -> None:
    if count > limit:
        raise InputError(f"{source} has {count:,} {what}, and the limit is {limit:,}.")


def check_size(source: object, rows: int, features: int) -> None:
    check_limit(source, features, "features", MAX_FEATURES)
    check_limit(source, rows * features, "values", MAX_VALUES)
