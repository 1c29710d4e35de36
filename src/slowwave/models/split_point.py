"""The place where a model is observed, and where dreams go in later: its input or a layer's."""

import hashlib
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from slowwave.core.errors import InputError
from slowwave.models.backbone import Weights, named_tensors
from slowwave.models.batches import Inputs
from slowwave.models.forward import call, layer_named, takes_tokens
from slowwave.models.tracing import Trace
from slowwave.models.validation import AT_HINT


@dataclass(frozen=True)
class SplitPoint:
    """What a memory knows about the model that it was made for.

    Attributes:
        at: The layer whose input is remembered, or None for the model's input.
        shape: That of one remembered sample.
        arguments: The shape and dtype of one sample in each of the model's arguments.
        below: The parameters and buffers that the input of `at` depends on.
        digest: Their SHA-256, which tells when the statistics have gone stale.
        tokens: Whether a sample is a set of tokens, remembered by its gist and details.
        picked: Whether the layer scores every token, and the model picks one token's scores, as a
            decoder with a classification head does. Then that token alone is remembered.
    """

    at: str | None
    shape: list[int]
    arguments: dict[str, tuple[list[int], str]]
    below: list[str]
    digest: str
    tokens: bool = False
    picked: bool = False

    @classmethod
    def of(cls, model: nn.Module, inputs: Inputs, at: str | None) -> "SplitPoint":
        try:
            picked = picks_a_token(model, inputs, at)
            samples, _ = tap(model, inputs, at, picked)
        except (RuntimeError, TypeError) as error:
            shapes = ", ".join(str(tuple(x.shape[1:])) for x in inputs.values())
            raise InputError(f"The model fails on samples of shape {shapes}: {error}") from error
        arguments = {
            name: (list((x[:, :1] if picked else x).shape[1:]), str(x.dtype).removeprefix("torch."))
            for name, x in inputs.items()
        }
        below = Trace(model, inputs, layer_named(model, at)).below if at else []
        return cls(
            at, list(samples.shape[1:]), arguments, below, _digest(model, below), picked=picked
        )

    def blank_inputs(self, rows: int) -> Inputs:
        """Inputs that only carry a forward pass as far as `at`. Ones are valid tokens and masks."""
        return {
            name: torch.ones(rows, *shape, dtype=getattr(torch, dtype))
            for name, (shape, dtype) in self.arguments.items()
        }

    def digest_in(self, model: nn.Module, replaced: Weights | None = None) -> str:
        """The digest of this model's tensors below the layer, with some of them replaced."""
        return _digest(model, self.below, replaced)

    def check_fresh(self, model: nn.Module, replaced: Weights | None = None) -> None:
        """Refuse a model whose backbone, with these tensors replaced, is not the one observed."""
        if self.at is None:
            return
        layer_named(model, self.at)
        if self.digest_in(model, replaced) == self.digest:
            return
        raise InputError(
            f"The layers below {self.at!r} have changed since the memory last observed them, so "
            "its statistics are stale. After training, call observe before sleep. A memory follows "
            "only layers that were trainable when it last observed them, and only if its own layer "
            "takes a vector: keep the others frozen, with any BatchNorm among them in eval mode."
        )


def picks_a_token(model: nn.Module, inputs: Inputs, at: str | None) -> bool:
    if not (at and takes_tokens(model, inputs) and isinstance(layer_named(model, at), nn.Linear)):
        return False
    samples, scores = tap(model, inputs, at)
    try:
        return samples.ndim == 3 and _picked(model, inputs, at)[1].equal(scores)
    except (IndexError, RuntimeError):
        return False


def _picked(model: nn.Module, inputs: Inputs, at: str) -> tuple[Tensor, Tensor]:
    """The layer answers each token with its position, so the scores tell which one is picked."""
    outputs: list[Tensor] = []

    def positions(_: nn.Module, __: Any, output: Tensor) -> Tensor:
        outputs.append(output)
        return (
            torch.arange(output.shape[1], device=output.device).float()[:, None].expand_as(output)
        )

    with layer_named(model, at).register_forward_hook(positions):
        samples, places = tap(model, inputs, at)
    picks = torch.arange(len(samples)), places[:, 0].long().cpu()
    return samples[picks], outputs[0][picks]


def tap(
    model: nn.Module, inputs: Inputs, at: str | None, picked: bool = False
) -> tuple[Tensor, Tensor]:
    """Run the model, and return what there is to remember and the model's scores."""
    if at and picked:
        return _picked(model, inputs, at)
    if at is None:
        if takes_tokens(model, inputs) or len(inputs) != 1:
            raise InputError(
                f"Integer tokens, or several inputs at once, cannot be dreamt. {AT_HINT}"
            )
        return next(iter(inputs.values())), call(model, inputs)

    seen: list[Any] = []

    def keep(_: nn.Module, args: tuple[Any, ...]) -> None:
        seen.append(args[0].clone() if args and isinstance(args[0], Tensor) else None)

    with layer_named(model, at).register_forward_pre_hook(keep):
        scores = call(model, inputs)
    if len(seen) != 1:
        raise InputError(f"Layer {at!r} ran {len(seen)} times in one pass, not once. {AT_HINT}")
    if seen[0] is None or not seen[0].is_floating_point() or seen[0].shape[:1] != scores.shape[:1]:
        raise InputError(f"Layer {at!r} does not take a batch of real numbers first. {AT_HINT}")
    return seen[0], scores


def _digest(model: nn.Module, names: list[str], replaced: Weights | None = None) -> str:
    stored = named_tensors(model)
    stored |= {
        n: x for n, x in (replaced or {}).items() if n in stored and x.shape == stored[n].shape
    }
    digest = hashlib.sha256()
    for name in names:
        if name in stored:
            digest.update(stored[name].detach().to("cpu", torch.float32).contiguous().numpy().data)
    return digest.hexdigest()
