"""`Memory`: what is kept of the data, in place of the data."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import nn

from slowwave.consolidation.class_memory import Contents
from slowwave.consolidation.observing import observe
from slowwave.core.checks import whole_number
from slowwave.core.errors import InputError, StorageError
from slowwave.core.storage import Arrays, Format, PathLike
from slowwave.models.batches import Adapter, batches
from slowwave.models.forward import eval_mode

FORMAT = Format("memory", version=1)


class Memory:
    """Statistics of each class seen so far, from which a model can dream. It holds no sample.

    Args:
        at: The name of the layer whose input is remembered, as in `model.named_modules()`. The
            layers below it must stay frozen. By default the model's own input is remembered.
        budget: The most bytes to keep, for all classes together. By default 2,000,000, and more
            only if that would leave a class fewer than 32 principal directions.

    >>> import torch
    >>> x, y = torch.rand(100, 8), torch.arange(100) % 2
    >>> memory = Memory()
    >>> memory.observe(nn.Linear(8, 2), (x, y))
    >>> memory.counts
    {0: 50, 1: 50}
    >>> memory.dream(per_class=3)[0].shape
    (6, 8)
    """

    def __init__(self, at: str | None = None, budget: int | None = None) -> None:
        if not isinstance(at, str | None):
            raise InputError(f"at must be a layer's name, such as 'head', not {type(at).__name__}.")
        if budget is not None and not (isinstance(budget, Real) and 1 <= budget < np.inf):
            raise InputError(f"budget must be a positive number of bytes, not {budget!r}.")
        self.at = at or None
        self.budget = None if budget is None else int(budget)
        self._contents: Contents | None = None

    def observe(self, model: nn.Module, data: Any, *, adapter: Adapter | None = None) -> None:
        """Add a task's data, after training on it. After an error the memory is as it was.

        Args:
            model: The classifier, which is run but not changed.
            data: `(x, y)` as tensors or arrays, a Dataset, a DataLoader or any iterable of
                batches. It is read once. Labels are the numbers of the model's outputs.
            adapter: Turns each batch into `(inputs, labels)`. The inputs may be one tensor, a
                tuple of the model's arguments, or a dict of its keyword arguments.
        """
        with eval_mode(model):
            stream = batches(data, adapter)
            self._contents = observe(model, stream, self._contents, self.at, self.budget)

    @property
    def contents(self) -> Contents:
        if self._contents is None:
            raise InputError("The memory is empty: call memory.observe(model, data) first.")
        return self._contents

    @property
    def counts(self) -> dict[int, int]:
        """How many samples of each class were observed."""
        mixtures = self._contents.mixtures if self._contents else {}
        return {label: mixture.samples for label, mixture in mixtures.items()}

    @property
    def classes(self) -> list[int]:
        return list(self.counts)

    @property
    def nbytes(self) -> int:
        """The size of all the arrays kept."""
        return sum(array.nbytes for array in self.state()[0].values())

    def dream(
        self, per_class: int = 8, seed: int = 0
    ) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
        """Draw dreams in the shape of the observed samples, with their labels, class by class."""
        whole_number("per_class", per_class)
        dreams, labels = self.contents.dreamer(seed).draw(per_class)
        return dreams.view(-1, *self.contents.entry.shape).numpy(), labels.numpy()

    def state(self) -> tuple[dict[str, NDArray[Any]], dict[str, Any]]:
        """The memory as NumPy arrays and JSON-able fields, to embed in another file."""
        fields = {"version": FORMAT.version, "at": self.at, "budget": self.budget}
        if self._contents is None:
            return {}, fields
        return self._contents.arrays(), fields | self._contents.fields()

    @classmethod
    def from_state(cls, arrays: Arrays, fields: Mapping[str, Any]) -> "Memory":
        """The memory that `state` described."""
        try:
            if fields["version"] != FORMAT.version:
                raise ValueError(f"a newer release wrote version {fields['version']}: upgrade")
            memory = cls(fields["at"], fields["budget"])
            if "entry" in fields:
                memory._contents = Contents.restored(arrays, dict(fields))
        except (LookupError, TypeError, ValueError, RuntimeError) as error:
            raise StorageError(f"The stored memory cannot be read ({error!r}).") from error
        return memory

    def save(self, path: PathLike) -> None:
        """Write one safetensors file, atomically."""
        FORMAT.save(path, *self.state())

    @classmethod
    def load(cls, path: PathLike) -> "Memory":
        """Read a file that `save` wrote."""
        return cls.from_state(*FORMAT.load(path))

    def __repr__(self) -> str:
        place = f" at {self.at!r}" if self.at else ""
        return f"<Memory{place} of {len(self.counts)} classes in {self.nbytes:,} bytes>"
