"""One lesson of a continual classifier: train on its rows, remember them, and sleep."""

import math
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from slowwave.consolidation import Memory, SleepReport, sleep
from slowwave.consolidation.verdict import SleepWarning
from slowwave.core.metrics import recall
from slowwave.data.encoders.encoder import InputEncoder
from slowwave.data.encoders.numeric import NumericEncoder
from slowwave.data.encoders.text import TextEncoder
from slowwave.data.records import MAX_CLASSES, Records, check_limit
from slowwave.estimators.continual.batches import BATCH_SIZE, Curriculum, Dreams
from slowwave.estimators.continual.descent import Descent
from slowwave.estimators.continual.labels import outputs_for
from slowwave.estimators.continual.marginals import Marginals
from slowwave.estimators.continual.model_file import Model
from slowwave.estimators.continual.perceptron import Perceptron, first_layers, grown
from slowwave.estimators.continual.rescaling import Rescaling
from slowwave.estimators.continual.settings import Hyperparameters

HELD_OUT_SHARE, MOST_HELD_OUT = 0.15, 5_000
MOST_STEPS, UNCHECKED_STEPS = 4_000, 300
LAST_SHARE = 0.3
"""Once the best step is known, the held-out rows join in for this share of as many steps."""
TREE_ROWS = 30_000
DREAMS_PER_TEST = 4_000
MARGINAL_BYTES = 500_000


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
    assert records.labels is not None
    if old:
        settings.check_continues(old.settings)
    labels, outputs = outputs_for(old.labels if old else [], records.labels)
    check_limit("With this lesson, the model", len(labels), "classes", MAX_CLASSES)
    encoder = (old.encoder if old else InputEncoder()).extend(records)
    inputs = np.ascontiguousarray(encoder.encode(records))
    random = np.random.default_rng(seed)
    model = old or _untaught(records, encoder, inputs, len(labels), settings, random)
    memory = Memory.from_state(*model.memory)
    x, y = torch.from_numpy(inputs), torch.from_numpy(outputs)
    individuals = records.individuals()
    distinct = individuals == np.arange(len(y))
    held = _hold_out(outputs, distinct, random)[individuals]
    training, held_out = (torch.from_numpy(np.flatnonzero(rows)) for rows in (~held, held))

    curriculum = _curriculum(model, memory, encoder, x, y, ~held & distinct, len(labels), seed)
    rescaling = _rescaling(model, encoder, curriculum, training, inputs[distinct])
    layers = grown(model.layers, encoder.width + len(rescaling.columns), len(labels))
    network = Perceptron(layers, rescaling)
    noisy = torch.tensor(encoder.inputs_of(TextEncoder))
    descent = Descent(network, curriculum, settings.learning_rate, settings.alpha, noisy)
    answers = _train(descent, training, held_out, settings.epochs)
    marginals = model.marginals.updated(inputs[distinct], outputs[distinct], memory.counts)
    memory.observe(network, (x, y))
    # Its warning is about the plain dreams, and has remedies for a user's own model only.
    with warnings.catch_warnings(action="ignore", category=SleepWarning):
        night = sleep(network, memory, seed=seed) if old else None

    before = after = np.empty(0)
    if curriculum.old:
        counts = dict.fromkeys(curriculum.old.counts, 50 + DREAMS_PER_TEST // len(model.labels))
        dreams, truth = curriculum.old.of_classes(counts)
        earlier = Perceptron(model.layers, model.rescaling)
        before, after = (recall(one.choose(dreams), truth) for one in (earlier, network))
    rows, scored = (np.bincount(part, minlength=len(labels)) for part in (outputs, outputs[held]))
    learned = recall(answers, outputs[held], len(labels))
    return Model(
        layout=records.layout,
        encoder=encoder,
        rescaling=rescaling,
        layers=network.as_arrays(),
        labels=labels,
        memory=memory.state(),
        marginals=marginals,
        settings=settings.plain(),
        lessons=model.lessons + 1,
    ), LessonReport(labels, rows, scored, learned, before, after, night)


def _untaught(
    records: Records,
    encoder: InputEncoder,
    inputs: NDArray[np.float32],
    classes: int,
    settings: Hyperparameters,
    random: np.random.Generator,
) -> Model:
    numeric, budget, marginals = encoder.part(NumericEncoder), settings.memory_budget, Marginals()
    if numeric.is_narrow:
        marginals = Marginals(numeric.width, budget // 4 if budget else MARGINAL_BYTES)
    memory = Memory(at="", budget=budget and budget - marginals.budget)
    layers = first_layers(
        np.asarray(inputs.any(0)), [*settings.hidden_layer_sizes, classes], random
    )
    return Model(records.layout, encoder, Rescaling(), layers, [], memory.state(), marginals, {}, 0)


def _hold_out(
    outputs: NDArray[np.int64], distinct: NDArray[np.bool_], random: np.random.Generator
) -> NDArray[np.bool_]:
    """A like share of each class's distinct rows."""
    held, share = np.zeros(len(outputs), bool), min(HELD_OUT_SHARE, MOST_HELD_OUT / distinct.sum())
    for output in np.unique(outputs):
        rows = random.permutation(np.flatnonzero(distinct & (outputs == output)))
        held[rows[: int(share * len(rows))]] = True
    return held


def _curriculum(
    model: Model,
    memory: Memory,
    encoder: InputEncoder,
    x: Tensor,
    y: Tensor,
    to_dream: NDArray[np.bool_],
    classes: int,
    seed: int,
) -> Curriculum:
    taught, generator = y.bincount(minlength=classes) > 0, torch.Generator().manual_seed(seed)
    if not memory.classes:
        return Curriculum(x, y, taught, None, None, None, generator)
    old, new = Dreams(memory, model.marginals, model.encoder, seed), None
    if not taught.all():
        # With the bytes that the old classes have each, so that all dreams are equally coarse.
        share = int(taught.sum()) / len(memory.classes)
        own = Memory(at="", budget=memory.budget and math.ceil(memory.budget * max(share, 1)))
        rows = x[torch.from_numpy(to_dream)], y[torch.from_numpy(to_dream)]
        own.observe(Perceptron(grown(model.layers, model.inputs, classes), model.rescaling), rows)
        marginals = replace(model.marginals, quantiles={})
        new = Dreams(
            own, marginals.updated(rows[0].numpy(), rows[1].numpy(), {}), encoder, seed + 1
        )
    return Curriculum(x, y, taught, old, Perceptron(model.layers, model.rescaling), new, generator)


def _rescaling(
    model: Model,
    encoder: InputEncoder,
    curriculum: Curriculum,
    training: Tensor,
    distinct: NDArray[np.float32],
) -> Rescaling:
    numeric = encoder.part(NumericEncoder)
    rescaling = model.rescaling.extended(distinct, len(numeric.knots))
    if not numeric.is_narrow:
        return rescaling
    # Steps are worth their cost where values recur, as amounts, counts and ages do.
    sample = distinct[:: 1 + len(distinct) // TREE_ROWS, : len(numeric.knots)]
    columns = [n for n, own in enumerate(sample.T) if 2 < len(np.unique(own)) < len(own) / 2]
    if curriculum.new and curriculum.old and columns:
        count = min(len(training), curriculum.total - len(curriculum.y), TREE_ROWS // 2)
        x, y = map(
            torch.cat, zip(curriculum.old.draw(count), curriculum.new.draw(count), strict=True)
        )
        rescaling = rescaling.with_steps(x.numpy(), y.numpy(), columns)
    rows = training[:: 1 + len(training) // TREE_ROWS]
    return rescaling.with_steps(curriculum.x[rows].numpy(), curriculum.y[rows].numpy(), columns)


def _train(descent: Descent, training: Tensor, held_out: Tensor, epochs: int | None) -> Tensor:
    """Train on all rows, and give the answers to the held-out ones from before they joined in."""
    curriculum, everything = descent.curriculum, torch.cat([training, held_out])
    per_epoch = math.ceil(len(everything) / BATCH_SIZE)
    # A class too small to hold rows out is judged on its own, or the lesson would stop without it.
    judged = torch.cat(
        [held_out, training[~torch.isin(curriculum.y[training], curriculum.y[held_out])]]
    )
    if len(curriculum.taught) == 1:  # One class leaves nothing to tell apart.
        return curriculum.y[held_out]
    if not len(held_out):
        descent.run(everything, epochs * per_epoch if epochs else UNCHECKED_STEPS)
        return held_out
    size = min(len(judged) * curriculum.total // len(everything), 2 * MOST_HELD_OUT)
    most = epochs * per_epoch if epochs else max(MOST_STEPS, 2 * per_epoch)
    # Nothing trains on this sample, so its real rows need no dreams to stand in for them.
    sample = replace(curriculum, new=None).sample(judged, size)
    best, sharpness = descent.until_best(training, sample, most)
    answers = descent.network.choose(curriculum.x[held_out])
    descent.run(everything, math.ceil(LAST_SHARE * best))
    descent.network.scale_scores(sharpness)
    return answers
