"""The stage that takes back part of what training changed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol, runtime_checkable

from slowwave.consolidation.stages.base import StageContext, StageOutcome
from slowwave.core.checks import number
from slowwave.core.errors import InputError


@runtime_checkable
class Scalable(Protocol):
    """An objective that knows the weights from before training."""

    @property
    def default_shares(self) -> Sequence[float]: ...

    def keep_share(self, share: float) -> None:
        """Keep this share of the change from those weights to the present ones."""


@dataclass(frozen=True)
class Downscale:
    """Move the weights part of the way back to what they were before training.

    Args:
        shares: The shares of the change to try keeping, from 0 to 1. A later one is chosen only
            if it scores better than those before it. The default depends on the kind of model.
    """

    name: ClassVar[str] = "downscale"
    shares: Sequence[float] | None = None

    def __post_init__(self) -> None:
        if self.shares is not None and not (isinstance(self.shares, Sequence) and self.shares):
            raise InputError(f"shares must be a list such as [0.7, 0.5], not {self.shares!r}.")
        for share in self.shares or ():
            number("Each of shares", share, least=0, most=1)

    def run(self, context: StageContext) -> StageOutcome:
        objective = context.objective
        if not isinstance(objective, Scalable):
            raise InputError("Downscale needs a memory that has the weights from before training.")
        best, *others = self.shares or objective.default_shares
        if others:
            start, score = context.objective.snapshot(), None
            for share in (best, *others):
                objective.keep_share(share)
                found = objective.score()
                if score is None or objective.improves(found, score):
                    best, score = share, found
                start.restore()
        objective.keep_share(best)
        return StageOutcome({"share": best}, objective.left_out)
