"""The stage that keeps retired classes from being answered."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn

from slowwave.consolidation.stages.base import StageContext, StageOutcome

MARGIN = 20.0


@dataclass(frozen=True)
class Retire:
    """Give retired outputs the mean weights of the others, so that they win on no input at all."""

    name: ClassVar[str] = "retire"
    head: nn.Linear
    retired: list[int]
    classes: list[int]

    @property
    def is_done(self) -> bool:
        return all((part[self.retired] == silent).all() for part, silent in self._silent())

    def run(self, context: StageContext) -> StageOutcome:
        for part, silent in self._silent():
            part[self.retired] = silent
        return StageOutcome({"outputs": self.retired}, {})

    @torch.no_grad()
    def _silent(self) -> list[tuple[Tensor, Tensor]]:
        parts = [(self.head.weight, 0.0), (self.head.bias, MARGIN)]
        return [(p, p[self.classes].mean(0) - margin) for p, margin in parts if p is not None]
