"""The text on which a night keeps the new task: the user's own, and dreams for what is lacking."""

from typing import TYPE_CHECKING

import torch

from slowwave.consolidation.language.dreams import Dreams, TextDreamer
from slowwave.consolidation.objectives.base import NightOptions
from slowwave.dreaming.text import Passage, first, shuffled, size_of
from slowwave.models.language.batches import read_passages
from slowwave.models.language.loss import divergences, taught

if TYPE_CHECKING:
    from slowwave.consolidation.language.summary import TextSummary

ENOUGH_REAL = 0.5
"""With less than this share of the text that a night takes, dreams make up the rest."""
COMPARED_TOKENS = 512
CLEARLY = 1.5


def new_task(
    dreamer: TextDreamer, summary: "TextSummary", options: NightOptions, observed: Dreams | None
) -> tuple[Dreams, list[Passage]]:
    """Passages with the model as their teacher, and the real ones among those held out."""
    model, size = dreamer.model, summary.task_tokens
    if options.recent is None:
        return observed or _unprompted(dreamer, summary), []
    rows = read_passages(options.recent, options.adapter, model, dreamer.tokens, size, options.seed)
    # A prompt is taught too, even if it does not count: its answer depends on how it is read.
    whole = [dreamer.tokens.after_opening(row) for row in rows]
    training, held_out = Dreams.split(
        taught(model, whole, torch.Generator().manual_seed(options.seed))
    )
    if dreamer.processes.first(lambda: size_of(training) < ENOUGH_REAL * size):
        lacking = size - size_of(training)
        training += observed.training if observed else dreamer.like(rows, lacking)
    return Dreams(training, held_out), rows[: len(held_out)]


def _unprompted(dreamer: TextDreamer, summary: "TextSummary") -> Dreams:
    kinds = dreamer.processes.first(lambda: _kinds_learned(dreamer, summary))
    size = summary.task_tokens / len(kinds)
    dreams = [one for dialogues in kinds for one in dreamer.of_task(size, dialogues)]
    return Dreams.split(shuffled(dreams, dreamer.seed) if len(kinds) > 1 else dreams)


def _kinds_learned(dreamer: TextDreamer, summary: "TextSummary") -> list[bool]:
    """Dialogues (True) or documents, whichever clearly changed more. In doubt, both."""
    if not dreamer.tokens.bridge:
        return [False]
    dreams = summary.dreams.within(dreamer.model.vocabulary).training
    dialogues, documents = (
        first([one for one in dreams if dreamer.tokens.is_dialogue(one) == wanted], COMPARED_TOKENS)
        for wanted in (True, False)
    )
    if not (dialogues and documents):  # as when the fine-tune brought the chat template
        return [True]
    changes = {
        kind: float(divergences(dreamer.model, passages).mean())
        for kind, passages in ((True, dialogues), (False, documents))
    }
    return [kind for kind in changes if changes[not kind] <= CLEARLY * abs(changes[kind])]
