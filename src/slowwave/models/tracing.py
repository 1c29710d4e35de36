"""Watching one forward pass, to learn how a model is wired."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import chain
from typing import Any

from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from slowwave.models.batches import Inputs
from slowwave.models.forward import call

MIXING = ("linear", "conv", "matmul", "mm", "einsum", "attention", "transpose", "permute")
"""Operations with these words in their names break a chain even when they keep its shape."""


class Trace(TorchFunctionMode):
    """The wiring of a model, whatever code its `forward` holds.

    Attributes:
        below: The parameters and buffers that were used before the layer `layer` was called.
        linears: The `Linear` layers that ran from there on, in order.
        chains: Runs of those in which each feeds the next, unit for unit, through nothing but
            activations, dropout and normalisation. The last layer counts even when alone.
    """

    def __init__(self, model: nn.Module, inputs: Inputs, layer: nn.Module | None = None) -> None:
        super().__init__()
        self.below: list[str] = []
        self.linears: list[str] = []
        self._runs: list[list[str]] = []
        self._entered = layer is None
        self._sources: dict[int, tuple[str, Tensor]] = {}
        stored = chain(model.named_parameters(), model.named_buffers())
        self._stored = {id(tensor): name for name, tensor in stored}
        with ExitStack() as hooks:
            for name, module in model.named_modules():
                if isinstance(module, nn.Linear) and isinstance(module.weight, nn.Parameter):
                    hooks.enter_context(module.register_forward_hook(partial(self._link, name)))
            if layer is not None:
                hooks.enter_context(layer.register_forward_pre_hook(self._enter))
            call(model, inputs, self)
        self._sources.clear()
        self.chains = [run for run in self._runs if len(run) > 1 or run[0] == self.linears[-1]]

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        operands = list(_tensors([args, list((kwargs or {}).values())]))
        if not self._entered:
            if any(True for _ in _tensors(result)):  # Reading a weight's dtype does not use it.
                used = (self._stored.get(id(operand)) for operand in operands)
                self.below += [name for name in used if name and name not in self.below]
        elif isinstance(result, Tensor):
            self._pass_on(func.__name__, operands, result)
        return result

    def _enter(self, *_: Any) -> None:
        self._entered = True

    def _source(self, tensor: Tensor) -> str | None:
        return self._sources.get(id(tensor), (None,))[0]

    def _link(self, name: str, _: nn.Module, args: tuple[Tensor, ...], result: Tensor) -> None:
        self._sources.pop(id(result), None)
        if not (self._entered and args) or name in self.linears:
            return
        self.linears.append(name)
        run = next((run for run in self._runs if run[-1] == self._source(args[0])), None)
        if run:
            run.append(name)
        else:
            self._runs.append([name])
        self._sources[id(result)] = name, result  # Holding the tensor keeps its id from reuse.

    def _pass_on(self, operation: str, operands: list[Tensor], result: Tensor) -> None:
        flowing = [operand for operand in operands if id(operand) not in self._stored]
        sources = {self._source(operand) for operand in flowing}
        source = sources.pop() if len(sources) == 1 else None
        self._sources.pop(id(result), None)
        if source is None or any(word in operation for word in MIXING):
            return
        if result.shape == flowing[0].shape:
            self._sources[id(result)] = source, result


def _tensors(values: Any) -> Iterator[Tensor]:
    if isinstance(values, Tensor):
        yield values
    elif isinstance(values, tuple | list):
        for value in values:
            yield from _tensors(value)
