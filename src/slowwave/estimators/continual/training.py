"""One lesson of a continual classifier: train on its rows, remember them, and sleep."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from slowwave.consolidation import Memory, SleepReport, sleep
from slowwave.consolidation.classification.evaluation import DreamTestSet
from slowwave.core.metrics import recall
from slowwave.data.encoders.encoder import InputEncoder
from slowwave.data.records import MAX_CLASSES, Records, check_limit
from slowwave.dreaming.replay import replay
from slowwave.estimators.continual.batches import BATCH_SIZE, training_batches
from slowwave.estimators.continual.labels import outputs_for
from slowwave.estimators.continual.model_file import Model
from slowwave.estimators.continual.perceptron import Perceptron
from slowwave.estimators.continual.rescaling import Rescaling
from slowwave.estimators.continual.settings import Hyperparameters

AUTO_EPOCHS = 20
AUTO_STEPS = (300, 4000)
STEPS_PER_CLASS = 3
FREE_WEIGHT = 0.03
"""Smaller weights go unpenalised, or Adam would kill the idle units that later lessons need."""


@dataclass(frozen=True)
class LessonReport:
    """What a lesson did, with one entry for each of the model's outputs.

    Attributes:
        rows: How many of the lesson's rows had the class.
        learned: The share of those rows that the model now gets right, or NaN if there were none.
        before: The recall on dreams before the lesson. New classes have no entry.
        after: The recall on the same dreams after the lesson and its night.
        night: The night's own report. A first lesson needs no night.
    """

    labels: list[Any]
    rows: NDArray[np.intp]
    learned: NDArray[np.float64]
    before: NDArray[np.float64]
    after: NDArray[np.float64]
    night: SleepReport | None


def teach(
    old: Model | None, records: Records, settings: Hyperparameters, seed: int
) -> tuple[Model, LessonReport]:
    """The model after one more lesson. `old` is not changed."""
    assert records.labels is not None
    if old:
        settings.check_continues(old.settings)
    labels, outputs = outputs_for(old.labels if old else [], records.labels)
    check_limit("With this lesson, the model", len(labels), "classes", MAX_CLASSES)
    old_encoder = old.encoder if old else InputEncoder()
    encoder = old_encoder.extend(records)
    encoded = encoder.encode(records)
    rescaling = (old.rescaling if old else Rescaling()).extended(encoded)
    x, y = torch.from_numpy(encoded), torch.from_numpy(outputs)
    memory = Memory.from_state(*old.memory) if old else Memory(budget=settings.memory_budget)

    inputs = x.shape[1] + len(rescaling.columns)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        if old:
            network = Perceptron.grown(old.layers, rescaling, inputs, len(labels))
        else:
            network = Perceptron(rescaling, [inputs, *settings.hidden_layer_sizes, len(labels)])
    dreams = _held_out_dreams(memory, old_encoder, seed)
    before = _recall(network, *dreams)

    batches = training_batches(x, y, memory, old_encoder, seed)
    steps = _steps(len(y), len(labels), settings)
    penalty = settings.alpha / (len(y) + sum(memory.counts.values()))
    _train(network, batches, steps, settings.learning_rate, penalty)
    memory.observe(network, (x, y))
    night = sleep(network, memory, seed=seed) if old else None

    model = Model(
        layout=records.layout,
        encoder=encoder,
        rescaling=rescaling,
        layers=network.as_arrays(),
        labels=labels,
        memory=memory.state(),
        settings=settings.plain(),
        lessons=1 + (old.lessons if old else 0),
    )
    rows, learned = np.bincount(outputs, minlength=len(labels)), _recall(network, x, y, len(labels))
    return model, LessonReport(labels, rows, learned, before, _recall(network, *dreams), night)


def _steps(rows: int, classes: int, settings: Hyperparameters) -> int:
    if settings.epochs:
        return settings.epochs * math.ceil(rows / BATCH_SIZE)
    fewest, most = AUTO_STEPS
    steps = max(fewest, min(most, AUTO_EPOCHS * rows // BATCH_SIZE))
    return max(steps, 2 * rows // BATCH_SIZE, STEPS_PER_CLASS * classes)


def _train(
    network: Perceptron,
    batches: Iterator[tuple[Tensor, Tensor]],
    steps: int,
    rate: float,
    penalty: float,
) -> None:
    weights = [parameter for parameter in network.parameters() if parameter.ndim == 2]

    def loss(x: Tensor, y: Tensor) -> Tensor:
        size = sum(functional.softshrink(weight, FREE_WEIGHT).square().sum() for weight in weights)
        return functional.cross_entropy(network(x), y) + penalty / 2 * size

    replay(loss, list(network.parameters()), batches, steps, rate)


def _held_out_dreams(memory: Memory, encoder: InputEncoder, seed: int) -> tuple[Tensor, Tensor]:
    """Dreams of the known classes that nothing trains on."""
    if not memory.classes:
        return torch.empty(0, 0), torch.empty(0, dtype=torch.long)
    exam = DreamTestSet(memory.dreamer(seed + 1), memory.classes)
    return torch.from_numpy(encoder.snap(exam.dreams.numpy())), exam.labels


@torch.no_grad()
def _recall(network: Perceptron, x: Tensor, y: Tensor, classes: int = 0) -> NDArray[np.float64]:
    if not len(y):
        return np.empty(0)
    chosen = torch.cat([network(rows).argmax(1) for rows in torch.split(x, 8 * BATCH_SIZE)])
    return recall(chosen, y, classes)
