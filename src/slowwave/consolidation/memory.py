"""`Memory`: what is kept of the data, in place of the data."""

from collections.abc import Collection, Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import nn

from slowwave.consolidation.classification.inheritance import Inheritance
from slowwave.consolidation.classification.observing import observe_first
from slowwave.consolidation.classification.preflight import check_model
from slowwave.consolidation.classification.summary import BACKBONE, ClassSummary
from slowwave.consolidation.language.summary import TextSummary
from slowwave.consolidation.summary import Summary
from slowwave.core.checks import whole_number
from slowwave.core.errors import InputError, StorageError, listed
from slowwave.core.storage import Arrays, Format, PathLike, with_prefix
from slowwave.dreaming.gaussian.sampler import Dreamer
from slowwave.models.batches import Adapter, batches
from slowwave.models.forward import eval_mode, uncompiled, writes_text

FORMAT = Format("memory", version=2)
KINDS: dict[str, type[Summary]] = {
    "classes": ClassSummary,
    "inheritance": Inheritance,
    "text": TextSummary,
}


class Memory:
    """Statistics of each class seen so far, from which a model can dream. It holds no sample.

    Args:
        at: The name of the layer whose input is remembered, as in `model.named_modules()`, or ""
            for the model's own. By default the first `observe` chooses, and sets this attribute:
            the model's input (None) if dreams of it are faithful, and otherwise the head's.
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
        self.at = at
        self.budget = None if budget is None else int(budget)
        self._summary: Summary | None = None

    @classmethod
    def of(
        cls,
        model: nn.Module,
        *,
        inputs: Any = None,
        at: str | None = None,
        classes: Collection[int] | None = None,
        budget: int | None = None,
        tokenizer: Any = None,
        **options: Any,
    ) -> "Memory":
        """The memory of a model whose data is gone, made before it is trained further.

        Args:
            model: A trained classifier, a pretrained backbone with a new head, or a causal
                language model. It is not changed.
            inputs: Unlabelled inputs like those that the classifier was trained on.
            at: The output layer's name. By default the last `Linear` that the model defines.
            classes: The outputs to protect. By default those that turn out to have been trained.
            budget: As for `Memory`.
            tokenizer: That of a language model, which then writes its own dreams.
            options: For a language model: `effort` (1) scales the dreams and the night, `seed` (0)
                chooses the dreams, `accelerator` shares the work among its processes, and
                `progress` shows a bar.
        """
        others = {"inputs": inputs, "at": at, "classes": classes, "budget": budget}
        misplaced = (
            options if tokenizer is None else {n for n, x in others.items() if x is not None}
        )
        if misplaced:
            kind = "without" if tokenizer is None else "with"
            raise InputError(
                f"Memory.of does not take {listed(sorted(misplaced))} {kind} a tokenizer."
            )
        memory = cls(at, budget)
        with eval_mode(model := uncompiled(model)):
            if tokenizer is not None:
                return cls.holding(TextSummary.of(model, tokenizer, **options))
            if writes_text(model):
                raise InputError("A language model needs Memory.of(model, tokenizer=tokenizer).")
            inheritance = Inheritance.of(model, inputs, at, classes, memory.budget)
        memory._summary, memory.at = inheritance, inheritance.at or None
        return memory

    @classmethod
    def holding(cls, summary: Summary) -> "Memory":
        memory = cls()
        memory._summary = summary
        return memory

    def observe(self, model: nn.Module, data: Any, *, adapter: Adapter | None = None) -> None:
        """Add a task's data, after training on it. After an error the memory is as it was.

        Args:
            model: The classifier, which is run but not changed.
            data: `(x, y)` as tensors or arrays, a Dataset, a DataLoader or any iterable of
                batches. It is read once. Labels are the numbers of the model's outputs.
            adapter: Turns each batch into `(inputs, labels)`. The inputs may be one tensor, a
                tuple of the model's arguments, or a dict of its keyword arguments.
        """
        with eval_mode(model := uncompiled(model)):
            if self._summary is None:
                first = observe_first(model, batches(data, adapter), self.at, self.budget)
                self._summary, self.at = first, first.point.at or self.at
            else:
                self._summary = self._summary.observed(model, data, adapter, self.budget)

    def check(self, model: nn.Module, data: Any, *, adapter: Adapter | None = None) -> None:
        """Before training, try the data's first batch, and raise what would stop a night later."""
        old = self._summary
        if isinstance(old, TextSummary):
            with eval_mode(model := uncompiled(model)):
                old.read(model, data, adapter, size=1)
        elif isinstance(old, ClassSummary | Inheritance | None):
            at = old.at if isinstance(old, Inheritance) else self.at
            with eval_mode(model := uncompiled(model)):
                inputs, labels = next(batches(data, adapter))
                check_model(
                    model, inputs, labels, at, old if isinstance(old, ClassSummary) else None
                )

    @property
    def summary(self) -> Summary:
        if self._summary is None:
            raise InputError("The memory is empty: call memory.observe(model, data) first.")
        return self._summary

    @property
    def counts(self) -> dict[int, int]:
        """How many samples of each class were observed."""
        return self._summary.counts if self._summary else {}

    @property
    def classes(self) -> list[int]:
        return list(self.counts)

    @property
    def nbytes(self) -> int:
        """The size of all the arrays kept."""
        return sum(array.nbytes for array in self.state()[0].values())

    @property
    def backbone_nbytes(self) -> int:
        """The part of `nbytes` that is a copy of a backbone being trained, outside the budget."""
        return sum(array.nbytes for array in with_prefix(self.state()[0], BACKBONE).values())

    def dream(self, per_class: int = 8, seed: int = 0) -> Any:
        """Draw dreams in the shape of the observed samples, with their labels, class by class."""
        return self.summary.dream(whole_number("per_class", per_class), seed)

    def state(self) -> tuple[dict[str, NDArray[Any]], dict[str, Any]]:
        """The memory as NumPy arrays and JSON-able fields, to embed in another file."""
        fields = {"version": FORMAT.version, "at": self.at, "budget": self.budget}
        if self._summary is None:
            return {}, fields
        arrays, own = self._summary.state()
        return dict(arrays), fields | {"kind": self._summary.kind} | own

    @classmethod
    def from_state(cls, arrays: Arrays, fields: Mapping[str, Any]) -> "Memory":
        """The memory that `state` described."""
        try:
            if fields["version"] not in range(1, FORMAT.version + 1):
                raise ValueError(f"a newer release wrote version {fields['version']}: upgrade")
            memory = cls(fields["at"], fields["budget"])
            if arrays or "entry" in fields:
                memory._summary = KINDS[fields.get("kind", "classes")].restored(
                    arrays, dict(fields)
                )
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

    def dreamer(self, seed: int = 0) -> Dreamer:
        """An endless source of flat dreams of each class, as tensors."""
        return self._of_classes().dreamer(seed)

    def forget(self, classes: int | Iterable[int]) -> None:
        """Drop these classes' statistics. The next night makes the model stop answering them.

        A class stays retired until it is observed again.
        """
        summary = self._of_classes()
        labels = [
            self._output(one) for one in (classes if isinstance(classes, Iterable) else [classes])
        ]
        self._summary = (
            summary.relabelled(dict.fromkeys(labels)) if {*self.classes} - {*labels} else None
        )

    def merge(self, label: int, into: int) -> None:
        """Make one class part of another, and retire it. The next night teaches the model so."""
        label, into = self._output(label), self._output(into)
        if label not in self.counts or label == into:
            raise InputError(f"Class {label} must be in the memory, and merge into another class.")
        self._summary = self._of_classes().relabelled({label: into})

    def _output(self, label: int) -> int:
        label = whole_number("A class", label, least=0)
        if label not in self.counts and label >= self._of_classes().outputs:
            raise InputError(f"There is no class {label}. The memory has {listed(self.classes)}.")
        return label

    def _of_classes(self) -> ClassSummary:
        if not isinstance(self.summary, ClassSummary):
            raise InputError("Only the memory of a classifier has classes.")
        return self.summary

    def __repr__(self) -> str:
        if isinstance(self._summary, TextSummary):
            return f"<Memory of a language model in {self.nbytes:,} bytes>"
        place = f" at {self.at!r}" if self.at else ""
        copy = (
            f", {size:,} of them a copy of the backbone" if (size := self.backbone_nbytes) else ""
        )
        return f"<Memory{place} of {len(self.counts)} classes in {self.nbytes:,} bytes{copy}>"
