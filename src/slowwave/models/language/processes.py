"""Sharing a night among the processes that Accelerate launched, each with a copy of the model."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor

from slowwave.models.language.loss import known

T = TypeVar("T")


class Processes:
    """With an `Accelerator` or a `PartialState`, all of its processes. Without, this one alone."""

    def __init__(self, accelerator: Any = None) -> None:
        self.rank: int = 0 if accelerator is None else accelerator.process_index
        self.count: int = 1 if accelerator is None else accelerator.num_processes

    def gathered(self, own: list[T]) -> list[T]:
        """Every process's items, in the order of their ranks."""
        if self.count == 1:
            return own
        from accelerate.utils import gather_object

        return list(gather_object(own))

    def wait(self) -> None:
        self.gathered([])

    def first(self, find: Callable[[], T]) -> T:
        """What the first process finds, in all of them."""
        return self.gathered([] if self.rank else [find()])[0]

    def copy_first(self, weights: Iterable[Tensor]) -> None:
        """Devices round differently, so copies that did the same work may differ."""
        self._send(weights, 0)

    def own(self, weights: Sequence[Tensor]) -> list[Tensor]:
        """This process's shard of the weights, which is about as large as any other's."""
        return self._shards(weights)[self.rank]

    def exchange(self, weights: Sequence[Tensor]) -> None:
        """Each process sends its shard to the others."""
        for rank, shard in enumerate(self._shards(weights)):
            self._send(shard, rank)

    def mean(self, loss: Tensor, parameters: Sequence[Tensor]) -> Tensor:
        """The same loss, with the mean of all processes' gradients."""
        if self.count == 1:
            return loss
        from accelerate.utils import reduce

        grads = list(torch.autograd.grad(loss, parameters, materialize_grads=True))
        for index, grad in enumerate(grads):
            grads[index] = reduce(grad.contiguous(), "sum").div_(self.count)
        return known(loss.detach(), grads, parameters)

    def _shards(self, weights: Sequence[Tensor]) -> list[list[Tensor]]:
        by_size = sorted(weights, key=Tensor.numel)
        return [by_size[rank :: self.count] for rank in range(self.count)]

    def _send(self, weights: Iterable[Tensor], rank: int) -> None:
        if self.count > 1:
            from accelerate.utils import broadcast

            broadcast([weight.data for weight in weights], from_process=rank)
