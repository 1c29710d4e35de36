"""The part of a model that lies above a memory's layer, as a function of flat dreams."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from slowwave.core.errors import InputError
from slowwave.core.matmul import FastProducts
from slowwave.dreaming.token_sets import GIST_TOKENS
from slowwave.models.batches import Inputs
from slowwave.models.forward import call, layer_named, placement
from slowwave.models.split_point import SplitPoint, tap
from slowwave.models.tracing import Trace
from slowwave.models.validation import check_scores, check_shape, check_values, differ

BATCH_VALUES = 1 << 22
MOST_TOKEN_SETS = 64
WIDEST_WHOLE_TOKENS = 4096
"""Up to so many numbers a sample, a memory can afford to keep each token in its place."""


class Split:
    """Runs dreams through a model. Use it inside `eval_mode(model)`.

    Only the model's own `forward` knows the way from an inner layer to the scores. So the whole
    model runs, on a blank input, and a hook swaps the dreams in. The modules below merely hand
    back what they returned the first time, which makes a large backbone cost nothing.
    """

    def __init__(self, model: nn.Module, point: SplitPoint) -> None:
        self.model, self.point = model, point
        self.features = int(torch.Size(point.shape).numel())
        self.parameters = {
            name: parameter
            for name, parameter in model.named_parameters()
            if parameter.requires_grad and name not in point.below
        }
        self._replies: dict[int, dict[nn.Module, Any]] = {}
        self._one_blank_serves = False
        self.probe = probe = torch.linspace(0, 1, 2 * self.features).view(2, -1)
        try:
            scores = self(probe)
        except (RuntimeError, ValueError, IndexError, TypeError) as error:
            place = f"the input of layer {point.at!r}" if point.at else "inputs"
            raise InputError(
                f"The memory was made for {place} of shape {tuple(point.shape)}, which this "
                f"model does not accept: {error}"
            ) from error
        self.outputs = max(2, scores.shape[1])  # A lone logit decides between two classes.
        self._one_blank_serves = True
        try:
            self._one_blank_serves = point.at is not None and self(probe).equal(scores)
        except (RuntimeError, ValueError, IndexError):  # `forward` uses the size of its batch.
            self._one_blank_serves = False

    def __call__(self, dreams: Tensor, mode: FastProducts | None = None) -> Tensor:
        shape = self.point.shape
        dreams = dreams.reshape(len(dreams), *([-1, shape[1]] if self.point.tokens else shape))
        if self.point.at is None:
            return call(self.model, dict.fromkeys(self.point.arguments, dreams), mode)
        layer = layer_named(self.model, self.point.at)
        dreams = dreams.to(placement(layer, self.model), copy=True)
        rows = 1 if self._one_blank_serves else len(dreams)
        if rows not in self._replies:
            self._replies[rows] = self._record(layer, rows)
        with ExitStack() as stack:
            for module, reply in self._replies[rows].items():
                stack.enter_context(_answering(module, reply))
            stack.enter_context(layer.register_forward_pre_hook(lambda _, a: (dreams, *a[1:])))
            if self.point.picked:  # The blank input has one token.
                stack.enter_context(layer.register_forward_hook(lambda *seen: seen[2][:, None]))
            return call(self.model, self.point.blank_inputs(rows), mode)

    @cached_property
    def trace(self) -> Trace:
        layer = layer_named(self.model, self.point.at) if self.point.at else None
        return Trace(self.model, self.point.blank_inputs(2), layer)

    @cached_property
    def takes_fewer_tokens(self) -> bool:
        """A model with an attention mask of fixed size does not."""
        if not self.point.tokens:
            return False
        try:
            self(torch.ones(2, self.point.shape[0] - 1, self.point.shape[1]))
        except (RuntimeError, ValueError, IndexError):
            return False
        return True

    def takes_a_set_of_tokens(self, samples: Tensor) -> bool:
        """Whether the scores depend on what is in each row of a sample, and not on their order."""
        shape = self.point.shape
        if len(shape) != 2 or shape[0] <= GIST_TOKENS or self.features <= WIDEST_WHOLE_TOKENS:
            return False
        generator = torch.Generator().manual_seed(0)
        samples = samples.view(-1, *shape)
        # With noise, even a sample whose rows are all alike has an order.
        samples = samples + samples.std() / 2 * torch.randn(samples.shape, generator=generator)
        order = [0, *(1 + torch.randperm(shape[0] - 1, generator=generator)).tolist()]
        scores = self(samples)
        return differ(self(samples.flip(2)), scores) and not differ(self(samples[:, order]), scores)

    @property
    def left_out(self) -> dict[str, str]:
        """The layers that no stage may change, each with the reason."""
        below, under = set(self.point.below), f"below {self.point.at!r}"
        return {
            layer_of(name): under if name in below else "frozen"
            for name, _ in self.model.named_parameters()
            if name not in self.parameters
        }

    def weights(self, layers: list[str]) -> list[nn.Parameter]:
        return [self.model.get_submodule(name).get_parameter("weight") for name in layers]

    def may_change(self, weight: Tensor) -> bool:
        return any(weight is parameter for parameter in self.parameters.values())

    def batch_size(self, wanted: int) -> int:
        """`wanted`, or fewer if dreams are as large as photographs, or have many tokens."""
        most = MOST_TOKEN_SETS if self.point.tokens else wanted
        return max(16, min(wanted, most, BATCH_VALUES // self.features))

    def read(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        """Real samples as they reach the layer, in flat float32 rows, and their scores."""
        if self.point.at is None:
            self._flat(next(iter(inputs.values())))
        samples, scores = tap(self.model, inputs, self.point.at, self.point.picked)
        rows = self._flat(samples)
        check_scores(scores)
        return rows, scores

    def rows(self, inputs: Inputs) -> Tensor:
        """The rows of `read`. The model need not run for its own input."""
        whole = self.point.at is None and len(inputs) == 1
        return self._flat(*inputs.values()) if whole else self.read(inputs)[0]

    def _flat(self, samples: Tensor) -> Tensor:
        check_shape(samples, self.point.shape, self.point.at)
        rows = samples.reshape(len(samples), -1).to("cpu", torch.float32)
        check_values(rows, self.point.at)
        return rows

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
            call(self.model, self.point.blank_inputs(rows))
        return {module: outputs[module][0] for module in earlier if len(outputs[module]) == 1}


def layer_of(parameter: str) -> str:
    return parameter.rpartition(".")[0]


@contextmanager
def _answering(module: nn.Module, reply: Any) -> Iterator[None]:
    """In the block, the module returns `reply` and computes nothing."""
    own = vars(module).get("forward")  # Accelerate's hooks, for one, put theirs here.
    vars(module)["forward"] = lambda *_, **__: reply
    try:
        yield
    finally:
        del vars(module)["forward"]
        if own:
            vars(module)["forward"] = own


def _beside(module: nn.Module, layer: nn.Module) -> Iterator[nn.Module]:
    """The largest callable parts of `module` that do not contain `layer`."""
    for child in module.children():
        if child is layer:
            continue
        if isinstance(child, nn.ModuleList | nn.ModuleDict) or layer in child.modules():
            yield from _beside(child, layer)
        else:
            yield child
