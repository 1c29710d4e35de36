"""Intents as the features of a frozen sentence encoder."""

import torch

from slowwave.data import sets
from slowwave.data.encoders.text import cached_features

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
LENGTH = 6
"""About that of the encoder's mean token, before it is normalised."""


def features(name):
    """Training features and labels, then those of the test set."""
    data = sets.load(name)
    return [
        torch.from_numpy(part)
        for texts, labels in (data.train, data.test)
        for part in (LENGTH * cached_features(list(texts), ENCODER), labels)
    ]
