"""What dreams are drawn from."""

from typing import Any, Protocol, Self, TypeVar

from torch import Generator, Tensor

Source = TypeVar("Source", covariant=True)


class DreamSource(Protocol):
    """Stands in for data that is gone. It never changes: an update gives a new source."""

    def updater(self, budget: int | None, reserved: int) -> "Updater[Self]":
        """Begin to take in more data. `reserved` bytes of the budget are spent elsewhere."""

    def sampler(self, generator: Generator) -> Any:
        """What draws the dreams, with this generator as its only randomness."""

    def state(self) -> dict[str, Tensor]:
        """All that is kept."""


class Updater(Protocol[Source]):
    def add(self, rows: Tensor, labels: Tensor) -> None: ...

    def finish(self) -> Source: ...
