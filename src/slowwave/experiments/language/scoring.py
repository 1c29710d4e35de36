"""A language model's scores on real text that nothing trains on."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch

from slowwave.dreaming.teacher import Teacher
from slowwave.dreaming.text import Passage
from slowwave.experiments.language import tasks
from slowwave.experiments.language.settings import LanguageSettings
from slowwave.models.language.forward import CausalModel
from slowwave.models.language.loss import chunked_logits, divergences
from slowwave.models.language.samples import checked_prompts, continuations
from slowwave.models.language.tokens import Tokens

LONGEST = 256


def passages_of(examples: Iterable[Any], tokens: Tokens, size: int, longest: int) -> list[Passage]:
    """The first examples, up to about `size` tokens."""
    found, total = [], 0
    for example in examples:
        for passage in tokens.passages(example, longest):
            found.append(passage)
            total += len(passage.tokens)
        if total >= size:
            break
    return found


class Scorer:
    """Losses are in nats a token. Of a conversation, only the answer is scored."""

    def __init__(self, settings: LanguageSettings, tokens: Tokens, context: int) -> None:
        self._tokens, size, longest = tokens, settings.scored_tokens, min(LONGEST, context)
        paragraphs = tasks.wikitext("test" if settings.score_on == "test" else "valid")
        # No paragraph of WikiText is the end of a document, so the end token is not scored.
        self._wikitext = [
            Passage.real(passage.tokens[:-1])
            for passage in passages_of(paragraphs, tokens, size, longest)
            if len(passage.tokens) > 2
        ]
        held_out = {name: tasks.task(name, bool(tokens.bridge)).held_out for name in settings.tasks}
        self._tasks = {
            name: passages_of(examples, tokens, size, longest)
            for name, examples in held_out.items()
        }
        self._questions = (
            tasks.arc_easy()[: settings.arc_questions] if settings.arc_questions else []
        )
        asked = (examples[0] for examples in held_out.values())
        self._prompts = [
            *checked_prompts(None, tokens),
            *(one["messages"][0]["content"] for one in asked if not isinstance(one, str)),
        ]

    def losses(self, module: Any) -> dict[str, Any]:
        """On WikiText, with the share of its tokens that are predicted, and on each task."""
        model, teacher = CausalModel(module), Teacher.joined([p.teacher for p in self._wikitext])
        right, loss = 0, 0.0
        with torch.no_grad():
            for rows, logits in chunked_logits(model, self._wikitext):
                own = teacher.rows(rows).to(logits.device)
                right += int((logits.argmax(1) == own.tokens[:, 0]).sum())
                loss += float(own.divergence(logits).sum())
        return {
            "accuracy": 100 * right / len(teacher.tokens),
            "wikitext": loss / len(teacher.tokens),
            "tasks": {name: float(divergences(model, p).mean()) for name, p in self._tasks.items()},
        }

    def answers(self, module: Any) -> dict[str, Any]:
        """Sample answers, and ARC-Easy's accuracy if it is asked."""
        model = CausalModel(module)
        texts = continuations(model, self._tokens, self._prompts, length=40)
        samples = {"samples": dict(zip(self._prompts, texts, strict=True))}
        return samples | (
            {"arc_easy": self._arc(model, self._questions)} if self._questions else {}
        )

    def _arc(self, model: CausalModel, questions: Sequence[dict[str, Any]]) -> float:
        """With no examples, the answer is the choice of least loss for each of its characters."""
        choices = []
        for question in questions:
            asked = self._tokens.start + self._tokens.encode(f"{question['query']}\nAnswer:")
            for choice in question["choices"]:
                row = torch.tensor(asked + self._tokens.encode(f" {choice}"))
                counted = torch.arange(len(row)) >= len(asked)
                choices.append(Passage.real(row[-model.context :], counted[-model.context :]))
        losses = iter(torch.split(divergences(model, choices), [len(c.positions) for c in choices]))
        right = 0
        for question in questions:
            costs = [float(next(losses).sum()) / len(choice) for choice in question["choices"]]
            right += costs.index(min(costs)) == question["gold"]
        return 100 * right / len(questions)
