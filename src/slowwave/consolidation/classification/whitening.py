"""Training a lone linear head on features that plain Adam cannot cope with."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from slowwave.core.matmul import linear

ILL_CONDITIONED = 0.01
"""The median direction's variance, over the mean square of a feature. Below it, as after BERT's
pooler, Adam would need thousands of steps to find the faint directions that tell classes apart."""

RIDGE = 0.003
GAIN = 2.0
"""The standard deviation of whitened features, which suits the usual learning rate."""


class WhitenedChange:
    """A change to a `Linear` layer, learned in coordinates in which its inputs are white.

    Attributes:
        kept: The share of the layer's present weights that the change is added to.
    """

    def __init__(self, head: nn.Linear, mean: Tensor, matrix: Tensor) -> None:
        self._head, self._mean, self._matrix = head, mean, matrix
        self.kept = 1.0
        self.parameters = [
            matrix.new_zeros(shape).requires_grad_()
            for shape in (head.weight.shape, [head.out_features])
        ]

    @classmethod
    def if_needed(cls, head: nn.Linear, rows: Tensor) -> "WhitenedChange | None":
        # Without a bias to take up the mean, the mean is one more direction to whiten.
        mean = rows.mean(0) * (head.bias is not None)
        moments = linear((rows - mean).T.contiguous(), (rows - mean).T).double() / len(rows)
        variances, axes = torch.linalg.eigh(moments)
        if not 0 < variances.median() < ILL_CONDITIONED * rows.square().mean():
            return None
        matrix = GAIN * axes / (variances + RIDGE * rows.var(0).mean()).sqrt()
        return cls(head, *(part.to(head.weight.device, torch.float32) for part in (mean, matrix)))

    def logits(self, rows: Tensor) -> Tensor:
        """What the change adds to the layer's output."""
        weight, bias = self.parameters
        white = linear(rows.to(self._mean) - self._mean, self._matrix.T)
        return functional.linear(white, weight, None if self._head.bias is None else GAIN * bias)

    @torch.no_grad()
    def apply(self) -> None:
        weight = self.parameters[0] @ self._matrix.T
        self._head.weight.mul_(self.kept).add_(weight)
        if self._head.bias is not None:
            self._head.bias.mul_(self.kept).add_(GAIN * self.parameters[1] - weight @ self._mean)
