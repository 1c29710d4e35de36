"""What a classifier's dreams are drawn from."""

from collections.abc import Mapping
from typing import Protocol, Self, TypeVar

from torch import Generator, Tensor

from slowwave.dreaming.gaussian.mixture import Mixture
from slowwave.dreaming.gaussian.sampler import Dreamer

Source = TypeVar("Source", covariant=True)


class DreamSource(Protocol):
    """Stands in for data that is gone. It never changes: an update gives a new source."""

    @property
    def mixtures(self) -> Mapping[int, Mixture]:
        """One for each class."""

    def relabelled(self, labels: Mapping[int, int]) -> Self:
        """The classes that are keys of `labels`, under its values."""

    def updater(self, budget: int | None, reserved: int) -> "Updater[Self]":
        """Begin to take in more data. `reserved` bytes of the budget are spent elsewhere."""

    def sampler(self, generator: Generator) -> Dreamer:
        """What draws the dreams, with this generator as its only randomness."""

    def state(self) -> dict[str, Tensor]:
        """All that is kept."""


class Updater(Protocol[Source]):
    def add(self, rows: Tensor, labels: Tensor) -> None: ...

    def finish(self) -> Source: ...
