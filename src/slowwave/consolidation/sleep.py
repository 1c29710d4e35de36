"""`sleep()`: a night that checks itself."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from slowwave.consolidation.evaluation import Exam, RealExam
from slowwave.consolidation.memory import Memory
from slowwave.consolidation.report import SleepReport, StageReport
from slowwave.consolidation.stages.base import Snapshot, Stage, StageContext
from slowwave.consolidation.stages.dream_replay import DreamReplay
from slowwave.consolidation.verdict import LEAST_GAIN, check_observed, least_gain
from slowwave.core.checks import whole_number
from slowwave.core.errors import InputError
from slowwave.models.batches import Adapter, batches
from slowwave.models.forward import check_labels, eval_mode
from slowwave.models.split import Network

DEFAULT_STAGES = (DreamReplay(),)


def sleep(
    model: nn.Module,
    memory: Memory,
    *,
    recent: Any = None,
    stages: Sequence[Stage] | None = None,
    seed: int = 0,
    adapter: Adapter | None = None,
) -> SleepReport:
    """Bring back the classes that `model` has forgotten, changing its weights in place.

    A model that forgot nothing is left alone, a stage that does not help is undone, and after an
    error or Ctrl-C the model is as it was. Nothing but the values of trainable parameters changes.

    Args:
        model: The classifier.
        memory: What `Memory.observe` kept of every task so far, the latest included.
        recent: Real data that is still at hand, in any form that `Memory.observe` takes. For
            its classes, it and not the dreams decides whether a stage helped.
        stages: What to run, in order. By default `[DreamReplay()]`.
        seed: The same seed gives the same weights on the same machine.
        adapter: Turns each batch of `recent` into `(inputs, labels)`.
    """
    stages = DEFAULT_STAGES if stages is None else stages
    _check_arguments(memory, stages, seed)
    seed = int(seed)
    with eval_mode(model):
        torch.default_generator.manual_seed(seed)  # for models that draw noise even at rest
        network = _checked_network(model, memory)
        context = StageContext(network, memory.contents, memory.contents.dreamer(seed), seed)
        exam = Exam(context.dreamer, memory.classes)
        real = None if recent is None else RealExam(network, exam, batches(recent, adapter))
        dusk = Snapshot(network.parameters.values())
        try:
            return _night(context, stages, exam, real)
        except BaseException:
            dusk.restore()
            raise


class _Marks(NamedTuple):
    """Each class's recall on dreams, and on real samples (NaN where there are none)."""

    dreamt: NDArray[np.float64]
    real: NDArray[np.float64]

    @property
    def accuracy(self) -> float:
        """The best estimate: real samples speak for their classes, and dreams for the rest."""
        return float(np.where(np.isnan(self.real), self.dreamt, self.real).mean())


def _night(
    context: StageContext, stages: Sequence[Stage], exam: Exam, real: RealExam | None
) -> SleepReport:
    network, contents = context.network, context.contents

    def examine(answers: torch.Tensor) -> _Marks:
        unknown = np.full(len(exam.classes), np.nan)
        return _Marks(exam.marked(answers), real.recall(network) if real else unknown)

    answers = network.predict(exam.dreams)
    before = now = examine(answers)
    reports = []
    if (gain := least_gain(contents, before.dreamt, exam.per_class)) is not None:
        check_observed(contents, answers, exam.labels)
        for stage in stages:
            start, snapshot = time.perf_counter(), Snapshot(network.parameters.values())
            outcome = stage.run(context)
            marks = examine(network.predict(exam.dreams))
            kept = (
                float(marks.dreamt.mean() - before.dreamt.mean()) >= gain
                and marks.accuracy - now.accuracy >= LEAST_GAIN
                and _is_finite(network)
            )
            if kept:
                now = marks
            else:
                snapshot.restore()
            seconds = time.perf_counter() - start
            reports.append(StageReport(stage.name, kept, marks.dreamt, seconds, *outcome))
    return SleepReport(
        classes=exam.classes,
        observed=np.array([contents.recalls[label].dreamt for label in exam.classes]),
        before=before.dreamt,
        after=now.dreamt,
        stages=reports,
        borrowers=[label for label, one in contents.mixtures.items() if not one.has_spread],
        unknown_outputs=sorted(set(range(network.outputs)) - set(exam.classes)),
        recent=(float(np.nanmean(before.real)), float(np.nanmean(now.real))) if real else None,
    )


def _check_arguments(memory: Memory, stages: Sequence[Stage], seed: int) -> None:
    whole_number("seed", seed, least=0)
    if not isinstance(memory, Memory):
        raise InputError(f"Call sleep(model, memory) with a Memory, not {type(memory).__name__}.")
    if (
        not isinstance(stages, Sequence)
        or not stages
        or any(isinstance(stage, type) or not isinstance(stage, Stage) for stage in stages)
    ):
        raise InputError(f"stages must be a list such as [DreamReplay()], not {stages!r}.")


def _checked_network(model: nn.Module, memory: Memory) -> Network:
    network = Network(model, memory.contents.entry)
    check_labels(torch.tensor(memory.classes), network.outputs)
    if not network.parameters:
        raise InputError("Every parameter that a night could change is frozen.")
    if not _is_finite(network):
        raise InputError("The model's weights have a NaN or an infinity. Did its training diverge?")
    return network


def _is_finite(network: Network) -> bool:
    return all(parameter.isfinite().all() for parameter in network.parameters.values())
