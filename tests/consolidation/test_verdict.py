"""The test for forgetting, and small forms of the cases in benchmarks/trust.py."""

import copy
import logging
import warnings

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import log_softmax
from torch import nn
from torch.nn import functional

import slowwave as sw
from slowwave.consolidation.classification.records import ClassRecord
from slowwave.consolidation.classification.verdict import Calibration
from slowwave.consolidation.objectives.base import NightOptions
from slowwave.consolidation.stages.base import StageOutcome
from slowwave.data import sets

pytestmark = pytest.mark.filterwarnings("error::slowwave.SleepWarning")

DIGITS = sets.load("digits")
X, Y, *TEST = map(torch.from_numpy, (*DIGITS.train, *DIGITS.test))


def fit(model, x, y, steps=150, rate=0.01):
    optimizer = torch.optim.Adam(model.parameters(), rate)
    for _ in range(steps):
        optimizer.zero_grad()
        functional.cross_entropy(model(x), y).backward()
        optimizer.step()
    return model


def taught(model, *tasks):
    memory = sw.Memory()
    for x, y, *steps in tasks:
        memory.observe(fit(model, x, y, *steps), (x, y))
    return memory


def overlapping(counts, seed):
    """Classes of unit variance that lie 2 apart, so that priors matter."""
    y = torch.arange(len(counts)).repeat_interleave(torch.tensor(counts))
    noise = torch.randn(len(y), 4, generator=torch.Generator().manual_seed(seed))
    return noise + 2**0.5 * torch.eye(4)[y], y


@settings(max_examples=15)
@given(st.integers(2, 6), st.floats(0.05, 20), st.floats(0, 30), st.integers(0, 99))
def test_the_fitted_loss_is_scipys(classes, scale, bias, seed):
    rng, labels = np.random.default_rng(seed), np.repeat(np.arange(classes), 200)
    logits = scale * (rng.normal(size=(len(labels), classes)) + 1.5 * np.eye(classes)[labels])
    logits += bias * rng.normal(size=classes)
    centred = (logits - logits.mean(0)) / scale

    def loss(v):
        return -log_softmax(v[0] * centred + v[1:], axis=1)[range(len(labels)), labels].mean()

    records, priors = dict.fromkeys(range(classes), ClassRecord(9)), torch.ones(classes) / classes
    ours = Calibration(torch.tensor(logits).float(), records, priors).losses(0)[0].mean()
    assert ours == pytest.approx(minimize(loss, np.ones(1 + classes)).fun, abs=0.003)


def test_a_mild_loss_is_mended(school):
    model = school.perceptron(64, 10)
    memory = taught(model, (X, Y), (X[Y > 7], Y[Y > 7], 2))
    before, report = school.accuracy(model, *TEST), sw.sleep(model, memory)
    assert 0.75 < before < 0.93
    assert report.status == "mended"
    assert school.accuracy(model, *TEST) > 0.95
    assert sw.sleep(model, memory).status == "sound"


def test_a_lost_domain_of_the_same_classes_is_mended(school):
    model = nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 10))
    memory = taught(model, (X, Y), (X.roll(1, 1), Y))
    assert school.accuracy(model, *TEST) < 0.9
    assert sw.sleep(model, memory).status == "mended"
    assert school.accuracy(model, *TEST) > 0.94
    assert school.accuracy(model, TEST[0].roll(1, 1), TEST[1]) > 0.94


def test_a_rare_class_gets_its_probability_back(school):
    model, test = nn.Linear(4, 2), overlapping([19_800, 200], 9)
    memory = taught(model, (*overlapping([4900, 100], 0), 600), (*overlapping([5000], 1), 600))
    assert sw.sleep(model, memory).status == "mended"
    chances = model(test[0]).softmax(1)[:, 1].detach()
    best = torch.sigmoid(2**0.5 * (test[0][:, 1] - test[0][:, 0]) - np.log(99))
    assert chances.mean() == pytest.approx(0.01, rel=0.25)
    ours, bayes = (functional.binary_cross_entropy(p, test[1].float()) for p in (chances, best))
    assert ours < 1.1 * bayes


@pytest.mark.parametrize(("priors", "share"), [("equal", 0.5), ({0: 1, 1: 4}, 0.8)])
def test_stated_priors_are_followed(school, priors, share):
    model = nn.Linear(4, 2)
    memory = taught(model, (*overlapping([3000, 200], 0), 600))
    assert sw.sleep(model, memory).status == "sound"
    assert sw.sleep(model, memory, priors=priors).status == "mended"
    x, _ = overlapping([round(5000 * (1 - share)), round(5000 * share)], 1)
    assert model(x).softmax(1)[:, 1].mean().item() == pytest.approx(share, abs=0.04)


