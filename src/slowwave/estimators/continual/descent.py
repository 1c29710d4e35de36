"""Gradient descent that stops on held-out rows."""

import copy
import math
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import torch
from torch import Tensor
from torch.nn import functional

from slowwave.core.optimiser import Adam
from slowwave.estimators.continual.batches import BATCH_SIZE, Batch, Curriculum
from slowwave.estimators.continual.perceptron import Perceptron

WARM_UP_STEPS = 20
FULL_RATE_INPUTS = 64
"""With more inputs, an Adam step moves each unit further, and so the rate is lowered."""
PATIENCE = 100
AVERAGING = 6
"""The running average of the weights reaches back over about a sixth of the steps so far."""
FREE_WEIGHT = 0.03
"""Smaller weights go unpenalised, or Adam would kill the idle units that later lessons need."""
LEAST_GAIN, LEAST_SHARE = 0.0007, 0.003
"""Training goes on while the loss falls by this much, and by this share as well."""
PLAIN_NOISE, BORROWED_NOISE, NOISE_ROWS = 0.2, 0.7, 8192
SHARPNESSES = [2 ** (step / 4) for step in range(-8, 5)]


@dataclass(frozen=True)
class Descent:
    """Adam on a network, which ends up as the running average of its weights."""

    network: Perceptron
    curriculum: Curriculum
    rate: float
    alpha: float
    noisy: Tensor
    """Which inputs get noise."""

    def until_best(self, rows: Tensor, held_out: Batch, most: int) -> tuple[int, float]:
        """Keep the weights of the best step. Give that step, and its scores' best factor."""
        # A lesson that is a small part of all rows can only gain little.
        gain = LEAST_GAIN * min(1, 10 * len(self.curriculum.y) / self.curriculum.total)
        least, last_gain, check = math.inf, 0, 10
        for step, average in enumerate(islice(self._steps(rows, math.inf), most), 1):
            if step < min(check, most):
                continue
            check = step + step // 4 + 5
            loss, sharpness = self._calibrated(average, held_out)
            # Of steps that so few rows cannot tell apart, the later has learnt more.
            if not last_gain or loss < least + 1 / len(held_out.x):
                best, weights = (step, sharpness), copy.deepcopy(average.state_dict())
            if not last_gain or loss < least * (1 - LEAST_SHARE) - gain:
                least, last_gain = loss, step
            elif step > 1.4 * last_gain + PATIENCE:
                break
        self.network.load_state_dict(weights)
        return best

    def run(self, rows: Tensor, steps: int) -> None:
        """So many steps, at a rate that falls to zero."""
        *_, average = islice(self._steps(rows, steps), steps)
        self.network.load_state_dict(average.state_dict())

    def _steps(self, rows: Tensor, end: float) -> Iterator[Perceptron]:
        parameters, average = list(self.network.parameters()), copy.deepcopy(self.network)
        adam, penalty = Adam(parameters, beta2=0.99), self.alpha / self.curriculum.total
        rate = self.rate * min(1, math.sqrt(FULL_RATE_INPUTS / len(self.noisy)))
        generator, noisy = self.curriculum.generator, bool(self.noisy.any())
        # Drawing noise anew would cost as much as the step, so each batch takes a window of this.
        noise = self._noise(rows) if noisy else self.noisy
        for step, batch in enumerate(self.curriculum.batches(rows)):
            x = batch.x
            if noisy:
                start = int(torch.randint(len(noise) - BATCH_SIZE, (), generator=generator))
                x = x + noise[start : start + BATCH_SIZE]
            with torch.enable_grad():
                loss = self.curriculum.loss(self.network(x), batch)
                grads = torch.autograd.grad(loss, parameters)
            with torch.no_grad():
                for grad, weight in zip(grads[::2], parameters[::2], strict=True):
                    grad.add_(functional.softshrink(weight, FREE_WEIGHT), alpha=penalty)
                adam.step(grads, rate * min(1, (step + 1) / WARM_UP_STEPS) * (1 - step / end))
                for mean, parameter in zip(average.parameters(), parameters, strict=True):
                    mean.lerp_(parameter, min(1, AVERAGING / (step + 1)))
            yield average

    def _noise(self, rows: Tensor) -> Tensor:
        """Mostly how samples differ from their class's mean, which is how paraphrases differ."""
        x, targets, _ = self.curriculum.sample(rows, NOISE_ROWS)
        x, y = x[targets.any(1)], targets[targets.any(1)].argmax(1)
        sums = x.new_zeros(targets.shape[1], x.shape[1]).index_add_(0, y, x)
        deviations = x - sums[y] / y.bincount()[y, None]
        generator = self.curriculum.generator
        noise = torch.empty_like(x).normal_(0, PLAIN_NOISE, generator=generator)
        noise += BORROWED_NOISE * deviations[torch.randperm(len(x), generator=generator)]
        return noise * self.noisy

    @torch.no_grad()
    def _calibrated(self, network: Perceptron, held_out: Batch) -> tuple[float, float]:
        """The least loss that a factor on the scores gives, and that factor (1 / temperature)."""
        scores = network(held_out.x)

        def loss(place: int) -> float:
            # A few rows that all happen to be right must not make the model sure of itself.
            doubt = 2 * math.log(SHARPNESSES[place]) ** 2 / len(scores)
            return float(self.curriculum.loss(scores * SHARPNESSES[place], held_out)) + doubt

        # Dreams are easier than real rows, so they may call for less confidence but not for more.
        rising = range(SHARPNESSES.index(1) if self.curriculum.new else len(SHARPNESSES) - 1)
        place = bisect_left(rising, True, key=lambda place: loss(place + 1) >= loss(place))
        return loss(place), SHARPNESSES[place]
