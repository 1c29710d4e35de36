"""Four pictures, one layer of 100 x 4 weights, two lessons and a night."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from slowwave.experiments.patches.settings import LIT_CELLS, LessonSettings, PatchesSettings
from slowwave.spiking import Night, Rule, Stimulus, calibrate, night

Matrix = NDArray[np.float64]

NAMES = "ABCD"
SIDE = 10
OLD, NEW = slice(0, 2), slice(2, 4)


def draw_pictures(overlap: int) -> Matrix:
    """Four flat pictures: the shared cells in the middle, and each one's own in its corner.

    The layer has no notion of place, so the layout is for the eye alone.

    >>> pictures = draw_pictures(13)
    >>> pictures.sum(axis=1), int(pictures.all(axis=0).sum())
    (array([16., 16., 16., 16.]), 13)
    """
    rows, columns = np.divmod(np.arange(SIDE * SIDE), SIDE)

    def nearest(row: float, column: float, count: int) -> NDArray[np.intp]:
        return np.argsort(np.hypot(rows - row, columns - column), kind="stable")[:count]

    pictures = np.zeros((len(NAMES), SIDE * SIDE))
    pictures[:, nearest(4.5, 4.5, overlap)] = 1
    for picture, corner in zip(pictures, [(0, 0), (0, 9), (9, 0), (9, 9)], strict=True):
        picture[nearest(*corner, LIT_CELLS - overlap)] = 1
    return pictures


def teach(weights: Matrix, pictures: Matrix, task: slice, lesson: LessonSettings) -> Matrix:
    """Gradient descent on softmax cross-entropy, averaged over the task's two pictures."""
    inputs, targets = pictures[task], np.eye(len(pictures))[task]
    for _ in range(lesson.updates):
        error = softmax(inputs @ weights.T, axis=1) - targets
        weights = weights - lesson.learning_rate * error.T @ inputs / len(inputs)
    return weights


def recognised(weights: Matrix, pictures: Matrix) -> NDArray[np.bool_]:
    """Whether each picture's own output has the highest score."""
    correct: NDArray[np.bool_] = (pictures @ weights.T).argmax(axis=1) == np.arange(len(pictures))
    return correct


@dataclass(frozen=True, eq=False)
class Evening:
    """A network that has had both lessons, and the night that awaits it."""

    pictures: Matrix
    after_first: Matrix
    after_second: Matrix
    stimulus: Stimulus
    rule: Rule

    def sleep(self) -> Night:
        return night([self.after_second], self.stimulus, self.rule, keep_spikes=False)


def spend_day(settings: PatchesSettings, seed: int) -> Evening:
    """Teach A and B, then C and D, and prepare a night on the mean of all four.

    >>> evening = spend_day(PatchesSettings(overlap=13), seed=0)
    >>> recognised(evening.after_second, evening.pictures)
    array([False, False,  True,  True])
    >>> recognised(evening.sleep().weights[0], evening.pictures)
    array([ True,  True,  True,  True])
    """
    random, sleep = np.random.default_rng(seed), settings.night
    pictures = draw_pictures(settings.overlap)
    after_first = teach(random.uniform(-0.01, 0.01, pictures.shape), pictures, OLD, settings.first)
    after_second = teach(after_first, pictures, NEW, settings.second)
    peak = softmax(pictures[NEW] @ after_second.T, axis=1).max()
    scales = calibrate([after_second], [peak], sleep.gain)
    rule = Rule(scales, [sleep.threshold], sleep.decay, sleep.inc, sleep.dec, sleep.gated)
    stimulus = Stimulus(
        pictures.mean(axis=0),
        sleep.input_rate,
        sleep.steps,
        seed=int(random.integers(2**63)),
        shuffled=sleep.shuffled,
    )
    return Evening(pictures, after_first, after_second, stimulus, rule)