@pytest.mark.parametrize("priors", ["uniform", {0: 1}, dict.fromkeys(range(4), 0), [1, 1, 1, 1]])
def test_bad_priors_are_refused(forgetful, priors):
    with pytest.raises(sw.InputError, match="prior"):
        sw.sleep(*forgetful, priors=priors)


def test_one_wild_row_does_not_spoil_its_class(school):
    x, model = X.clone(), school.perceptron(64, 10)
    x[(Y == 3).nonzero()[0]] *= 255
    sw.sleep(model, taught(model, (x[Y < 5], Y[Y < 5]), (x[Y >= 5], Y[Y >= 5])))
    assert school.accuracy(model, TEST[0][TEST[1] == 3], TEST[1][TEST[1] == 3]) > 0.9


def test_a_night_that_falls_short_says_so(forgetful):
    with pytest.warns(sw.SleepWarning, match="did not bring it back"):
        report = sw.sleep(*forgetful, stages=[sw.DreamReplay(steps=1)])
    assert report.status == "damaged"
    assert "The model is damaged" in str(report)


@pytest.mark.parametrize(("margin", "needed"), [(1, False), (0.5, True)])
def test_new_classes_that_barely_win_easy_dreams_call_for_a_night(margin, needed):
    torch.manual_seed(0)
    labels = torch.arange(12).repeat(80)
    rows = functional.one_hot(labels).float() + 0.05 * torch.randn(len(labels), 12)
    model, memory = nn.Linear(12, 12, bias=False), sw.Memory()
    model.weight.data = 8 * torch.diag(torch.tensor([1] * 8 + [margin] * 4).float())
    for task in (labels < 8, labels >= 8):
        memory.observe(model, (rows[task], labels[task]))
    with torch.no_grad():
        objective = memory.summary.objective(model, NightOptions())
        assert objective.needs_night(objective.score()) == needed


def test_force_runs_a_night_that_nothing_called_for(school):
    model = school.perceptron(64, 10)
    memory = taught(model, (X, Y))
    before = school.accuracy(model, *TEST)
    assert not sw.sleep(model, memory).stages
    assert sw.sleep(model, memory, force=True).stages
    assert school.accuracy(model, *TEST) > before - 0.01


def test_real_data_calls_for_a_night_that_dreams_do_not(school):
    """The model leans on a feature that was constant, and that has since changed."""
    model = nn.Linear(16, 4)
    x, y = school.samples()
    memory = taught(model, (x, y))
    recent = x + 6 * (model.weight[0] - model.weight[1:].mean(0)).detach(), y
    assert not sw.sleep(model, memory, recent=(x, y)).stages
    assert sw.sleep(model, memory, recent=recent).stages


@pytest.mark.parametrize("force", [False, True])
def test_trained_outputs_that_were_never_observed_are_not_damaged(school, force):
    model = fit(school.perceptron(64, 10), X[Y < 7], Y[Y < 7])
    memory = taught(model, (X[Y >= 7], Y[Y >= 7], 12))
    before = school.weights(model)
    with pytest.warns(sw.SleepWarning, match=r"not observed \(0, 1, 2, 3, 4, 5, 6\)"):
        assert sw.sleep(model, memory, force=force).status == "damaged"
    assert school.weights(model) == before
    memory.forget(range(7))
    assert sw.sleep(model, memory).status == "mended"


