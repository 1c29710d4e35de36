import math
from dataclasses import replace

import pytest
import torch

from slowwave import forward_forward as ff
from slowwave.forward_forward.kernels import mean_square
from slowwave.forward_forward.rules.homeostatic import WinnerLayer

PHASES = ("positive_loss", "negative_loss")
LOSSES = [
    (name, loss) for name in ff.RULES for loss in PHASES if (name, loss) != ("groups", PHASES[1])
]


def softplus(value):
    return math.log1p(math.exp(value))


def response(activity, opposite=0.5, layer=None, inputs=None):
    activity = torch.as_tensor(activity, dtype=torch.float64)
    return ff.Response(
        layer=layer,
        inputs=inputs,
        activity=activity,
        goodness=mean_square(activity),
        opposite=torch.tensor(opposite, dtype=torch.float64),
        labels=torch.zeros(len(activity), dtype=torch.int64),
        classes=2,
        threshold=1.5,
        awake=8,
    )


def layer_for(name, activation):
    generator = torch.Generator().manual_seed(0)
    if name == "homeostatic":
        return WinnerLayer(5, 4, activation, 2, generator).double()
    return ff.Layer(5, 4, activation, generator=generator).double()


# The activity (1, 3) has goodness 5 and mean 2. The other phase's goodness is 0.5.
@pytest.mark.parametrize(
    ("rule", "positive", "negative"),
    [
        (ff.Baseline(), softplus(-3.5), softplus(3.5)),
        (ff.Optimal(), softplus(-3.5), softplus(3.5)),
        (ff.Weighted(), softplus(-3.5) / 8, softplus(3.5)),
        (ff.Weighted(alpha=3, beta=2), 3 * softplus(-3.5), 2 * softplus(3.5)),
        (
            ff.Caffeine(),
            1.2 * softplus(-3.5 - 0.5 / 5.00001) + 0.25 * 1.85**2,
            2.4 * softplus(3.5 + 5 / 0.50001) + 1.5 * 4.65,
        ),
        (
            ff.Caffeine(alpha=1, beta=1, margin=1, activity=1, gap=0, gap_weight=2, epsilon=5),
            softplus(-3.5 - 0.05 - 1) + 0.25,
            softplus(3.5 + 5 / 5.5 + 1) + 9,
        ),
    ],
)
def test_published_losses_equal_values_worked_by_hand(rule, positive, negative):
    seen = response([[1, 3]])
    assert float(rule.positive_loss(seen)) == pytest.approx(positive, rel=1e-9)
    assert float(rule.negative_loss(seen)) == pytest.approx(negative, rel=1e-9)


def test_the_groups_loss_is_the_cross_entropy_of_group_goodnesses():
    seen = response([[1, 3, 2, 0]])  # goodnesses 5 and 2
    assert float(ff.Groups(smoothing=0).positive_loss(seen)) == pytest.approx(softplus(-3))
    smoothed = 0.95 * softplus(-3) + 0.05 * softplus(3)
    assert float(ff.Groups(smoothing=0.1).positive_loss(seen)) == pytest.approx(smoothed)


def test_the_homeostatic_loss_descends_by_ojas_rule():
    layer = WinnerLayer(2, 3, "relu", 2, torch.Generator()).double()
    layer.weight.data = torch.tensor([[1, 0], [0.5, 1], [0.25, 0]]).double()
    x = torch.tensor([[2.0, 1.0]]).double()
    seen = response(layer.respond(x), layer=layer, inputs=x)
    assert seen.activity.tolist() == [[2, 2, 0]]
    loss = ff.Homeostatic().positive_loss(seen)
    assert loss.tolist() == [1]  # W'h is (3, 2), which misses x by (-1, -1)
    loss.backward()
    assert (-layer.weight.grad).tolist() == [[-2, -2], [-2, -2], [0, 0]]
    assert ff.Homeostatic().negative_loss(seen).tolist() == [pytest.approx(8 / 3)]


@pytest.mark.parametrize("activation", ff.ACTIVATIONS)
@pytest.mark.parametrize(("name", "loss"), LOSSES)
def test_gradients_agree_with_finite_differences(name, loss, activation):
    layer = layer_for(name, activation)
    x = 3 * torch.randn(6, 5, dtype=torch.float64, generator=torch.Generator().manual_seed(1))
    held = layer.respond(x).detach()

    def value(*parameters):
        oja = (name, loss) == ("homeostatic", "positive_loss")
        seen = response(held if oja else layer.respond(x), layer=layer, inputs=x)
        return getattr(ff.RULES[name], loss)(seen).mean()

    assert torch.autograd.gradcheck(value, tuple(layer.parameters()))


@pytest.mark.parametrize("opposite", [0.0, 10_000.0])
@pytest.mark.parametrize("goodness", [0.0, 10_000.0])
@pytest.mark.parametrize(("name", "loss"), LOSSES)
def test_losses_and_slopes_stay_finite_in_float32(name, loss, goodness, opposite):
    layer = layer_for(name, "relu").float()
    activity = torch.full((3, 4), goodness**0.5, requires_grad=True)
    seen = replace(
        response(activity, layer=layer, inputs=torch.ones(3, 5)),
        activity=activity,
        goodness=mean_square(activity),
        opposite=torch.tensor(opposite),
    )
    value = getattr(ff.RULES[name], loss)(seen).mean()
    grads = torch.autograd.grad(value, [activity, layer.weight], materialize_grads=True)
    assert all(each.isfinite().all() for each in (value, *grads))


def test_thresholds_are_given_per_layer_for_all_or_by_their_ends():
    assert ff.Optimal().thresholds_for(3) == [1.0, 1.25, 1.5]
    assert ff.Baseline().thresholds_for(2) == [1.5, 1.5]
    assert ff.Baseline(thresholds=(3, 1, 2)).thresholds_for(3) == (3, 1, 2)
    with pytest.raises(ValueError, match="3 thresholds for 4 layers"):
        ff.Baseline(thresholds=(3, 1, 2)).thresholds_for(4)
