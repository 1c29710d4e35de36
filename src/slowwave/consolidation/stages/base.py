"""What a stage of the night is given, and what it hands back."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, runtime_checkable

from slowwave.consolidation.objectives.base import Objective


@dataclass(frozen=True)
class StageContext:
    objective: Objective[Any]
    seed: int
    progress: bool = False


class StageOutcome(NamedTuple):
    """The settings that a stage used, and the reason for each layer that it left out."""

    settings: Mapping[str, Any]
    left_out: Mapping[str, str]


@runtime_checkable
class Stage(Protocol):
    """Changes `context.objective.parameters` in place. `sleep` undoes it unless it helped."""

    @property
    def name(self) -> str: ...

    def run(self, context: StageContext) -> StageOutcome: ...


class StageRun(NamedTuple):
    """A stage that ran, with the objective's score when it ended."""

    name: str
    kept: bool
    score: Any
    seconds: float
    outcome: StageOutcome
