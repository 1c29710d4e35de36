"""One lesson of a continual classifier: train on its rows, remember them, and sleep."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from slowwave.consolidation import Memory, SleepReport, sleep
from slowwave.consolidation.objectives.base import NightOptions
from slowwave.consolidation.verdict import SleepWarning
from slowwave.core.metrics import recall
from slowwave.data.encoders.encoder import InputEncoder
from slowwave.data.encoders.numeric import NumericEncoder
from slowwave.data.encoders.text import TextEncoder
from slowwave.data.records import MAX_CLASSES, Records, check_limit, is_first
from slowwave.estimators.continual.batches import Curriculum
from slowwave.estimators.continual.column_statistics import ColumnStatistics
from slowwave.estimators.continual.descent import Descent
from slowwave.estimators.continual.dreams import Dreams
from slowwave.estimators.continual.labels import outputs_for
from slowwave.estimators.continual.model_file import Model
from slowwave.estimators.continual.perceptron import Perceptron, first_layers, grown
from slowwave.estimators.continual.rescaling import Rescaling
from slowwave.estimators.continual.schedule import MOST_HELD_OUT, train
from slowwave.estimators.continual.settings import Hyperparameters
from slowwave.models.forward import eval_mode

HELD_OUT_SHARE = 0.15
STEP_ROWS, QUANTILE_TRUST = 50_000, 0.35
DREAMS_PER_TEST = 4_000
STATISTICS_BYTES = 1_000_000
THREADS_FROM = 20_000_000
"""In a lesson of fewer values, threads gain little, and lose much if the cores are busy."""


@dataclass(frozen=True)
class LessonReport:
    """What a lesson did, with one entry for each of the model's outputs.

    Attributes:
        rows: How many of the lesson's rows had the class.
        held_out: How many of those were kept from the network until it had been scored.
        learned: The share of the held-out rows that it got right, or NaN if there were none.
        before: The recall on dreams before the lesson. New classes have no entry.
        after: The recall on the same dreams after the lesson and its night.
        night: The night's own report. A first lesson needs no night.
    """

    labels: list[Any]
    rows: NDArray[np.intp]
    held_out: NDArray[np.intp]
    learned: NDArray[np.float64]
    before: NDArray[np.float64]
    after: NDArray[np.float64]
    night: SleepReport | None


def teach(
    old: Model | None, records: Records, settings: Hyperparameters, seed: int
) -> tuple[Model, LessonReport]:
    """The model after one more lesson, of rows that all have labels. `old` is not changed."""
    if old:
        settings.check_continues(old.settings)
    encoder = (old.encoder if old else InputEncoder()).extend(records)
    with _threads(len(records) * encoder.width):
        return _teach(old, records, encoder, settings, seed)


def _teach(
    old: Model | None, records: Records, encoder: InputEncoder, settings: Hyperparameters, seed: int
) -> tuple[Model, LessonReport]:
    assert records.labels is not None
    labels, outputs = outputs_for(old.labels if old else [], records.labels)
    check_limit("With this lesson, the model", len(labels), "classes", MAX_CLASSES)
    inputs, random = encoder.encode_by_rows(records), np.random.default_rng(seed)
    model = old or _untaught(records, encoder, inputs, len(labels), settings, random)
    memory, earlier = Memory.from_state(*model.memory), Perceptron(model.layers, model.rescaling)
    x, y = torch.from_numpy(inputs), torch.from_numpy(outputs)
    individuals = records.individuals()
    is_distinct = is_first(individuals)
    held = _hold_out(outputs, is_distinct, random)[individuals]
    distinct = slice(None) if is_distinct.all() else is_distinct

    taught, dreams, new = y.bincount(minlength=len(labels)) > 0, None, None
    if old:
        dreams = Dreams(memory.dreamer(seed), memory.counts, model.statistics, encoder, seed)
    if old and not taught.all():
        new = Dreams.like(x, y, ~held & is_distinct, memory, model.statistics, encoder, seed + 1)
    generator = torch.Generator().manual_seed(seed)
    curriculum = Curriculum(x, y, taught, dreams, earlier, new, generator)
    training = torch.from_numpy(np.flatnonzero(~held))
    sample = np.flatnonzero(~held & is_distinct)[:: 1 + len(y) // STEP_ROWS]
    rescaling = _rescaling(
        model, memory.counts, encoder.part(NumericEncoder), inputs[sample], outputs[sample]
    )
    layers = grown(model.layers, encoder.width + len(rescaling.columns), len(labels))
    network, is_text = Perceptron(layers, rescaling), torch.tensor(encoder.inputs_of(TextEncoder))
    is_table = bool(model.statistics.budget)
    descent = Descent(network, curriculum, training, settings, is_text, ~is_text & is_table)
    answers = train(descent, torch.from_numpy(np.flatnonzero(held)), len(model.labels) < 2)

    dream = dreams.of_class if dreams else None
    statistics = model.statistics.updated(
        inputs[distinct], outputs[distinct], encoder, memory.counts, dream
    )
    memory.observe(network, (x, y))
    night, before, after = None, np.empty(0), np.empty(0)
    if dreams:
        night = _night(network, memory, seed, is_table)
        counts = dict.fromkeys(dreams.counts, 50 + DREAMS_PER_TEST // len(model.labels))
        test, truth = dreams.of_classes(counts)
        before, after = (recall(one.choose(test), truth) for one in (earlier, network))
    rows, scored = (np.bincount(part, minlength=len(labels)) for part in (outputs, outputs[held]))
    learned = recall(answers, outputs[held], len(labels))
    return Model(
        layout=records.layout,
        encoder=encoder,
        rescaling=rescaling,
        layers=network.as_arrays(),
        labels=labels,
        memory=memory.state(),
        statistics=statistics,
        settings=settings.plain(),
        lessons=model.lessons + 1,
    ), LessonReport(labels, rows, scored, learned, before, after, night)


def _night(network: Perceptron, memory: Memory, seed: int, is_table: bool) -> Any:
    if is_table:
        # It only looks. The memory's plain dreams would undo what the lesson's better ones taught.
        with eval_mode(network):
            objective = memory.summary.objective(network, NightOptions(seed=seed))
            return objective.report(score := objective.score(), score, [])
    # Its warning is about the plain dreams, and has remedies for a user's own model only.
    with warnings.catch_warnings(action="ignore", category=SleepWarning):
        return sleep(network, memory, seed=seed)


@contextmanager
def _threads(values: int) -> Iterator[None]:
    before, small = torch.get_num_threads(), values < THREADS_FROM
    torch.set_num_threads(1 if small else before)
    try:
        with threadpool_limits(1 if small else None, "blas"):
            yield
    finally:
        torch.set_num_threads(before)


def _untaught(
    records: Records,
    encoder: InputEncoder,
    inputs: NDArray[np.float32],
    classes: int,
    settings: Hyperparameters,
    random: np.random.Generator,
) -> Model:
    numeric, budget = encoder.part(NumericEncoder), settings.memory_budget
    statistics = ColumnStatistics()
    if numeric.is_narrow or records.categories:
        own = budget // 4 if budget else STATISTICS_BYTES
        statistics = ColumnStatistics(numeric.width * numeric.is_narrow, own)
    memory = Memory(at="", budget=budget and budget - statistics.budget)
    layers = first_layers(
        np.asarray(inputs.any(0)), [*settings.hidden_layer_sizes, classes], random
    )
    return Model(
        records.layout, encoder, Rescaling(), layers, [], memory.state(), statistics, {}, 0
    )


def _hold_out(
    outputs: NDArray[np.int64], distinct: NDArray[np.bool_], random: np.random.Generator
) -> NDArray[np.bool_]:
    """A like share of each class's distinct rows."""
    held, share = np.zeros(len(outputs), bool), min(HELD_OUT_SHARE, MOST_HELD_OUT / distinct.sum())
    for output in np.unique(outputs):
        rows = random.permutation(np.flatnonzero(distinct & (outputs == output)))
        held[rows[: int(share * len(rows))]] = True
    return held


def _rescaling(
    model: Model,
    counts: dict[int, int],
    numeric: NumericEncoder,
    x: NDArray[np.float32],
    y: NDArray[np.int64],
) -> Rescaling:
    rescaling, columns = model.rescaling.extended(x, len(numeric.knots)), len(numeric.knots)
    if not numeric.is_narrow:
        return rescaling
    parts = [(x[:, :columns], y)]
    # Old classes take part by their quantiles, which are inexact and so count for fewer rows.
    for output, own in model.statistics.quantiles.items():
        copies = math.ceil(QUANTILE_TRUST * min(counts[output], STEP_ROWS) / len(own))
        parts += [(own[:, :columns], np.full(len(own), output))] * copies
    return rescaling.with_steps(*map(np.concatenate, zip(*parts, strict=True)))
