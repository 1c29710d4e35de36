"""Train Forward-Forward networks, alone or stacked, scoring them as they go."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from slowwave.data.samples import DataSet
from slowwave.experiments.forward_forward.building import (
    is_stacked,
    rule_for,
    schedule_for,
    trainer_for,
)
from slowwave.experiments.forward_forward.matching import matches
from slowwave.experiments.forward_forward.scoring import ScoredRun, scored_epochs
from slowwave.experiments.forward_forward.settings import ForwardForwardSettings
from slowwave.experiments.protocol import Context, Group, Outcome, Protocol, State
from slowwave.experiments.results.published import Published
from slowwave.forward_forward import RULES, Rule, Trainer
from slowwave.forward_forward.rules.base import PAPER_WIDTHS
from slowwave.forward_forward.stack.training import Stack, has_bfloat16, sides

# A repeat needs no new output for the next layer, which is a quarter of a batch's work.
REPEAT_COST = 0.75
# On a processor, more would only delay the first results. A GPU's is bounded by open files.
CPU_STACK, GPU_STACK = 24, 200


class ForwardForward(Protocol[ForwardForwardSettings]):
    settings = ForwardForwardSettings
    methods = tuple(RULES)
    always_shown = ("data", "awake", "budget", "epochs", "repeats")

    def __init__(self) -> None:
        self._speeds: dict[str, tuple[float, float]] = {}

    def check(self, method: str, settings: ForwardForwardSettings) -> None:
        rule = rule_for(method, settings)
        rule.thresholds_for(len(rule.widths or PAPER_WIDTHS))

    def group(self, method: str, settings: ForwardForwardSettings, seed: int) -> Group | None:
        rule = rule_for(method, settings)
        if not is_stacked(rule, settings):
            return None
        shape = rule.widths, rule.narrow, rule.batch_size, sides(rule, schedule_for(settings))
        shared = {"device", "precision", "rows", "epochs", "repeats", "label_position"}
        key = repr((shape, settings.model_dump(include=shared)))
        return Group(key, CPU_STACK if settings.device == "cpu" else GPU_STACK)

    def run(
        self, method: str, settings: ForwardForwardSettings, seed: int, context: Context
    ) -> Outcome:
        (outcome,) = self.run_together([(method, settings, seed, context)])
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def run_together(
        self, runs: Sequence[tuple[str, ForwardForwardSettings, int, Context]]
    ) -> list[Outcome | Exception]:
        siblings: dict[int, Trainer] = {}
        tests: dict[int, tuple[Tensor, Tensor]] = {}
        scored = []
        for method, settings, seed, context in runs:
            (data,) = context.data
            rule = rule_for(method, settings)
            trainer = trainer_for(rule, settings, data, seed, siblings.get(id(data)))
            if siblings.setdefault(id(data), trainer) is trainer:
                network = trainer.network
                tests[id(data)] = network.as_input(data.test.x), network.as_labels(data.test.y)
            scored.append(ScoredRun(trainer, settings, context, tests[id(data)]))
        if is_stacked(scored[0].trainer.rule, scored[0].settings):
            _train_stacked(scored)
        else:
            for run in scored:
                _train([run], run.trainer.epochs, run.trainer.run_epoch)
        return [run.outcome() for run in scored]

    def published(
        self, method: str, settings: ForwardForwardSettings, table: Sequence[Published]
    ) -> Published | None:
        rule = rule_for(method, settings)
        return next((row for row in table if matches(row, method, rule, settings)), None)

    def estimate(
        self, method: str, settings: ForwardForwardSettings, data: Sequence[DataSet]
    ) -> float | None:
        rule, (train, test) = rule_for(method, settings), (data[0].train, data[0].test)
        if is_stacked(rule, settings):
            return None  # Timing a stack would mean compiling it. The progress bar soon knows.
        shape = rule.widths, rule.narrow, rule.batch_size, settings.rows, train.x.shape
        kind = repr((type(rule), rule.activation, shape))
        if kind not in self._speeds:
            self._speeds[kind] = _seconds_per_sample(rule, settings, data[0])
        to_learn, to_score = self._speeds[kind]
        work = settings.epochs * (1 + REPEAT_COST * (settings.repeats - 1))
        if rule.needs_negatives:
            work *= sides(rule, schedule_for(settings))
        scorings = len(scored_epochs(settings))
        return work * len(train.y) * to_learn + scorings * len(test.y) * to_score


def _train_stacked(runs: Sequence[ScoredRun]) -> None:
    settings = runs[0].settings
    device = torch.device(settings.device)
    precision = settings.precision if has_bfloat16(device) else "float32"
    hardware = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    by_size: dict[tuple[int, ...], list[ScoredRun]] = {}
    for run in runs:
        run.summary = {"products": precision, "hardware": hardware}
        by_size.setdefault((*run.trainer.data.x.shape, run.trainer.data.classes), []).append(run)
    for some in by_size.values():
        # Checkpoints may be of different epochs. Those behind catch up, and the others join them.
        for start, end in pairwise(sorted({settings.epochs, *(r.trainer.epoch for r in some)})):
            behind = [run for run in some if run.trainer.epoch == start]
            stack = Stack([run.trainer for run in behind], getattr(torch, precision))
            _train(behind, end, stack.run_epoch, stack.store)


def _train(
    runs: Sequence[ScoredRun],
    until: int,
    run_epoch: Callable[[], None],
    store: Callable[[], None] = lambda: None,
) -> None:
    def snapshot(run: ScoredRun) -> State:
        store()
        return run.snapshot()

    first = runs[0].trainer
    while first.epoch < until:
        run_epoch()
        for run in runs:
            if first.epoch in scored_epochs(run.settings):
                store()
                run.score()
        runs[0].context.progress(first.epoch / first.epochs)
        for run in runs:
            run.context.checkpoint(partial(snapshot, run))
    store()


def _seconds_per_sample(
    rule: Rule, settings: ForwardForwardSettings, data: DataSet
) -> tuple[float, float]:
    """The time to learn from a sample and to score one, measured on two batches."""
    labels = data.train.y
    few = data.train.take(
        np.append(np.arange(len(labels))[: 2 * rule.batch_size - 1], labels.argmax())
    )
    plain = {"epochs": 2, "repeats": 1, "asleep": 0, "unseparated": False}
    one_sided = settings.model_copy(update=plain | {"waking_negatives": False})
    trainer = trainer_for(replace(rule, paired=False), one_sided, replace(data, train=few), seed=0)
    trainer.run_epoch()
    start = time.perf_counter()
    trainer.run_epoch()
    learned = time.perf_counter()
    trainer.network.predict(few.x)
    return (learned - start) / len(few.y), (time.perf_counter() - learned) / len(few.y)


PROTOCOL = ForwardForward()
