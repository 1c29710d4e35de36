"""What `slowwave learn`, `predict`, `evaluate`, `show` and `forget` do."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from slowwave.cli.predictions import PredictionWriter, Predictor
from slowwave.cli.scores import scores
from slowwave.cli.summaries import MOST_WARNINGS, lesson_summary
from slowwave.core.errors import InputError
from slowwave.data.readers.files import read, read_in_chunks
from slowwave.data.records import Options, Records
from slowwave.estimators.continual.checks import (
    Alike,
    ColumnWatch,
    check_not_amounts,
    with_known_spellings,
    with_one_spelling,
)
from slowwave.estimators.continual.labels import outputs_for
from slowwave.estimators.continual.model_file import Model, taking_turns
from slowwave.estimators.continual.settings import Hyperparameters

T = TypeVar("T")

WORKERS = 2
COMPILED_FROM = 20_000_000
"""In a file of fewer bytes, the compiled model saves less time than Numba takes to load."""
SPOOLED_BYTES = 1 << 22
SAY_ALIKE = "Say whether it is, with --alike same or --alike distinct."


def learn_file(
    model_path: Path, data: Path, options: Options, seed: int, alike: Alike | None = None
) -> str:
    """Teach the model one lesson, and say how it went."""
    with taking_turns(model_path):
        old = Model.load(model_path) if model_path.expanduser().exists() else None
        records = read(data, options, old.layout if old else None)
        rows, records = len(records), records.with_labels(old.labels if old else ())
        check_not_amounts(records)
        if old:
            watch = ColumnWatch(old, alike)
            records = watch.add(with_known_spellings(old, records, alike))
            watch.check(SAY_ALIKE)
        elif alike == "same":
            records = with_one_spelling(records, [])
        # PyTorch takes seconds to load, which a faulty file should not have to wait for.
        from slowwave.estimators.continual.training import teach

        model, lesson = teach(old, records, Hyperparameters(**old.settings if old else {}), seed)
        model.save(model_path)
    return lesson_summary(model_path, old, model, lesson, records, rows - len(records))


def predict_file(
    model_path: Path, data: Path, options: Options, top: int = 1, alike: Alike | None = None
) -> Iterator[bytes]:
    """Comma-separated UTF-8, in pieces. Nothing comes before the whole file has been checked."""
    model = load_model(model_path)
    watch = ColumnWatch(model, alike)
    writer = PredictionWriter(model.labels, _predictor(model, data), top)
    chunks = map(watch.add, read_in_chunks(data, options, model.layout, labelled=False))
    # The system gives this file no name, so not even a kill leaves it behind.
    with SpooledTemporaryFile(SPOOLED_BYTES) as spool:
        for header, lines in _meanwhile(writer.lines, chunks):
            spool.write(lines if spool.tell() else header + lines)
        _warn(watch)
        spool.seek(0)
        yield from iter(lambda: spool.read(SPOOLED_BYTES), b"")


def evaluate_file(
    model_path: Path, data: Path, options: Options, alike: Alike | None = None
) -> dict[str, Any]:
    model = load_model(model_path)
    records, watch = read(data, options, model.layout), ColumnWatch(model, alike)
    labelled = watch.add(with_known_spellings(model, records.with_labels(model.labels), alike))
    _warn(watch)
    assert labelled.labels is not None
    labels, truth = outputs_for(model.labels, labelled.labels)
    chosen = np.concatenate([part.argmax(1) for part in _predictor(model, data)(labelled)])
    return scores(labels, len(model.labels), truth, chosen, len(records) - len(labelled))


def forget_in_file(model_path: Path, classes: list[str]) -> str:
    load_model(model_path)
    from slowwave.estimators.continual.forgetting import forget

    with taking_turns(model_path):
        model = forget(Model.load(model_path), classes)
        model.save(model_path)
    return f"{model_path} now knows {len(model.labels):,} class{'es' * (len(model.labels) > 1)}."


def load_model(path: Path) -> Model:
    if not path.expanduser().exists():
        raise InputError(f"{path} does not exist. Create it with: slowwave learn {path} DATA")
    return Model.load(path)


def _predictor(model: Model, data: Path) -> Predictor:
    if not data.expanduser().is_file() or data.expanduser().stat().st_size < COMPILED_FROM:
        return partial(model.in_chunks, real=np.float32)
    from slowwave.estimators.continual.compiled import CompiledModel

    return CompiledModel(model).probabilities


def _warn(watch: ColumnWatch) -> None:
    watch.check(SAY_ALIKE)
    for warning in [*islice(watch.odd_columns(), MOST_WARNINGS), *watch.unknown_categories()]:
        print(f"Warning: {warning}", file=sys.stderr)


def _meanwhile(work: Callable[[Records], T], chunks: Iterable[Records]) -> Iterator[T]:
    """`map`, with the work done in other threads while this one reads on."""
    waiting: deque[Future[T]] = deque()
    # Threads of the matrix library would spin while they wait, and so take the reader's core.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(WORKERS) as workers:
        for chunk in chunks:
            waiting.append(workers.submit(work, chunk))
            if len(waiting) > WORKERS:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)
