"""A scikit-learn classifier that goes on learning."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from slowwave.core.errors import InputError
from slowwave.core.storage import PathLike
from slowwave.data.readers.frames import frame_records
from slowwave.data.records import Coded, Layout, Records
from slowwave.estimators.continual.model_file import Model
from slowwave.estimators.continual.settings import Hyperparameters

NUMBERS = {"dtype": [np.float64, np.float32], "ensure_all_finite": "allow-nan"}


class ContinualClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A small network that learns new classes without the old data, and without forgetting.

    It scales its inputs itself, and takes missing values and a data frame's columns of text.
    Of past lessons it keeps a `Memory` of class statistics, and no rows.

    Args:
        hidden_layer_sizes: The width of each ReLU layer. The first lesson settles them.
        epochs: The length of a lesson, in passes over as many samples as it has. By default 20,
            raised for small lessons and lowered for very large ones.
        learning_rate: Adam's rate at its peak.
        alpha: The L2 penalty on weights, against the loss summed over all rows ever taught.
        memory_budget: The most bytes to remember, as for `Memory`. The first lesson settles it.
        random_state: The same seed gives the same model on the same machine.

    Attributes:
        classes_: The labels known so far, sorted, in the order of `predict_proba`'s columns.
        lesson_: What the latest lesson taught, and how the older classes fared.

    >>> x = np.random.default_rng(0).normal(size=(90, 2)) + np.repeat([0, 10, 20], 30)[:, None]
    >>> y = np.repeat(["low", "middle", "high"], 30)
    >>> classifier = ContinualClassifier(random_state=0).fit(x[:60], y[:60]).learn(x[60:], y[60:])
    >>> classifier.predict([[0, 0], [10, 10], [20, 20]]).tolist()
    ['low', 'middle', 'high']
    """

    def __init__(
        self,
        hidden_layer_sizes: Sequence[int] = Hyperparameters.hidden_layer_sizes,
        *,
        epochs: int | None = Hyperparameters.epochs,
        learning_rate: float = Hyperparameters.learning_rate,
        alpha: float = Hyperparameters.alpha,
        memory_budget: int | None = Hyperparameters.memory_budget,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.alpha = alpha
        self.memory_budget = memory_budget
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Start afresh, with this as the first lesson."""
        return self._teach(None, X, y)

    def learn(self, X: Any, y: Any) -> Self:
        """Learn new classes or more of the old ones, then sleep. An error changes nothing."""
        return self._teach(getattr(self, "model_", None), X, y)

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's likeliest label."""
        check_is_fitted(self)
        outputs, _ = self.model_.choose(self._records(X, self.model_.layout))
        return np.asarray(self.classes_[self._places()[outputs]])

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Each row's probability of each class, in the order of `classes_`."""
        check_is_fitted(self)
        probabilities = self.model_.probabilities(self._records(X, self.model_.layout))
        return probabilities[:, self._places().argsort()]

    def save(self, path: PathLike) -> None:
        """Write one safetensors file, atomically. The commands read and write the same kind."""
        check_is_fitted(self)
        self.model_.save(path)

    @classmethod
    def load(cls, path: PathLike, random_state: int | None = None) -> Self:
        """Read a file that `save` or `slowwave learn` wrote."""
        model = Model.load(path)
        settings: dict[str, Any] = model.settings | {
            "hidden_layer_sizes": (*model.settings["hidden_layer_sizes"],)
        }
        return cls(**settings, random_state=random_state)._adopt(model)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _teach(self, old: Model | None, X: Any, y: Any) -> Self:
        from slowwave.estimators.continual.training import teach

        if y is None:
            raise ValueError(
                "ContinualClassifier requires y to be passed, but the target y is None."
            )
        settings = Hyperparameters(
            self.hidden_layer_sizes, self.epochs, self.learning_rate, self.alpha, self.memory_budget
        )
        records = self._records(X, old.layout if old else None)
        name = getattr(y, "name", None)
        y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
        check_classification_targets(y)
        check_consistent_length(records.numbers, y)
        layout = records.layout
        if layout.kind == "table" and layout.label is None and isinstance(name, str):
            layout = replace(layout, label=name)
        records = replace(records, layout=layout, labels=Coded.of(y))
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        model, self.lesson_ = teach(old, records, settings, int(seed))
        return self._adopt(model)

    def _adopt(self, model: Model) -> Self:
        self.model_ = model
        self.classes_ = np.sort(model.labels)
        self.n_features_in_ = len(model.layout.columns) or len(model.knots)
        if model.layout.columns:
            self.feature_names_in_ = np.array(model.layout.columns, object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return self

    def _places(self) -> NDArray[np.intp]:
        """Where each of the model's outputs stands in `classes_`."""
        return np.searchsorted(self.classes_, self.model_.labels)

    def _records(self, X: Any, layout: Layout | None) -> Records:
        has_names = isinstance(X, pd.DataFrame) and all(isinstance(name, str) for name in X.columns)
        if layout is None and has_names:
            return frame_records(X, None)
        if layout is None:
            numbers = check_array(X, **NUMBERS, input_name="X", estimator=self)
            return Records(Layout("array", shape=[numbers.shape[1]]), numbers)
        if layout.columns and has_names:
            return frame_records(X, layout)
        if layout.categorical:
            raise InputError(f"X must be a data frame with the columns {layout.columns}.")
        return Records(layout, validate_data(self, X, reset=False, **NUMBERS))
