"""Spike replay that tunes itself, as a series of short naps.

One set of constants for a whole night is a blunt tool: it treats every neuron alike. But under the
rule each neuron's night is independent of its neighbours', so each can keep or drop its own. A nap
draws a cue and constants at random and runs the rule. Dreams then decide which neurons keep what
the nap did to them. Every change of a weight is the rule's own; dreams only accept or refuse it.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from slowwave.consolidation.classification.training import DreamTraining
from slowwave.models.activity import Activity
from slowwave.spiking import Rule, Stimulus, night

STEPS = 64
DREAMS = 400
CUE_DREAMS = 16

# Each knob is drawn log-uniformly. They are relative, so that they suit any size of weights.
INPUT_RATE = (20, 500)
INTERVAL = (2, 30)  # steps for which a neuron gathers input before it fires
LEAK = (0.02, 0.999)  # 1 - decay
THRESHOLD = (0.05, 0.8)  # of the potential that the most excited neurons reach in an interval
DEPRESSION = (0.03, 1)  # over the nap, in standard deviations of the weights
POTENTIATION = (0.5, 30)  # inc / dec

LOGIT_SPREAD = 4.0
GROWTH_COST = 0.2
"""The loss charged for doubling a layer's sum of squares. Grown weights upset later training."""
AMBITIONS = (0.3, 0.1, 0.03)
"""The shares of the loss that a nap tries to remove, boldest first."""
MOST_PROMISED = 2.5
"""A weak nap takes those shares of this multiple of all that its neurons promise."""


class Naps:
    """Naps for the given chains of a model, which take turns."""

    def __init__(self, training: DreamTraining, chains: Sequence[Activity], seed: int) -> None:
        self._training, self._chains = training, chains
        self._random = np.random.default_rng(seed)
        self._batches = training.batches(training.split.batch_size(DREAMS))
        dreams, _ = next(self._batches)
        spread = float(training.logits(dreams).std(1).mean().clamp(min=1e-6))
        self._loss = partial(training.loss, sharpness=LOGIT_SPREAD / spread)
        self._initial_squares = {
            weight: float(weight.float().square().sum().clamp(min=1e-12))
            for chain in chains
            for weight in training.split.weights(chain.layers)
        }

    def take(self, count: int) -> int:
        """Take `count` naps, and return how many left a change."""
        return sum(self._take(self._chains[nap % len(self._chains)]) for nap in range(count))

    def _take(self, chain: Activity) -> bool:
        split = self._training.split
        weights = split.weights(chain.layers)
        napped = zip(weights, self._run_rule(weights, self._cue(chain)), strict=True)
        proposed = {weight: new for weight, new in napped if split.may_change(weight)}
        return self._keep_best_neurons(proposed, *next(self._batches))

    def _cue(self, chain: Activity) -> Tensor:
        """The chain's mean input for one class, in [0, 1]."""
        split, dreamer = self._training.split, self._training.dreamer
        label = int(self._random.choice(dreamer.classes))
        inputs: list[Tensor] = []
        first = split.model.get_submodule(chain.layers[0])
        with first.register_forward_pre_hook(lambda _, args: inputs.append(args[0].float().cpu())):
            split(dreamer.of_class(label, CUE_DREAMS))
        return chain.scaled(inputs[0].flatten(0, -2).mean(0))

    def _run_rule(self, weights: list[nn.Parameter], cue: Tensor) -> Iterator[Tensor]:
        """Layer by layer, since each threshold is set from the spikes that reach its layer."""
        seed = int(self._random.integers(2**32))
        spikes: Any = Stimulus(cue.numpy(), self._draw(INPUT_RATE), STEPS, seed).raster()
        for weight in weights:
            matrix = weight.detach().float().cpu().numpy()
            result = night([matrix], spikes, self._rule(matrix, spikes.sum(axis=0) / STEPS))
            spikes = result.spikes[0]
            yield torch.from_numpy(result.weights[0]).to(weight)

    def _rule(self, matrix: NDArray[np.float32], rates: NDArray[np.float64]) -> Rule:
        interval, decay = self._draw(INTERVAL), 1 - self._draw(LEAK)
        weights, chances = torch.from_numpy(matrix), torch.from_numpy(rates).float()
        squares = weights.square()
        size = max(float(squares.mean().sqrt()), 1e-12)
        mean = weights @ chances * (1 - decay**interval) / (1 - decay)
        variance = squares @ (chances - chances**2) * (1 - decay ** (2 * interval)) / (1 - decay**2)
        reach = float((mean + 2 * variance.sqrt()).quantile(0.95))
        threshold = self._draw(THRESHOLD) * (reach if reach > 0 else size)
        dec = self._draw(DEPRESSION) * size * interval / STEPS
        return Rule([1], [threshold], decay, inc=dec * self._draw(POTENTIATION), dec=dec)

    def _draw(self, limits: tuple[float, float]) -> float:
        return float(np.exp(self._random.uniform(*np.log(limits))))

    def _keep_best_neurons(
        self, proposed: dict[nn.Parameter, Tensor], dreams: Tensor, labels: Tensor
    ) -> bool:
        """Rank the neurons by the gradient's forecast, then check the best ones for real."""
        with torch.enable_grad():
            loss = self._loss(dreams, labels)
            grads = torch.autograd.grad(loss, list(proposed), materialize_grads=True)
        forecasts = [
            self._forecast(*pair, grad) for pair, grad in zip(proposed.items(), grads, strict=True)
        ]
        gains, costs, lengths = torch.cat(forecasts, dim=1)
        ranked = (gains / lengths.clamp(min=1e-20)).argsort(descending=True)[: (gains > 0).sum()]
        promised = gains[ranked].cumsum(0)
        widths = [len(weight) for weight in proposed]
        for ambition in AMBITIONS if len(ranked) else ():
            wanted = ambition * min(float(loss), MOST_PROMISED * float(promised[-1]))
            chosen = torch.zeros(len(gains), dtype=torch.bool)
            chosen[ranked[: 1 + (promised < wanted).sum()]] = True
            rows = [part.nonzero()[:, 0] for part in torch.split(chosen, widths)]
            old_rows = [weight[own] for weight, own in zip(proposed, rows, strict=True)]
            for (weight, new), own in zip(proposed.items(), rows, strict=True):
                weight[own] = new[own]
            if float(self._loss(dreams, labels)) + costs[chosen].sum() < float(loss):
                return True
            for weight, own, old in zip(proposed, rows, old_rows, strict=True):
                weight[own] = old
        return False

    def _forecast(self, weight: nn.Parameter, new: Tensor, grad: Tensor) -> Tensor:
        """For each neuron: the net fall in loss, the cost of growth, and the size of the change."""
        change = (new - weight).float()
        with_grad, with_weight, with_itself = (
            torch.linalg.vecdot(change, other.float()) for other in (grad, weight, change)
        )
        cost = GROWTH_COST * (2 * with_weight + with_itself) / self._initial_squares[weight]
        return torch.stack([-with_grad - cost, cost, with_itself.sqrt()]).cpu()
