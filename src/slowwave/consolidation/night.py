"""`sleep()`: a night that checks itself."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from slowwave.consolidation.batches import Adapter, batches
from slowwave.consolidation.calling import call, check_labels, resting
from slowwave.consolidation.dream_replay import DreamReplay
from slowwave.consolidation.exam import Exam
from slowwave.consolidation.forgetting import LEAST_GAIN, least_gain
from slowwave.consolidation.memory import Memory
from slowwave.consolidation.network import Network
from slowwave.consolidation.report import SleepReport, StageReport
from slowwave.consolidation.stage import Bedtime, Snapshot, Stage
from slowwave.errors import InputError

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
        recent: Real data that is still at hand, in any form that `Memory.observe` takes.
        stages: What to run, in order. By default `[DreamReplay()]`.
        seed: The same seed gives the same weights on the same machine.
        adapter: Turns each batch of `recent` into `(inputs, labels)`.
    """
    stages = DEFAULT_STAGES if stages is None else stages
    _check_arguments(memory, stages)
    contents = memory.contents
    with resting(model):
        network = _checked_network(model, memory)
        torch.default_generator.manual_seed(seed)  # for models that draw noise even at rest
        bedtime = Bedtime(network, contents, contents.dreamer(seed), seed)
        exam = Exam(bedtime.dreamer, memory.classes)
        before = recall = exam.recall(network)
        recent_before = None if recent is None else _accuracy(model, recent, adapter)
        evening, reports = Snapshot(network.parameters.values()), []
        try:
            if (gain := least_gain(contents, before)) is not None:
                for stage in stages:
                    target = max(before.mean() + gain, recall.mean() + LEAST_GAIN)
                    reports.append(_try_stage(stage, bedtime, exam, target))
                    recall = reports[-1].after if reports[-1].kept else recall
            return SleepReport(
                classes=memory.classes,
                observed=np.array([contents.recalls[label].dreamt for label in memory.classes]),
                before=before,
                after=recall,
                stages=reports,
                borrowers=[label for label, one in contents.mixtures.items() if not one.has_spread],
                unknown_outputs=sorted(set(range(network.outputs)) - set(memory.classes)),
                recent=None
                if recent_before is None
                else (recent_before, _accuracy(model, recent, adapter)),
            )
        except BaseException:
            evening.restore()
            raise


def _try_stage(stage: Stage, bedtime: Bedtime, exam: Exam, target: float) -> StageReport:
    start, network = time.perf_counter(), bedtime.network
    snapshot = Snapshot(network.parameters.values())
    treatment = stage.run(bedtime)
    after = exam.recall(network)
    kept = bool(after.mean() >= target) and _is_finite(network)
    if not kept:
        snapshot.restore()
    seconds = time.perf_counter() - start
    return StageReport(stage.name, kept, after, seconds, treatment.settings, treatment.left_out)


def _check_arguments(memory: Memory, stages: Sequence[Stage]) -> None:
    if not isinstance(memory, Memory):
        raise InputError(f"Call sleep(model, memory) with a Memory, not {type(memory).__name__}.")
    if (
        not isinstance(stages, Sequence)
        or not stages
        or any(isinstance(stage, type) or not isinstance(stage, Stage) for stage in stages)
    ):
        raise InputError(f"stages must be a list such as [DreamReplay()], not {stages!r}.")


def _checked_network(model: nn.Module, memory: Memory) -> Network:
    memory.contents.entry.check_fresh(model)
    network = Network(model, memory.contents.entry)
    check_labels(torch.tensor(memory.classes), network.outputs)
    if not network.parameters:
        raise InputError("Every parameter that a night could change is frozen.")
    if not _is_finite(network):
        raise InputError("The model's weights have a NaN or an infinity. Did its training diverge?")
    return network


def _is_finite(network: Network) -> bool:
    return all(parameter.isfinite().all() for parameter in network.parameters.values())


def _accuracy(model: nn.Module, data: Any, adapter: Adapter | None) -> float:
    right = [call(model, x).argmax(1).cpu() == labels for x, labels in batches(data, adapter)]
    return float(torch.cat(right).double().mean())
