"""Which dreams a language model is asked for: of what it knew, and of a task that it learned."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from slowwave.dreaming.teacher import Teacher
from slowwave.dreaming.text import Form, Passage, first, shuffled, size_of, spliced, write
from slowwave.models.language.forward import CausalModel
from slowwave.models.language.loss import taught
from slowwave.models.language.processes import Processes
from slowwave.models.language.tokens import Tokens

# In tokens, at an effort of 1.
OLD_TOKENS = 15_360
NEW_TOKENS = 10_240
HELD_OUT_TOKENS = 1536

SHORT, MEDIUM, LONG = 64, 128, 256
DOCUMENT_LENGTHS = (128, 256, 128, 256, 512)
"""As long as any text of a task, or a night would keep the fine-tune wherever a text runs long."""
TASK_TEMPERATURE = 0.8
"""At 1, dreams of a task drift into general text, and a night would keep the fine-tune there."""
TOKENS_IN_A_BATCH = 1 << 15
FEWEST_ROWS = 8
TASK_FILL = 2 / 3
"""A first guess at the mean length of a task's dreams, as a share of the greatest."""
ENOUGH = 0.8
"""The last fifth is not worth another batch, whose steps take as long as those of a full one."""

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
        """Dreams of all that the model knows, shuffled. For a chat model, half are dialogues."""
        if not self.tokens.bridge:
            return shuffled(self.processes.gathered(self._documents(size)), self.seed)
        dreams = self._documents(size / 2) + self._dream(*self._dialogues(MEDIUM), size / 2)
        return shuffled(self.processes.gathered(dreams), self.seed)

    def of_task(self, size: float, dialogues: bool) -> list[Passage]:
        """Dreams of what the model was last trained on, which is what it writes unprompted."""
        if dialogues:
            return self._of_task(*self._dialogues(LONG), size)
        openings = _one_of([self.tokens.start]) if self.tokens.start else self._anywhere
        return self._of_task(openings, Form(LONG, self.tokens.ends), size)

    def like(self, rows: Sequence[Passage], size: float) -> list[Passage]:
        """Dreams that open with the first token of one of these rows, or as dialogues do."""
        if 2 * sum(map(self.tokens.is_dialogue, rows)) > len(rows):
            return self.of_task(size, dialogues=True)
        length = min(LONG, max(len(row.tokens) for row in rows))
        openings = _one_of([row.tokens[:1].tolist() for row in rows])
        return self._of_task(openings, Form(length, self.tokens.ends), size)

    def _of_task(self, openings: Openings, form: Form, size: float) -> list[Passage]:
        cooled = form._replace(temperature=TASK_TEMPERATURE)
        return self.processes.gathered(self._dream(openings, cooled, size, TASK_FILL))

    def _documents(self, size: float) -> list[Passage]:
        """Short dreams have many subjects and are quick to write. Spliced, they are long too.

        From its start token alone a model returns to the same few subjects, so half of the dreams
        open with a random token.
        """
        tokens, form = self.tokens, Form(SHORT, self.tokens.ends, runs=False)
        kinds = [self._anywhere, *([_one_of([tokens.start])] if tokens.start else [])]
        dreams = [one for kind in kinds for one in self._dream(kind, form, size / len(kinds))]
        longest = min(self.model.context, max(SHORT, size_of(dreams) // FEWEST_ROWS))
        lengths = [min(length, longest) for length in DOCUMENT_LENGTHS]
        documents = spliced(shuffled(dreams, self.seed), lengths, [*tokens.start, *tokens.ends])
        return taught(self.model, documents, self._generator)

    @property
    def _anywhere(self) -> Openings:
        return partial(self.tokens.random_openings, self.model.vocabulary)

    def _dialogues(self, length: int) -> tuple[Openings, Form]:
        opening = self.tokens.user_turn or self.tokens.start
        form = Form(length, self.tokens.ends, self.tokens.bridge)
        return _one_of([opening]) if opening else self._anywhere, form

    def _dream(self, openings: Openings, form: Form, size: float, fill: float = 1) -> list[Passage]:
        """This process's share of `size` tokens."""
        generator, size = self._generator, size / self.processes.count
        dreams: list[Passage] = []
        while (done := size_of(dreams)) < ENOUGH * size:
            rows = (size - done) / (done / len(dreams) if dreams else fill * form.length)
            batches = -(-rows * form.length // TOKENS_IN_A_BATCH)
            opened = openings(max(FEWEST_ROWS, round(rows / batches)), generator)
            fitting = form._replace(
                length=max(1, min(form.length, self.model.context - opened.shape[1]))
            )
            with self.model.writer() as writer:
                dreams += write(writer, opened, fitting, generator, self.progress)
        return dreams

    @cached_property
    def _generator(self) -> torch.Generator:
        random = np.random.default_rng([self.seed, self.processes.rank])
        return torch.Generator().manual_seed(int(random.integers(2**62)))


def _one_of(choices: list[list[int]]) -> Openings:
    table = torch.tensor(choices)
    return lambda count, generator: table[torch.randint(len(table), (count,), generator=generator)]
