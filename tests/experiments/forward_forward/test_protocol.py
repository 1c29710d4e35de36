import numpy as np
import pytest

from slowwave.core.errors import InputError
from slowwave.data.sets import load
from slowwave.experiments.config.plan import plan
from slowwave.experiments.experiment import load_experiment, preset_names
from slowwave.experiments.forward_forward.protocol import PROTOCOL
from slowwave.experiments.forward_forward.settings import ForwardForwardSettings
from slowwave.experiments.protocol import Context
from slowwave.experiments.results import published

DIGITS = load("digits")
SMALL = ForwardForwardSettings(
    data="digits", epochs=4, awake=2, negatives="masks", rule={"widths": [10, 10]}
)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, ("quick", 100, 1)),
        ({"paper_epochs": 40}, ("quick", 40, 1)),
        ({"budget": "narrow"}, ("narrow", 200, 50)),
        ({"budget": "narrow", "rows": 32}, ("custom", 200, 50)),
        ({"budget": "paper"}, ("paper", 500, 50)),
        ({"budget": "paper", "epochs": 10}, ("custom", 10, 50)),
        ({"repeats": 50}, ("custom", 100, 50)),
    ],
)
def test_a_result_says_which_budget_it_had(given, expected):
    settings = ForwardForwardSettings(**{"paper_epochs": 500} | given)
    assert (settings.budget, settings.epochs, settings.repeats) == expected
    assert ForwardForwardSettings(**settings.model_dump()) == settings


def test_each_published_figure_belongs_to_exactly_one_cell_of_a_preset():
    presets = [load_experiment(name) for name in preset_names() if name.startswith("ff-")]
    cells = [(preset, cell) for preset in presets for cell in plan(preset)]
    matched = [cell.published for preset, cell in cells if cell.published]
    papers = ("caffeine-paper", "deprivation-paper")
    figures = [figure for figure in published.figures() if figure.source in papers]
    assert sorted(map(repr, matched)) == sorted(map(repr, figures))
    assert {c.settings.budget for preset, c in cells if preset.published} == {"narrow"}


def test_a_run_reports_its_passes_and_curve():
    outcome = PROTOCOL.run("optimal", SMALL, 0, Context([DIGITS]))
    assert outcome.summary == {"positive_passes": 8, "negative_passes": 4, "resting_passes": 0}
    assert [point["epoch"] for point in outcome.details["history"]] == [1, 2, 3, 4]
    assert outcome.arrays["negative"].shape == (8, 1, 8, 8)


def test_an_interrupted_run_resumes_to_the_same_outcome(tmp_path):
    def stop_late(share):
        if share > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        PROTOCOL.run("caffeine", SMALL, 1, Context([DIGITS], tmp_path / "state", 0, stop_late))
    shares = []
    context = Context([DIGITS], tmp_path / "state", 0, shares.append)
    resumed = PROTOCOL.run("caffeine", SMALL, 1, context)
    assert shares == [0.75, 1]
    np.testing.assert_equal(
        vars(resumed), vars(PROTOCOL.run("caffeine", SMALL, 1, Context([DIGITS])))
    )


def test_the_estimate_grows_with_the_budget():
    costly = SMALL.model_copy(update={"repeats": 50})
    quick, paper = (PROTOCOL.estimate("baseline", each, [DIGITS]) for each in (SMALL, costly))
    assert 0 < quick < paper


def test_a_users_rule_is_named_by_its_import_path():
    own = PROTOCOL.run("slowwave.forward_forward:Optimal", SMALL, 0, Context([DIGITS]))
    assert own.details == PROTOCOL.run("optimal", SMALL, 0, Context([DIGITS])).details


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"methods": ["cafeine"]}, "Did you mean 'caffeine'"),
        ({"methods": ["json:loads"]}, "not a subclass"),
        ({"rule.activaton": "relu"}, "Did you mean 'activation'"),
        ({"rule.activation": "rel"}, "Did you mean 'relu'"),
        ({"rule.learning_rate": "fast"}, "learning_rate"),
        ({"rule.thresholds": [1, 2, 3, 4]}, "4 thresholds for 3 layers"),
        ({"unseparated": True}, "no `awake`"),
        ({"methods": ["groups"]}, "set budget=quick"),
    ],
)
def test_bad_settings_are_refused_before_anything_runs(changes, message):
    with pytest.raises(InputError, match=message):
        plan(load_experiment("ff-table-4").with_changes(changes))
