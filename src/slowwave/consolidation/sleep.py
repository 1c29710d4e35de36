"""`sleep()`: a night that checks itself."""

import time
import warnings
from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

from slowwave.consolidation.memory import Memory
from slowwave.consolidation.objectives.base import NightOptions, Priors
from slowwave.consolidation.stages.base import Stage, StageContext, StageRun
from slowwave.consolidation.verdict import SleepWarning
from slowwave.core.checks import whole_number
from slowwave.core.errors import InputError
from slowwave.core.progress import log
from slowwave.models.batches import Adapter
from slowwave.models.forward import Snapshot, eval_mode, uncompiled
from slowwave.models.validation import all_finite


def sleep(
    model: nn.Module,
    memory: Memory,
    *,
    recent: Any = None,
    stages: Sequence[Stage] | None = None,
    seed: int = 0,
    adapter: Adapter | None = None,
    force: bool = False,
    priors: Priors = None,
    progress: bool = True,
    balance: float | None = None,
    prompts: Sequence[str] | None = None,
) -> Any:
    """Bring back what `model` has forgotten, changing its weights in place.

    A model that forgot nothing is left alone, a stage that does not help is undone, and after an
    error or Ctrl-C the model is as it was. Only trainable parameters change, and the running
    statistics of a backbone that is downscaled.

    Args:
        model: A classifier, or a causal language model.
        memory: What `Memory.observe` kept of every task so far, the latest included.
        recent: Real data that is still at hand, in any form that `Memory.observe` takes. For
            its classes, it can call for a night, and it decides whether a stage helped.
        stages: What to run, in order. By default `[DreamReplay()]`.
        seed: The same seed gives the same weights on the same machine.
        adapter: Turns each batch of `recent` into `(inputs, labels)`.
        force: Run the stages even if nothing seems lost. One that does not help is still undone.
        priors: The class shares that the model's probabilities should follow: by default those
            observed, or "equal", or a mapping from each class to its share.
        progress: Show a bar on a terminal during long work.
        balance: For a language model, how much the old counts against the new, between 0 and 1.
        prompts: For a language model, texts to continue in the report.

    Returns:
        A report whose `status` is "sound", "mended" or "damaged". The last also warns.
    """
    seed = whole_number("seed", seed, least=0)
    _check_arguments(memory, stages)
    with eval_mode(model := uncompiled(model)):
        torch.default_generator.manual_seed(seed)  # for models that draw noise even at rest
        objective = memory.summary.objective(
            model, NightOptions(recent, adapter, seed, priors, progress, balance, prompts)
        )
        before = objective.score()
        wanted = objective.needs_night(before) or force
        scheduled = objective.schedule((stages or objective.default_stages()) if wanted else [])
        after, runs = _run(scheduled, StageContext(objective, seed, progress), before)
        report = objective.report(before, after, runs)
    log.info("The model is %s.", report.status)
    if report.causes:
        warnings.warn(" ".join(report.causes), SleepWarning, stacklevel=2)
    return report


def _run(stages: Sequence[Stage], context: StageContext, before: Any) -> tuple[Any, list[StageRun]]:
    """The score after the stages, and what each did. Any error undoes them all."""
    now, runs, objective = before, [], context.objective
    with objective.snapshot() if stages else Snapshot([]) as snapshot:
        for stage in stages:
            # Until a stage is kept, the night's own copy is the one to go back to.
            runs.append(
                _try(stage, context, now, snapshot if now is before else objective.snapshot())
            )
            now = runs[-1].score if runs[-1].kept else now
        # A stage may be kept for the sake of later ones, which then fail to make up for it.
        if now is not before and objective.improves(before, now):
            snapshot.restore()
            return before, [run._replace(kept=False) for run in runs]
    return now, runs


def _try(stage: Stage, context: StageContext, old: Any, snapshot: Snapshot) -> StageRun:
    """Run a stage, and undo it unless it improves on the old score."""
    objective, start = context.objective, time.perf_counter()
    outcome = stage.run(context)
    score = objective.score()
    kept = objective.improves(score, old) and all_finite(objective.parameters.values())
    if not kept:
        snapshot.restore()
    log.info("The stage %r was %s.", stage.name, "kept" if kept else "undone")
    return StageRun(stage.name, kept, score, time.perf_counter() - start, outcome)


def _check_arguments(memory: Memory, stages: Sequence[Stage] | None) -> None:
    if not isinstance(memory, Memory):
        raise InputError(f"Call sleep(model, memory) with a Memory, not {type(memory).__name__}.")
    if stages is not None and (
        not isinstance(stages, Sequence)
        or not stages
        or any(isinstance(stage, type) or not isinstance(stage, Stage) for stage in stages)
    ):
        raise InputError(f"stages must be a list such as [DreamReplay()], not {stages!r}.")
