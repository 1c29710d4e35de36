"""The trainer against the papers' recipe written out with nothing but stock PyTorch."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.nn.functional import relu, softplus

from slowwave import forward_forward as ff

CLASSES, AWAKE, EPOCHS, REPEATS = 4, 2, 6, 3


def embed(x, y, peak):
    x = x.clone()
    x[:, :CLASSES] = functional.one_hot(y, CLASSES) * peak
    return x


def plain_output(linear, activation, x):
    return getattr(functional, activation)(linear(x / (x.norm(dim=1, keepdim=True) + 1e-4)))


def plain_loss(name, positive, activity, threshold, other):
    g = activity.square().mean(1)
    if name != "caffeine":
        scale = 1 / AWAKE if name == "weighted" and positive else 1
        return scale * softplus(threshold - g if positive else g - threshold).mean()
    if positive:
        main = 1.2 * softplus(threshold - g - other / (g.detach() + 1e-5)).mean()
        return main + 0.25 * (activity.mean() - 0.15) ** 2
    return (
        2.4 * softplus(g - threshold + g.detach() / (other + 1e-5)) + 1.5 * relu(g - other + 0.15)
    ).mean()


def plain_training(name, activation, linears, x, y, peak):
    thresholds = [1.5] * 3 if name == "baseline" else [1.0, 1.25, 1.5]
    adams = [
        {
            True: torch.optim.Adam(linear.parameters(), 0.001 / AWAKE),
            False: torch.optim.Adam(linear.parameters(), 0.001),
        }
        for linear in linears
    ]
    last = [{True: 0.0, False: 0.0} for _ in linears]
    for counter in range(EPOCHS):
        positive = counter % (AWAKE + 1) < AWAKE
        inputs = embed(x, y if positive else (y + 1) % CLASSES, peak)
        for linear, adam, threshold, means in zip(linears, adams, thresholds, last, strict=True):
            for _ in range(REPEATS):
                activity = plain_output(linear, activation, inputs)
                means[positive] = activity.square().mean().item()
                linear.zero_grad()
                plain_loss(name, positive, activity, threshold, means[not positive]).backward()
                adam[positive].step()
            inputs = plain_output(linear, activation, inputs).detach()


def next_label(batch, data, rng):
    return batch._replace(y=(batch.y + 1) % batch.classes)


@pytest.mark.parametrize(
    ("name", "activation"),
    [("baseline", activation) for activation in ff.ACTIVATIONS]
    + [(name, "tanhshrink") for name in ("optimal", "weighted", "caffeine")],
)
def test_training_and_prediction_equal_the_plain_recipe(name, activation):
    rng = np.random.default_rng(0)
    x, y = torch.tensor(rng.random((40, 12))), torch.tensor(rng.integers(0, CLASSES, 40))
    rule = ff.as_rule(name, activation=activation, widths=(9, 8, 7), paired=False)
    network = rule.network(x, y, overwrite=True).double()
    torch.testing.assert_close(network.scaler(x), (x - x.mean()) / x.std(), atol=1e-6, rtol=0)
    scaled = network.scaler(x)
    assert float(network.strength) == pytest.approx(float(scaled.max()))
    linears = [nn.Linear(*layer.weight.T.shape).double() for layer in network.layers]
    for linear, layer in zip(linears, network.layers, strict=True):
        linear.load_state_dict(layer.state_dict())

    settings = {"epochs": EPOCHS, "repeats": REPEATS, "negatives": next_label}
    ff.Trainer(network, rule, x, y, schedule=ff.Alternating(AWAKE), **settings).run()
    plain_training(name, activation, linears, scaled, y, network.strength)

    for linear, layer in zip(linears, network.layers, strict=True):
        torch.testing.assert_close(layer.state_dict(), linear.state_dict(), rtol=1e-6, atol=1e-9)
    expected = torch.zeros(len(x), CLASSES, dtype=torch.float64)
    for label in range(CLASSES):
        activity = embed(scaled, torch.full_like(y, label), network.strength)
        for linear in linears:
            activity = plain_output(linear, activation, activity)
            expected[:, label] += activity.square().mean(1)
    torch.testing.assert_close(network(x), expected, rtol=1e-5, atol=0)
