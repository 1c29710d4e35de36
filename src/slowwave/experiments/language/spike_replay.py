"""Spike replay on a language model's feed-forward layers, as an experiment.

The naps are those of a classifier: the rule of Tadros et al. proposes, with constants drawn at
random, and each neuron keeps its change only if the night's loss on dreams falls.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from slowwave.consolidation.objectives.next_token import NextTokenObjective
from slowwave.consolidation.stages.base import StageContext, StageOutcome
from slowwave.consolidation.stages.spike_search import Naps
from slowwave.core.errors import InputError
from slowwave.dreaming.text import Passage
from slowwave.models.language.loss import divergences, loss


@dataclass(frozen=True)
class FeedForwardSpikeReplay:
    name: ClassVar[str] = "spike replay"
    naps: int

    def run(self, context: StageContext) -> StageOutcome:
        objective = context.objective
        assert isinstance(objective, NextTokenObjective)
        with _chains(objective.model.module) as chains:
            kept = _FeedForwardNaps(objective, chains, context.seed).take(self.naps)
        return StageOutcome({"naps": self.naps, "naps_kept": kept}, {})


class _FeedForwardNaps(Naps):
    def __init__(self, objective: NextTokenObjective, chains: list[Any], seed: int) -> None:
        self._model, self._chains = objective.model, chains
        self._random = np.random.default_rng(seed)
        self._batches: Any = objective.batches()
        self._head = self._model.head()._replace(leaves={})
        self._loss = self._divergence  # type: ignore[assignment]
        self._initial_squares = {
            layer.weight: float(layer.weight.square().sum()) for chain in chains for layer in chain
        }

    def _divergence(self, passages: list[Passage], weights: Tensor) -> Tensor:
        if torch.is_grad_enabled():
            return loss(self._model, passages, weights, self._head)
        return divergences(self._model, passages) @ weights

    def _take(self, chain: Any) -> bool:
        """The cue is the mean input for one of the base's dreams."""
        passages, weights = next(self._batches)
        inputs: list[Tensor] = []
        with chain[0].register_forward_pre_hook(lambda _, args: inputs.append(args[0].float())):
            self._model.hidden(passages[:1])
        mean = inputs[0].flatten(0, -2).mean(0).cpu()
        cue = (mean / mean.quantile(0.99)).clamp(0, 1)
        matrices = [layer.weight for layer in chain]
        proposed = dict(zip(matrices, self._run_rule(matrices, cue), strict=True))
        return self._keep_best_neurons(proposed, passages, weights)


@contextmanager
def _chains(model: nn.Module) -> Iterator[list[list[nn.Linear]]]:
    """Each block's widening and narrowing layer. GPT-2's are `Linear` views of its own for now."""
    chains, replaced = [], []
    for block in [module for name, module in model.named_modules() if name.endswith(".mlp")]:
        for name, layer in list(block.named_children()):
            if type(layer).__name__ == "Conv1D":
                own: Any = layer
                view = nn.Linear(own.nx, own.nf, device="meta")
                view.weight, view.bias = nn.Parameter(own.weight.T), own.bias
                setattr(block, name, view)
                replaced.append((block, name, layer))
        chains.append([layer for layer in block.children() if isinstance(layer, nn.Linear)][-2:])
    try:
        if not chains or any(len(chain) < 2 for chain in chains):
            raise InputError("Spike replay needs a whole fine-tune, of blocks that have an mlp.")
        yield chains
    finally:
        for block, name, layer in replaced:
            setattr(block, name, layer)
