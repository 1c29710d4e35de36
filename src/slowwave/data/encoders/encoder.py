"""From a user's columns to a network's input, with one encoder for each kind of column."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from slowwave.core.storage import Arrays, State
from slowwave.data.encoders.category import CategoryEncoder
from slowwave.data.encoders.date import DateEncoder
from slowwave.data.encoders.numeric import NumericEncoder
from slowwave.data.encoders.text import TextEncoder
from slowwave.data.records import Records

Inputs = NDArray[np.float32]
Kind = TypeVar("Kind")

ROWS_PER_CHUNK = 8192


class ColumnEncoder(Protocol):
    """Encodes all the columns of one kind. Made with no arguments, it has seen nothing."""

    @property
    def width(self) -> int:
        """How many inputs it gives. The first lesson settles that."""

    def extend(self, records: Records) -> Self:
        """An encoder that also covers these rows, and treats all earlier rows as this one does.

        A model's weights and memory describe old rows by their encoding, so that cannot change.
        """

    def encode(self, records: Records, out: Inputs) -> None:
        """Fill `out`, which holds zeros."""

    def snap(self, dreams: Inputs) -> None:
        """Move one class's dreams to codes that rows can have. Blurred ones would stand out."""

    def state(self) -> State:
        """Arrays and JSON fields for the model file, under names that no other kind uses."""

    @classmethod
    def from_state(cls, arrays: Arrays, fields: dict[str, Any]) -> Self: ...


KINDS: list[type[ColumnEncoder]] = [NumericEncoder, CategoryEncoder, DateEncoder, TextEncoder]


@dataclass(frozen=True)
class InputEncoder:
    """The encoders of all `KINDS`, side by side."""

    parts: list[ColumnEncoder] = field(default_factory=lambda: [kind() for kind in KINDS])

    @property
    def width(self) -> int:
        return sum(part.width for part in self.parts)

    def part(self, kind: type[Kind]) -> Kind:
        return next(part for part in self.parts if isinstance(part, kind))

    def extend(self, records: Records) -> "InputEncoder":
        return InputEncoder([part.extend(records) for part in self.parts])

    def encode(self, records: Records, out: Inputs | None = None) -> Inputs:
        """`out`, if given, holds zeros."""
        inputs = np.zeros((len(records), self.width), np.float32, "F") if out is None else out
        for part, block in self._blocks(inputs):
            part.encode(records, block)
        return inputs

    def encode_by_rows(self, records: Records) -> Inputs:
        """The same with each row in one piece, as training needs it, and no second copy."""
        inputs = np.empty((len(records), self.width), np.float32)
        for start in range(0, len(records), ROWS_PER_CHUNK):
            rows = slice(start, start + ROWS_PER_CHUNK)
            inputs[rows] = self.encode(records.take(rows))
        return inputs

    def snap(self, dreams: Inputs) -> Inputs:
        for part, block in self._blocks(dreams):
            part.snap(block)
        return dreams

    def inputs_of(self, kind: type[ColumnEncoder]) -> NDArray[np.bool_]:
        """For each input, whether it comes from this kind of column."""
        own = [isinstance(part, kind) for part in self.parts]
        return np.repeat(own, [part.width for part in self.parts])

    def _blocks(self, inputs: Inputs) -> Iterator[tuple[ColumnEncoder, Inputs]]:
        ends = np.cumsum([part.width for part in self.parts])
        return zip(self.parts, np.hsplit(inputs, ends[:-1]), strict=True)
