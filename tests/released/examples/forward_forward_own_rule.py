"""Your own Forward-Forward rule, schedule and source of negatives, on the bundled digits.

    python examples/forward_forward_own_rule.py

In this folder, an experiment takes the rule as `--methods forward_forward_own_rule:SetPoint`.
"""

from dataclasses import dataclass

import torch

import slowwave as sw
from slowwave import forward_forward as ff
from slowwave.data.sets import load


@dataclass(frozen=True, kw_only=True)
class SetPoint(ff.Rule):
    """Pull waking goodness to a set point, so that more waking cannot push it further."""

    set_point: float = 3.0

    def positive_loss(self, seen: ff.Response) -> torch.Tensor:
        return (seen.goodness - self.set_point).square()


def ever_longer_days(epoch: int, batch: int) -> ff.Phase:
    """Start at one batch awake for each asleep, and stay up one more every twenty epochs."""
    awake = 1 + epoch // 20
    positive = batch % (awake + 1) < awake
    return ff.Phase(positive, not positive, awake)


def blends(batch: ff.Batch, data: ff.Batch, rng) -> ff.Batch:
    """A sample with a little of another mixed in, under a wrong label."""
    others = data.take(batch.draw(rng, 0, len(data.y)))
    return ff.WrongLabel()(batch._replace(x=batch.x.lerp(others.x, 0.2)), data, rng)


if __name__ == "__main__":
    digits = load("digits")
    model = sw.ForwardForwardClassifier(
        SetPoint(widths=(200,), batch_size=32, learning_rate=0.003),
        schedule=ever_longer_days,
        negatives=blends,
        epochs=40,
        random_state=0,
    ).fit(*digits.train)
    print(f"accuracy {model.score(*digits.test):.1%} after {model.passes_}")
