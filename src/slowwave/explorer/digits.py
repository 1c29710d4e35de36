"""A real network that learns the digits 0 to 4, forgets them for 5 to 9, and dreams them back."""

import numpy as np
import torch
from torch import nn

from slowwave.consolidation import Memory, sleep
from slowwave.data.samples import Samples
from slowwave.data.sets import load
from slowwave.explorer.playback import Json, rounded

LESSONS = range(5), range(5, 10)
DREAMS_PER_DIGIT = 3
UPDATES = 150


def forget_and_recover() -> Json:
    """Each digit's test accuracy at each stage, with a real picture of it and some dreams."""
    data, memory, stages = load("digits"), Memory(at=""), []
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        model = nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 10))
    for digits in LESSONS:
        lesson = data.train.of_classes(digits)
        _train(model, lesson)
        memory.observe(model, (lesson.x, lesson.y))
        stages.append(_score(model, data.test))
    sleep(model, memory)
    stages.append(_score(model, data.test))
    dreams, _ = memory.dream(per_class=DREAMS_PER_DIGIT)
    return {
        "stages": stages,
        "real": rounded([data.train.of_classes([digit]).x[0] for digit in range(10)], 2),
        "dreams": rounded(dreams.clip(0, 1).reshape(10, DREAMS_PER_DIGIT, -1), 2),
        "memory_bytes": memory.nbytes,
    }


def _train(model: nn.Module, lesson: Samples) -> None:
    x, y = map(torch.from_numpy, lesson)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(UPDATES):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(x), y).backward()  # type: ignore[no-untyped-call]
        optimizer.step()


def _score(model: nn.Module, test: Samples) -> Json:
    right = 100 * (model(torch.from_numpy(test.x)).argmax(1).numpy() == test.y)
    by_digit = np.bincount(test.y, right) / np.bincount(test.y)
    old = right[np.isin(test.y, LESSONS[0])].mean()
    return {"digits": rounded(by_digit, 1), "all": rounded(right.mean(), 1), "old": rounded(old, 1)}
