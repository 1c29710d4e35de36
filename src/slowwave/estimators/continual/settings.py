"""The settings of a continual classifier's lessons."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from slowwave.core.checks import number, whole_number
from slowwave.core.errors import InputError


@dataclass(frozen=True)
class Hyperparameters:
    """The parameters of `ContinualClassifier`, which documents them."""

    hidden_layer_sizes: Sequence[int] = (256, 128)
    epochs: int | None = None
    learning_rate: float = 0.005
    alpha: float = 2.0
    memory_budget: int | None = None

    def __post_init__(self) -> None:
        sizes = self.hidden_layer_sizes
        if not isinstance(sizes, Sequence):
            raise InputError(f"hidden_layer_sizes must be like (256, 128), not {sizes!r}.")
        for size in sizes:
            whole_number("Each of hidden_layer_sizes", size)
        for name in ("epochs", "memory_budget"):
            if (value := getattr(self, name)) is not None:
                whole_number(name, value)
        number("learning_rate", self.learning_rate, above=0)
        number("alpha", self.alpha, least=0)

    def check_continues(self, earlier: dict[str, Any]) -> None:
        for name in ("hidden_layer_sizes", "memory_budget"):
            if self.plain()[name] != earlier[name]:
                raise InputError(f"The first lesson settled {name}. Call fit to start afresh.")

    def plain(self) -> dict[str, Any]:
        """For JSON, which takes none of the NumPy numbers that a search over settings gives."""
        return {name: np.asarray(value).tolist() for name, value in asdict(self).items()}
