"""Train one Forward-Forward network by one rule, scoring it as it goes."""

import math
import time
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from pydantic import create_model

from slowwave.core.errors import InputError
from slowwave.data.samples import DataSet, Samples
from slowwave.experiments.config import plugins
from slowwave.experiments.config.settings import validate
from slowwave.experiments.forward_forward import probes
from slowwave.experiments.forward_forward.matching import matches
from slowwave.experiments.forward_forward.settings import ForwardForwardSettings
from slowwave.experiments.protocol import Context, Outcome, Protocol
from slowwave.experiments.results.published import Published
from slowwave.forward_forward import (
    RULES,
    Alternating,
    Rule,
    Trainer,
    Unseparated,
    as_negatives,
    as_rule,
)
from slowwave.forward_forward.rules.base import PAPER_WIDTHS

# A repeat needs no new output for the next layer, which is a quarter of a batch's work.
REPEAT_COST = 0.75


class ForwardForward(Protocol[ForwardForwardSettings]):
    settings = ForwardForwardSettings
    methods = tuple(RULES)
    always_shown = ("data", "awake", "budget", "epochs", "repeats")

    def __init__(self) -> None:
        self._speeds: dict[str, tuple[float, float]] = {}

    def check(self, method: str, settings: ForwardForwardSettings) -> None:
        rule = rule_for(method, settings)
        rule.thresholds_for(len(rule.widths or PAPER_WIDTHS))

    def run(
        self, method: str, settings: ForwardForwardSettings, seed: int, context: Context
    ) -> Outcome:
        (data,) = context.data
        trainer = trainer_for(rule_for(method, settings), settings, data, data.train, seed)
        before = probes.activity(trainer)
        history: list[dict[str, Any]] = []
        if saved := context.restore():
            trainer.restore(*saved)
            history = saved[1]["history"]

        def snapshot() -> tuple[dict[str, Any], dict[str, Any]]:
            arrays, fields = trainer.state()
            return arrays, fields | {"history": history}

        while trainer.epoch < trainer.epochs:
            trainer.run_epoch()
            if trainer.epoch in scored_epochs(settings):
                accuracy = trainer.network.accuracy(*data.test)
                goodness = {kind: probes.rounded(g) for kind, g in trainer.goodness().items()}
                history.append({"epoch": trainer.epoch, "accuracy": accuracy, **goodness})
            context.progress(trainer.epoch / trainer.epochs)
            context.checkpoint(snapshot)
        return Outcome(
            history[-1]["accuracy"],
            summary={f"{kind}_passes": count for kind, count in asdict(trainer.passes).items()},
            details={
                "rule": repr(trainer.rule),
                "history": history,
                "activity": {"before": before, "after": probes.activity(trainer)},
            },
            arrays=probes.pictures(trainer, data.shape),
        )

    def published(
        self, method: str, settings: ForwardForwardSettings, table: Sequence[Published]
    ) -> Published | None:
        rule = rule_for(method, settings)
        return next((row for row in table if matches(row, method, rule, settings)), None)

    def estimate(
        self, method: str, settings: ForwardForwardSettings, data: Sequence[DataSet]
    ) -> float:
        rule, (train, test) = rule_for(method, settings), (data[0].train, data[0].test)
        kind = repr((type(rule), rule.activation, rule.widths, rule.batch_size, train.x.shape))
        if kind not in self._speeds:
            self._speeds[kind] = _seconds_per_sample(rule, settings, data[0])
        to_learn, to_score = self._speeds[kind]
        work = settings.epochs * (1 + REPEAT_COST * (settings.repeats - 1))
        if rule.needs_negatives and (settings.unseparated or rule.paired):
            work *= 2
        scorings = len(scored_epochs(settings))
        return work * len(train.y) * to_learn + scorings * len(test.y) * to_score


def rule_for(method: str, settings: ForwardForwardSettings) -> Rule:
    """A rule by its name, or a user's subclass of `Rule` by its import path."""
    if plugins.is_import_path(method):
        kind = plugins.imported(method)
        if not (isinstance(kind, type) and issubclass(kind, Rule)):
            raise InputError(f"{method} is not a subclass of slowwave.forward_forward.Rule.")
        rule = kind()
    else:
        rule = as_rule(method)
    types = {name: field.type for name, field in rule.__dataclass_fields__.items()}
    given: dict[str, Any] = {name: (types.get(name, Any), ...) for name in settings.rule}
    return as_rule(rule, **dict(validate(create_model("rule", **given), settings.rule)))


def trainer_for(
    rule: Rule, settings: ForwardForwardSettings, data: DataSet, train: Samples, seed: int
) -> Trainer:
    network = rule.network(*train, seed, overwrite=settings.label_position == "overwrite")
    phases = Alternating(
        settings.awake, settings.asleep, settings.breaks, settings.breaks_change_rate
    )
    return Trainer(
        network.to(settings.device),
        rule,
        *train,
        epochs=settings.epochs,
        schedule=Unseparated() if settings.unseparated else phases,
        negatives=as_negatives(settings.negatives, data.shape),
        repeats=settings.repeats,
        seed=seed,
    )


def scored_epochs(settings: ForwardForwardSettings) -> set[int]:
    steps = min(settings.scorings, settings.epochs)
    return {math.ceil(settings.epochs * step / steps) for step in range(1, steps + 1)}


def _seconds_per_sample(
    rule: Rule, settings: ForwardForwardSettings, data: DataSet
) -> tuple[float, float]:
    """The time to learn from a sample and to score one, measured on two batches."""
    labels = data.train.y
    few = data.train.take(
        np.append(np.arange(len(labels))[: 2 * rule.batch_size - 1], labels.argmax())
    )
    plain = {"epochs": 2, "repeats": 1, "asleep": 0, "unseparated": False}
    trainer = trainer_for(rule, settings.model_copy(update=plain), data, few, seed=0)
    trainer.run_epoch()
    start = time.perf_counter()
    trainer.run_epoch()
    learned = time.perf_counter()
    trainer.network.predict(few.x)
    return (learned - start) / len(few.y), (time.perf_counter() - learned) / len(few.y)


PROTOCOL = ForwardForward()
