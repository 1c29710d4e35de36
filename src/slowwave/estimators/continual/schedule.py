"""How long a lesson trains: until its held-out rows gain no more, and then briefly on all rows."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import torch
from torch import Tensor

from slowwave.estimators.continual.batches import BATCH_SIZE, Batch, Curriculum
from slowwave.estimators.continual.descent import Descent
from slowwave.estimators.continual.dreams import DreamStock
from slowwave.estimators.continual.perceptron import FlatWeights

MOST_HELD_OUT = 5_000
FEWEST_STEPS, MOST_STEPS, UNCHECKED_STEPS, PATIENCE = 30, 4_000, 300, 100
MOST_TEXT_STEPS = 1_000
"""For a later lesson of text. Beyond it, only the loss on dreams still falls."""
LAST_SHARE = 0.3
"""Once the best step is known, the held-out rows join in for this share of as many steps."""
LEAST_GAIN, LEAST_SHARE, LEAST_NATS = 0.0007, 0.003, 8
"""Training goes on while the loss falls by this much, by this share, and by this over all rows."""
TRIAL_CHECKS, NOISY = 7, 0.3
"""A table is noisy if at that check, after 90 steps, it has this share of the loss of guessing."""
MOST_ERROR = 0.12
"""Of the loss. Where that is small, a rare class would otherwise vanish within the error."""
SHARPNESSES = [2 ** (step / 4) for step in range(-8, 5)]


class Check(NamedTuple):
    step: int
    weights: FlatWeights
    loss: float
    sharpness: float
    """The factor on the scores (1 / temperature) that gives this loss."""


@torch.no_grad()
def train(descent: Descent, held_out: Tensor, is_untrained: bool) -> Tensor:
    """Train on all rows, and give the answers to the held-out ones from before they joined in."""
    curriculum, network, epochs = descent.curriculum, descent.network, descent.settings.epochs
    y, per_epoch = curriculum.y, math.ceil(len(curriculum.y) / BATCH_SIZE)
    if len(curriculum.taught) == 1:  # One class leaves nothing to tell apart.
        return y[held_out]
    if is_untrained:
        descent.initialise()
    if not len(held_out):
        descent.run(epochs * per_epoch if epochs else UNCHECKED_STEPS)
        return held_out
    # A class too small to hold rows out is judged on its own, or the lesson would stop without it.
    judged = torch.cat([held_out, descent.rows[~torch.isin(y[descent.rows], y[held_out])]])
    most = MOST_TEXT_STEPS if curriculum.old and descent.noisy.all() else MOST_STEPS
    most = max(min(most, UNCHECKED_STEPS + curriculum.total), 2 * per_epoch)
    descent, best = _best_step(descent, judged, epochs * per_epoch if epochs else most)
    best.weights.write_to(network)
    answers = network.choose(curriculum.x[held_out])
    descent.run(math.ceil(LAST_SHARE * best.step))
    network.scale_scores(best.sharpness)
    return answers


def _best_step(descent: Descent, judged: Tensor, most: int) -> tuple[Descent, Check]:
    """Also the descent that led there. A later lesson's table is clean until it proves noisy."""
    curriculum = descent.curriculum
    old, new = curriculum.old, curriculum.new
    size = min(len(judged) * curriculum.total // len(curriculum.y), 2 * MOST_HELD_OUT)

    def start(own: Curriculum) -> tuple[Descent, Batch, Iterator[Check]]:
        # Nothing trains on this sample, so its real rows need no dreams to stand in for them.
        sample = replace(curriculum, new=None, is_clean=own.is_clean).sample(judged, size)
        return (run := replace(descent, curriculum=own)), sample, _checks(run, sample, most)

    on_trial = bool(old and descent.paced.any())
    run, sample, checks = start(replace(curriculum, is_clean=on_trial))
    trial = list(islice(checks, TRIAL_CHECKS))
    shares = sample.targets.mean(0)
    if on_trial and trial[-1].loss > NOISY * float(-torch.xlogy(shares, shares).sum()):
        # Where classes meet only as dreams, there is soon nothing left to learn but the dreams' own
        # accidents, and held-out dreams share those. So there are no more dreams than rows, and
        # the earliest step within a standard error of the best is taken.
        if old and new:
            stocked = replace(curriculum, old=DreamStock(old), new=DreamStock(new))
            run, sample, checks = start(stocked)
            found = [check for check in checks if check.step >= min(FEWEST_STEPS, most)]
            least = min(check.loss for check in found)
            error = min(math.sqrt(least / len(sample.x)), MOST_ERROR * least)
            return run, next(check for check in found if check.loss <= least + error)
        trial, (run, sample, checks) = [], start(curriculum)
    found = [*trial, *checks]
    least = min(check.loss for check in found)
    # Of steps that so few rows cannot tell apart, the later has learnt more.
    return run, [check for check in found if check.loss <= least + 1 / len(sample.x)][-1]


def _checks(descent: Descent, held_out: Batch, most: int) -> Iterator[Check]:
    """The weights at ever longer intervals, until the loss stops falling."""
    curriculum, x = descent.curriculum, descent.network.with_views(held_out.x)
    # A lesson that is a small part of all rows can only gain little.
    gain = max(LEAST_GAIN, LEAST_NATS / curriculum.total)
    gain *= min(1, 10 * len(curriculum.y) / curriculum.total)
    least, last_gain, due = math.inf, 0, 10
    for step, weights in enumerate(islice(descent.steps(), most), 1):
        if step < min(due, most):
            continue
        due = step + step // 4 + 5
        loss, sharpness = _calibrated(curriculum, weights.activations(x)[-1], held_out)
        yield Check(step, weights.copy(), loss, sharpness)
        if not last_gain or loss < least * (1 - LEAST_SHARE) - gain:
            least, last_gain = loss, step
        elif step > 1.4 * last_gain + PATIENCE:
            return


def _calibrated(curriculum: Curriculum, scores: Tensor, held_out: Batch) -> tuple[float, float]:
    """The least loss that a factor on the scores gives, and that factor."""

    def loss(place: int) -> float:
        # A few rows that all happen to be right must not make the model sure of itself.
        doubt = 2 * math.log(SHARPNESSES[place]) ** 2 / len(scores)
        return float(curriculum.loss(scores * SHARPNESSES[place], held_out)) + doubt

    # Dreams are easier than real rows, so they may call for less confidence but not for more.
    rising = range(SHARPNESSES.index(1) if curriculum.new else len(SHARPNESSES) - 1)
    place = bisect_left(rising, True, key=lambda place: loss(place + 1) >= loss(place))
    return loss(place), SHARPNESSES[place]
