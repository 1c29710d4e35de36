"""Calling a user's model, and leaving no trace of it."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import chain
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from slowwave.core.errors import InputError, unknown
from slowwave.core.matmul import FastProducts
from slowwave.models.batches import Inputs


@contextmanager
def eval_mode(model: nn.Module) -> Iterator[None]:
    """Evaluation mode without gradients; modes and the global random state come back after."""
    if not isinstance(model, nn.Module):
        raise InputError(f"The model must be a torch.nn.Module, not {type(model).__name__}.")
    modes = [(module, module.training) for module in model.modules()]
    dropouts = {layer: layer.dropout for layer, _ in modes if isinstance(layer, nn.RNNBase)}
    device = placement(model).device
    accelerators = [] if device.type == "cpu" else [device]
    try:
        with (
            torch.random.fork_rng(accelerators, device_type=device.type),
            torch.inference_mode(False),
            torch.no_grad(),
            _eager(),
            torch.autocast("cpu", enabled=False),
            torch.autocast(device.type, enabled=False),
        ):
            model.eval()
            # cuDNN takes no gradient through a recurrent layer in evaluation mode.
            for layer in dropouts:
                layer.training, layer.dropout = True, 0.0
            yield
    finally:
        for module, training in modes:
            module.training = training
        for layer, dropout in dropouts.items():
            layer.dropout = dropout


def uncompiled(model: nn.Module) -> nn.Module:
    """The module that `torch.compile` wrapped, which has the same parameters."""
    return getattr(model, "_orig_mod", model)


def _eager() -> AbstractContextManager[Any]:
    """Compiled code skips hooks, and would be compiled again for each size of batch."""
    # Nothing is compiled unless the compiler was imported, which takes seconds.
    stance = "torch._dynamo" in sys.modules and getattr(torch.compiler, "set_stance", None)
    return stance("force_eager") if stance else nullcontext()


def placement(*modules: nn.Module) -> Tensor:
    """An empty tensor with the device and dtype of the first weights in these modules."""
    weights = chain.from_iterable(module.parameters() for module in modules)
    return next((w for w in weights if w.is_floating_point()), torch.empty(0)).new_empty(0)


def writes_text(model: nn.Module) -> bool:
    """Whether this is a generative model of transformers."""
    return bool(getattr(model, "can_generate", bool)())


def takes_tokens(model: nn.Module, inputs: Inputs) -> bool:
    """Whether integers in `inputs` are indices to look up, and not measurements."""
    has_integers = not all(values.is_floating_point() for values in inputs.values())
    return has_integers and (
        len(inputs) > 1
        or any(isinstance(module, nn.Embedding | nn.EmbeddingBag) for module in model.modules())
    )


def call(model: nn.Module, inputs: Inputs, mode: TorchFunctionMode | None = None) -> Tensor:
    """The model's score for each sample and class, with the inputs moved to where it lives."""
    like, tokens = placement(model), takes_tokens(model, inputs)
    moved = {
        name: x.to(like.device) if tokens and not x.is_floating_point() else x.to(like, copy=True)
        for name, x in inputs.items()
    }
    positional = [moved.pop(name) for name in inputs if name.isdigit()]
    # A `forward` that casts its weights, as Accelerate's does, would keep using their first values.
    torch.clear_autocast_cache()
    with mode or FastProducts():
        return _scores(model(*positional, **moved))


def layer_named(model: nn.Module, name: str) -> nn.Module:
    layers: dict[str, nn.Module] = dict(model.named_modules(remove_duplicate=False))
    if name not in layers:
        raise unknown("layer", name, [known for known in layers if known][-30:])
    return layers[name]


class Snapshot:
    """A copy of some weights, to go back to. As a context, it goes back after any error."""

    def __init__(self, tensors: Iterable[Tensor]) -> None:
        self._pairs = [(tensor, tensor.detach().to("cpu", copy=True)) for tensor in tensors]

    @torch.no_grad()
    def restore(self) -> None:
        for tensor, copy in self._pairs:
            tensor.copy_(copy)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if error:
            self.restore()


def _scores(output: Any) -> Tensor:
    if isinstance(output, Mapping):
        output = output.get("logits", output)
    elif hasattr(output, "logits"):
        output = output.logits
    elif isinstance(output, tuple | list):
        output = output[0]
    if isinstance(output, Tensor) and output.ndim < 2:  # a lone logit, squeezed
        output = output.reshape(-1, 1)
    if not isinstance(output, Tensor) or output.ndim != 2:
        found = f"shape {tuple(output.shape)}" if isinstance(output, Tensor) else type(output)
        raise InputError(
            f"The model must return one score for each sample and class, or an object with "
            f"such .logits, but it returned {found}."
        )
    return output
