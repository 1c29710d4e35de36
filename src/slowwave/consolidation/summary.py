"""What a memory holds, whatever the kind of model."""

from typing import Any, ClassVar, Protocol, Self

from torch import nn

from slowwave.consolidation.objectives.base import NightOptions, Objective
from slowwave.core.storage import Arrays, State
from slowwave.models.batches import Adapter


class Summary(Protocol):
    """All that is kept of one kind of task. It never changes: observing gives a new one."""

    kind: ClassVar[str]

    @property
    def counts(self) -> dict[int, int]:
        """How many samples of each class were observed, if there are classes."""

    def observed(
        self, model: nn.Module, data: Any, adapter: Adapter | None, budget: int | None
    ) -> "Summary":
        """The summary with one more task."""

    def objective(self, model: nn.Module, options: NightOptions) -> Objective[Any]:
        """What a night on this model lowers. It refuses a model that it cannot serve."""

    def dream(self, count: int, seed: int) -> Any:
        """Dreams for the user to look at."""

    def state(self) -> State: ...

    @classmethod
    def restored(cls, arrays: Arrays, fields: dict[str, Any]) -> Self: ...
