"""The four rules of the sleep-deprivation papers."""

from dataclasses import dataclass

from torch import Tensor
from torch.nn.functional import relu, softplus

from slowwave.forward_forward.rules.base import Response, Rule


@dataclass(frozen=True, kw_only=True)
class Baseline(Rule):
    """The 2023 paper's rule: ReLU, and a threshold of 1.5 in every layer."""


@dataclass(frozen=True, kw_only=True)
class Optimal(Rule):
    """The same losses with Tanhshrink, and thresholds that rise from 1 to 1.5."""

    activation: str = "tanhshrink"
    thresholds: tuple[float, ...] = (1.0, 1.5)


@dataclass(frozen=True, kw_only=True)
class Weighted(Optimal):
    """The positive loss times `alpha` (by default 1 / awake), and the negative times `beta`.

    Each phase has its own Adam, which ignores a loss's scale until gradients near its epsilon.
    """

    alpha: float | None = None
    beta: float = 1.0

    def positive_loss(self, seen: Response) -> Tensor:
        return (1 / seen.awake if self.alpha is None else self.alpha) * super().positive_loss(seen)

    def negative_loss(self, seen: Response) -> Tensor:
        return self.beta * super().negative_loss(seen)


@dataclass(frozen=True, kw_only=True)
class Caffeine(Optimal):
    """The caffeine paper's losses.

    With q = G_neg / (G_pos + epsilon), and A the mean activity:

        positive = alpha * softplus(T - G_pos - q - margin) + activity_weight * (A - activity)^2
        negative = beta * softplus(G_neg - T + q + margin) + gap_weight * relu(G_neg - G_pos + gap)

    The paper does not say where a pass gets its second goodness. The reading that agrees with
    its figures is `paired`, so the network sees negatives while awake. Without `paired` it is the
    other phase's last batch mean, and q only moves the threshold: its gradient would silence
    the layer.
    """

    paired: bool = True
    alpha: float = 1.2
    beta: float = 2.4
    margin: float = 0.0
    activity: float = 0.15
    activity_weight: float = 0.25
    gap: float = 0.15
    gap_weight: float = 1.5
    epsilon: float = 1e-5

    def positive_loss(self, seen: Response) -> Tensor:
        positive, negative = seen.goodness, seen.opposite
        shortfall = seen.threshold - positive - self._pressure(positive, negative)
        unrest = (seen.activity.sum() / seen.activity.numel() - self.activity).square()
        return self.alpha * softplus(shortfall) + self.activity_weight * unrest

    def negative_loss(self, seen: Response) -> Tensor:
        positive, negative = seen.opposite, seen.goodness
        excess = negative - seen.threshold + self._pressure(positive, negative)
        return self.beta * softplus(excess) + self.gap_weight * relu(negative - positive + self.gap)

    def _pressure(self, positive: Tensor, negative: Tensor) -> Tensor:
        ratio = negative / (positive + self.epsilon)
        return (ratio if self.paired else ratio.detach()) + self.margin
