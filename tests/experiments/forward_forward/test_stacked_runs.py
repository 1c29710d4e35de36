from dataclasses import dataclass

import pytest

from slowwave import forward_forward as ff
from slowwave.data.sets import load
from slowwave.experiments.config.plan import plan
from slowwave.experiments.execution.job import Job, grouped
from slowwave.experiments.experiment import load_experiment
from slowwave.experiments.forward_forward.protocol import PROTOCOL
from slowwave.experiments.forward_forward.scoring import late_epochs
from slowwave.experiments.protocol import Context
from slowwave.experiments.runner import Workers, run_experiment

DIGITS = load("digits")
SMALL = {"data": "digits", "epochs": 4, "repeats": 2, "narrow": 6, "precision": "float32"}
SWEEP = load_experiment("ff-table-4").with_changes(SMALL | {"sweep.awake": [2, 4], "seeds": 2})


def goodness(outcome):
    return [g for point in outcome.details["history"] for g in point["positive"]]


def group_sizes(experiment):
    return sorted(map(len, grouped([Job(cell, 0) for cell in plan(experiment)])))


def test_cells_of_one_shape_are_grouped_up_to_what_suits_the_device():
    assert group_sizes(load_experiment("ff-table-4")) == [8, 16]  # caffeine sees two batches
    table = load_experiment("ff-table-2").with_changes({"sweep.breaks": [False, True]})
    assert group_sizes(table) == [4, 24]
    assert group_sizes(table.with_changes({"device": "cuda"})) == [28]
    assert group_sizes(table.with_changes({"stacked": False})) == [1] * 28


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_stacked_sweep_stores_each_run_as_it_comes_out_alone(tmp_path, jobs):
    results, errors = run_experiment(SWEEP, tmp_path, Workers(jobs))
    assert not errors
    for cell, stored in zip(plan(SWEEP), results.cells, strict=True):
        alone = PROTOCOL.run(cell.method, cell.settings, 1, Context([DIGITS]))
        assert goodness(stored.runs[1]) == pytest.approx(goodness(alone), rel=2e-3)
        assert stored.runs[1].summary["negative_passes"] == alone.summary["negative_passes"]


def test_runs_that_stopped_at_different_epochs_resume_together(tmp_path):
    def runs(progress=lambda share: None):
        return [
            ("optimal", settings, seed, Context([DIGITS], tmp_path / str(seed), 0, progress))
            for seed in range(3)
        ]

    def stop_late(share):
        if share > 0.5:
            raise KeyboardInterrupt

    settings, shares = plan(SWEEP)[0].settings, []
    with pytest.raises(KeyboardInterrupt):
        PROTOCOL.run_together(runs(stop_late)[1:])
    resumed = PROTOCOL.run_together(runs(shares.append))
    assert shares == [0.25, 0.5, 0.75, 1]
    for seed, outcome in enumerate(resumed):
        whole = PROTOCOL.run("optimal", settings, seed, Context([DIGITS]))
        assert goodness(outcome) == pytest.approx(goodness(whole), rel=2e-3)


def test_a_run_that_diverges_fails_alone(tmp_path):
    changes = {"methods": ["weighted"], "awake": 2, "sweep.rule.beta": [1, 1e39], "seeds": 1}
    results, errors = run_experiment(SWEEP.with_changes(changes), tmp_path)
    assert [len(cell.runs) for cell in results.cells] == [1, 0]
    assert "stopped being finite" in errors.popitem()[1]


def test_the_last_tenth_of_the_epochs_is_averaged():
    (cell,) = plan(SWEEP.with_changes({"methods": ["baseline"], "awake": 2, "epochs": 30}))
    outcome = PROTOCOL.run(cell.method, cell.settings, 0, Context([DIGITS]))
    late = [point["accuracy"] for point in outcome.details["history"] if point["epoch"] > 27]
    assert outcome.summary["last_tenth_accuracy"] == pytest.approx(sum(late) / 3, abs=1e-3)


def test_a_long_run_skips_no_epoch_of_its_last_tenth():
    (cell,) = plan(SWEEP.with_changes({"methods": ["baseline"], "awake": 2, "epochs": 500}))
    assert sorted(late_epochs(cell.settings)) == list(range(451, 501))


@dataclass(frozen=True, kw_only=True)
class UsesLabels(ff.Rule):
    def positive_loss(self, seen):
        return super().positive_loss(seen) * (seen.labels > 0)


def test_ones_own_rule_runs_narrow_but_not_stacked(monkeypatch):
    monkeypatch.setitem(ff.RULES, "own", UsesLabels())
    settings = plan(SWEEP)[0].settings
    assert PROTOCOL.group("own", settings, 0) is None
    assert "narrow=6" in PROTOCOL.run("own", settings, 0, Context([DIGITS])).details["rule"]


def test_a_quick_cell_keeps_the_name_under_which_it_was_first_stored():
    changes = {"budget": "quick", "methods": ["baseline"], "data": "mnist", "awake": 16}
    (cell,) = plan(load_experiment("ff-table-4").with_changes(changes))
    assert cell.key == "baseline-7346d28660f5b029"
