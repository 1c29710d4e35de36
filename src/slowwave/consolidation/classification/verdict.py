"""The one test of whether a classifier has lost anything.

Training on dreams lowers any model's loss on dreams, so that is no evidence of forgetting. Two
things are, and both are differences in log loss on the same dreams:

- **Bias.** One offset for each class lowers the loss. Offsets are too few to learn what is peculiar
  to dreams, so the model favours some classes over others.
- **Drift.** With the best offsets, a class has a higher loss than when it was observed, against
  the same rivals as then.

Dreams that are nearly all answered rightly hide both. Then a third sign counts:

- **Weak newcomers.** The latest task's new classes win their dreams by a far smaller margin than
  the earlier classes win theirs. On real samples, which are harder, they lose to those classes.

The model's temperature is fitted first, so that it may have been trained with any loss.
"""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from slowwave.consolidation.classification.records import ClassRecord

TOLERANCE = 0.005
"""In nats. To it is added what chance alone could give with so many dreams."""

LEAST_TOLERANCE, SHARE_OF_LOSS = 0.002, 0.15
"""Dreams that are nearly all answered rightly show a loss only faintly, so less is tolerated."""

LEAST_MARGIN = 2 / 3
"""Of new classes, as a share of the earlier ones'. After joint training the two are alike."""

ROUNDS, WIDEST_START = 15, 5.0
MOST_VALUES = 1 << 22


class Forgetting(NamedTuple):
    """Bias and drift together, in nats, and the accuracy that they cost."""

    loss: float
    tolerance: float
    accuracy: float
    weak_newcomers: bool

    @property
    def is_real(self) -> bool:
        return self.loss > self.tolerance or self.weak_newcomers


class Calibration:
    """A model's logits on equally many dreams of each class, with temperature and offsets fitted.

    Args:
        logits: For the dreams of each class in turn.
        priors: The shares that the model should give the classes.
    """

    def __init__(self, logits: Tensor, records: Mapping[int, ClassRecord], priors: Tensor) -> None:
        classes = list(records)
        self._records = ClassRecord(*torch.tensor(list(records.values()), dtype=torch.float32).T)
        self._first, self._best = map(torch.as_tensor, self._records[1:3])
        self.shares = balanced(torch.as_tensor(self._records.samples))
        others = logits.index_fill(1, torch.tensor(classes), -1e30).amax(1, keepdim=True)
        scores = torch.cat([logits[:, classes], others], dim=1)
        scores = (scores - scores.amax(1, keepdim=True)).clamp(min=-1e4)
        most = max(4, MOST_VALUES // len(classes) ** 2)
        scores = scores.view(len(classes), -1, len(classes) + 1)[:, :most]
        # Centred, the offsets hardly depend on the temperature, and the fit converges quickly.
        own = scores[..., :-1] - scores[..., :-1].mean(2, keepdim=True)
        # From too sharp a start, the offsets would run away.
        start = (WIDEST_START / own.std()).clamp(max=1).nan_to_num(1)
        offsets = functional.pad((self.shares / priors.float()).log(), (0, 1))
        self._plain = self._fit(start * scores, offsets)
        self._fitted = self._fit(start * (own - self.shares @ own.mean(1)), None)

    def losses(self, task: Tensor | float) -> tuple[Tensor, Tensor]:
        """Each dream's loss, and whether it is answered rightly, among the classes known at a task.

        There may be one task for each class.
        """
        known = self._first <= torch.as_tensor(task).reshape(-1, 1, 1)
        return _marks(self._fitted.masked_fill(~known, -torch.inf))

    def forgetting(self) -> Forgetting:
        plain, fitted, now = _marks(self._plain), _marks(self._fitted), self.losses(self._best)
        bias = self.shares @ (plain[0] - fitted[0]).mean(1)
        drift = self.shares @ (now[0].mean(1) - self._records.loss)
        lost = self.shares @ (fitted[1] - plain[1]).mean(1) + (
            self.shares @ (self._records.recall - now[1].mean(1))
        ).clamp(min=0)
        classes, dreams = now[0].shape
        # Two standard errors of a difference of two means, and what free offsets gain on noise.
        chance = 2 * (2 * self.shares**2 @ now[0].var(1) / dreams).sqrt()
        free = (classes - 1) * self.shares.square().sum() / (2 * dreams)
        loss = float(self.shares @ plain[0].mean(1))
        tolerance = min(TOLERANCE + float(free), LEAST_TOLERANCE + SHARE_OF_LOSS * loss)
        return Forgetting(
            loss=float(bias.clamp(min=0) + drift.clamp(min=0)),
            tolerance=tolerance + float(chance),
            accuracy=float(lost),
            weak_newcomers=SHARE_OF_LOSS * loss < TOLERANCE and self._has_weak_newcomers(),
        )

    def _has_weak_newcomers(self) -> bool:
        own = torch.eye(len(self._plain), self._plain.shape[2], dtype=torch.bool)[:, None]
        rival = self._plain.masked_fill(own, -torch.inf).amax(2)
        margins = (self._plain.diagonal(dim1=0, dim2=2).T - rival).mean(1)
        latest = self._first == self._first.max()
        new, old = margins[latest], LEAST_MARGIN * margins[~latest]
        if min(len(new), len(old)) < 2:
            return False
        error = (new.var() / len(new) + old.var() / len(old)).sqrt()
        return bool(new.mean() + 2 * error < old.mean())

    def _fit(self, scores: Tensor, fixed_offsets: Tensor | None) -> Tensor:
        """Newton's steps for the temperature, and iterative scaling for offsets that are free."""
        weights, own = self.shares[:, None] / scores.shape[1], scores.diagonal(dim1=0, dim2=2).T
        offsets = self.shares.log() if fixed_offsets is None else fixed_offsets
        sharpness = torch.ones((), dtype=torch.float32)
        for _ in range(ROUNDS):
            if fixed_offsets is None:
                odds = (sharpness * scores + offsets).log_softmax(2) + weights.log()[..., None]
                offsets = offsets + self.shares.log() - odds.logsumexp((0, 1))
            chances = (sharpness * scores + offsets).softmax(2)
            mean = (chances * scores).sum(2)
            curvature = (weights * (chances * (scores - mean[..., None]) ** 2).sum(2)).sum()
            step = (weights * (own - mean)).sum() / (curvature + 1e-12)
            sharpness = (sharpness + step).clamp(sharpness / 1.5, sharpness * 1.5)
        return sharpness * scores + offsets


def balanced(priors: Tensor) -> Tensor:
    """The shares in which a night weighs classes: between the priors and equal shares."""
    return priors.sqrt() / priors.sqrt().sum()


def _marks(scores: Tensor) -> tuple[Tensor, Tensor]:
    right = scores.argmax(2) == torch.arange(len(scores))[:, None]
    return -scores.log_softmax(2).diagonal(dim1=0, dim2=2).T, right.float()
