"""Retiring classes from a continual classifier."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from slowwave.consolidation import Memory
from slowwave.core.errors import InputError, listed
from slowwave.estimators.continual.model_file import Model


def forget(model: Model, labels: Sequence[Any]) -> Model:
    """The model without these classes' outputs, names and statistics.

    The other classes keep their scores, so only rows that went to a retired class change theirs.
    """
    known, retired = list(map(str, model.labels)), set(map(str, labels))
    if unknown := sorted(retired - set(known)):
        raise InputError(
            f"The model has no class {unknown[0]!r}. It knows {listed([*map(repr, known)])}."
        )
    if not (kept := [output for output, label in enumerate(known) if label not in retired]):
        raise InputError("A model needs at least one class. To start afresh, delete its file.")
    memory = Memory.from_state(*model.memory)
    memory.forget(set(memory.classes) - set(kept))
    for new, old in enumerate(kept):
        if new != old:
            memory.merge(old, into=new)
    *hidden, (weight, bias) = model.layers
    return replace(
        model,
        layers=[*hidden, (weight[kept], bias[kept])],
        labels=[model.labels[output] for output in kept],
        memory=memory.state(),
        statistics=model.statistics.relabelled({old: new for new, old in enumerate(kept)}),
    )
