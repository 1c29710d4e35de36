"""Choosing how much of a task's change to the backbone is worth keeping."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from slowwave.consolidation.classification.evaluation import LabelledRows
from slowwave.core.metrics import recall
from slowwave.core.progress import log
from slowwave.dreaming.gaussian.clusters import centres
from slowwave.dreaming.gaussian.transport import Transport
from slowwave.models.logits import Logits

SHARES = (0.0, 0.2, 0.5, 1.0)
LEAST_GAIN = 0.04
"""More of the change is kept only if that promises so much more accuracy. A linear map cannot show
old classes being drawn towards the new ones, so a promise of two points can be a real loss."""

SLACK = 0.02
"""A model within so much accuracy of a new head on the best backbone has lost nothing."""

SHRINKAGE = 0.01


class Choice(NamedTuple):
    """The share to keep, the map into its features, each class's recall if nothing is done, and
    the harm that the classes to come are spared."""

    place: int
    transport: Transport | None
    recall: NDArray[np.float64]
    spared: float


def choose_share(
    logits: Logits, dreams: LabelledRows | None, real: list[LabelledRows], counts: Mapping[int, int]
) -> Choice:
    """Compare the backbones by how well a linear discriminant on their features tells all classes.

    Args:
        dreams: Of the earlier tasks, in the features of share 0.
        real: The same samples of the latest task, in the features of each of `SHARES`.
    """
    classes, labels = sorted(counts), real[0].labels
    priors = np.array([counts[label] for label in classes]) / sum(counts.values())
    generator = torch.Generator().manual_seed(0)
    transports, accuracies = [], []
    for features in real:
        transport, train, test = None, features.rows, features.rows
        if dreams:
            train = test = dreams.rows
            if features is not real[0]:
                transport = Transport.fitted(real[0].rows, features.rows, labels)
                chosen = torch.randint(len(labels), [len(train)], generator=generator)
                train = transport(train)
                test = train + transport.errors[chosen]
            train, test = (torch.cat([rows, features.rows]) for rows in (train, test))
        truth = torch.cat([dreams.labels, labels]) if dreams else labels
        transports.append(transport)
        accuracies.append(priors @ recall(_cross_validated(train, test, truth), truth)[classes])

    as_it_is = recall(logits.of_many(test).argmax(1), truth)[classes]
    # Earlier classes show what a change does to classes that it was not trained on.
    to_come = 0 if dreams else logits.split.outputs / len(classes) - 1
    harms = _unseen_harms(max(accuracies) - accuracies[0], to_come)
    promised, best = accuracies - harms, 0
    for index, accuracy in enumerate(promised):
        best = index if accuracy - promised[best] > (0 if to_come else LEAST_GAIN) else best
    has_evidence = dreams or len(classes) == logits.split.outputs
    if has_evidence and priors @ as_it_is > max(accuracies) - SLACK:
        best = len(real) - 1
    log.info("Accuracy expected for the shares %s: %s", SHARES, np.round(accuracies, 3))
    return Choice(best, transports[best], as_it_is, float(harms[-1] - harms[best]))


def _unseen_harms(own_gain: float, to_come: float) -> NDArray[np.float64]:
    """What each share costs the classes to come, with so many for each of the task's own.

    The whole change is taken to cost each as much as the task's own classes gain. Pretraining left
    them near an optimum, so a share of the change costs them that share squared.
    """
    return np.square(SHARES) * to_come * own_gain


def _cross_validated(train: Tensor, test: Tensor, labels: Tensor) -> Tensor:
    """The answers on each half of `test`, by a discriminant fitted to the other half of `train`."""
    answers = torch.empty_like(labels)
    even = torch.arange(len(labels)) % 2 == 0
    for half in (even, ~even) if len(labels) > 1 else ():
        classes, places = torch.unique(labels[~half], return_inverse=True)
        rows = train[~half].double()
        means = centres(rows, places)
        weights = torch.linalg.solve(shrunk_covariance(rows - means[places]), means.T)
        scores = test[half].double() @ weights - (means.T * weights).sum(0) / 2
        answers[half] = classes[scores.argmax(1)]
    return answers


def shrunk_covariance(deviations: Tensor, shrinkage: float = SHRINKAGE) -> Tensor:
    covariance = deviations.T @ deviations / len(deviations)
    ridge = shrinkage * covariance.diagonal().mean() + 1e-12
    return covariance + ridge * torch.eye(len(covariance)).to(covariance)
