"""The settings of a continual classifier's lessons."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from slowwave.core.checks import whole_number
from slowwave.core.errors import InputError


@dataclass(frozen=True)
class Settings:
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
        if not 0 < self.learning_rate < math.inf:
            raise InputError(f"learning_rate must be positive, not {self.learning_rate!r}.")
        if not 0 <= self.alpha < math.inf:
            raise InputError(f"alpha must be zero or more, not {self.alpha!r}.")

    def check_continues(self, earlier: dict[str, Any]) -> None:
        for name in ("hidden_layer_sizes", "memory_budget"):
            if self.plain()[name] != earlier[name]:
                raise InputError(f"The first lesson settled {name}. Call fit to start afresh.")

    def plain(self) -> dict[str, Any]:
        """For JSON, which takes none of the NumPy numbers that a search over settings gives."""
        return {name: np.asarray(value).tolist() for name, value in asdict(self).items()}
