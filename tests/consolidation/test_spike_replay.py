"""Spike replay on a user's model."""

import numpy as np
import pytest
import torch
from torch import nn

import slowwave as sw
from slowwave.consolidation.objectives.base import NightOptions
from slowwave.consolidation.stages import spike_search
from slowwave.consolidation.stages.base import StageContext
from slowwave.core.errors import InputError
from slowwave.models.forward import eval_mode
from slowwave.models.tracing import Trace
from slowwave.spiking import Rule, Stimulus, calibrate, night, reference_night

FIXED = {"input_rate": 200, "gain": 5, "thresholds": [1, 2], "inc": 0.01, "dec": 0.002}


class Branching(nn.Module):
    """Its layers are defined out of order, and two of them read the same input."""

    def __init__(self):
        super().__init__()
        self.head, self.down, self.up, self.left, self.right = (nn.Linear(4, 4) for _ in range(5))

    def forward(self, x):
        x = self.left(x) * self.right(x)
        hidden = self.up(x)
        return self.head(x + self.down(hidden * hidden.sigmoid()))


class OwnLinear(nn.Linear):
    def forward(self, x):
        return x @ self.weight.T


def run_unchecked(stage, model, memory):
    with eval_mode(model):
        return stage.run(StageContext(memory.summary.objective(model, NightOptions()), 0))


@pytest.mark.parametrize(
    ("model", "chains"),
    [
        (nn.Linear(4, 4), [[""]]),
        (nn.Sequential(OwnLinear(4, 4), nn.Tanh(), OwnLinear(4, 2)), [["0", "2"]]),
        (Branching(), [["up", "down"], ["head"]]),
        (
            nn.Sequential(
                *(nn.Linear(4, 6), nn.BatchNorm1d(6), nn.ReLU(inplace=True), nn.Dropout()),
                *(nn.Linear(6, 6), nn.LayerNorm(6), nn.PReLU(), nn.Linear(6, 2)),
            ),
            [["0", "4", "7"]],
        ),
        (
            nn.Sequential(nn.Linear(4, 4), nn.Conv1d(3, 3, 3, padding=1), nn.Linear(4, 2)),
            [["2"]],
        ),
    ],
)
def test_chains_follow_the_flow_of_data(model, chains):
    assert Trace(model.eval(), {"0": torch.ones(3, 4)}).chains == chains


def test_fixed_constants_give_the_reference_night(school):
    model, memory = school.perceptron().double(), sw.Memory()
    memory.observe(model, school.samples([0, 1]))
    memory.observe(model, school.samples([2, 3]))
    x = memory.summary.objective(model, NightOptions()).test.dreams.double()
    biases = [model[0].bias.tolist(), model[2].bias.tolist()]
    mean = (x.mean(0) - x.amin(0)) / (x.amax(0) - x.amin(0))
    weights = [model[index].weight.detach().numpy().copy() for index in (0, 2)]
    scales = calibrate(weights, [model[0](x).max().item(), model(x).max().item()], 5)
    spikes = Stimulus(mean.numpy().reshape(4, 4), 200, 300, window=3).raster()
    expected = reference_night(weights, spikes, Rule(scales, [1, 2], 0.999, 0.01, 0.002)).weights

    run_unchecked(sw.SpikeReplay(**FIXED, steps=300, window=3), model, memory)
    for index, before, after in zip((0, 2), weights, expected, strict=True):
        assert not np.allclose(before, after)
        np.testing.assert_allclose(model[index].weight.detach(), after, atol=1e-9)
    assert [model[0].bias.tolist(), model[2].bias.tolist()] == biases


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16])
def test_tuning_brings_classes_back(school, forgetful, dtype):
    model, memory = forgetful
    sw.sleep(model.to(dtype), memory, stages=[sw.SpikeReplay(naps=60)])
    assert school.accuracy(model, *school.samples(seed=1)) > 0.8


def test_each_neuron_keeps_the_rules_own_result_or_nothing(forgetful, monkeypatch):
    model, memory = forgetful
    history = [weight.detach().numpy().copy() for weight in (model[0].weight, model[2].weight)]

    def recorded_night(*arguments):
        result = night(*arguments)
        history.append(result.weights[0])
        return result

    monkeypatch.setattr(spike_search, "night", recorded_night)
    assert run_unchecked(sw.SpikeReplay(naps=10), model, memory).settings["naps_kept"] > 2
    for depth, weight in enumerate((model[0].weight, model[2].weight)):
        versions = np.stack(history[depth::2])
        assert (versions == weight.detach().numpy()).all(axis=2).any(axis=0).all()


def test_what_was_left_out_is_named_and_unchanged(school):
    model = nn.Sequential(nn.Conv2d(1, 2, 3, padding=1), nn.Flatten(), *school.perceptron(32))
    memory = school.forget(model, shape=(1, 4, 4))
    before = school.weights(model[0])
    report = sw.sleep(model, memory, stages=[sw.SpikeReplay(naps=20)])
    assert report.changed
    assert school.weights(model[0]) == before
    assert "Left out, not a Linear layer (Conv2d): 0." in str(report)


def test_a_chain_that_does_not_fit_the_thresholds_is_named(forgetful):
    report = sw.sleep(*forgetful, stages=[sw.SpikeReplay(**FIXED | {"thresholds": [1, 2, 3]})])
    assert not report.changed
    assert "a chain of 2 layers, which needs as many thresholds: 0, 2." in str(report)


@pytest.mark.parametrize(
    ("stage", "options", "message"),
    [
        (sw.SpikeReplay, {"inc": 0.1, "gain": 2}, "also needs input_rate, thresholds, dec"),
        (sw.SpikeReplay, {"steps": 10}, "also needs input_rate"),
        (sw.SpikeReplay, {"naps": 0}, "naps must be"),
        (sw.DreamReplay, {"steps": 0}, "steps must be"),
        (sw.DreamReplay, {"learning_rate": -1}, "learning_rate must be"),
    ],
)
def test_bad_settings_are_refused(stage, options, message):
    with pytest.raises(InputError, match=message):
        stage(**options)
