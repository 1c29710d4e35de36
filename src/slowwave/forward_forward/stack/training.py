"""Advancing many trainers at once, in compiled code."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from slowwave.core.errors import InputError
from slowwave.core.matmul import fast_dtype
from slowwave.core.simd import has_bfloat16_products
from slowwave.forward_forward.learner import NEGATIVE, POSITIVE
from slowwave.forward_forward.network import rows_at_once
from slowwave.forward_forward.rules.base import Rule
from slowwave.forward_forward.rules.published import Baseline, Caffeine, Optimal, Weighted
from slowwave.forward_forward.schedule import Phase, Schedule
from slowwave.forward_forward.stack.batched import BatchedLayer
from slowwave.forward_forward.stack.launch import Compiled, Graphed
from slowwave.forward_forward.stack.layer import StackedLayer, as_operand, padded
from slowwave.forward_forward.stack.processor import ProcessorLayer
from slowwave.forward_forward.training import Trainer

# With fewer updates of a layer than this, compiling for a GPU takes longer than it saves.
COMPILE_FROM = 10_000


def sides(rule: Rule, schedule: Schedule) -> int:
    """How many batches an update sees under the papers' schedules, which all start awake."""
    return 2 if rule.paired or schedule(0, 0).negative else 1


def can_stack(rule: Rule, schedule: Schedule) -> bool:
    """Whether the losses need no more than a stack gives them. One's own rule might."""
    if type(rule) is Caffeine:
        return rule.paired or sides(rule, schedule) == 1
    return type(rule) in (Baseline, Optimal, Weighted)


def has_bfloat16(device: torch.device) -> bool:
    # On a processor the products are Numba's, which may be told to use fewer instructions.
    return has_bfloat16_products() if device.type == "cpu" else fast_dtype(device) == torch.bfloat16


def layer_type(device: torch.device) -> type[StackedLayer]:
    return ProcessorLayer if device.type == "cpu" else BatchedLayer


