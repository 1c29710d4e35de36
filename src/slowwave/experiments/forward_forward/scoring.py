"""What is kept of one run: its scores along the way, its checkpoint and its outcome."""

import math
from dataclasses import asdict
from statistics import fmean
from typing import Any

from torch import Tensor

from slowwave.core.errors import InputError
from slowwave.experiments.forward_forward import probes
from slowwave.experiments.forward_forward.settings import ForwardForwardSettings
from slowwave.experiments.protocol import Context, Outcome, State
from slowwave.forward_forward import Trainer


def late_epochs(settings: ForwardForwardSettings) -> range:
    """All of the last tenth: with a stride, they might all end at one point of the sleep cycle."""
    return range(settings.epochs, settings.epochs - math.ceil(settings.epochs / 10), -1)


def scored_epochs(settings: ForwardForwardSettings) -> set[int]:
    steps = min(settings.scorings, settings.epochs)
    even = {math.ceil(settings.epochs * step / steps) for step in range(1, steps + 1)}
    # With repeats, one epoch's accuracy can be ten points from the next one's.
    return even | set(late_epochs(settings) if settings.repeats > 1 else ())


class ScoredRun:
    """A trainer, taken up from its checkpoint if it has one."""

    def __init__(
        self,
        trainer: Trainer,
        settings: ForwardForwardSettings,
        context: Context,
        test: tuple[Tensor, Tensor],
    ) -> None:
        self.trainer, self.settings, self.context, self.test = trainer, settings, context, test
        self.history: list[dict[str, Any]] = []
        self.summary: dict[str, Any] = {}
        self._before = probes.activity(trainer)
        if saved := context.restore():
            trainer.restore(*saved)
            self.history = saved[1]["history"]

    def score(self) -> None:
        accuracy = self.trainer.network.accuracy(*self.test)
        goodness = {kind: probes.rounded(g) for kind, g in self.trainer.goodness().items()}
        self.history.append({"epoch": self.trainer.epoch, "accuracy": accuracy, **goodness})

    def snapshot(self) -> State:
        arrays, fields = self.trainer.state()
        return arrays, fields | {"history": self.history}

    def outcome(self) -> Outcome | InputError:
        trainer, late = self.trainer, late_epochs(self.settings)
        try:
            trainer.check_finite()
        except InputError as error:
            return error
        summary = {f"{kind}_passes": count for kind, count in asdict(trainer.passes).items()}
        if self.settings.repeats > 1:
            scores = (point["accuracy"] for point in self.history if point["epoch"] in late)
            summary["last_tenth_accuracy"] = round(fmean(scores), 3)
        return Outcome(
            self.history[-1]["accuracy"],
            summary=summary | self.summary,
            details={
                "rule": repr(trainer.rule),
                "history": self.history,
                "activity": {"before": self._before, "after": probes.activity(trainer)},
            },
            arrays=probes.pictures(trainer, self.context.data[0].shape),
        )
