"""A model's divergence from stored teachers, a few hundred positions at a time."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from slowwave.dreaming.teacher import Teacher
from slowwave.dreaming.text import Passage
from slowwave.models.language.forward import TOKENS_AT_ONCE, CausalModel, Head

LOGITS_AT_ONCE = 1 << 24


def loss(
    model: CausalModel,
    passages: Sequence[Passage],
    weights: Tensor | None = None,
    fixed_head: Head | None = None,
) -> Tensor:
    """The divergence to train on: the mean, or the sum with a weight for each position."""
    hidden = model.hidden(passages)
    if weights is None:
        weights = torch.full((len(hidden),), 1 / len(hidden))
    head, leaves = fixed_head or model.head()
    teacher = Teacher.joined([passage.teacher for passage in passages])
    inputs, total = hidden.detach().requires_grad_(), torch.zeros(())
    grads: list[Tensor] = []
    # Each chunk is differentiated at once, so that its logits can go before the next are made.
    for rows in _chunks(model, len(hidden)):
        logits = head(inputs[rows])
        grad, share = logits.detach(), weights[rows].to(logits.device)
        total = total + teacher.rows(rows).to(logits.device).divergence(grad, share) @ share
        found = torch.autograd.grad(logits, [inputs, *leaves.values()], grad)
        grads = list(map(Tensor.add_, grads, found)) if grads else list(found)
    return known(total, grads, [hidden, *leaves])


def known(value: Tensor, grads: list[Tensor], tensors: Sequence[Tensor]) -> Tensor:
    """A value whose gradients with respect to some tensors were worked out beforehand."""
    result: Tensor = _Known.apply(value, grads, *tensors)  # type: ignore[no-untyped-call]
    return result


class _Known(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, value: Tensor, grads: list[Tensor], *tensors: Tensor) -> Tensor:
        ctx.grads = grads
        return value.clone()

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        grads, ctx.grads = ctx.grads, None
        return None, None, *(grad.mul_(scale.to(grad.device)) for grad in grads)


@torch.no_grad()
def divergences(model: CausalModel, passages: Sequence[Passage]) -> Tensor:
    """Each counted position's divergence from its teacher, in nats. For real text, its loss."""
    teacher = Teacher.joined([passage.teacher for passage in passages])
    parts = [
        teacher.rows(rows).to(logits.device).divergence(logits).cpu()
        for rows, logits in chunked_logits(model, passages)
    ]
    return torch.cat(parts)


@torch.no_grad()
def taught(
    model: CausalModel, passages: Sequence[Passage], generator: torch.Generator
) -> list[Passage]:
    """The same passages, with the model as their teacher."""
    teacher = Teacher.joined(
        [Teacher.of(part, generator) for _, part in chunked_logits(model, passages)]
    )
    teachers = teacher.divided([len(passage.positions) for passage in passages])
    return [one._replace(teacher=own) for one, own in zip(passages, teachers, strict=True)]


def chunked_logits(
    model: CausalModel, passages: Sequence[Passage]
) -> Iterator[tuple[slice, Tensor]]:
    """The logits of all counted positions, in parts, each with its place among them."""
    head, _ = model.head()
    count = max(1, 2 * TOKENS_AT_ONCE * len(passages) // sum(len(p.tokens) for p in passages))
    done = 0
    for start in range(0, len(passages), count):
        hidden = model.hidden(passages[start : start + count])
        for rows in _chunks(model, len(hidden)):
            yield slice(done + rows.start, done + rows.stop), head(hidden[rows])
        done += len(hidden)


def _chunks(model: CausalModel, positions: int) -> list[slice]:
    count = -(-positions * model.vocabulary // LOGITS_AT_ONCE)
    size = -(-positions // count)
    return [slice(start, min(start + size, positions)) for start in range(0, positions, size)]
