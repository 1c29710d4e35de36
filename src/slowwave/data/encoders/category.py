"""Categories, each as a fixed code. A later lesson adds codes of the same width."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slowwave.core.storage import Arrays, State
from slowwave.data.records import MAX_CATEGORIES, Coded, Records, check_limit
from slowwave.data.spelling import fold

CODE_WIDTHS = (8, 64)

Block = NDArray[np.float32]


@dataclass(frozen=True)
class CategoryEncoder:
    vocabularies: list[list[str]] = field(default_factory=list)
    code_widths: list[int] = field(default_factory=list)

    @property
    def width(self) -> int:
        return sum(self.code_widths)

    def extend(self, records: Records) -> "CategoryEncoder":
        known = self.vocabularies or [[] for _ in records.categories]
        vocabularies = list(map(_with_new_words, known, records.categories))
        for name, words in zip(records.layout.categorical, vocabularies, strict=True):
            check_limit(f"Column {name!r}", len(words), "categories", MAX_CATEGORIES)
        widths = [int(np.clip(2 * len(words), *CODE_WIDTHS)) for words in vocabularies]
        return CategoryEncoder(vocabularies, self.code_widths or widths)

    def encode(self, records: Records, out: Block) -> None:
        """A missing or unknown category is all 0."""
        for (words, codes, block), column in zip(self._parts(out), records.categories, strict=True):
            block[:] = codes[np.array([*_look_up(words, column), -1])[column.codes]]

    def snap(self, dreams: Block) -> None:
        for _, codes, block in self._parts(dreams):
            block[:] = codes[(block @ codes.T - (codes**2).sum(1) / 2).argmax(1)]

    def state(self) -> State:
        return {}, asdict(self)

    @classmethod
    def from_state(cls, arrays: Arrays, fields: dict[str, Any]) -> "CategoryEncoder":
        return cls(fields["vocabularies"], fields["code_widths"])

    def _parts(self, inputs: Block) -> Iterator[tuple[list[str], Block, Block]]:
        """Each column's words, their codes, and its part of `inputs`."""
        blocks = np.hsplit(inputs, np.cumsum(self.code_widths, dtype=int))
        for words, block in zip(self.vocabularies, blocks, strict=False):
            yield words, _codes(len(words), block.shape[1]), block


def _look_up(words: list[str], column: Coded) -> list[int]:
    """Each value's place in `words`, as spelled or else in another letter case, or -1."""
    exact = {word: place for place, word in enumerate(words)}
    folded = {fold(word): place for word, place in exact.items()}
    return [exact.get(value, folded.get(fold(value), -1)) for value in column.values]


def _with_new_words(words: list[str], column: Coded) -> list[str]:
    places = _look_up(words, column)
    present = np.unique(column.codes[column.codes >= 0])
    return words + [str(column.values[code]) for code in present if places[code] < 0]


@lru_cache(maxsize=256)
def _codes(count: int, width: int) -> NDArray[np.float32]:
    """One-hot codes while there is room, then fixed random ones, and last the code for none."""
    # NumPy promises that this generator's stream, unlike its newer ones', will never change.
    signs = np.random.RandomState(0).choice([-1, 1], (max(count - width, 0), width))
    rows = [np.eye(width)[:count], signs / np.sqrt(width), np.zeros((1, width))]
    return 2 * np.vstack(rows).astype(np.float32)
