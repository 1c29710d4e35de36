"""What sleep() promises."""

import copy
import random

import numpy as np
import pytest
import torch
from torch import nn

import slowwave as sw
from slowwave.consolidation.stages.base import StageOutcome
from slowwave.core.errors import InputError
from slowwave.data import sets

STAGES = pytest.mark.parametrize(
    "stage", [sw.DreamReplay(steps=80), sw.SpikeReplay(naps=60)], ids=lambda stage: stage.name
)


class Vandal:
    """A stage that overwrites every weight, and then perhaps fails."""

    name = "vandal"

    def __init__(self, value=0.0, error=None):
        self.value, self.error = value, error

    def run(self, context):
        for parameter in context.objective.parameters.values():
            parameter.fill_(self.value)
        if self.error:
            raise self.error
        return StageOutcome({}, {})


def digits():
    data = sets.load("digits")
    return map(torch.from_numpy, (*data.train, *data.test))


def test_two_calls_rescue_five_tasks_of_digits(school):
    x, y, *test = digits()
    model, memory = nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 10)), sw.Memory()
    for task in range(5):
        data = x[y // 2 == task], y[y // 2 == task]
        school.train(model, *data)
        memory.observe(model, data)
        before = school.accuracy(model, *test)
        sw.sleep(model, memory)
    assert before < 0.6
    assert school.accuracy(model, *test) > 0.94


@STAGES
def test_nothing_but_trainable_values_changes(school, stage):
    model = nn.Sequential(
        *(nn.Linear(16, 32), nn.BatchNorm1d(32), nn.ReLU(), nn.Dropout(0.1)),
        *(nn.Linear(32, 32), nn.GELU(), nn.Linear(32, 4)),
    )
    memory = school.forget(model, steps=15, rate=0.005)
    model[4].requires_grad_(False)
    model[3].eval()
    model[6].bias.grad = None

    def everything_else():
        return (
            [(id(p), p.data_ptr(), p.requires_grad, p.dtype) for p in model.parameters()],
            [None if p.grad is None else p.grad.tolist() for p in model.parameters()],
            [buffer.tolist() for buffer in model.buffers()],
            school.weights(model[4]),
            [
                (m.training, len(m._forward_hooks), len(m._forward_pre_hooks))
                for m in model.modules()
            ],
            (torch.get_rng_state().tolist(), random.getstate(), torch.is_grad_enabled()),
            np.random.get_state()[1].tolist(),  # noqa: NPY002
            {name: array.tobytes() for name, array in memory.state()[0].items()},
        )

    before, weights = everything_else(), school.weights(model)
    report = sw.sleep(model, memory, stages=[stage])
    assert report.changed
    assert school.weights(model) != weights
    assert everything_else() == before
    assert report.stages[0].left_out["4"] == "frozen"


@STAGES
def test_the_seed_alone_decides_the_weights(school, forgetful, stage):
    def night(seed):
        model = copy.deepcopy(forgetful[0])
        torch.rand(3)
        sw.sleep(model, forgetful[1], stages=[stage], seed=seed)
        return school.weights(model)

    assert night(1) == night(np.int64(1)) != night(2)


@pytest.mark.parametrize("value", [0.0, float("nan")])
def test_a_stage_that_does_not_help_is_undone(school, forgetful, nap, value):
    model, memory = forgetful
    twin = copy.deepcopy(model)
    sw.sleep(twin, memory, stages=nap)
    report = sw.sleep(model, memory, stages=[Vandal(value), *nap, Vandal(value)])
    assert [stage.kept for stage in report.stages] == [False, True, False]
    assert school.weights(model) == school.weights(twin)
    assert "Vandal: undone" in str(report)


@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError])
def test_an_interruption_undoes_even_the_stages_that_were_kept(school, forgetful, nap, error):
    model, memory = forgetful
    before = school.weights(model.train())
    with pytest.raises(error):
        sw.sleep(model, memory, stages=[*nap, Vandal(error=error)])
    assert school.weights(model) == before
    assert model.training


def test_a_model_trained_on_all_classes_is_left_alone(school):
    x, y, *_ = digits()
    model, memory = school.perceptron(64, 10), sw.Memory()
    school.train(model, x, y, steps=100)
    memory.observe(model, (x, y))
    before = school.weights(model)
    report = sw.sleep(model, memory)
    assert school.weights(model) == before
    assert not report.stages
    assert "No class in the memory was forgotten" in str(report)


