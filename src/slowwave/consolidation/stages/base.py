"""What a stage of the night is given, and what it hands back."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, runtime_checkable

import torch
from torch import Tensor

from slowwave.consolidation.class_memory import Contents
from slowwave.dreaming.gaussian.sampler import Dreamer
from slowwave.dreaming.token_sets import thinned
from slowwave.models.split import Network


@dataclass(frozen=True)
class StageContext:
    """The model, what is remembered, and this night's randomness."""

    network: Network
    contents: Contents
    dreamer: Dreamer
    seed: int

    def batches(self, size: int) -> Iterator[tuple[Tensor, Tensor]]:
        """Endless dreams to train on, with their labels."""
        for dreams, labels in self.dreamer.batches(size):
            if self.network.takes_fewer_tokens:
                dreams = thinned(dreams.view(size, *self.contents.entry.shape))
            yield dreams, labels


class StageOutcome(NamedTuple):
    """The settings that a stage used, and the reason for each layer that it left out."""

    settings: Mapping[str, Any]
    left_out: Mapping[str, str]


@runtime_checkable
class Stage(Protocol):
    """Changes `context.network.parameters` in place. `sleep` undoes it unless it helped."""

    @property
    def name(self) -> str: ...

    def run(self, context: StageContext) -> StageOutcome: ...


class Snapshot:
    """A copy of some weights, to go back to."""

    def __init__(self, parameters: Iterable[Tensor]) -> None:
        self._pairs = [(parameter, parameter.detach().clone()) for parameter in parameters]

    @torch.no_grad()
    def restore(self) -> None:
        for parameter, copy in self._pairs:
            parameter.copy_(copy)


def layer_of(parameter: str) -> str:
    return parameter.rpartition(".")[0]


def out_of_reach(network: Network) -> dict[str, str]:
    """The layers that no stage may change, each with the reason."""
    below, under = set(network.entry.below), f"below {network.entry.at!r}"
    return {
        layer_of(name): under if name in below else "frozen"
        for name, _ in network.model.named_parameters()
        if name not in network.parameters
    }
