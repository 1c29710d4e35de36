"""Dreams of text: a language model writes them, and is their teacher as it does."""

from collections.abc import Callable, Iterator, Sequence
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from slowwave.core.progress import track
from slowwave.core.storage import Arrays
from slowwave.dreaming.teacher import Teacher

Writer = Callable[[Tensor, Tensor | None], Tensor]
"""Takes each row's next tokens and gives the logits that follow. It remembers the earlier ones.

The second argument lists the rows that go on, if some have ended since the last call.
"""

ENDED_SHARE = 0.125
"""Dropping rows copies the writer's cache, so it waits until this share of them has ended."""


class Passage(NamedTuple):
    """Tokens, the positions among them whose next token counts, and a teacher for each of those."""

    tokens: Tensor
    positions: Tensor
    teacher: Teacher

    @classmethod
    def real(cls, tokens: Tensor, counted: Tensor | None = None) -> "Passage":
        """Real text teaches its own tokens: all but the first, or those that are `counted`."""
        positions = torch.arange(len(tokens) - 1)
        if counted is not None:
            positions = positions[counted[1:]]
        return cls(tokens, positions, Teacher.certain(tokens[positions + 1]))


class Form(NamedTuple):
    """How a kind of dream goes.

    Attributes:
        length: The most tokens after the opening.
        ends: The tokens that end it.
        bridge: In a dialogue, the tokens between question and answer. They are put in when the
            model ends its question, or when that has taken half of the length.
        temperature: Of the draws. The teacher is the model's own distribution at any temperature.
        runs: Whether a token may come three times running. A small model can get stuck on one,
            such as a line break, and distilgpt2 would spend a quarter of its dreams so.
    """

    length: int
    ends: Sequence[int]
    bridge: Sequence[int] = ()
    temperature: float = 1
    runs: bool = True


def write(
    writer: Writer, openings: Tensor, form: Form, generator: torch.Generator, progress: bool = False
) -> list[Passage]:
    """Continue each row of `openings`."""
    (count, opened), length = openings.shape, form.length
    tokens = torch.cat([openings, openings.new_zeros(count, length)], 1)
    lengths, crossed = torch.full((count,), length), torch.zeros(count, dtype=torch.long)
    ends, bridge = (torch.tensor(ids, dtype=torch.long) for ids in (form.ends, form.bridge))
    rows, going_on, latest = torch.arange(count), None, openings
    teachers, owners = [], []
    for step in track(range(length), "Dreaming", progress):
        logits = writer(latest, going_on)
        teacher = source = Teacher.of(logits, generator)
        if form.temperature != 1:
            source = Teacher.of(logits.float() / form.temperature, generator)
        if not form.runs and opened + step > 1:
            earlier, last = tokens[rows, opened + step - 2 : opened + step].T
            source = source.without(last.where(last == earlier, -1))
        drawn, alive = source.draw(generator), lengths[rows] > step
        teachers.append(teacher.rows(alive))
        owners.append(rows[alive])

        ended, asking = torch.isin(drawn, ends), crossed[rows] < len(bridge)
        asked = ended | torch.isin(drawn, bridge[:1]) | (crossed[rows] > 0) | (2 * step >= length)
        drawn[asking & asked] = bridge[crossed[rows[asking & asked]]]
        crossed[rows[asking & asked]] += 1
        lengths[rows[alive & ended & ~asking]] = step + 1
        tokens[rows, opened + step] = drawn

        alive = lengths[rows] > step + 1
        if not alive.any():
            break
        going_on = alive.nonzero()[:, 0] if (~alive).float().mean() >= ENDED_SHARE else None
        rows = rows if going_on is None else rows[going_on]
        latest = tokens[rows, opened + step, None]
    by_row = Teacher.joined(teachers).rows(torch.cat(owners).argsort(stable=True))
    sizes = lengths.tolist()
    return [
        Passage(row[: opened + size], torch.arange(size) + opened - 1, teacher)
        for row, size, teacher in zip(tokens, sizes, by_row.divided(sizes), strict=True)
    ]


def spliced(
    dreams: Sequence[Passage], lengths: Sequence[int], marks: Sequence[int]
) -> list[Passage]:
    """The dreams end to end, in passages that take their greatest lengths from `lengths` in turn.

    A passage opens as its first dream does. The others lose the `marks` that open and end a dream,
    so that they read as one document. The passages teach their own tokens.
    """
    rows: list[Tensor] = []
    limits, limit, special = cycle(lengths), 0, torch.tensor(marks, dtype=torch.long)
    for dream in dreams:
        tokens = dream.tokens
        if not rows or len(rows[-1]) + len(tokens) // 2 >= limit:
            limit = next(limits)
            rows.append(tokens[:limit])
        else:
            row = torch.cat([rows[-1], tokens])
            inner = torch.isin(row, special)
            inner[0] = inner[-1] = False
            rows[-1] = row[~inner][:limit]
    return [Passage.real(row) for row in rows]


def size_of(passages: Sequence[Passage]) -> int:
    """How many positions count."""
    return sum(len(passage.positions) for passage in passages)


def first(passages: Sequence[Passage], size: float) -> list[Passage]:
    """As many passages as it takes to reach `size` counted positions, or all."""
    totals = np.cumsum([len(passage.positions) for passage in passages])
    return list(passages[: int(totals.searchsorted(size)) + 1])


def shuffled(passages: Sequence[Passage], seed: int) -> list[Passage]:
    return [passages[index] for index in np.random.default_rng(seed).permutation(len(passages))]


def endless_batches(
    passages: Sequence[Passage], size: float, random: np.random.Generator
) -> Iterator[list[Passage]]:
    """Shuffled batches of `size` counted positions on average, and at least one passage."""
    batch, owed = [], size
    while True:
        for index in random.permutation(len(passages)):
            batch.append(passages[index])
            owed -= len(passages[index].positions)
            if owed <= 0:
                yield batch
                batch, owed = [], max(owed, -size) + size


def packed(passages: Sequence[Passage], prefix: str) -> dict[str, NDArray[Any]]:
    """Passages as a few arrays, whose names start with `prefix`."""
    teacher = Teacher.joined([passage.teacher for passage in passages])
    tensors = {f"teacher.{name}": field for name, field in teacher._asdict().items()} | {
        "tokens": torch.cat([passage.tokens for passage in passages]).int(),
        "positions": torch.cat([passage.positions for passage in passages]).int(),
        "sizes": torch.tensor([[len(p.tokens), len(p.positions)] for p in passages]),
    }
    return {f"{prefix}.{name}": tensor.numpy() for name, tensor in tensors.items()}


def unpacked(arrays: Arrays, prefix: str) -> list[Passage]:
    """The passages that `packed` described."""

    def read(name: str) -> Tensor:
        return torch.tensor(arrays[f"{prefix}.{name}"])

    lengths, sizes = read("sizes").T.tolist()
    tokens = torch.split(read("tokens").long(), lengths)
    positions = torch.split(read("positions").long(), sizes)
    teachers = Teacher(*(read(f"teacher.{name}") for name in Teacher._fields)).divided(sizes)
    return [Passage(*parts) for parts in zip(tokens, positions, teachers, strict=True)]
