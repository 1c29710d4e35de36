"""How long a night will take, from the time of its two kinds of pass on this device."""

import time

import torch

from slowwave.consolidation.language.dreams import (
    HELD_OUT_TOKENS,
    NEW_TOKENS,
    OLD_TOKENS,
    SHORT,
)
from slowwave.consolidation.objectives.next_token import BATCH_TOKENS, STEPS, WHITENING_TOKENS
from slowwave.dreaming.text import Form, write
from slowwave.models.language.forward import CausalModel
from slowwave.models.language.loss import divergences

PROBED_ROWS, PROBED_STEPS = 64, 4
# In passes forward over the same tokens.
TRAINING_COST, MOMENT_COST = 2.5, 2
EXAMS = 5


def seconds_of_night(model: CausalModel, effort: float, processes: int) -> float:
    rows = PROBED_ROWS
    openings, generator = torch.ones(rows, 1, dtype=torch.long), torch.Generator()
    with model.writer() as writer:
        write(writer, openings, Form(1, []), generator)  # the first pass casts the weights
        start = time.perf_counter()
        dreams = write(writer, openings, Form(PROBED_STEPS, []), generator)
        dreaming = (time.perf_counter() - start) / (rows * PROBED_STEPS)
    batch = dreams * (2 * BATCH_TOKENS // (rows * PROBED_STEPS))
    start = time.perf_counter()
    read = len(divergences(model, batch))
    reading = (time.perf_counter() - start) / read

    dreamt = effort * (OLD_TOKENS + NEW_TOKENS) + 2 * HELD_OUT_TOKENS + rows * SHORT
    read_again = effort * (OLD_TOKENS + STEPS * 2 * BATCH_TOKENS * TRAINING_COST)
    shared = dreamt * dreaming + read_again * reading
    compared = effort * (OLD_TOKENS + NEW_TOKENS) + min(effort * OLD_TOKENS, WHITENING_TOKENS)
    alone = (compared * MOMENT_COST + 2 * EXAMS * HELD_OUT_TOKENS) * reading
    return shared / processes + alone
