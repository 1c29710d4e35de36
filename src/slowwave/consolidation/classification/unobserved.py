"""Outputs of the model for which the memory has no class."""

from collections.abc import Collection, Mapping

import numpy as np
import torch
from torch import Tensor

from slowwave.consolidation.classification.evaluation import DreamTestSet
from slowwave.consolidation.classification.records import ClassRecord
from slowwave.core.errors import InputError
from slowwave.models.logits import Logits

MOST_STRAYS = 0.02
LEAST_VARIANCE = 0.25
"""Of the variance among observed outputs. That among untrained ones is a twentieth or less."""


def are_trained(logits: Logits, test: DreamTestSet, scores: Tensor, outputs: list[int]) -> bool:
    """Whether these outputs stand for classes that the model knows, and are not merely spare.

    Training pushes spare outputs down all alike, so they never win, and hardly differ from each
    other: by less than observed ones do, and by no more than random weights make them.
    """
    classes = torch.unique(test.labels).tolist()
    if not outputs:
        return False

    def within(values: Tensor) -> float:
        return float(values.view(len(classes), -1, values.shape[1]).var(1).mean())

    def among(columns: list[int]) -> float:
        own = scores[:, columns]
        return within(own - own.mean(1, keepdim=True)) * len(columns) / max(1, len(columns) - 1)

    if len(outputs) == 1:
        return bool((scores.argmax(1) == outputs[0]).float().mean() > MOST_STRAYS)
    if among(outputs) <= LEAST_VARIANCE * among(classes):
        return False
    # The default initialisation gives an output a third of the variance of one of its inputs.
    return among(outputs) > (within(logits.head_inputs(test.dreams)) if logits.head else 1)


def check_latest_was_observed(
    answers: Tensor, labels: Tensor, outputs: Collection[int], records: Mapping[int, ClassRecord]
) -> None:
    """Refuse a night if the old classes were lost to a task that the memory has not seen."""
    mistakes = answers[answers != labels]
    strays = mistakes[torch.isin(mistakes, torch.tensor(list(outputs), dtype=torch.long))]
    errors_then = 1 - np.mean([record.recall for record in records.values()])
    if len(strays) > max(0.95 * len(mistakes), (errors_then + 0.25) * len(labels)):
        raise InputError(
            f"The model now takes the remembered classes for class {int(strays.mode().values)}, "
            "which the memory lacks, so a night would erase that class. Call "
            "memory.observe(model, data) with the latest task before sleep()."
        )
