"""A few prompts, continued with the likeliest token at each step."""

from collections.abc import Sequence

import torch

from slowwave.core.errors import InputError
from slowwave.models.language.forward import CausalModel
from slowwave.models.language.tokens import Tokens

BEGINNINGS = ("The history of the city", "Scientists have found that", "She opened the door and")
QUESTIONS = ("Why is the sky blue?", "Who was Marie Curie?", "How do I boil an egg?")
LENGTH = 24


def checked_prompts(prompts: Sequence[str] | None, tokens: Tokens) -> Sequence[str]:
    if prompts is None:
        return QUESTIONS if tokens.bridge else BEGINNINGS
    listing = isinstance(prompts, Sequence) and not isinstance(prompts, str)
    if not listing or not all(isinstance(prompt, str) and prompt.strip() for prompt in prompts):
        raise InputError(f"prompts must be a list of texts, not {prompts!r:.60}.")
    return prompts


def continuations(
    model: CausalModel, tokens: Tokens, prompts: Sequence[str], length: int = LENGTH
) -> list[str]:
    """All rows advance together. One with a longer prompt reads on while the others write."""
    if not prompts:
        return []
    length = min(length, model.context // 2)
    rows = [tokens.prompt(prompt)[length - model.context :] for prompt in prompts]
    starts, read = [len(row) for row in rows], 0
    with model.writer() as writer:
        for reached in range(min(starts), max(starts) + length):
            unread = torch.tensor([row[read:reached] for row in rows])
            # A base model may lack tokens that the fine-tune added.
            likeliest = writer(unread.clamp(max=model.vocabulary - 1), None).argmax(1).tolist()
            for row, token in zip(rows, likeliest, strict=True):
                row += [token] if len(row) == reached else []
            read = reached
    answers = [row[start : start + length] for row, start in zip(rows, starts, strict=True)]
    ended = (next((i for i, t in enumerate(one) if t in tokens.ends), None) for one in answers)
    return [tokens.tokenizer.decode(one[:end]) for one, end in zip(answers, ended, strict=True)]
