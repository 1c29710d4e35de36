"""The stage that trains on dreams."""

from dataclasses import dataclass
from typing import ClassVar

from slowwave.consolidation.stages.base import StageContext, StageOutcome
from slowwave.core.checks import number, whole_number


@dataclass(frozen=True)
class DreamReplay:
    """Train on dreams with Adam: towards a classifier's labels, or a language model's teachers.

    Args:
        steps: Batches to train on. By default there are 1.9 dreams for each sample observed,
            in 200 to 700 steps.
        learning_rate: Adam's rate at its peak. By default it follows the layers' width and the
            size of their weights: about 0.007 for a 784-400-400-10 network. On dreams of
            tokens it is the head's, and the blocks learn at a fiftieth of it.
        batch_size: Dreams in a batch. By default 384, or 32 if they are tokens, and fewer if
            they are very large.

    For a language model, `batch_size` counts the tokens of each teacher, 320 by default. The steps
    follow the memory's effort, and the rate follows how far the weights have to go. The steps of
    its linear layers are whitened, and are not Adam's.
    """

    name: ClassVar[str] = "dream replay"
    steps: int | None = None
    learning_rate: float | None = None
    batch_size: int | None = None

    def __post_init__(self) -> None:
        for name, count in {"steps": self.steps, "batch_size": self.batch_size}.items():
            if count is not None:
                whole_number(name, count)
        if self.learning_rate is not None:
            number("learning_rate", self.learning_rate, above=0)

    def run(self, context: StageContext) -> StageOutcome:
        objective = context.objective
        plan = objective.replay_plan(self.batch_size)
        steps, rate = self.steps or plan.steps, self.learning_rate or plan.learning_rate
        plan.run([*objective.parameters.values()], steps, rate, context.progress)
        settings = {"steps": steps, "batch_size": plan.batch_size, "learning_rate": rate}
        return StageOutcome(settings, objective.left_out)
