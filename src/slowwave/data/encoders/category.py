"""Categories, each as a fixed code. A later lesson adds codes of the same width.

A value in only a few rows could name a person, so it gets no code and is not stored.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from slowwave.core.storage import Arrays, State
from slowwave.data.records import FEWEST_ROWS, MAX_CATEGORIES, Coded, Records, check_limit, is_first
from slowwave.data.spelling import category_key, is_missing

CODE_WIDTHS = (8, 64)
FEWEST_FOR_SHARES = 50
YES_AND_NO = (("yes", "y", "true", "t", "1"), ("no", "n", "false", "f", "0"))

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
        cases = is_first(records.individuals()) if records.categories else slice(None)
        columns = (column.take(cases) for column in records.categories)
        vocabularies = list(map(_with_new_words, known, columns))
        for name, words in zip(records.layout.categorical, vocabularies, strict=True):
            check_limit(f"Column {name!r}", len(words), "categories", MAX_CATEGORIES)
        widths = [int(np.clip(2 * len(words), *CODE_WIDTHS)) for words in vocabularies]
        return CategoryEncoder(vocabularies, self.code_widths or widths)

    def encode(self, records: Records, out: Block) -> None:
        """A missing or unknown category is all 0."""
        for (words, codes, block), column in zip(self._parts(out), records.categories, strict=True):
            own = codes[[*look_up(words, column.values), -1]]
            # Each input's values lie together in `out`, so it is filled an input at a time.
            own.T.take(column.codes, 1, block.T, mode="wrap")

    def snap(self, dreams: Block) -> None:
        """The nearest code alone would favour common categories, so their shares are kept."""
        for words, codes, block in self._parts(dreams):
            if (codes[nearest_codes(block, codes)] == block).all():
                continue
            scores = block @ codes.T - (codes**2).sum(1) / 2
            if len(words) <= block.shape[1] and len(block) >= FEWEST_FOR_SHARES:
                counts = block[:, : len(words)].sum(0).clip(0) / 2
                wanted = np.append(counts, max(len(block) - counts.sum(), 0))
                for step in np.geomspace(1, 0.1, 8):
                    found = np.bincount(scores.argmax(1), minlength=len(codes))
                    scores += step * np.log((wanted + 1) / (found + 1)).clip(-1, 1)
            block[:] = codes[scores.argmax(1)]

    def codes(self) -> list[Block]:
        """For each column, the code of each category and last that of none."""
        return list(map(_codes, map(len, self.vocabularies), self.code_widths))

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


def nearest_codes(block: Block, codes: Block) -> NDArray[np.intp]:
    return np.asarray((block @ codes.T - (codes**2).sum(1) / 2).argmax(1))


def look_up(words: list[str], values: Iterable[str]) -> list[int]:
    """Each value's place in `words`, as spelled or else in another spelling, or -1.

    >>> look_up(["No", "Yes"], ["y", "FALSE", "maybe"]), look_up(["3", "Zürich"], ["ZURICH", "3.0"])
    ([1, 0, -1], [1, 0])
    """
    exact = {word: place for place, word in enumerate(words)}
    keys = {category_key(word): place for word, place in exact.items()}
    for spellings in YES_AND_NO if keys.keys() <= {*YES_AND_NO[0], *YES_AND_NO[1]} else ():
        if known := [keys[key] for key in spellings if key in keys]:
            keys = dict.fromkeys(spellings, known[0]) | keys
    return [exact[v] if v in exact else keys.get(category_key(v), -1) for v in values]


def _with_new_words(words: list[str], column: Coded) -> list[str]:
    """Spellings that are each common stay apart, as the genotypes AA and Aa must."""
    counts: Counter[str] = Counter()
    places = look_up(words, column.values)
    for value, place, count in zip(column.values, places, column.counts().tolist(), strict=True):
        if place < 0 and not is_missing(value):
            counts[re.sub(r"^(-?\d+)\.0+$", r"\1", value)] += count
    return words + sorted(word for word, count in counts.items() if count >= FEWEST_ROWS)


@lru_cache(maxsize=256)
def _codes(count: int, width: int) -> NDArray[np.float32]:
    """One-hot codes while there is room, then fixed random ones, and last the code for none."""
    # NumPy promises that this generator's stream, unlike its newer ones', will never change.
    signs = np.random.RandomState(0).choice([-1, 1], (max(count - width, 0), width))
    rows = [np.eye(width)[:count], signs / np.sqrt(width), np.zeros((1, width))]
    return 2 * np.vstack(rows).astype(np.float32)
