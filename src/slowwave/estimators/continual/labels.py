"""Matching users' labels with a model's outputs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from slowwave.core.errors import InputError
from slowwave.data.records import Coded
from slowwave.data.spelling import category_key


def outputs_for(known: list[Any], column: Coded) -> tuple[list[Any], NDArray[np.int64]]:
    """The known labels followed by the new ones, and each row's place in that list.

    A label takes the type of the known ones, so that 7 in an array and "7" in a table agree.

    >>> outputs_for([10, 3], Coded.of(np.array(["7", "3", "7"])))
    ([10, 3, 7], array([2, 1, 2]))
    >>> outputs_for(["0", "1"], Coded.of(np.array([1.0, 0.0])))
    (['0', '1'], array([1, 0]))
    """
    found = [np.asarray(label).item() for label in column.values]
    if known:
        found = [_spelled_as(known, label) for label in found]
    places = {label: place for place, label in enumerate(dict.fromkeys(known + found))}
    return list(places), np.array([places[label] for label in found], np.int64)[column.codes]


def _spelled_as(known: list[Any], label: Any) -> Any:
    if isinstance(example := known[0], str):
        # pandas makes 1.0 of a file's 1 if some label is missing, and True of its TRUE.
        twins = (one for one in known if category_key(one) == category_key(str(label)))
        is_plain = isinstance(label, str) or str(label) in known
        return str(label) if is_plain else next(twins, str(label))
    if isinstance(example, bool) and isinstance(label, str):
        label = {"true": True, "false": False}.get(label.lower(), label)
    try:
        converted = type(example)(label)
    except ValueError:
        converted = None
    if converted != label and label not in (str(converted), str(converted).removesuffix(".0")):
        raise InputError(f"The label {label!r} is not of the model's kind, such as {example!r}.")
    return converted
