"""Matching users' labels with a model's outputs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from slowwave.core.errors import InputError
from slowwave.data.records import Coded


def outputs_for(known: list[Any], column: Coded) -> tuple[list[Any], NDArray[np.int64]]:
    """The known labels followed by the new ones, and each row's place in that list.

    A label takes the type of the known ones, so that 7 in an array and "7" in a table agree.

    >>> outputs_for([10, 3], Coded.of(np.array(["7", "3", "7"])))
    ([10, 3, 7], array([2, 1, 2]))
    """
    found = [np.asarray(label).item() for label in column.values]
    if known:
        found = [_as_type_of(known[0], label) for label in found]
    places = {label: place for place, label in enumerate(dict.fromkeys(known + found))}
    return list(places), np.array([places[label] for label in found], np.int64)[column.codes]


def _as_type_of(example: Any, label: Any) -> Any:
    if isinstance(example, str):
        return str(label)
    if isinstance(example, bool) and isinstance(label, str):
        label = {"true": True, "false": False}.get(label.lower(), label)
    try:
        converted = type(example)(label)
    except ValueError:
        converted = None
    if converted != label and label not in (str(converted), str(converted).removesuffix(".0")):
        raise InputError(f"The label {label!r} is not of the model's kind, such as {example!r}.")
    return converted
