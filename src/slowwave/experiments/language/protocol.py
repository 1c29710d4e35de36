"""Fine-tuning a language model as an experiment: what is kept, against what is undone."""

from statistics import fmean
from typing import Any

from slowwave.experiments.language.settings import LanguageSettings
from slowwave.experiments.protocol import Context, Outcome, Protocol


class Language(Protocol[LanguageSettings]):
    """A run's accuracy is the share of WikiText's next tokens that the model predicts."""

    settings = LanguageSettings
    methods = (
        *("fine-tuned", "interpolation", "lower-rate", "lora", "mixed", "spike-replay"),
        *("downscale", "dream-replay", "sleep", "sleep-with-data"),
    )
    always_shown = ("model", "tasks")
    has_old_tasks = True

    def run(self, method: str, settings: LanguageSettings, seed: int, context: Context) -> Outcome:
        from slowwave.experiments.language.methods import METHODS
        from slowwave.experiments.language.trial import Trial

        trial = Trial(settings, seed)
        plain = [trial.scores(count) for count in range(len(settings.tasks) + 1)]
        context.progress(0.2)
        scores, details = plain[-1], dict[str, Any]()
        if method != "fine-tuned":
            model, details = METHODS[method](trial)
            scores = trial.scorer.losses(model) | trial.scorer.answers(model)
        for point in details.get("curve", ()):
            point |= shares(point, plain)
        summary = {
            **shares(scores, plain),
            "wikitext_loss": scores["wikitext"],
            "task_loss": fmean(scores["tasks"].values()),
            "arc_easy": scores.get("arc_easy"),
        }
        return Outcome(scores["accuracy"], summary, details | {"scores": scores, "plain": plain})


def shares(scores: dict[str, Any], plain: list[dict[str, Any]]) -> dict[str, float]:
    """In percent: the rise in WikiText's loss that is undone, and the tasks' gain that is kept.

    `plain` has the scores of the base, and of the plain fine-tune after each task. A task's gain is
    the fall in its loss from the base to just after it was learned.
    """
    base, *learned = plain
    kept = [
        (base["tasks"][task] - loss) / (base["tasks"][task] - then["tasks"][task])
        for (task, loss), then in zip(scores["tasks"].items(), learned, strict=False)
    ]
    rise = learned[-1]["wikitext"] - base["wikitext"]
    undone = (learned[-1]["wikitext"] - scores["wikitext"]) / rise
    return {"undone": 100 * undone, "kept": 100 * fmean(kept)}


PROTOCOL = Language()
