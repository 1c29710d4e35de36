import csv
import tomllib

import numpy as np
import pytest

from slowwave.data import sets
from slowwave.experiments.execution import inputs

SEARCH = """
[tune]
method = "joint"
trials = 6
batch = 3
[tune.space]
"training.learning_rate" = { low = 1e-4, high = 0.3, log = true }
"training.batch_size" = { low = 16, high = 64 }
"network.hidden" = { choices = [[8], [16, 16]] }
"""


def trials(folder):
    return list(csv.DictReader((folder / "trials.csv").read_text().splitlines()))


@pytest.mark.parametrize("sampler", ["tpe", "evolutionary"])
def test_the_winner_is_an_experiment_file_that_runs(slowwave, tiny, tmp_path, records, sampler):
    assert slowwave("tune", tiny(SEARCH), "--sampler", sampler, "--out", tmp_path)[0] == 0
    best = max(trials(tmp_path), key=lambda row: float(row["validation_accuracy"]))
    winner = tomllib.loads((tmp_path / "best.toml").read_text())
    assert winner["training"]["learning_rate"] == float(best["training.learning_rate"])
    assert winner["tuned"]["old_tasks_data_used"] is True
    assert slowwave("run", tmp_path / "best.toml", "--out", tmp_path / "final")[0] == 0
    assert [r["settings"]["score_on"] for r in records(tmp_path / "final").values()] == ["test"] * 2


def test_the_test_set_is_never_read(slowwave, tiny, tmp_path, monkeypatch):
    slowwave("tune", tiny(SEARCH), "--out", tmp_path / "a")
    spoiled = sets.load("digits")
    spoiled.test.x[:], spoiled.test.y[:] = np.nan, 0
    monkeypatch.setitem(sets.LOADERS, "digits", lambda: spoiled)
    inputs.load_data.cache_clear()
    slowwave("tune", tiny(SEARCH), "--out", tmp_path / "b")
    inputs.load_data.cache_clear()
    assert trials(tmp_path / "a") == trials(tmp_path / "b")


def test_a_search_goes_on_where_it_stopped_with_any_number_of_jobs(slowwave, tiny, tmp_path):
    slowwave("tune", tiny(SEARCH), "--trials", 15, "--out", tmp_path / "whole")
    out = tmp_path / "pieces"
    slowwave("tune", tiny(SEARCH), "--trials", 11, "--out", out)
    written = {path: path.stat().st_mtime_ns for path in out.glob("trials/runs/*")}
    slowwave("tune", tiny(SEARCH), "--trials", 15, "--jobs", 2, "--out", out)
    assert trials(out) == trials(tmp_path / "whole")
    assert len(written) == 11
    assert all(path.stat().st_mtime_ns == time for path, time in written.items())


def test_a_trial_that_diverges_is_recorded_and_loses(slowwave, tiny, tmp_path):
    search = '[tune.space]\n"training.learning_rate" = { choices = [0.1, 1e12] }'
    assert slowwave("tune", tiny(search), "--trials", 8, "--out", tmp_path)[0] == 0
    assert any("diverged" in row["error"] for row in trials(tmp_path))
    assert "learning_rate = 0.1\n" in (tmp_path / "best.toml").read_text()


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("[tune]", "declares nothing to search"),
        ('[tune.space]\n"training.epocs" = { low = 1, high = 3 }', "'training.epochs'?"),
        ('[tune.space]\n"training.epochs" = { low = 3, high = 1 }', "`low` below `high`"),
        ('[tune.space]\nscore_on = { choices = ["test"] }', "cannot be searched"),
        ("sweep.training.momentum = [0, 0.5]" + SEARCH, "varies training.momentum"),
    ],
)
def test_a_bad_search_is_named(slowwave, tiny, tmp_path, more, message):
    status, _, error = slowwave("tune", tiny(more), "--out", tmp_path / "out")
    assert status == 1
    assert message in error
