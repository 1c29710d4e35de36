"""Users' data, in whatever form, as checked batches."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from slowwave.core.errors import InputError

Inputs = dict[str, Tensor]
"""A model's arguments by keyword. Those passed by position have the keys "0", "1" and so on."""

Adapter = Callable[[Any], tuple[Any, Any]]

BATCH_ROWS = 1024
BATCH_VALUES = 1 << 18
DATASET_ROWS = 128
ADAPTER_HINT = "Pass adapter=lambda batch: (inputs, labels) for other batches."


def batches(data: Any, adapter: Adapter | None = None) -> Iterator[tuple[Inputs, Tensor]]:
    """Inputs and int64 labels from `(x, y)`, a Dataset, a DataLoader or any iterable of batches."""
    empty = True
    for batch in _raw_batches(data):
        given, labels = _pair(adapter(batch) if adapter else batch)
        inputs, labels = _named(given), _labels(labels)
        for name, values in inputs.items():
            if not hasattr(values, "shape"):
                values = inputs[name] = _tensor(values, "inputs")
            if values.shape[:1] != labels.shape:
                raise InputError(
                    f"There are {len(labels)} labels for inputs of shape {tuple(values.shape)}."
                )
        width = sum(int(np.prod(values.shape[1:])) for values in inputs.values())
        size = max(16, min(BATCH_ROWS, BATCH_VALUES // max(1, width)))
        for start in range(0, len(labels), size):
            rows, empty = slice(start, start + size), False
            yield {name: _tensor(x[rows], "inputs") for name, x in inputs.items()}, labels[rows]
    if empty:
        raise InputError("The data has no samples.")


def unlabelled_batches(data: Any) -> Iterator[Inputs]:
    """Inputs from an array, a dict of arguments, a Dataset, a DataLoader or an iterable of batches.

    Labels are ignored, where a batch has them.
    """

    def labelled(batch: Any) -> tuple[Any, Tensor]:
        if isinstance(batch, Mapping):
            batch = {name: x for name, x in batch.items() if name not in ("labels", "label")}
        inputs = _named(batch[0] if isinstance(batch, tuple | list) else batch)
        return inputs, torch.zeros(len(next(iter(inputs.values()))))

    return (
        inputs for inputs, _ in batches(iter([data]) if hasattr(data, "shape") else data, labelled)
    )


def few(inputs: Inputs) -> Inputs:
    return {name: values[:4] for name, values in inputs.items()}


def _raw_batches(data: Any) -> Iterable[Any]:
    if isinstance(data, Dataset):
        return DataLoader(data, DATASET_ROWS)
    if isinstance(data, Mapping) or (isinstance(data, tuple | list) and _is_batch(data)):
        return [data]
    if not isinstance(data, Iterable) or hasattr(data, "shape") or isinstance(data, str):
        raise InputError(
            f"The data must be (x, y), a Dataset or a DataLoader, not {type(data).__name__}."
        )
    return data


def _is_batch(data: tuple[Any, ...] | list[Any]) -> bool:
    """Whether this is `(x, y)`, which ends in labels, and not a list of such batches."""
    last = data[-1] if data else None
    if isinstance(last, tuple | list):
        return all(np.isscalar(label) for label in last[:1])
    return hasattr(last, "shape") or isinstance(last, range)


def _pair(batch: Any) -> tuple[Any, Any]:
    if isinstance(batch, Mapping):
        for key in {"labels", "label"} & set(batch):
            return {name: value for name, value in batch.items() if name != key}, batch[key]
        raise InputError(f"A batch has the keys {list(batch)}, and no 'labels'. {ADAPTER_HINT}")
    if not isinstance(batch, tuple | list) or len(batch) != 2:
        found = f"{len(batch)} parts" if isinstance(batch, tuple | list) else type(batch).__name__
        raise InputError(f"A batch must be (inputs, labels), not {found}. {ADAPTER_HINT}")
    return batch[0], batch[1]


def _named(inputs: Any) -> dict[str, Any]:
    if isinstance(inputs, Mapping):
        return dict(inputs)
    several = isinstance(inputs, tuple | list) and any(isinstance(x, Tensor) for x in inputs[:1])
    return {str(place): x for place, x in enumerate(inputs if several else [inputs])}


def _tensor(values: Any, what: str) -> Tensor:
    if isinstance(values, Tensor):
        return values.detach().to_dense()
    try:
        return torch.from_numpy(np.array(values, order="C"))
    except (TypeError, ValueError) as error:
        raise InputError(f"The {what} must be a dense array of numbers: {error}") from error


def _labels(given: Any) -> Tensor:
    labels = _tensor(given, "labels").cpu()
    if labels.ndim == 0 or labels.numel() != len(labels):
        raise InputError(
            f"The labels have shape {tuple(labels.shape)}. A batch needs one class number for "
            "each sample: take the argmax of one-hot labels; put lone samples in a DataLoader."
        )
    if labels.is_floating_point() and (labels.frac() != 0).any():
        raise InputError("The labels must be whole class numbers, but some are fractions or NaN.")
    return labels.flatten().long()
