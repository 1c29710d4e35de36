"""A base model's weights, matched by name to those of a model that was fine-tuned from it."""

import hashlib
import re
import statistics
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from slowwave.core.errors import InputError, listed

WRAPPERS = re.compile(
    r"^(module\.|_orig_mod\.|base_model\.model\.)+"
    r"|(?<=\.)(base_layer|token_adapter|modules_to_save\.[^.]+)\."
)
LORA_INPUT = re.compile(r"\.lora_(embedding_)?A\.")
LORA_OUTPUT = re.compile(r"\.lora_(embedding_)?B\.")
DORA_LENGTHS = ".lora_magnitude_vector."
USUAL_CHANGE = 1e-3
LEAST_LIKENESS = 0.5
"""The cosine between two sets of weights. Fine-tunes are near 1, and other runs near 0."""
SAMPLED_WEIGHTS = 1 << 16


def plain_name(name: str) -> str:
    """A parameter's name without what PEFT, `compile` or DDP put into it.

    >>> plain_name("base_model.model.h.0.attn.base_layer.weight")
    'h.0.attn.weight'
    """
    return WRAPPERS.sub("", name)


def weights_of(model: nn.Module) -> dict[str, Tensor]:
    """The parameters that training can change, or all if it can change none. Nothing is copied."""
    named = dict(model.named_parameters())
    trainable = {name: weight for name, weight in named.items() if weight.requires_grad}
    return {plain_name(name): weight.detach() for name, weight in (trainable or named).items()}


def fingerprint(model: nn.Module) -> bytes:
    """A digest of a sample of each weight, which any training changes."""
    digest = hashlib.sha256()
    for weight in model.parameters():
        values = weight.detach().flatten()
        digest.update(values[:: 1 + len(values) // SAMPLED_WEIGHTS].float().cpu().numpy().tobytes())
    return digest.digest()


class Origins:
    """Where each of a model's trainable parameters was before the fine-tune.

    Rows for added tokens have no origin, and count as unchanged. A LoRA adapter that the base
    lacks, or has untrained, starts from a zero in its first factor, which is the base model. A head
    that was untied from the table of tokens starts from that table.
    """

    def __init__(self, model: Any, base: Mapping[str, Tensor], vocabulary: int) -> None:
        self._base: dict[Tensor, Tensor] = {}
        known, base = set(), _without_blank_adapters(base)
        for name, weight in model.named_parameters(remove_duplicate=False):
            if (origin := base.get(plain_name(name))) is not None:
                grown = len(origin.shape) > 0 and len(origin) == vocabulary
                if origin.shape[grown:] != weight.shape[grown:]:
                    raise unrelated(
                        f"{plain_name(name)} has the shape {tuple(weight.shape)}, and the "
                        f"base's has {tuple(origin.shape)}"
                    )
                self._base[weight] = origin
                known.add(plain_name(name))
            elif LORA_INPUT.search(name):
                self._base[weight] = torch.zeros((), dtype=weight.dtype).expand(weight.shape)
            elif DORA_LENGTHS in name:
                layer = model.get_submodule(name.partition(DORA_LENGTHS)[0]).base_layer
                inputs = int(isinstance(layer, nn.Linear))
                self._base[weight] = layer.weight.detach().to(weight).norm(dim=inputs)
        # An adapter may since have been merged into its layers.
        if lacking := [name for name in base if name not in known and ".lora_" not in name]:
            raise unrelated(f"it has no {listed(lacking[:3])}")
        self._check_likeness(model)
        self._add_untied_head(model)

    def __contains__(self, weight: Tensor) -> bool:
        return weight in self._base

    def of(self, weight: Tensor) -> Tensor:
        """On the weight's device, in its type and shape. It may be the memory's own: only read."""
        origin = self._base[weight].to(weight)
        if origin.shape == weight.shape:
            return origin
        return torch.cat([origin[: len(weight)], weight.detach()[len(origin) :]])

    def changes(self, weights: Mapping[str, Tensor]) -> dict[str, float]:
        """The root mean square of each one's change. Where that is unknown, the others' median."""
        sizes = {}
        for name, weight in weights.items():
            if weight in self:
                sizes[name] = _size(torch.sub(*self._samples(weight)))
            elif LORA_OUTPUT.search(name):
                sizes[name] = _size(weight.detach())
        usual = statistics.median(sizes.values()) if sizes else USUAL_CHANGE
        return {name: sizes.get(name, usual) for name in weights}

    def has_changed(self, weight: Tensor) -> bool:
        return weight not in self or not torch.equal(weight, self.of(weight))

    @contextmanager
    def restored(self, weights: list[nn.Parameter]) -> Iterator[None]:
        """Within the block, these parameters are at their origins."""
        own = {weight: weight.data for weight in weights if weight in self}
        try:
            for weight in own:
                weight.data = self.of(weight).contiguous()
            yield
        finally:
            for weight, data in own.items():
                weight.data = data

    def _samples(self, weight: Tensor) -> tuple[Tensor, Tensor]:
        now, then = (w if w.ndim else w[None] for w in (weight.detach(), self._base[weight]))
        rows = slice(0, min(len(now), len(then)), max(1, then.numel() // SAMPLED_WEIGHTS))
        return now[rows].float().cpu().flatten(), then[rows].float().cpu().flatten()

    def _likeness(self, weight: Tensor) -> Tensor:
        return torch.cosine_similarity(*self._samples(weight), dim=0)

    def _add_untied_head(self, model: Any) -> None:
        """A memory names tied weights once, so only their likeness shows that they were tied."""
        table, head = model.get_input_embeddings().weight, model.get_output_embeddings().weight
        if table in self and head not in self and head.shape == table.shape:
            self._base[head] = self._base[table]
            if self._likeness(head) < LEAST_LIKENESS:
                del self._base[head]

    def _check_likeness(self, model: nn.Module) -> None:
        likenesses = [
            self._likeness(weight)
            for name, weight in model.named_parameters()
            if weight in self and weight.ndim > 1 and ".lora_" not in name
        ]
        if likenesses and (likeness := torch.stack(likenesses).median()) < LEAST_LIKENESS:
            raise unrelated(f"its weights are unlike the base's (their cosine is {likeness:.2f})")


def _without_blank_adapters(base: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Downscaling needs the whole change in the first factor, which sees the layer's inputs."""
    blank = {name for name, weight in base.items() if ".lora_B." in name and not weight.any()}
    return {n: w for n, w in base.items() if n.replace(".lora_A.", ".lora_B.") not in blank}


def _size(values: Tensor) -> float:
    return float(values.float().square().mean().sqrt())


def unrelated(cause: str) -> InputError:
    return InputError(f"The model was not fine-tuned from this base: {cause}.")
