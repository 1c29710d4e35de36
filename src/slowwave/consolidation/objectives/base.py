"""All that `sleep` and its stages know about a model."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, TypeVar

from torch import Tensor, nn

from slowwave.consolidation.verdict import Report
from slowwave.core.optimiser import Rate
from slowwave.dreaming.replay import WARM_UP_STEPS, Checkpoint, Optimiser, Recipe, replay
from slowwave.models.batches import Adapter
from slowwave.models.forward import Snapshot

if TYPE_CHECKING:
    from slowwave.consolidation.stages.base import Stage, StageRun

Score = TypeVar("Score")
Priors = Literal["equal"] | Mapping[int, float] | None


@dataclass(frozen=True)
class NightOptions:
    """The arguments of `sleep` that an objective reads."""

    recent: Any = None
    adapter: Adapter | None = None
    seed: int = 0
    priors: Priors = None
    progress: bool = True
    balance: float | None = None
    prompts: Sequence[str] | None = None


class ReplayPlan(NamedTuple):
    """Endless batches of dreams, the loss of one, and how long and how fast to train by default.

    `paces` are factors on the rate, one for all parameters or one for each. `parameters` are
    those to train, if not all of the objective's.
    """

    loss: Callable[..., Tensor]
    batches: Iterator[Any]
    batch_size: int
    steps: int
    learning_rate: float
    paces: Rate = 1.0
    parameters: Sequence[Tensor] | None = None
    warm_up: int = WARM_UP_STEPS
    recipe: Recipe = Recipe()
    optimiser: Optimiser | None = None
    checkpoint: Checkpoint | None = None
    finish: Callable[[], None] = lambda: None
    """Moves what was learned into the model, if `parameters` are not its own."""

    def run(
        self, own: Sequence[Tensor], steps: int, rate: float | None = None, progress: bool = False
    ) -> None:
        """Train the plan's `parameters`, or else `own`, the model's."""
        replay(
            self.loss,
            self.parameters or own,
            self.batches,
            steps,
            (rate or self.learning_rate) * self.paces,
            warm_up=self.warm_up,
            recipe=self.recipe,
            progress=progress,
            optimiser=self.optimiser,
            checkpoint=self.checkpoint,
        )
        self.finish()


class Objective(Protocol[Score]):
    """One model with one memory, for the length of a night."""

    @property
    def parameters(self) -> dict[str, nn.Parameter]:
        """Those that a night may change."""

    @property
    def left_out(self) -> dict[str, str]:
        """The layers that it may not change, each with the reason."""

    def snapshot(self) -> Snapshot:
        """A copy of the parameters as they are now, for undoing."""

    def default_stages(self) -> Sequence["Stage"]: ...

    def schedule(self, stages: Sequence["Stage"]) -> Sequence["Stage"]:
        """These stages, which may be none, with any that must come before or after them."""

    def replay_plan(self, batch_size: int | None) -> ReplayPlan: ...

    def score(self) -> Score:
        """Measure the model as it is now, on dreams and real data that nothing trains on."""

    def needs_night(self, score: Score) -> bool: ...

    def improves(self, new: Score, old: Score) -> bool: ...

    def report(self, before: Score, after: Score, runs: Sequence["StageRun"]) -> Report: ...
