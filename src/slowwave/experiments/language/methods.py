"""The ways to keep what a language model knew. Each gives a model, and facts about its run."""

from collections.abc import Callable
from functools import partial
from typing import Any

from slowwave.consolidation import Downscale, DreamReplay, Memory, sleep
from slowwave.consolidation.language.summary import TextSummary
from slowwave.consolidation.stages.base import Stage
from slowwave.experiments.language.settings import FineTuning
from slowwave.experiments.language.trial import Trial
from slowwave.models.forward import Snapshot
from slowwave.models.language.weights import Origins, weights_of

Made = tuple[Any, dict[str, Any]]


def interpolation(trial: Trial) -> Made:
    """WiSE-FT: the same share of every weight's change."""
    model, base = trial.fine_tuned(len(trial.settings.tasks)), trial.base()
    origins = Origins(model, weights_of(base), len(base.get_input_embeddings().weight))
    weights = [w for w in model.parameters() if w.requires_grad and w in origins]
    tuned, curve = Snapshot(weights), []
    for share in reversed(trial.settings.rivals.shares):
        tuned.restore()
        for weight in weights:
            weight.detach().lerp_(origins.of(weight), 1 - share)
        curve.append({"share": share} | trial.scorer.losses(model))
    return model, {"curve": curve}


def lower_rate(trial: Trial) -> Made:
    return _retrained(trial, {"learning_rate": trial.settings.rivals.lower_rate})


def lora(trial: Trial) -> Made:
    rivals = trial.settings.rivals
    return _retrained(trial, {"learning_rate": rivals.lora_rate, "lora_rank": rivals.lora_rank})


def mixed(trial: Trial) -> Made:
    """The base's own text, trained on beside the task's (Bansal and Sanghavi, 2025)."""
    summary = trial.memory().summary
    assert isinstance(summary, TextSummary)
    size = trial.settings.rivals.mixed_share * trial.settings.training.batch_tokens
    return _retrained(trial, {}, (summary.dreams.training, size))


def spike_replay(trial: Trial) -> Made:
    from slowwave.experiments.language.spike_replay import FeedForwardSpikeReplay

    return nights(trial, stages=[FeedForwardSpikeReplay(trial.settings.rivals.naps)])


def nights(trial: Trial, with_data: bool = False, stages: list[Stage] | None = None) -> Made:
    """A night after each task.

    With the data, one memory observes every task. Without, each night's model is the base of the
    next, as when the command is run after each fine-tune.
    """
    settings, memory, model = trial.settings, trial.memory(), trial.fine_tuned(1)
    options: dict[str, Any] = {"seed": trial.seed, "progress": False}
    reports = []
    for index, task in enumerate(settings.tasks):
        if index and not with_data:
            tokenizer = trial.tokens.tokenizer
            memory = Memory.of(model, tokenizer=tokenizer, effort=settings.effort, **options)
        if index:
            trial.train(model, task, settings.training)
        recent = trial.examples(task) if with_data else None
        if recent and index < len(settings.tasks) - 1:
            memory.observe(model, recent)
        balance = settings.balance
        report = sleep(
            model, memory, recent=recent, stages=stages, balance=balance, prompts=[], **options
        )
        runs = [{"name": s.name, "kept": s.kept, **s.outcome.settings} for s in report.stages]
        reports.append({"report": repr(report), "status": report.status, "stages": runs})
    return model, {"nights": reports}


def _retrained(trial: Trial, changes: dict[str, Any], *mixed: Any) -> Made:
    training = FineTuning(**trial.settings.training.model_dump() | changes)
    model = trial.base(training.lora_rank)
    for task in trial.settings.tasks:
        trial.train(model, task, training, *mixed)
    return model, {}


METHODS: dict[str, Callable[[Trial], Made]] = {
    "interpolation": interpolation,
    "lower-rate": lower_rate,
    "lora": lora,
    "mixed": mixed,
    "spike-replay": spike_replay,
    "downscale": partial(nights, stages=[Downscale()]),
    "dream-replay": partial(nights, stages=[DreamReplay()]),
    "sleep": nights,
    "sleep-with-data": partial(nights, with_data=True),
}
