"""Gradient descent on a lesson's rows and dreams."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import torch
from torch import Tensor
from torch.nn import functional

from slowwave.core.optimiser import Adam
from slowwave.estimators.continual.batches import BATCH_SIZE, Batch, Curriculum
from slowwave.estimators.continual.perceptron import FlatWeights, Perceptron
from slowwave.estimators.continual.settings import Hyperparameters

WARM_UP_STEPS = 20
FULL_RATE_INPUTS = 64
"""With more inputs, an Adam step moves each unit further, and so the rate is lowered."""
AVERAGING = 6
"""The running average of the weights reaches back over about a sixth of the steps so far."""
FREE_WEIGHT = 0.03
"""Smaller weights go unpenalised, or Adam would kill the idle units that later lessons need."""
PLAIN_NOISE, BORROWED_NOISE, SAMPLE_ROWS = 0.45, 0.7, 8192
FEW_ROWS, JITTER = 300, 0.3
"""A table of so few rows is blurred this much, or single rows would place its boundaries."""
HALF_PACE, LEAST_PACE = 20, 0.1
"""An input with this F statistic learns at half the rate."""
DREAM_USES = 2
"""A dream costs about as much to make as to learn from, so it serves more than once."""


@dataclass(frozen=True)
class Descent:
    """Adam on a network, which gives the running average of its weights."""

    network: Perceptron
    curriculum: Curriculum
    rows: Tensor
    """Those of the curriculum's rows that are not held out."""
    settings: Hyperparameters
    noisy: Tensor
    """Which inputs get noise."""
    paced: Tensor
    """Which inputs learn the more slowly the less they say of the class."""

    def initialise(self) -> None:
        """Let an untrained network answer with the classes' shares, and hardly heed slow inputs."""
        layers = self.network.as_arrays()
        shares = self.curriculum.counts * self.curriculum.boosts() + 1
        layers[0][0][:] *= self.paces.numpy()
        layers[-1][1][:] = (shares / shares.max()).log()

    def steps(self) -> Iterator[FlatWeights]:
        """The average after each step, for ever. The network itself stays as it is."""
        return self._steps(self.rows, math.inf)

    def run(self, steps: int) -> None:
        """So many steps on all rows, at a rate that falls to zero."""
        *_, average = islice(self._steps(torch.arange(len(self.curriculum.y)), steps), steps)
        average.write_to(self.network)

    @cached_property
    def paces(self) -> Tensor:
        """A factor on each input's rate, by how much the classes' means of it differ.

        Adam moves all weights alike, so on a table it would learn irrelevant columns by heart as
        fast as it learns the others.
        """
        paces = torch.ones(self.network.inputs, dtype=torch.float32)
        if self.paced.any():
            x, y = self._sample
            x, (_, y, counts) = self.network.with_views(x), torch.unique(y, False, True, True)
            between = counts.float() @ (_class_means(x, y) - x.mean(0)).square()
            # As all the rows would give it, of which this is a sample or a multiple.
            scale = self.curriculum.total / len(x) / max(len(counts) - 1, 1)
            f = scale * between / (x.var(0, correction=0) + 1e-9)
            own = (f / (f + (f.max() / 4).clamp(1e-9, HALF_PACE))).clamp(min=LEAST_PACE)
            paced = functional.pad(self.paced, (0, len(own) - len(self.paced)), value=True)
            paces = own.where(paced, 1)
        return paces

    def _steps(self, rows: Tensor, end: float) -> Iterator[FlatWeights]:
        weights = FlatWeights.of(self.network)
        average, grads, moves = weights.copy(), weights.copy(), torch.zeros_like(weights.values)
        penalties = weights.filled(self.settings.alpha / self.curriculum.total, biases=0)
        paces = weights.filled(1, biases=1)
        paces.layers[0][0].mul_(self.paces)
        # Adam writes its step here, to be scaled by the paces.
        adam = Adam([moves], beta2=0.99)
        rate = self.settings.learning_rate * min(1, math.sqrt(FULL_RATE_INPUTS / len(self.noisy)))
        for step, batch in enumerate(self._batches(rows)):
            activations = weights.activations(batch.x)
            weights.backward(activations, self.curriculum.grad(activations[-1], batch), grads)
            grads.values.addcmul_(
                functional.softshrink(weights.values, FREE_WEIGHT), penalties.values
            )
            adam.step([grads.values], rate * min(1, (step + 1) / WARM_UP_STEPS) * (1 - step / end))
            weights.values.addcmul_(moves, paces.values)
            moves.zero_()
            average.values.lerp_(weights.values, min(1, AVERAGING / (step + 1)))
            yield average

    def _batches(self, rows: Tensor) -> Iterator[Batch]:
        generator = self.curriculum.generator
        for pool in self.curriculum.pools(rows):
            pool = pool._replace(x=self.network.with_views(pool.x))
            for _ in range(DREAM_USES if self.curriculum.old else 1):
                order = torch.randperm(len(pool.x), generator=generator)
                for chosen in order[: len(order) // BATCH_SIZE * BATCH_SIZE].view(-1, BATCH_SIZE):
                    batch = Batch(*(part.index_select(0, chosen) for part in pool))
                    if (noise := self._noise) is not None:
                        # Drawing noise anew would cost as much as the step.
                        start = int(torch.randint(len(noise) - BATCH_SIZE, (), generator=generator))
                        batch.x[:, : noise.shape[1]] += noise[start : start + BATCH_SIZE]
                    yield batch

    @cached_property
    def _sample(self) -> tuple[Tensor, Tensor]:
        x, targets, _ = self.curriculum.sample(self.rows, SAMPLE_ROWS)
        labelled = targets.any(1)
        return x[labelled], targets[labelled].argmax(1)

    @cached_property
    def _noise(self) -> Tensor | None:
        """For text, it is partly how samples differ from their class's mean, as paraphrases do."""
        generator = self.curriculum.generator
        if not self.noisy.any():
            if self.curriculum.total > FEW_ROWS or not self.paced.any():
                return None
            shape = SAMPLE_ROWS, len(self.paced)
            return JITTER * torch.randn(shape, generator=generator, dtype=torch.float32)
        x, y = self._sample
        deviations = x - _class_means(x, y)[y]
        noise = torch.empty_like(x).normal_(0, PLAIN_NOISE, generator=generator)
        noise += BORROWED_NOISE * deviations[torch.randperm(len(x), generator=generator)]
        return noise * self.noisy


def _class_means(x: Tensor, y: Tensor) -> Tensor:
    counts = y.bincount()
    return x.new_zeros(len(counts), x.shape[1]).index_add_(0, y, x) / counts[:, None]