class Stack:
    """Trains the networks of `trainers` side by side. `store` writes the result back to them.

    They may differ in rule, activation, schedule, seed and data, and must agree in shapes, `rows`,
    repeats and epoch. Each learns as it would alone, but for rounding and for the draw of its
    negatives, which are made for every batch, used or not.
    """

    def __init__(self, trainers: Sequence[Trainer], dtype: torch.dtype | None = None) -> None:
        first = trainers[0]
        fit = all(each.rows and can_stack(each.rule, each.schedule) for each in trainers)
        if not fit or len(set(map(_shape, trainers))) > 1:
            raise InputError("A stack takes published rules, with equal shapes, rows and epoch.")
        self.trainers, self.dtype = trainers, dtype or first.data.x.dtype
        self._sides = sides(first.rule, first.schedule)
        device = first.data.x.device
        if self.dtype == torch.bfloat16 and not has_bfloat16(device):
            raise InputError("This device has no products in bfloat16.")
        self._layers = [
            layer_type(device)(learners, self._sides, first.repeats, self.dtype)
            for learners in zip(*(each.learners for each in trainers), strict=True)
        ]
        if (first.epochs - first.epoch) * first.batches * first.repeats >= COMPILE_FROM:
            self._compile()
        self._stages: list[Callable[..., Tensor]] = [
            partial(self._learn, depth) for depth in range(len(self._layers))
        ]
        if first.data.x.is_cuda:
            self._capture()
        self._copies = [pair for layer in self._layers for pair in layer.copies()]
        for own, stacked in self._copies:
            stacked.copy_(own)
        self._stored = True

    def run_epoch(self) -> None:
        """Train every network for one more epoch."""
        # Trainers with the same data, seed and source of negatives see the same batches.
        feeds = {_feed(each): each for each in self.trainers}
        starts = {feed: 2 * index for index, feed in enumerate(feeds)}
        plans, sources = [], []
        for trainer in self.trainers:
            plan, kinds = self._plan(trainer)
            plans.append(plan)
            sources.append(starts[_feed(trainer)] + kinds)
        pool = self._inputs(list(feeds.values()))
        network = self.trainers[0].network
        steps = network.as_input(np.stack(plans, 1)), network.as_labels(np.stack(sources, 1))
        for batches, plan_now, sources_now in zip(pool, *steps, strict=True):
            inputs = batches.index_select(0, sources_now.flatten())
            inputs = inputs.view(len(self.trainers), -1, inputs.shape[-1])
            for stage in self._stages:
                inputs = stage(inputs, plan_now)
        for trainer in self.trainers:
            trainer.epoch += 1
        self._stored = False

    def store(self) -> None:
        """Bring the trainers' networks and optimisers up to date."""
        if self._stored:
            return
        if (x := self.trainers[0].data.x).is_cuda:
            torch.cuda.synchronize(x.device)
        for own, stacked in self._copies:
            own.copy_(stacked)
        self._stored = True

    def _learn(self, depth: int, inputs: Tensor, plan: Tensor) -> Tensor:
        """One layer's updates. Gives the next layer's inputs."""
        activity, layers = self._layers[depth].learn(inputs, plan), self.trainers[0].network.layers
        if depth + 1 == len(layers):
            return activity
        return as_operand(layers[depth + 1], activity, self.dtype)

    def _plan(self, trainer: Trainer) -> tuple[np.ndarray, np.ndarray]:
        """For each batch, a row of `StackedLayer.learn`'s plan and the kinds of data to show."""

        def row(phase: Phase, rate: float) -> tuple[float, ...]:
            trainer.passes.count(kinds := trainer.kinds_in(phase))
            return *phase, rate, POSITIVE in kinds, NEGATIVE in kinds

        plan = np.array([row(*each) for each in trainer.phases()])
        both = np.tile([POSITIVE, NEGATIVE], (len(plan), 1))
        return plan, both if self._sides == 2 else np.where(plan[:, :1], POSITIVE, NEGATIVE)

    def _inputs(self, feeds: Sequence[Trainer]) -> Tensor:
        """The epoch's inputs, as batches x (each feed's positive and negative) x rows x columns."""
        weights, rows = self._layers[0].weights, feeds[0].rows or 0
        shape = (feeds[0].batches, len(feeds), 2, rows, padded(self._layers[0].inputs + 1))
        pool = weights.new_empty(shape, dtype=self.dtype)
        step = max(1, rows_at_once(pool) // rows)
        for index, trainer in enumerate(feeds):
            network, (rng, batches) = trainer.network, trainer.shuffle()
            for start in range(0, len(batches), step):
                real = trainer.data.take(torch.cat(list(batches[start : start + step])))
                for kind, (x, y, _) in enumerate(
                    (real, trainer.negatives(real, trainer.data, rng))
                ):
                    operand = as_operand(network.layers[0], network.encode(x, y), self.dtype)
                    pool[start : start + step, index, kind] = operand.view(-1, *shape[-2:])
        return pool.flatten(1, 2)

    def _compile(self) -> None:
        updates: dict[Hashable, Compiled] = {}
        for layer in self._layers:
            if isinstance(layer, BatchedLayer):
                shape = layer.width, layer.inputs
                layer.update = updates.setdefault(shape, Compiled(layer.update))

    def _capture(self) -> None:
        count, weights = len(self.trainers), self._layers[0].weights
        shape = (count, self._sides * (self.trainers[0].rows or 0), weights.shape[-1])
        inputs, plan = weights.new_zeros(shape, dtype=self.dtype), weights.new_ones(count, 6)
        stream = torch.cuda.current_stream(weights.device)
        for depth, stage in enumerate(self._stages):
            self._stages[depth] = graphed = Graphed(stage, inputs, plan, after=stream)
            inputs, stream = torch.zeros_like(graphed.output), graphed.stream
        torch.cuda.synchronize(weights.device)


def _shape(trainer: Trainer) -> Hashable:
    layers = ((layer.weight.shape, layer.copies) for layer in trainer.network.layers)
    counts = trainer.rows, trainer.batches, trainer.repeats, trainer.epoch
    return *layers, *counts, sides(trainer.rule, trainer.schedule)


def _feed(trainer: Trainer) -> Hashable:
    return id(trainer.data), trainer.seed, trainer.negatives, trainer.rule.batch_size
