"""Sleep as a plugin for Avalanche's supervised strategies."""

from collections.abc import Iterator, Sequence
from typing import Any

from torch.utils.data import DataLoader

from slowwave.consolidation import Memory, SleepReport, sleep
from slowwave.consolidation.objectives.base import Priors
from slowwave.consolidation.stages.base import Stage
from slowwave.core.errors import InputError, needs_extra

with needs_extra("avalanche"):
    from avalanche.core import SupervisedPlugin
    from avalanche.models import MultiTaskModule

BATCH_SIZE = 128


class SleepPlugin(SupervisedPlugin):  # type: ignore[misc]
    """After each experience, remember its data and let the strategy's model sleep.

    Nothing of the model is held between nights, since a growing head replaces its `Linear`.

    Args:
        memory: By default a new `Memory()`.
        stages: As for `sleep`.
        seed: As for `sleep`.
        priors: As for `sleep`.

    Attributes:
        reports: One `SleepReport` for each experience so far.
    """

    def __init__(
        self,
        memory: Memory | None = None,
        *,
        stages: Sequence[Stage] | None = None,
        seed: int = 0,
        priors: Priors = None,
    ) -> None:
        super().__init__()
        self.memory = Memory() if memory is None else memory
        self.stages = stages
        self.seed = seed
        self.priors = priors
        self.reports: list[SleepReport] = []

    def before_training(self, strategy: Any, *args: Any, **kwargs: Any) -> None:
        if isinstance(strategy.model, MultiTaskModule):
            raise InputError(
                "SleepPlugin needs a model with one head for all classes, such as "
                "IncrementalClassifier. This one is a MultiTaskModule, which takes task labels."
            )

    def before_training_epoch(self, strategy: Any, *args: Any, **kwargs: Any) -> None:
        # By now a growing head has grown, and nothing has been trained.
        if strategy.clock.train_exp_epochs == 0:
            self.memory.check(strategy.model, _batches(strategy))

    def after_training_exp(self, strategy: Any, *args: Any, **kwargs: Any) -> None:
        self.memory.observe(strategy.model, _batches(strategy))
        self.reports.append(
            sleep(
                strategy.model, self.memory, stages=self.stages, seed=self.seed, priors=self.priors
            )
        )


def _batches(strategy: Any) -> Iterator[tuple[Any, Any]]:
    """The experience's data, without training's augmentation or what other plugins replay."""
    dataset = strategy.experience.dataset.eval()
    return ((x, y) for x, y, *_ in DataLoader(dataset, BATCH_SIZE, collate_fn=dataset.collate_fn))
