"""One seed's base model and plain fine-tune, which all methods share and the cache keeps."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock

from slowwave.consolidation import Memory
from slowwave.core.storage import Format
from slowwave.data.datasets.sources import cache_folder
from slowwave.dreaming.text import Passage
from slowwave.experiments.config.plan import digest
from slowwave.experiments.language import tasks
from slowwave.experiments.language.scoring import LONGEST, Scorer, passages_of
from slowwave.experiments.language.settings import FineTuning, LanguageSettings
from slowwave.experiments.language.training import fine_tune, with_lora
from slowwave.models.language.checkpoints import Pretrained
from slowwave.models.language.forward import CausalModel
from slowwave.models.language.tokens import Tokens

FINE_TUNE = Format("fine-tune", 1)
SCORES = Format("language scores", 1)


class Trial:
    """The models of one seed. Each is made anew when asked for, so a method may change it."""

    def __init__(self, settings: LanguageSettings, seed: int) -> None:
        self.settings, self.seed = settings, seed
        self._source = Pretrained.find(settings.model)
        self.tokens = Tokens(self._source.tokenizer())
        self._context = CausalModel(self._source.model()).context

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.settings, self.tokens, self._context)

    def base(self, lora_rank: int = 0) -> Any:
        model = self._source.model(self.settings.device)
        return with_lora(model, lora_rank, self.seed) if lora_rank else model

    def memory(self) -> Memory:
        with self._cached("memory", self.settings.effort, self.seed) as path:
            if not path.exists():
                options: dict[str, Any] = {
                    "effort": self.settings.effort,
                    "seed": self.seed,
                    "progress": False,
                }
                Memory.of(self.base(), tokenizer=self.tokens.tokenizer, **options).save(path)
            return Memory.load(path)

    def examples(self, task: str) -> list[Any]:
        return tasks.task(task, bool(self.tokens.bridge)).training

    def train(
        self, model: Any, task: str, training: FineTuning, *mixed: tuple[list[Passage], float]
    ) -> None:
        size, longest = 2 * training.steps * training.batch_tokens, min(LONGEST, self._context)
        rows = passages_of(self.examples(task), self.tokens, size, longest)
        source = [Passage.real(row.tokens) for row in rows], training.batch_tokens
        with torch.enable_grad():
            sources = [source, *mixed]
            fine_tune(
                CausalModel(model), sources, training.steps, training.learning_rate, self.seed
            )

    def fine_tuned(self, count: int) -> Any:
        """After the first `count` tasks, with nothing done against forgetting."""
        training, names = self.settings.training, self.settings.tasks[:count]
        with self._cached("weights", training.model_dump(), names, self.seed) as path:
            fresh = count == 1 or path.exists()
            model = self.base(training.lora_rank) if fresh else self.fine_tuned(count - 1)
            weights = {name: w.detach() for name, w in model.named_parameters() if w.requires_grad}
            if path.exists():
                for name, array in FINE_TUNE.load(path)[0].items():
                    weights[name].copy_(torch.from_numpy(array))
            else:
                self.train(model, names[-1], training)
                FINE_TUNE.save(path, {n: w.float().cpu().numpy() for n, w in weights.items()}, {})
        return model

    def scores(self, count: int) -> dict[str, Any]:
        """Those of the plain fine-tune after `count` tasks, which for 0 is the base."""
        settings = self.settings
        scoring = settings.model_dump(include={"tasks", "scored_tokens", "score_on"})
        which = [count, settings.training.model_dump(), self.seed] if count else []

        def part(name: str, measure: Callable[[Any], dict[str, Any]], *key: Any) -> dict[str, Any]:
            with self._cached(name, scoring, which, *key) as path:
                if not path.exists():
                    model = self.fine_tuned(count) if count else self.base()
                    SCORES.save_json(path, measure(model))
                return SCORES.load_json(path)

        found = part("losses", self.scorer.losses)
        if count in (0, len(settings.tasks)):
            found |= part("answers", self.scorer.answers, settings.arc_questions)
        return found

    @contextmanager
    def _cached(self, kind: str, *key: Any) -> Iterator[Path]:
        """A file of the cache, which other runs wait for while this one makes it."""
        origin = [self._source.stamp(), self.settings.device, version("slowwave")]
        path = cache_folder() / "language" / f"{kind}-{digest([*origin, *key])}"
        with FileLock(path.with_suffix(".lock")):
            yield path
