"""The fixed map from a user's features to a network's input."""

import torch
from torch import Tensor, nn

DAMPED_DIRECTIONS = 100
APPENDED_CONSTANT = 2.0


class Scaler(nn.Module):
    """`(x - centre) / spread`, feature by feature."""

    centre: Tensor
    spread: Tensor

    def __init__(self, centre: Tensor, spread: Tensor) -> None:
        super().__init__()
        self.register_buffer("centre", centre)
        self.register_buffer("spread", spread)

    @classmethod
    def of_pixels(cls, x: Tensor) -> "Scaler":
        """The papers' way: one mean and one deviation for all features."""
        deviation, mean = torch.std_mean(x)
        return cls(mean.repeat(x.shape[1]), deviation.repeat(x.shape[1]))

    @classmethod
    def of_features(cls, x: Tensor) -> "Scaler":
        """Centre each feature and divide it by its typical step away from its median.

        For a dense feature that is close to its deviation. A pixel or a flag that is rarely on
        has a tiny deviation, and dividing by that would make it the loudest of all.
        """
        steps = x - x[:: 1 + len(x) // 2000].median(0).values
        spread = (steps.square().sum(0) / steps.count_nonzero(0).clamp(min=1)).sqrt()
        varies = spread > 0
        variance = (x.var(0, correction=0) / spread.square())[varies].mean()
        return cls(x.mean(0), torch.where(varies, spread * variance.sqrt(), torch.inf))

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.centre).div_(self.spread)


class Whitener(nn.Module):
    """Damp the directions in which scaled features vary most, then give each row length 1.

    A constant is appended first, so that the row's length survives as an angle.
    """

    directions: Tensor
    damping: Tensor

    def __init__(self, directions: Tensor, damping: Tensor) -> None:
        super().__init__()
        self.register_buffer("directions", directions)
        self.register_buffer("damping", damping)

    @classmethod
    def of(cls, scaled: Tensor, whitening: float) -> "Whitener":
        """A direction of variance v is scaled by `(1 + v / 3) ** -whitening`."""
        from sklearn.utils.extmath import randomized_svd

        count = min(DAMPED_DIRECTIONS, *scaled.shape)
        _, lengths, directions = randomized_svd(scaled.numpy(), count, n_iter=2, random_state=0)
        kept = (1 + lengths**2 / len(scaled) / 3) ** -whitening
        return cls(torch.tensor(directions), torch.tensor(1 - kept))

    def forward(self, scaled: Tensor) -> Tensor:
        damped = scaled.addmm(scaled @ self.directions.T * self.damping, self.directions, alpha=-1)
        return nn.functional.normalize(nn.functional.pad(damped, (0, 1), value=APPENDED_CONSTANT))
