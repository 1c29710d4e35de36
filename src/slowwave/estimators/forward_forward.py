"""Forward-Forward learning as a scikit-learn classifier."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from slowwave import forward_forward as ff
from slowwave.core.errors import InputError

LEAST_EPOCHS = 20
LEAST_BATCHES = 500
LEAST_CYCLES = 100
# The papers' own settings need a million updates. These learn in a few thousand.
QUICK = {"widths": (200,), "batch_size": 64, "learning_rate": 0.2}
# Other types become the first of these, and float32 would round large whole numbers.
FLOATS = [np.float64, np.float32]


def _learns_probabilities(estimator: "ForwardForwardClassifier") -> bool:
    return estimator.rule == "groups" or isinstance(estimator.rule, ff.Groups)


class ForwardForwardClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A network whose layers each learn alone, with no backpropagation between them.

    Features may have any scale, and labels any type.

    Parameters
    ----------
    rule : str or Rule
        `groups` is the most accurate. `homeostatic` keeps the papers' goodness readout, and
        needs no sleep either. The papers' are `baseline`, `optimal`, `weighted` and `caffeine`.
        By name, these four get one layer of 200, batches of 64 and a rate of 0.2, unless you set
        `widths`, `learning_rate`, `thresholds` or `repeats`. A `Rule` is taken as it is.
    awake, asleep : int
        The batches in a waking and in a sleeping period. With no `awake` there are no phases:
        every batch is learned from, along with a negative one if the rule needs it.
    epochs : int
        By default 20, or for a small table enough to make 500 batches. With the quick settings
        of a published rule, also enough to sleep 100 times.
    repeats : int
        A layer's updates on each batch.
    breaks : bool
        Run every second epoch at `awake = 1`.
    negatives : str or callable
        `wrong-label`, `masks` for square images, or any source of negatives.
    widths, batch_size, learning_rate
        By default the rule's own.
    rule_settings : dict
        Changes to the rule's other settings, such as `{"activation": "tanh"}`.
    schedule : callable
        A schedule of your own, in place of `awake`, `asleep` and `breaks`.

    Attributes
    ----------
    network_ : torch.nn.Module
        It takes `(X - minimum_) / range_`.
    passes_ : Passes
        How many positive, negative and resting batches there were.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> x, y = load_wine(return_X_y=True)
    >>> model = ForwardForwardClassifier(random_state=0).fit(x[::2], y[::2])
    >>> model.score(x[1::2], y[1::2]) > 0.9
    True
    """

    def __init__(
        self,
        rule: str | ff.Rule = "groups",
        *,
        awake: int | None = None,
        asleep: int = 1,
        epochs: int | None = None,
        repeats: int = 1,
        breaks: bool = False,
        negatives: str | ff.Negatives = "wrong-label",
        widths: Sequence[int] | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        rule_settings: Mapping[str, Any] | None = None,
        schedule: ff.Schedule | None = None,
        device: str | torch.device = "cpu",
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.rule = rule
        self.awake = awake
        self.asleep = asleep
        self.epochs = epochs
        self.repeats = repeats
        self.breaks = breaks
        self.negatives = negatives
        self.widths = widths
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.rule_settings = rule_settings
        self.schedule = schedule
        self.device = device
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train a new network."""
        rule, schedule, negatives = self._rule(), self._schedule(), ff.as_negatives(self.negatives)
        # If this fit fails, the old network must not be left beside the new scaling.
        self.__dict__.pop("network_", None)
        x, labels = validate_data(self, X, y, dtype=FLOATS)
        check_classification_targets(labels)
        classes, numbers = np.unique(labels, return_inverse=True)
        self.minimum_, spans = x.min(0), np.ptp(x, axis=0)
        self.range_ = np.where(spans > 0, spans, 1)
        x = self._narrowed(x)
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        cycle = self.awake + self.asleep if self.awake and self._is_quick() else 0
        enough = math.ceil(
            max(LEAST_BATCHES, LEAST_CYCLES * cycle) / math.ceil(len(x) / rule.batch_size)
        )
        trainer = ff.Trainer(
            rule.network(x, numbers, seed).to(self.device),
            rule,
            x,
            numbers,
            epochs=max(LEAST_EPOCHS, enough) if self.epochs is None else self.epochs,
            schedule=schedule,
            negatives=negatives,
            repeats=self.repeats,
            seed=seed,
        )
        self.network_ = trainer.run()
        self.classes_, self.passes_, self.n_iter_ = classes, trainer.passes, trainer.epoch
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The label of highest goodness for each row."""
        x = self._checked(X)
        labels: NDArray[Any] = self.classes_[self.network_.predict(x).numpy(force=True)]
        return labels

    def decision_function(self, X: ArrayLike) -> NDArray[np.float64]:
        """Each class's goodness; with two classes, the second's lead over the first."""
        goodness = self._goodness(X)
        return goodness[:, 1] - goodness[:, 0] if len(self.classes_) == 2 else goodness

    @available_if(_learns_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """Only `groups` learns probabilities: the softmax of its layers' mean goodness."""
        return softmax(self._goodness(X) / len(self.network_.layers), axis=1)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "network_")

    def _goodness(self, X: ArrayLike) -> NDArray[np.float64]:
        x = self._checked(X)
        return self.network_.goodness(x).numpy(force=True).astype(np.float64)

    def _checked(self, X: ArrayLike) -> NDArray[np.float32]:
        check_is_fitted(self)
        return self._narrowed(validate_data(self, X, dtype=FLOATS, reset=False))

    def _narrowed(self, x: NDArray[Any]) -> NDArray[np.float32]:
        """In float32 as they come, timestamps would lose their differences."""
        shifted = x - self.minimum_
        shifted /= self.range_
        return np.ascontiguousarray(shifted, np.float32)

    def _rule(self) -> ff.Rule:
        return ff.as_rule(self.rule, **(QUICK if self._is_quick() else {}) | self._changes())

    def _is_quick(self) -> bool:
        published = self.rule in ("baseline", "optimal", "weighted", "caffeine")
        own = self._changes().keys() & {"widths", "learning_rate", "thresholds"}
        return published and not own and self.repeats == 1

    def _changes(self) -> dict[str, Any]:
        changes = dict(self.rule_settings or {})
        for name in ("widths", "batch_size", "learning_rate"):
            if getattr(self, name) is not None:
                changes[name] = getattr(self, name)
        return changes

    def _schedule(self) -> ff.Schedule:
        if self.awake is None:
            if self.asleep != 1 or self.breaks:
                raise InputError("asleep and breaks need a waking period: give awake too.")
            return self.schedule or ff.Unseparated()
        if self.schedule:
            raise InputError("Give awake or a schedule of your own, not both.")
        return ff.Alternating(self.awake, self.asleep, self.breaks)
