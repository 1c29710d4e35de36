"""What `slowwave learn`, `predict` and `evaluate` do."""

import csv
import io
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from slowwave.cli.summaries import accuracy_summary, lesson_summary
from slowwave.core.errors import InputError
from slowwave.data.readers.files import read
from slowwave.data.records import Options, Records
from slowwave.data.spelling import escape_formula
from slowwave.estimators.continual.checks import Alike, strange_columns, with_known_spellings
from slowwave.estimators.continual.labels import outputs_for
from slowwave.estimators.continual.model_file import Model
from slowwave.estimators.continual.settings import Hyperparameters

ROWS_PER_WRITE = 50_000
MOST_WARNINGS = 5


def learn_file(
    model_path: Path, data: Path, options: Options, seed: int, alike: Alike | None = None
) -> str:
    """Teach the model one lesson, and say how it went. Lessons given at once take turns."""
    from filelock import FileLock, Timeout

    model_path = model_path.expanduser()
    target = model_path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(target.with_name(f".{target.name}.lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        print(f"Waiting for another lesson of {model_path} to end.", file=sys.stderr)
        lock.acquire()
    try:
        old = Model.load(model_path) if model_path.exists() else None
        records = read(data, options, old.layout if old else None)
        if old:
            records = with_known_spellings(old, records, alike)
        # PyTorch takes seconds to load, which a faulty file should not have to wait for.
        from slowwave.estimators.continual.training import teach

        model, lesson = teach(
            old, records, Hyperparameters(**old.settings) if old else Hyperparameters(), seed
        )
        model.save(model_path)
    finally:
        lock.release()
    return lesson_summary(model_path, model, lesson, records)


def predict_file(model_path: Path, data: Path, options: Options) -> Iterator[bytes]:
    """Comma-separated UTF-8, in pieces. Nothing comes before the whole file has been checked."""
    model = _load(model_path)
    records = read(data, options, model.layout, labelled=False)
    _warn(model, records)
    outputs, probabilities = model.choose(records)
    labels = np.array([_cell(str(label)) for label in model.labels], object)
    shares = np.array([f",{thousandths / 1000:.3f}\n" for thousandths in range(1001)], object)
    files = np.array([f"{_cell(name)}," for name in records.row_names], object)
    yield b"file," * bool(len(files)) + b"prediction,probability\n"
    for start in range(0, len(outputs), ROWS_PER_WRITE):
        rows = slice(start, start + ROWS_PER_WRITE)
        lines = labels[outputs[rows]] + shares[np.rint(1000 * probabilities[rows]).astype(int)]
        yield "".join(files[rows] + lines if len(files) else lines).encode(errors="replace")


def evaluate_file(
    model_path: Path, data: Path, options: Options, alike: Alike | None = None
) -> str:
    model = _load(model_path)
    records = with_known_spellings(model, read(data, options, model.layout), alike)
    _warn(model, records)
    assert records.labels is not None
    labels, truth = outputs_for(model.labels, records.labels)
    return accuracy_summary(labels, len(model.labels), truth, model.choose(records)[0])


def _warn(model: Model, records: Records) -> None:
    for warning in islice(strange_columns(model, records), MOST_WARNINGS):
        print(f"Warning: {warning}", file=sys.stderr)


def _load(path: Path) -> Model:
    if not path.expanduser().exists():
        raise InputError(f"{path} does not exist. Create it with: slowwave learn {path} DATA")
    return Model.load(path)


def _cell(text: str) -> str:
    line = io.StringIO()
    csv.writer(line).writerow([escape_formula(text)])
    return line.getvalue().removesuffix("\r\n")
