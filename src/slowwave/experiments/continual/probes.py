"""Linear probes. They read old data, and change nothing in the network."""

from collections.abc import Iterator, Sequence

import numpy as np
from sklearn.linear_model import RidgeClassifier
from torch import nn

from slowwave.data.samples import Samples, concatenate
from slowwave.experiments.continual.networks import layer_outputs

TRAINING_PER_TASK = 1000
TEST_SAMPLES = 4000


def probe_scores(network: nn.Module, old: Sequence[Samples], test: Samples) -> Iterator[float]:
    """How well a linear readout tells the old classes apart in the input and each hidden layer."""
    train = concatenate(task.take(slice(TRAINING_PER_TASK)) for task in old)
    test = test.of_classes(np.unique(train.y).tolist(), TEST_SAMPLES)
    fitted_on, scored_on = (
        [part.x, *(h.cpu().numpy() for h in layer_outputs(network, part.x)[:-1])]
        for part in (train, test)
    )
    for seen, unseen in zip(fitted_on, scored_on, strict=True):
        # The penalty follows the layer's scale, which a night may change.
        probe = RidgeClassifier(alpha=float(seen.var(axis=0).sum()) + 1e-9)
        yield 100 * probe.fit(seen, train.y).score(unseen, test.y)
