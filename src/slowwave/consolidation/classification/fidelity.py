"""Comparing dreams with real data, while `observe` has both."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from slowwave.consolidation.classification.evaluation import DreamTestSet, LabelledRows
from slowwave.consolidation.classification.records import ClassRecord
from slowwave.consolidation.classification.training import DreamTraining, answers_one_hot
from slowwave.consolidation.classification.verdict import Calibration
from slowwave.core.metrics import recall
from slowwave.dreaming.gaussian.mixture import FEWEST_SAMPLES
from slowwave.dreaming.gaussian.sampler import Dreamer
from slowwave.models.forward import Snapshot
from slowwave.models.logits import Logits
from slowwave.models.split_point import SplitPoint

MOST_DISTORTION = 0.08
"""Faithful dreams stay below 0.03, and dreams of photographs reach 0.2 and more."""

MOST_TOKEN_DISTORTION = 0.25
"""Tokens are dreamt one by one, and reach 0.1 where a night on them still works well."""

TRIAL_STEPS = 60
PRIOR_ROWS = 5
"""A recall on real rows leans towards that on dreams, as if this many more rows had agreed."""


def measured(
    logits: Logits,
    dreamer: Dreamer,
    records: Mapping[int, ClassRecord],
    real: LabelledRows,
    task: int,
) -> tuple[dict[int, ClassRecord], bool]:
    """The records, with those of the classes in `real` brought up to date, and whether the model
    answers with ones and zeros."""
    classes, counts = list(records), {label: int(one.samples) for label, one in records.items()}
    test = DreamTestSet(dreamer, classes)
    dreamt, seen = logits.of_many(test.dreams), logits.of_many(real.rows)
    one_hot = answers_one_hot(seen, real.labels)
    training = DreamTraining(logits, dreamer, counts, one_hot=one_hot)
    calibration = Calibration(dreamt, records, training.priors)
    earlier = calibration.losses(torch.tensor([one.best_task for one in records.values()]))[0]
    losses = calibration.losses(task)[0]
    trained = recall(seen.argmax(1), real.labels), recall(dreamt.argmax(1), test.labels)

    new, present = dict(records), torch.unique(real.labels).tolist()
    for label in present:
        place, record = classes.index(label), records[label]._replace(real_recall=trained[0][label])
        if record.first_task == task or earlier[place].mean() < record.loss:
            loss = float(losses[place].mean())
            record = record._replace(best_task=task, loss=loss, recall=trained[1][label])
        if record.first_task == task:  # Later on, its dreams stand for other rows too.
            pair = seen[real.labels == label], dreamt[test.labels == label]
            record = record._replace(distortion=_distortion(*pair, classes))
        new[label] = record

    tests = real, LabelledRows(test.dreams, test.labels).of_classes(present)
    slept = (
        _after_trial_night(training, *tests) if are_faithful(new, logits.split.point) else trained
    )
    rows = real.labels.bincount().tolist()
    for label in present:
        before, after = (_ratio(rows[label], r[label], d[label]) for r, d in (trained, slept))
        new[label] = new[label]._replace(trained_ratio=before, slept_ratio=after)
    return new, one_hot


def are_faithful(records: Mapping[int, ClassRecord], point: SplitPoint) -> bool:
    samples, distortions = np.array([(r.samples, r.distortion) for r in records.values()]).T
    most = MOST_TOKEN_DISTORTION if point.tokens else MOST_DISTORTION
    return bool(np.average(distortions, weights=samples) < most)


def _distortion(real: Tensor, dreamt: Tensor, classes: list[int]) -> float:
    """The squared distance between the two mean responses, over the variance of the real ones."""
    if len(real) < FEWEST_SAMPLES:
        return 0.0
    classes = classes if len(classes) > 1 else list(range(real.shape[1]))
    real, dreamt = (x[:, classes] - x[:, classes].mean(1, keepdim=True) for x in (real, dreamt))
    shift = (real.mean(0) - dreamt.mean(0)).square().sum()
    # Sampling alone moves the mean of the dreams this far.
    shift -= dreamt.var(0).sum() / len(dreamt)
    # A shift that is nothing beside the class's lead is harmless, however tight the class.
    scale = real.var(0).sum() + 0.02 * real.mean(0).square().sum()
    return float((shift / (scale + 1e-12)).nan_to_num(0).clamp(0, 1))


def _after_trial_night(training: DreamTraining, *tests: LabelledRows) -> list[np.ndarray]:
    """Each class's recall on each test after a short night, which is then undone."""
    parameters = list(training.split.parameters.values())
    snapshot = Snapshot(parameters)
    try:
        if parameters:
            training.plan().run(parameters, TRIAL_STEPS)
        return [recall(training.logits.of_many(rows).argmax(1), labels) for rows, labels in tests]
    finally:
        snapshot.restore()


def _ratio(rows: float, real: float, dreamt: float) -> float:
    """Real recall over recall on dreams. Where both are near zero, it is near 1."""
    return (dreamt + (real - dreamt) * rows / (rows + PRIOR_ROWS) + 0.1) / (dreamt + 0.1)
