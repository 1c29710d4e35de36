"""The part of a model that lies above a memory's entry, as a function of flat dreams."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor, nn

from slowwave.core.errors import InputError
from slowwave.models.batches import Inputs
from slowwave.models.entry import Entry, tap
from slowwave.models.forward import call, layer_named, placement
from slowwave.models.tracing import Trace

BATCH_VALUES = 1 << 22
TOKENS_COST = 8
LARGEST_VALUE = 1e30


class Network:
    """Runs dreams through a model. Use it inside `eval_mode(model)`.

    Only the model's own `forward` knows the way from an inner layer to the scores. So the whole
    model runs, on a blank input, and a hook swaps the dreams in. The modules below merely hand
    back what they returned the first time, which makes a large backbone cost nothing.
    """

    def __init__(self, model: nn.Module, entry: Entry) -> None:
        entry.check_fresh(model)
        self.model, self.entry = model, entry
        self.features = int(torch.Size(entry.shape).numel())
        self.parameters = {
            name: parameter
            for name, parameter in model.named_parameters()
            if parameter.requires_grad and name not in entry.below
        }
        self._replies: dict[int, dict[nn.Module, Any]] = {}
        self._one_blank_serves = False
        probe = torch.linspace(0, 1, 2 * self.features).view(2, -1)
        try:
            scores = self(probe)
        except (RuntimeError, ValueError, IndexError, TypeError) as error:
            place = f"the input of layer {entry.at!r}" if entry.at else "inputs"
            raise InputError(
                f"The memory was made for {place} of shape {tuple(entry.shape)}, which this "
                f"model does not accept: {error}"
            ) from error
        self.outputs = scores.shape[1]
        self._one_blank_serves = True
        try:
            self._one_blank_serves = entry.at is not None and self(probe).equal(scores)
        except (RuntimeError, ValueError, IndexError):  # `forward` uses the size of its batch.
            self._one_blank_serves = False

    def __call__(self, dreams: Tensor) -> Tensor:
        shape = self.entry.shape
        dreams = dreams.reshape(len(dreams), *([-1, shape[1]] if self.entry.tokens else shape))
        if self.entry.at is None:
            return call(self.model, dict.fromkeys(self.entry.arguments, dreams))
        layer = layer_named(self.model, self.entry.at)
        dreams = dreams.to(placement(layer, self.model), copy=True)
        rows = 1 if self._one_blank_serves else len(dreams)
        if rows not in self._replies:
            self._replies[rows] = self._record(layer, rows)
        with ExitStack() as stack:
            for module, reply in self._replies[rows].items():
                stack.enter_context(patch.object(module, "forward", lambda *_, r=reply, **__: r))
            stack.enter_context(layer.register_forward_pre_hook(lambda _, a: (dreams, *a[1:])))
            return call(self.model, self.entry.blank_inputs(rows))

    @cached_property
    def trace(self) -> Trace:
        layer = layer_named(self.model, self.entry.at) if self.entry.at else None
        return Trace(self.model, self.entry.blank_inputs(2), layer)

    @cached_property
    def takes_fewer_tokens(self) -> bool:
        """A model with an attention mask of fixed size does not."""
        if not self.entry.tokens:
            return False
        try:
            self(torch.ones(2, self.entry.shape[0] - 1, self.entry.shape[1]))
        except (RuntimeError, ValueError, IndexError):
            return False
        return True

    def weights(self, layers: list[str]) -> list[nn.Parameter]:
        return [self.model.get_submodule(name).get_parameter("weight") for name in layers]

    def may_change(self, weight: nn.Parameter) -> bool:
        return any(weight is parameter for parameter in self.parameters.values())

    def batch_size(self, wanted: int) -> int:
        """`wanted`, or fewer if dreams are as large as photographs, or have many tokens."""
        share = wanted // TOKENS_COST if self.entry.tokens else wanted
        return max(16, min(share, BATCH_VALUES // self.features))

    def read(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        """Real samples as they reach the entry, in flat float32 rows, and their scores."""
        if self.entry.at is None:
            self.entry.check_shape(next(iter(inputs.values())))
        samples, scores = tap(self.model, inputs, self.entry.at)
        self.entry.check_shape(samples)
        rows = samples.reshape(len(samples), -1).to("cpu", torch.float32)
        if not rows.abs().max() < LARGEST_VALUE:
            place = f" where it reaches layer {self.entry.at!r}" if self.entry.at else ""
            raise InputError(
                f"The data has a NaN, an infinity or a value beyond {LARGEST_VALUE:g}{place}. "
                "Fill in or drop such values."
            )
        if not scores.amax(1).isfinite().all():
            raise InputError("The model's scores have a NaN or an infinity. Did training diverge?")
        return rows, scores

    def predict(self, dreams: Tensor) -> Tensor:
        """The class with the highest score for each dream, or -1 where a score is NaN."""
        best = [self(rows).max(1) for rows in torch.split(dreams, self.batch_size(512))]
        return torch.cat([labels.masked_fill(scores.isnan(), -1) for scores, labels in best]).cpu()

    @torch.no_grad()
    def _record(self, layer: nn.Module, rows: int) -> dict[nn.Module, Any]:
        """The output of each outermost module that runs once, before `layer`."""
        outputs: dict[nn.Module, list[Any]] = defaultdict(list)
        earlier: list[nn.Module] = []
        with ExitStack() as stack:
            for module in set(_beside(self.model, layer)):
                hook = module.register_forward_hook(lambda m, _, out: outputs[m].append(out))
                stack.enter_context(hook)
            stack.enter_context(layer.register_forward_pre_hook(lambda *_: earlier.extend(outputs)))
            call(self.model, self.entry.blank_inputs(rows))
        return {module: outputs[module][0] for module in earlier if len(outputs[module]) == 1}


def _beside(module: nn.Module, layer: nn.Module) -> Iterator[nn.Module]:
    """The largest callable parts of `module` that do not contain `layer`."""
    for child in module.children():
        if child is layer:
            continue
        if isinstance(child, nn.ModuleList | nn.ModuleDict) or layer in child.modules():
            yield from _beside(child, layer)
        else:
            yield child
