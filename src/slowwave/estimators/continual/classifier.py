"""A scikit-learn classifier that goes on learning."""

import hashlib
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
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

from slowwave.core.errors import InputError, StorageError
from slowwave.core.storage import PathLike
from slowwave.data.encoders.numeric import NumericEncoder
from slowwave.data.readers.frames import frame_records
from slowwave.data.records import Coded, Layout, Options, Records
from slowwave.estimators.continual.checks import ColumnWatch
from slowwave.estimators.continual.model_file import Model, taking_turns
from slowwave.estimators.continual.settings import Hyperparameters

NUMBERS = {"dtype": [np.float64, np.float32], "ensure_all_finite": "allow-nan"}


class ContinualClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A small network that learns new classes without the old data, and without forgetting.

    It takes an array of numbers, a list of texts, or a data frame, which it reads as the commands
    read a table: with categories, dates, free text and missing values, and without identifiers.
    Of past lessons it keeps a `Memory` of class statistics, and no rows.

    Args:
        hidden_layer_sizes: The width of each ReLU layer. The first lesson settles them.
        epochs: The most passes over as many samples as a lesson has. None is up to 4,000 batches.
            A lesson stops sooner once its held-out rows gain no more.
        learning_rate: Adam's rate at its peak.
        alpha: The L2 penalty on weights, against the loss summed over all rows ever taught.
        memory_budget: The most bytes to remember, as for `Memory`. The first lesson settles it.
        backbone: The sentence encoder for free text, by hub name or folder. A model remembers it.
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
        backbone: str | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.alpha = alpha
        self.memory_budget = memory_budget
        self.backbone = backbone
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Start afresh, with this as the first lesson."""
        return self._teach(None, X, y)

    def learn(self, X: Any, y: Any) -> Self:
        """Learn new classes or more of the old ones, then sleep. An error changes nothing."""
        return self._teach(getattr(self, "model_", None), X, y)

    def forget(self, classes: Sequence[Any]) -> Self:
        """Retire these labels, and drop what is remembered of them. They can be taught anew."""
        from slowwave.estimators.continual.forgetting import forget

        check_is_fitted(self)
        return self._adopt(forget(self.model_, np.atleast_1d(classes).tolist()))

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's likeliest label."""
        outputs = np.concatenate([chunk.argmax(1) for chunk in self._probabilities(X)])
        return np.asarray(self.classes_[self._places()[outputs]])

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Each row's probability of each class, in the order of `classes_`."""
        return np.concatenate(list(self._probabilities(X)))[:, self._places().argsort()]

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write one safetensors file, atomically. The commands read and write the same kind.

        A file that has changed since this estimator loaded or saved it holds someone's lesson, and
        is replaced only with `overwrite`.
        """
        check_is_fitted(self)
        target, seen = Path(path).expanduser().resolve(), getattr(self, "_files_seen", {})
        with taking_turns(target):
            if not overwrite and target in seen and _digest(target) not in (None, seen[target]):
                raise StorageError(
                    f"{path} has changed since it was loaded, and saving would erase that. Load it "
                    "again and repeat your lesson, save under another name, or pass overwrite=True."
                )
            self.model_.save(target)
            self._files_seen = seen | {target: _digest(target)}

    @classmethod
    def load(cls, path: PathLike, random_state: int | None = None) -> Self:
        """Read a file that `save` or `slowwave learn` wrote."""
        target = Path(path).expanduser().resolve()
        seen, model = {target: _digest(target)}, Model.load(path)
        settings: dict[str, Any] = model.settings | {
            "hidden_layer_sizes": (*model.settings["hidden_layer_sizes"],)
        }
        classifier = cls(**settings, random_state=random_state)._adopt(model)
        classifier._files_seen = seen
        return classifier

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
        layout, name = records.layout, getattr(y, "name", None)
        if layout.kind == "table" and layout.label is None and isinstance(name, str):
            layout = replace(layout, label=None if name in layout.columns else name)
        labels = _labels(y)
        check_consistent_length(records.numbers, labels.codes)
        records = replace(records, layout=layout, labels=labels)
        records = records.with_labels(old.labels if old else ())
        if words := np.count_nonzero(labels.codes >= 0) - len(records):
            warnings.warn(
                f"{words:,} rows are left out, as from a file, since their label is a word such as "
                "NA. If that is a class, give it another name.",
                stacklevel=3,
            )
        if old:
            _watched(old, records)
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        model, self.lesson_ = teach(old, records, settings, int(seed))
        return self._adopt(model)

    def _adopt(self, model: Model) -> Self:
        self.model_, knots = model, model.encoder.part(NumericEncoder).knots
        self.classes_ = np.sort(model.labels)
        self.n_features_in_ = len(model.layout.columns) or len(knots)
        if model.layout.columns:
            self.feature_names_in_ = np.array(model.layout.columns, object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return self

    def _places(self) -> NDArray[np.intp]:
        """Where each of the model's outputs stands in `classes_`."""
        return np.searchsorted(self.classes_, self.model_.labels)

    def _probabilities(self, X: Any) -> Iterator[NDArray[np.float64]]:
        check_is_fitted(self)
        records = self._records(X, self.model_.layout)
        for warning in _watched(self.model_, records).unknown_categories():
            warnings.warn(warning, stacklevel=3)
        return self.model_.in_chunks(records, np.float64)

    def _records(self, X: Any, layout: Layout | None) -> Records:
        options = Options(backbone=self.backbone)
        if _is_texts(X) and (layout is None or layout.reads_text_alone):
            name = layout.texts[0] if layout else "text"
            frame = pd.DataFrame({name: list(X)})
            return frame_records(frame, layout, replace(options, text=[name]))
        if isinstance(X, pd.DataFrame) and _is_table(X, layout):
            return frame_records(X, layout, options)
        if layout is None:
            numbers = check_array(X, **NUMBERS, input_name="X", estimator=self)
            return Records(Layout("array", shape=[numbers.shape[1]]), numbers)
        if layout.numeric != layout.columns:
            raise InputError(f"X must be a data frame with the columns {layout.columns}.")
        return Records(layout, validate_data(self, X, reset=False, **NUMBERS))


def _is_texts(X: Any) -> bool:
    flat = isinstance(X, list | tuple) or getattr(X, "ndim", None) == 1
    return flat and isinstance(next((cell for cell in X if pd.notna(cell) is not False), 0), str)


def _is_table(frame: pd.DataFrame, layout: Layout | None) -> bool:
    """Numbers under no names are an array."""
    named = all(isinstance(name, str) for name in frame.columns)
    if layout:
        return bool(layout.columns) and (named or layout.positions > 0)
    return named or not all(map(pd.api.types.is_numeric_dtype, frame.dtypes))


def _labels(y: Any) -> Coded:
    """A missing label has the code -1."""
    y = column_or_1d(y, warn=True)
    filled = ~pd.isna(y) | pd.isna(y).all()
    given = check_array(y[filled], ensure_2d=False, dtype=None, input_name="y")
    check_classification_targets(given)
    values, codes = Coded.of(given)
    return Coded(values, np.where(filled, codes[filled.cumsum() - 1], -1))


def _watched(model: Model, records: Records) -> ColumnWatch:
    watch = ColumnWatch(model, None)
    watch.add(records)
    watch.check("Spell them as they were taught.")
    return watch


def _digest(path: Path) -> bytes | None:
    return hashlib.sha256(path.read_bytes()).digest() if path.is_file() else None
