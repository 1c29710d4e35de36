"""Running a causal language model in two halves, so that a batch's logits are never whole."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from slowwave.core.errors import InputError
from slowwave.core.matmul import fast_dtype
from slowwave.dreaming.text import Passage, Writer

TOKENS_AT_ONCE = 2048
LEAST_FILL = 0.75
"""Passages run together while this share of their batch is tokens, and not padding."""
SHARDS = "DTensor", "FlatParameter"


class Head(NamedTuple):
    """From hidden states to logits, and the tensor that takes each parameter's gradient."""

    logits: Callable[[Tensor], Tensor]
    leaves: dict[Tensor, Tensor]


class CausalModel:
    """A model's body, which gives hidden states, and its head, which turns them into logits."""

    def __init__(self, model: Any) -> None:
        if isinstance(model, nn.parallel.DistributedDataParallel):
            model = model.module
        self.module = model
        self.output_layer: Any = getattr(model, "get_output_embeddings", lambda: None)()
        if self.output_layer is None or model.config.is_encoder_decoder:
            raise _not_causal(model)
        _check_whole(model)
        self.device: torch.device = model.get_input_embeddings().weight.device
        # Autocast cannot mix the two kinds of half precision.
        is_half = any(p.dtype == torch.float16 for p in model.parameters())
        self.dtype = torch.float32 if is_half else fast_dtype(self.device)
        config = model.config.get_text_config()
        self.context: int = getattr(config, "max_position_embeddings", None) or 1 << 20
        self._is_writing = False
        self._probe()

    @property
    def embeddings(self) -> set[Tensor]:
        """The parameters of the table of tokens, and of the head."""
        return {*self.module.get_input_embeddings().parameters(), *self.output_layer.parameters()}

    @contextmanager
    def autocast(self) -> Iterator[None]:
        """Inside any outer autocast block, cast weights would outlive a change to them."""
        try:
            with torch.autocast(self.device.type, torch.bfloat16, self.dtype == torch.bfloat16):
                yield
        finally:
            if not self._is_writing:
                torch.clear_autocast_cache()

    def hidden(self, passages: Sequence[Passage]) -> Tensor:
        """The head's input at every counted position, passage by passage."""
        states: dict[int, Tensor] = {}
        with self.autocast():
            for group, tokens, counted in padded_batches(passages):
                hidden, _ = self.body(tokens, use_cache=False)
                rows = torch.split(hidden[counted], [len(passages[i].positions) for i in group])
                states.update(zip(group, rows, strict=True))
        return torch.cat([states[index] for index in range(len(passages))])

    def head(self) -> Head:
        """The head, for the weights as they are now."""
        trainable = [p for p in self.output_layer.parameters() if p.requires_grad]
        if not self._is_plain:
            return Head(self._own_head, {parameter: parameter for parameter in trainable})
        # A shift of all logits changes no probability. GPT-2's lie near -100, where bfloat16
        # moves in steps of a half, so they are centred.
        weight: Any = self.output_layer.weight
        centred = torch.empty_like(weight, dtype=self.dtype)
        mean = weight.detach()[:: max(1, len(weight) // 1024)].mean(0)
        for source, target in zip(
            weight.detach().split(512), torch.split(centred, 512), strict=True
        ):
            target.copy_(source - mean)
        centred.requires_grad_(weight.requires_grad)
        return Head(
            lambda hidden: nn.functional.linear(hidden.to(centred), centred),
            dict.fromkeys(trainable, centred),
        )

    @contextmanager
    def writer(self) -> Iterator[Writer]:
        """Reads one batch, token by token."""
        head = self.head()
        cache: dict[str, Any] = {}
        read = torch.empty(0, dtype=torch.long)

        def step(tokens: Tensor, going_on: Tensor | None) -> Tensor:
            nonlocal cache, read
            if going_on is not None:
                read = read[going_on]
                for kept in cache.values():
                    kept.reorder_cache(going_on.to(self.device))
            read = torch.cat([read, tokens], 1)
            # A model whose cache is of an unknown kind reads its rows from the start each time.
            with self.autocast():
                hidden, output = self.body(tokens if cache else read, use_cache=True, **cache)
            cache = {name: kept for name, kept in output.items() if hasattr(kept, "reorder_cache")}
            return head.logits(hidden[:, -1])

        # Autocast keeps the weights that it has cast for as long as an outer block is open.
        with torch.no_grad(), torch.autocast(self.device.type, enabled=False):
            try:
                self._is_writing = True
                yield step
            finally:
                self._is_writing = False
                torch.clear_autocast_cache()

    def body(self, tokens: Tensor, **options: Any) -> tuple[Tensor, Any]:
        """The model runs whole, with its hooks and adapters, but its head is given one position."""
        seen = []

        def divert(hidden: Tensor) -> Tensor:
            seen.append(hidden)
            return hidden[:1, :1].detach()

        with self._feeding_head(divert):
            output = self.module(input_ids=tokens.to(self.device), return_dict=True, **options)
        if len(seen) != 1:
            raise _not_causal(self.module)
        return seen[0], output

    def _own_head(self, hidden: Tensor) -> Tensor:
        """Whatever the model does from its head on, such as capping or scaling the logits."""
        token = torch.zeros(1, 1, dtype=torch.long, device=self.device)
        with self._feeding_head(lambda _: hidden[None]), self.autocast():
            logits: Tensor = self.module(input_ids=token, use_cache=False, return_dict=True).logits
        return logits[0].clone()

    @contextmanager
    def _feeding_head(self, change: Callable[[Tensor], Tensor]) -> Iterator[None]:
        with self.output_layer.register_forward_pre_hook(lambda _, inputs: change(inputs[0])):
            yield

    @torch.no_grad()
    def _probe(self) -> None:
        """See that the model is causal, and whether its logits are its head's plain output."""
        layer = self.output_layer
        hidden, _ = self.body(torch.tensor([[1, 2, 3], [1, 2, 4]]), use_cache=False)
        ahead, changed = (hidden[0] - hidden[1]).float().norm(dim=1)[1:]
        if ahead > 1e-3 * changed:
            raise _not_causal(self.module)
        # Large inputs show a soft cap.
        loud = 100 * hidden[0]
        logits = self._own_head(loud)
        self.vocabulary = logits.shape[1]
        with self.autocast():
            self._is_plain = (
                type(layer) is nn.Linear
                and layer.bias is None
                and torch.equal(logits.float(), layer(loud[None])[0].float().to(logits.device))
            )


def padded_batches(passages: Sequence[Passage]) -> Iterator[tuple[list[int], Tensor, Tensor]]:
    """The numbers of some passages, their tokens, and which positions count.

    Padding comes last, where no counted position can see it, so it needs no attention mask.
    """
    rows = [passage.tokens[: int(passage.positions[-1]) + 1] for passage in passages]
    for group in _alike_in_length([len(row) for row in rows]):
        tokens = pad_sequence([rows[index] for index in group], batch_first=True)
        counted = torch.zeros_like(tokens, dtype=torch.bool)
        for flags, index in zip(counted, group, strict=True):
            flags[passages[index].positions] = True
        yield group, tokens, counted


def _alike_in_length(lengths: list[int]) -> Iterator[list[int]]:
    group: list[int] = []
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        padded = (len(group) + 1) * lengths[group[0]] if group else 0
        filled = sum(lengths[i] for i in group) + lengths[index]
        if padded > TOKENS_AT_ONCE or filled < LEAST_FILL * padded:
            yield group
            group = []
        group.append(index)
    yield group


def _check_whole(model: Any) -> None:
    if any(type(p).__name__ in SHARDS or p.is_meta or not p.numel() for p in model.parameters()):
        raise InputError(
            "The model's weights are offloaded, or sharded by FSDP or DeepSpeed. Save it, and "
            "repair the saved model with `accelerate launch -m slowwave sleep`, or with "
            "`slowwave sleep --device auto`."
        )
    config = getattr(model, "active_peft_config", None)
    if getattr(config, "is_prompt_learning", False):
        raise InputError("Prompt tuning is not served: turn it off to have the base model back.")


def _not_causal(model: Any) -> InputError:
    return InputError(
        f"{type(model).__name__} is not a causal language model. "
        "Load one with transformers' AutoModelForCausalLM."
    )
