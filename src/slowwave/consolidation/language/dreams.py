"""Which dreams a language model is asked for: of what it knew, and of a task that it learned."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from slowwave.core.progress import track
from slowwave.dreaming.teacher import Teacher
from slowwave.dreaming.text import Form, Passage, first, shuffled, size_of, write
from slowwave.models.language.forward import CausalModel
from slowwave.models.language.processes import Processes
from slowwave.models.language.tokens import Tokens

# In tokens, at an effort of 1.
OLD_TOKENS = 10_240
NEW_TOKENS = 6144
HELD_OUT_TOKENS = 1536

SHORT, MEDIUM, LONG = 64, 128, 256
MOST_ROWS = 128
FEWEST_ROWS = 8
ENOUGH = 0.9
"""The last tenth is not worth another batch, whose steps take as long as those of a full one."""

Openings = Callable[[int, torch.Generator], Tensor]


class Dreams(NamedTuple):
    """Passages to train on, and others to judge by."""

    training: list[Passage]
    held_out: list[Passage]

    @classmethod
    def split(cls, passages: Sequence[Passage]) -> "Dreams":
        """A fifth is held out, and at most `HELD_OUT_TOKENS`."""
        held = first(passages, min(HELD_OUT_TOKENS, size_of(passages) / 5))
        return cls(list(passages[len(held) :]), held)

    def within(self, vocabulary: int) -> "Dreams":
        """For a model whose table was cut to its tokenizer's size, and lost only unused rows."""

        def cut(passage: Passage) -> Passage:
            kept, weights, entropy = passage.teacher
            teacher = Teacher(
                kept.clamp(max=vocabulary - 1), weights * (kept < vocabulary), entropy
            )
            return Passage(passage.tokens.clamp(max=vocabulary - 1), passage.positions, teacher)

        if all(passage.teacher.tokens.max() < vocabulary for part in self for passage in part):
            return self
        return Dreams(*([cut(passage) for passage in part] for part in self))


@dataclass(frozen=True)
class TextDreamer:
    """Has a model dream. The same seed gives the same dreams."""

    model: CausalModel
    tokens: Tokens
    processes: Processes
    seed: int
    progress: bool

    def of_everything(self, size: float) -> list[Passage]:
        """Dreams of all that the model knows, in random order.

        From its start token alone a model returns to the same few subjects, so half of the
        documents open with a random token.
        """
        tokens = self.tokens
        kinds = [(1, self._anywhere, Form(MEDIUM if tokens.start else SHORT, tokens.ends))]
        if tokens.start:
            kinds.append((1, _one_of([tokens.start]), Form(SHORT, tokens.ends)))
        if tokens.bridge:
            kinds.append((len(kinds), *self._dialogues(MEDIUM)))
        whole = sum(share for share, _, _ in kinds)
        parts = [self._dream(how, form, size * share / whole) for share, how, form in kinds]
        return shuffled([passage for part in parts for passage in part], self.seed)

    def of_task(self, size: float, dialogues: bool) -> list[Passage]:
        """Dreams of what the model was last trained on, which is what it writes unprompted."""
        if dialogues:
            return self._dream(*self._dialogues(LONG), size)
        openings = _one_of([self.tokens.start]) if self.tokens.start else self._anywhere
        return self._dream(openings, Form(LONG, self.tokens.ends), size)

    def like(self, rows: Sequence[Passage], size: float) -> list[Passage]:
        """Dreams that open with the first token of one of these rows, or as dialogues do."""
        if 2 * sum(map(self.tokens.is_dialogue, rows)) > len(rows):
            return self.of_task(size, dialogues=True)
        length = min(LONG, max(len(row.tokens) for row in rows))
        openings = _one_of([row.tokens[:1].tolist() for row in rows])
        return self._dream(openings, Form(length, self.tokens.ends), size)

    @property
    def _anywhere(self) -> Openings:
        return partial(self.tokens.random_openings, self.model.vocabulary)

    def _dialogues(self, length: int) -> tuple[Openings, Form]:
        opening = self.tokens.user_turn or self.tokens.start
        form = Form(length, self.tokens.ends, self.tokens.bridge)
        return _one_of([opening]) if opening else self._anywhere, form

    def _dream(self, openings: Openings, form: Form, size: float) -> list[Passage]:
        entropy = [self.seed, self.processes.rank, form.length, round(size)]
        generator = torch.Generator().manual_seed(
            int(np.random.default_rng(entropy).integers(2**62))
        )
        size, done = size / self.processes.count, 0
        dreams: list[Passage] = []
        # The bar counts tokens, since it is not known beforehand how long a dream will be.
        for wanted in track(range(math.ceil(ENOUGH * size)), "Dreaming", self.progress):
            if done <= wanted:
                rows = (size - done) / (done / len(dreams) if dreams else form.length)
                opened = openings(max(FEWEST_ROWS, round(rows / -(-rows // MOST_ROWS))), generator)
                room = max(1, min(form.length, self.model.context - opened.shape[1]))
                with self.model.writer() as writer:
                    dreams += write(writer, opened, form._replace(length=room), generator)
                done = size_of(dreams)
        return self.processes.gathered(dreams)


def _one_of(choices: list[list[int]]) -> Openings:
    table = torch.tensor(choices)
    return lambda count, generator: table[torch.randint(len(table), (count,), generator=generator)]