@pytest.mark.parametrize("scale", [1, 255])
def test_spare_outputs_do_not_stand_in_the_way(school, scale):
    model, memory = nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 20)), sw.Memory()
    for task in range(3):
        data = scale * X[task == Y // 2], Y[task == Y // 2]
        memory.observe(fit(model, *data, 60, 0.002), data)
        assert sw.sleep(model, memory).status != "damaged"


class Products(nn.Module):
    """Its classes differ only in the product of three signs, which no Gaussian dream has."""

    def __init__(self):
        super().__init__()
        self.body, self.head = nn.Linear(10, 16), nn.Linear(16, 4)

    def forward(self, x):
        return self.head(self.body(x.view(-1, 10, 3).prod(2)).relu())

    @staticmethod
    def samples(classes, seed=0):
        generator, y = torch.Generator().manual_seed(seed), torch.tensor(classes).repeat(50)
        x = torch.randn(len(y), 10, 3, generator=generator).sign()
        x[..., 2] *= x.prod(2) * (2 * torch.eye(4, 10)[y] - 1)
        return x.flatten(1) + 0.1 * torch.randn(len(y), 30, generator=generator), y


def test_unfaithful_dreams_are_noticed(school):
    model, memory = Products(), sw.Memory(at="")
    for classes in ([0, 1], [2, 3]):
        school.train(model, *Products.samples(classes), steps=80)
        memory.observe(model, Products.samples(classes))
    with pytest.warns(sw.SleepWarning, match="not faithful"):
        report = sw.sleep(model, memory)
    assert (report.status, report.faithful) == ("damaged", False)


def test_where_dreams_of_the_input_are_unfaithful_the_head_is_chosen(school):
    model, memory = Products(), sw.Memory()
    for classes in ([0, 1], [2, 3]):
        school.train(model, *Products.samples(classes), steps=80)
        memory.observe(model, Products.samples(classes))
    report = sw.sleep(model, memory)
    assert (report.status, report.at) == ("mended", memory.at)
    assert school.accuracy(model, *Products.samples(range(4), seed=1)) > 0.95


def test_a_forgotten_class_stays_retired_until_it_is_observed_again(school, tmp_path):
    model = school.perceptron()
    memory = taught(model, school.samples())
    memory.forget([3])
    memory.save(tmp_path / "memory")
    memory, (x, y) = sw.Memory.load(tmp_path / "memory"), school.samples(seed=1)
    assert memory.classes == [0, 1, 2]
    assert sw.sleep(model, memory).changed
    assert (model(torch.cat([x, 50 * torch.randn(999, 16)])).argmax(1) != 3).all()
    assert school.accuracy(model, x[y < 3], y[y < 3]) > 0.97
    assert not sw.sleep(model, memory).changed
    memory.observe(fit(model, *school.samples([3])), school.samples([3]))
    sw.sleep(model, memory)
    assert school.accuracy(model, x, y) > 0.97


def test_a_merged_class_is_answered_by_its_new_label(school, forgetful):
    model, memory = forgetful
    memory.merge(0, into=3)
    assert memory.counts == {1: 60, 2: 60, 3: 120}
    assert sw.sleep(model, memory).status == "mended"
    x, y = school.samples(seed=1)
    assert school.accuracy(model, x, y.masked_fill(y == 0, 3)) > 0.97


@pytest.mark.parametrize(
    "edit", [lambda m: m.forget([1, 9]), lambda m: m.merge(1, into=1), lambda m: m.forget("1")]
)
def test_a_bad_edit_changes_nothing(forgetful, edit):
    with pytest.raises(sw.InputError, match=r"[Cc]lass"):
        edit(forgetful[1])
    assert forgetful[1].classes == [0, 1, 2, 3]


def test_a_night_is_logged_and_prints_nothing(forgetful, caplog, capsys):
    with caplog.at_level(logging.INFO, "slowwave"), warnings.catch_warnings():
        warnings.simplefilter("error")
        sw.sleep(copy.deepcopy(forgetful[0]), forgetful[1])
    assert caplog.messages[-1] == "The model is mended."
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("bias", [True, False])
def test_a_lone_head_finds_classes_that_differ_only_in_faint_directions(school, bias):
    def samples(classes, seed=0):
        x, y = school.samples(classes, count=200, seed=seed)
        loud = torch.randn(len(y), 1, generator=torch.Generator().manual_seed(seed))
        return 0.01 * x + loud + 2, y

    model = nn.Linear(16, 4, bias)
    memory = taught(model, samples([0, 1]), samples([2, 3]))
    assert school.accuracy(model, *samples(range(4), seed=1)) < 0.6
    sw.sleep(model, memory)
    assert school.accuracy(model, *samples(range(4), seed=1)) > 0.9

    size = model.weight.norm().item()
    for _ in range(3):  # A rate that followed the head's own size would blow it up.
        with torch.no_grad():
            model.weight[:2] = 0
        sw.sleep(model, memory, force=True)
    assert school.accuracy(model, *samples(range(4), seed=1)) > 0.9
    assert model.weight.norm() < 3 * size


@pytest.mark.parametrize("scale", [1, 100, 10_000])
def test_a_loss_is_seen_however_large_the_logits(school, forgetful, scale):
    model, memory = forgetful
    with torch.no_grad():
        model[2].weight *= scale
        model[2].bias *= scale
    assert sw.sleep(model, memory).changed
    assert school.accuracy(model, *school.samples(seed=1)) > 0.9


def test_a_stage_that_changes_nothing_is_not_kept(forgetful):
    class Idle:
        name = "idle"

        def run(self, context):
            return StageOutcome({}, {})

    model, memory = forgetful
    for label, record in memory.summary.records.items():
        memory.summary.records[label] = record._replace(trained_ratio=0.8, slept_ratio=1)
    with pytest.warns(sw.SleepWarning):
        assert not sw.sleep(model, memory, stages=[Idle()]).changed


def test_a_faint_head_on_short_features_learns_to_be_sure(school):
    def samples(*classes, seed=0):
        x, y = school.samples(classes, shape=(256,), seed=seed)
        return functional.normalize(x) / 10, y

    model, memory = nn.Linear(256, 4), sw.Memory()
    for classes in ([0, 1], [2, 3]):
        school.train(model, *samples(*classes), steps=10, rate=0.001)
        memory.observe(model, samples(*classes))
    sw.sleep(model, memory, force=True)
    x, y = samples(0, 1, 2, 3, seed=1)
    assert functional.cross_entropy(model(x), y) < 0.02