@pytest.mark.parametrize("noise", [0, 0.5, 1.2])
def test_a_model_that_kept_training_on_its_old_data_is_left_alone(school, noise):
    x, y, *_ = digits()
    x = x + noise * torch.randn_like(x)
    model, memory = school.perceptron(64, 10), sw.Memory()
    for task in range(5):
        school.train(model, x[y // 2 <= task], y[y // 2 <= task], steps=80)
        memory.observe(model, (x[y // 2 == task], y[y // 2 == task]))
        assert not sw.sleep(model, memory).changed


def test_classes_that_were_lost_before_they_were_observed_come_back(school, forgetful):
    model, memory = forgetful[0], sw.Memory()
    memory.observe(model, school.samples())
    sw.sleep(model, memory)
    assert school.accuracy(model, *school.samples(seed=1)) > 0.97


def test_observing_a_forgotten_class_again_does_not_hide_its_loss(school, forgetful, nap):
    model, memory = forgetful
    memory.observe(model, school.samples([0, 1], count=3))
    assert sw.sleep(model, memory, stages=nap).observed.min() > 0.9


def test_a_night_that_would_erase_an_unobserved_task_is_refused(school):
    model, memory = school.perceptron(), sw.Memory()
    school.train(model, *school.samples([0, 1]))
    memory.observe(model, school.samples([0, 1]))
    school.train(model, *school.samples([2, 3]))
    before = school.weights(model)
    with pytest.raises(InputError, match="with the latest task before sleep"):
        sw.sleep(model, memory)
    assert school.weights(model) == before


def test_recent_data_is_measured_and_read_once(school, forgetful):
    model, memory = forgetful
    x, y = school.samples([0, 1, 2], seed=1)
    before = school.accuracy(model, x, y)
    report = sw.sleep(
        model, memory, recent=iter([{"x": x, "y": y}]), adapter=lambda b: [*b.values()]
    )
    assert report.recent == pytest.approx((before, school.accuracy(model, x, y)))


def test_real_data_overrules_dreams(school, forgetful, nap):
    model, memory = forgetful
    x, _ = school.samples([0, 1], seed=1)
    as_the_model_has_it = x, school.scores(model, x).argmax(1)
    assert not sw.sleep(model, memory, recent=as_the_model_has_it, stages=nap).changed


@pytest.mark.parametrize(
    "surroundings", [torch.no_grad, torch.inference_mode, lambda: torch.autocast("cpu")]
)
def test_the_callers_modes_make_no_difference(school, forgetful, nap, surroundings):
    def night(model):
        memory = copy.deepcopy(forgetful[1])
        memory.observe(model, school.samples([3]))
        sw.sleep(model, memory, stages=nap)
        return school.weights(model)

    twin, expected = copy.deepcopy(forgetful[0]), night(forgetful[0])
    with surroundings():
        assert night(twin) == expected


def test_float64_as_the_default_dtype(school):
    torch.set_default_dtype(torch.float64)
    try:
        model = school.perceptron()
        memory = school.forget(model)
        memory.observe(model, school.samples(count=200))
        assert sw.sleep(model, memory, stages=[sw.SpikeReplay(naps=3), sw.DreamReplay(60)]).changed
    finally:
        torch.set_default_dtype(torch.float32)


def spoiled(model):
    model[0].weight.data[0, 0] = torch.nan
    return model


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda _: nn.Linear(9, 4), r"made for inputs of shape \(16,\)"),
        (lambda _: nn.Linear(16, 3), "Label 3 is outside the output layer, which has 3"),
        (lambda model: model.requires_grad_(False), "frozen"),
        (spoiled, "NaN"),
    ],
)
def test_an_unfit_model_is_refused_untouched(school, forgetful, change, message):
    model = change(forgetful[0])
    before = str(school.weights(model))
    with pytest.raises(InputError, match=message):
        sw.sleep(model, forgetful[1])
    assert str(school.weights(model)) == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"memory": sw.Memory()}, "memory is empty"),
        ({"memory": "memory.safetensors"}, "with a Memory, not str"),
        ({"model": print}, "must be a torch.nn.Module"),
        ({"stages": [sw.DreamReplay]}, "stages must be a list such as"),
        ({"stages": sw.DreamReplay()}, "stages must be a list such as"),
        ({"seed": -1}, "seed must be"),
        ({"recent": (torch.zeros(2, 16), [0, 7])}, "class 7, which the memory lacks"),
        ({"recent": (torch.full((2, 16), torch.nan), [0, 1])}, "NaN"),
    ],
)
def test_bad_arguments_are_named(school, forgetful, arguments, message):
    model, memory = forgetful
    before = school.weights(model)
    with pytest.raises(InputError, match=message):
        sw.sleep(**{"model": model, "memory": memory} | arguments)
    assert school.weights(model) == before
