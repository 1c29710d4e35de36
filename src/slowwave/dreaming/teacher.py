"""A model's next-token distributions, stored small enough that the model need not be kept.

A position keeps its likeliest tokens with their probabilities, and a sample of the other tokens,
which share the remaining mass equally. With those weights w, a teacher p and a student q,

    sum over the kept tokens of w (log p - log q)

is an unbiased estimate of the Kullback-Leibler divergence KL(p || q), and is zero when q = p. The
likeliest tokens alone would leave the student free to spread a quarter of its mass as it likes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

LIKELIEST = 32
SAMPLED = 32
GROUP = 32
CACHED_LOGITS = 1 << 19
"""How many float32 logits a processor works through at a time, so that they stay in its cache."""


class Teacher(NamedTuple):
    """For each position: the kept tokens, their weights, and its own loss, -sum of w log p."""

    tokens: Tensor
    weights: Tensor
    entropy: Tensor

    @classmethod
    def of(cls, logits: Tensor, generator: torch.Generator) -> "Teacher":
        """Summarise logits of the shape (positions, vocabulary)."""
        offsets = torch.rand(len(logits), 1, generator=generator).to(logits.device)
        parts = [_summarise(logits[rows], offsets[rows]) for rows in _blocks(logits)]
        return cls.joined(parts).to("cpu")

    @classmethod
    def certain(cls, tokens: Tensor) -> "Teacher":
        """The teacher that is sure of `tokens`. The divergence from it is the cross-entropy."""
        count = len(tokens)
        return cls(tokens[:, None].int(), torch.ones(count, 1).half(), torch.zeros(count))

    @classmethod
    def joined(cls, parts: Sequence["Teacher"]) -> "Teacher":
        return cls(*map(torch.cat, zip(*parts, strict=True)))

    def divided(self, sizes: list[int]) -> list["Teacher"]:
        return [Teacher(*part) for part in zip(*(torch.split(f, sizes) for f in self), strict=True)]

    def rows(self, which: slice | Tensor) -> "Teacher":
        return Teacher(*(field[which] for field in self))

    def to(self, device: torch.device | str) -> "Teacher":
        return Teacher(*(field.to(device) for field in self))

    def without(self, tokens: Tensor) -> "Teacher":
        """To draw from: each position's token has no chance, unless no other has."""
        others = self.weights * (self.tokens != tokens[:, None])
        return self._replace(weights=others.where(others.any(1, keepdim=True), self.weights))

    def draw(self, generator: torch.Generator) -> Tensor:
        """One token for each position, from the whole distribution at temperature 1."""
        choice = torch.multinomial(self.weights.float(), 1, generator=generator)
        return self.tokens.gather(1, choice)[:, 0].long()

    def divergence(self, logits: Tensor, shares: Tensor | None = None) -> Tensor:
        """Each position's divergence of a student's logits, in nats.

        With `shares`, the logits are overwritten by the gradient of `divergence @ shares`.
        """
        tokens, weights, losses = self.tokens.long(), self.weights.float(), []
        for rows in _blocks(logits):
            log_q = logits[rows].float().log_softmax(1)
            losses.append(-(weights[rows] * log_q.gather(1, tokens[rows])).sum(1))
            if shares is not None:
                wanted = weights[rows] * shares[rows, None]
                grad = log_q.exp_().mul_(wanted.sum(1, keepdim=True))
                logits[rows] = grad.scatter_add_(1, tokens[rows], -wanted)
        return torch.cat(losses) - self.entropy


def _blocks(logits: Tensor) -> list[slice]:
    size = max(1, CACHED_LOGITS // logits.shape[1]) if logits.is_cpu else len(logits)
    return [slice(start, start + size) for start in range(0, len(logits), size)]


def _summarise(logits: Tensor, offsets: Tensor) -> Teacher:
    """Both searches go through groups of tokens first, which is several times faster."""
    count, vocabulary = logits.shape
    chances = pad(logits.float().softmax(1), (0, -vocabulary % GROUP))
    groups, rows = chances.view(count, -1, GROUP), torch.arange(count).to(logits.device)[:, None]

    # Every one of the k likeliest tokens is in one of the k groups with the highest peaks.
    best = groups.amax(2).topk(min(LIKELIEST, groups.shape[1]), sorted=False).indices
    top, places = groups[rows, best].flatten(1).topk(LIKELIEST)
    likeliest = best.gather(1, places // GROUP) * GROUP + places % GROUP
    chances.scatter_(1, likeliest, 0)

    # Systematic sampling: evenly spaced points on the cumulative mass of the rest.
    edges = pad(groups.sum(2).cumsum(1), (1, 0))
    share = edges[:, -1:] / SAMPLED
    points = (torch.arange(SAMPLED, device=logits.device) + offsets) * share
    group = (torch.searchsorted(edges, points) - 1).clamp(0, groups.shape[1] - 1)
    within = groups[rows, group].cumsum(2)
    left = (points - edges.gather(1, group))[..., None].minimum(within[..., -1:])
    sampled = group * GROUP + (within < left).sum(2)

    tokens = torch.cat([likeliest, sampled], 1).clamp(max=vocabulary - 1)
    weights = torch.cat([top, share.expand(-1, SAMPLED)], 1).half()
    kept = torch.cat([top, chances.gather(1, sampled)], 1).clamp(min=torch.finfo(top.dtype).tiny)
    return Teacher(tokens.int(), weights, -(weights * kept.log()).sum(1))
