"""Looking inside a network for the report, without changing it."""

import math

import numpy as np
import torch
from numpy.typing import NDArray

from slowwave.forward_forward import Batch, Trainer

PROBE_SAMPLES = 512
SHOWN_SAMPLES = 8
QUANTILES = np.linspace(0, 1, 21)


def probe_batches(trainer: Trainer) -> dict[str, Batch]:
    """The same few training samples at every call, and negatives made from them."""
    rng = np.random.default_rng(0)
    rows = rng.permutation(len(trainer.data.y))[:PROBE_SAMPLES]
    real = trainer.data.take(trainer.network.as_labels(rows))
    if not trainer.rule.needs_negatives:
        return {"positive": real}
    return {"positive": real, "negative": trainer.negatives(real, trainer.data, rng)}


def activity(trainer: Trainer) -> dict[str, list[list[float]]]:
    """For each kind of data and each layer, quantiles of the neurons' root mean square activity."""
    return {
        kind: [
            rounded(np.quantile(layer.square().mean(0).sqrt().numpy(force=True), QUANTILES))
            for layer in trainer.network.activities(batch.x, batch.y)
        ]
        for kind, batch in probe_batches(trainer).items()
    }


def pictures(trainer: Trainer, shape: tuple[int, ...]) -> dict[str, NDArray[np.float32]]:
    """A few positive and negative images as the first layer gets them; none for a table."""
    if len(shape) != 3:
        return {}

    def images(batch: Batch) -> torch.Tensor:
        inputs = trainer.network.encode(batch.x, batch.y)
        return inputs[:SHOWN_SAMPLES, : math.prod(shape)].reshape(-1, *shape)

    return {kind: images(each).numpy(force=True) for kind, each in probe_batches(trainer).items()}


def rounded(values: NDArray[np.floating] | list[float]) -> list[float]:
    return [float(f"{value:.4g}") for value in values]
