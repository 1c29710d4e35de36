"""Every published four-pictures result, over 100 seeds."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch

from slowwave.experiments.experiment import load_experiment
from slowwave.experiments.patches.model import NEW, draw_pictures, teach
from slowwave.experiments.patches.protocol import PROTOCOL
from slowwave.experiments.patches.settings import LessonSettings, NightSettings, PatchesSettings
from slowwave.experiments.protocol import Context
from slowwave.experiments.results.published import figures
from slowwave.experiments.results.tables import load_results
from slowwave.experiments.runner import run_experiment
from slowwave.report.page import pictures

SPREADS_WIDELY = "overlap=14 old-task-only"
MISSED = pytest.mark.xfail(strict=True, reason="66 here, 59 published: see docs/four-pictures.md")
PUBLISHED = [
    pytest.param(f, id=f"{f.method} {f.setting}", marks=[MISSED] * (f.setting == SPREADS_WIDELY))
    for f in figures()
    if f.dataset == "patches"
]


@cache
def runs(method, **settings):
    outcomes = (PROTOCOL.run(method, PatchesSettings(**settings), s, Context()) for s in range(100))
    return pd.DataFrame({"accuracy": outcome.accuracy, **outcome.summary} for outcome in outcomes)


@pytest.mark.parametrize("figure", PUBLISHED)
def test_accuracy_by_overlap(figure):
    overlap, _, old_only = figure.setting.removeprefix("overlap=").partition(" ")
    ours = runs(figure.method, overlap=int(overlap))["old_accuracy" if old_only else "accuracy"]
    assert ours.mean() == pytest.approx(figure.accuracy, abs=5)


def test_the_missed_figure_is_within_the_noise_of_two_samples_of_seeds():
    (figure,) = (f for f in figures() if f.setting == SPREADS_WIDELY)
    ours = runs("spike-replay", overlap=14).old_accuracy
    assert ours.mean() == pytest.approx(figure.accuracy, abs=2 * np.sqrt(2) * ours.sem())


def test_sleep_lowers_the_rivals_and_leaves_the_old_output_alone():
    before, after = runs("sequential", overlap=13), runs("spike-replay", overlap=13)
    assert [before.score_A.mean(), after.score_A.mean()] == pytest.approx([-0.18] * 2, abs=0.02)
    assert before.score_best_of_C_D.mean() == pytest.approx(0.46, abs=0.02)
    assert after.score_best_of_C_D.mean() == pytest.approx(-0.38, abs=0.02)
    assert (after.spikes_A + after.spikes_B == 0).sum() == pytest.approx(96, abs=4)


def test_noise_of_the_wrong_shape_does_not_help():
    shuffled = runs("spike-replay", overlap=13, night=NightSettings(shuffled=True))
    assert shuffled.accuracy.mean() == pytest.approx(53, abs=5)


@pytest.mark.parametrize("overlap", [11, 12, 13, 14])
@pytest.mark.parametrize("factor", [0.001, 0.03, 1])
def test_the_pseudocode_recovers_nothing(overlap, factor):
    night = NightSettings(gated=False, decay=1, inc=0.0035 * factor, dec=0.0002 * factor)
    assert runs("spike-replay", overlap=overlap, night=night).accuracy.mean() == 50


def test_sleep_completes_an_under_learned_task():
    lessons = {
        "first": LessonSettings(learning_rate=0.05),
        "second": LessonSettings(learning_rate=0.05, updates=2),
    }
    assert runs("sequential", overlap=15, **lessons).new_accuracy.mean() == 0
    assert runs("spike-replay", overlap=15, **lessons).new_accuracy.mean() == pytest.approx(
        96, abs=5
    )


@pytest.mark.parametrize("overlap", range(17))
def test_pictures_share_exactly_the_overlap(overlap):
    drawn = draw_pictures(overlap)
    np.testing.assert_array_equal(drawn @ drawn.T, np.where(np.eye(4), 16, overlap))
    assert drawn.all(axis=0).sum() == overlap


def test_teaching_is_gradient_descent_on_cross_entropy():
    drawn, start = draw_pictures(12), np.random.default_rng(0).normal(0, 0.1, (4, 100))
    weights = torch.tensor(start, requires_grad=True)
    optimizer = torch.optim.SGD([weights], lr=0.3)
    for _ in range(5):
        optimizer.zero_grad()
        scores = torch.tensor(drawn[NEW]) @ weights.T
        torch.nn.functional.cross_entropy(scores, torch.tensor([2, 3])).backward()
        optimizer.step()
    taught = teach(start, drawn, NEW, LessonSettings(learning_rate=0.3, updates=5))
    np.testing.assert_allclose(taught, weights.detach(), atol=1e-12)


def test_the_preset_runs_and_is_drawn_beside_the_published_figures(tmp_path):
    experiment = load_experiment("patches").with_changes({"seeds": 2, "sweep.overlap": [12, 13]})
    assert run_experiment(experiment, tmp_path).errors == {}
    (results,) = load_results(tmp_path)
    table = {
        (cell.method, cell.settings["overlap"]): (
            cell.mean,
            cell.published and cell.published.accuracy,
        )
        for cell in results.cells
    }
    assert table["spike-replay", 13] == (100, 99)
    assert table["sequential", 12] == (50, None)
    assert [len([p.svg() for p in picture.panels]) for picture in pictures(results)] == [2, 3]
