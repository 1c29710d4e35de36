"""What a report says, on results that are made up to have a known answer."""

from importlib import import_module

import pytest

from slowwave.experiments.about import Role, about, meanings
from slowwave.experiments.protocol import PROTOCOLS, protocol_named
from slowwave.report.answer import Judge
from slowwave.report.naming import Names
from slowwave.report.tables import accuracy_table, difference_table, differences


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_every_method_is_explained(protocol):
    listed = import_module(f"slowwave.experiments.{protocol.replace('-', '_')}.about").METHODS
    assert {part for m in protocol_named(protocol).methods for part in m.split("+")} == set(listed)


def test_roles():
    roles = [about("continual", name).role for name in ("sleep", "joint+sleep", "mine:Method")]
    assert roles == [Role.SLOWWAVE, Role.UPPER_BOUND, Role.USERS]


def test_the_winner_is_never_the_upper_bound(experiment, cell):
    cells = cell("joint", 99, 99), cell("lda", 90, 91), cell("sleep", 95, 96)
    answer = Judge(experiment("continual", *cells)).answer()
    assert answer.headline == (
        "sleep (slowwave's own) is best, at 95.5%: 5.0 points ahead of lda (rival)."
    )
    assert "As the upper bound, joint scores 99.0%." in answer.details


@pytest.mark.parametrize(
    ("ours", "control", "words"),
    [
        ((50, 40), (44, 47), "rescale-logits (control) is best"),
        ((50, 40), (44, 43), "within the spread of the seeds"),
        ((50, 40), (40, 50), "ties with"),
        ((50,), (40,), "from one seed"),
        ((50,), (), "no result for 1 of the 2 planned runs"),
        ((), (), "No run has finished"),
    ],
)
def test_a_lead_is_not_overstated(experiment, cell, ours, control, words):
    results = experiment("continual", cell("spike-replay", *ours), cell("rescale-logits", *control))
    answer = Judge(results).answer()
    assert words in " ".join([answer.headline, *answer.details])


def test_runs_on_different_data_do_not_compete(experiment, cell):
    results = experiment("continual", cell("lda", 80, data="a"), cell("sleep", 90, data="b"))
    assert "best" not in Judge(results).answer().headline
    assert differences(results) == [None, None]


def test_a_sweep_has_a_winner_for_each_condition(experiment, cell):
    scores = {("lda", 1): 80, ("sleep", 1): 70, ("lda", 2): 81, ("sleep", 2): 84}
    scores |= {("lda", 3): 82, ("sleep", 3): 90}
    cells = [cell(method, score, size=size) for (method, size), score in scores.items()]
    answer = Judge(experiment("continual", *cells)).answer()
    assert "sleep (slowwave's own) is best in 2 of 3 comparisons, by 3.0 to 8.0" in answer.headline
    assert answer.details[0] == "With size=1, lda is best, at 80.0%: 10.0 points ahead of sleep."


def test_a_small_lead_over_a_sibling_does_not_hide_the_lead_over_rivals(experiment, cell):
    scores = {"sleep": (90, 80), "tuned-spike-replay": (89, 78), "lda": (70, 50)}
    cells = [cell(m, both[i], data=d) for m, both in scores.items() for i, d in enumerate("ab")]
    headline = Judge(experiment("continual", *cells)).answer().headline
    assert headline.endswith("by 1.0 to 2.0 points, and 20.0 to 30.0 ahead of the best rival.")


def test_the_answer_names_settings_only_to_tell_a_method_from_itself(experiment, cell):
    others = [cell(method, 1, size=1) for method in ("lda", "ewc", "si")]
    alone = Judge(experiment("continual", cell("sleep", 9, size=2), *others)).answer()
    twice = experiment("continual", cell("sleep", 9, size=2), cell("sleep", 8, size=1), *others)
    assert alone.headline.startswith("sleep (")
    assert Judge(twice).answer().headline.startswith("sleep [size=2] (")


def test_joint_training_is_not_said_to_keep_nothing(experiment, cell):
    kept = {"joint": 0, "sequential": 0, "sleep": 1_840_000}
    cells = [cell(method, 1, summary={"bytes_kept": size}) for method, size in kept.items()]
    rows = accuracy_table(experiment("continual", *cells)).rows
    assert [row[-1] for row in rows] == ["all the data", "0", "1.8 MB"]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_the_settings_that_a_report_always_names_are_explained(protocol):
    named = protocol_named(protocol).always_shown
    explained = meanings(protocol, named)
    assert list(explained) == list(named)
    assert not any(mark in text for text in explained.values() for mark in ("`", "]("))


def test_the_paper_is_compared_at_the_budget_that_ran(experiment, cell):
    late = {"last_tenth_accuracy": 58}
    cells = (
        cell("optimal", 40, published=56, summary=late, budget="narrow"),
        cell("caffeine", 50, published=72, budget="narrow"),
    )
    paper = Judge(experiment("forward-forward", *cells)).answer().paper
    assert "in 1 of 2 cases. The furthest off is caffeine, with 50.0% here and 72.0% in" in paper
    assert "caffeine wins in the paper, but optimal here" in paper
    assert "the narrow budget and not the paper's" in paper


def test_a_language_model_must_both_undo_and_keep(experiment, cell):
    curve = [{"undone": 20, "kept": 99}, {"undone": 75, "kept": 80}, {"undone": 95, "kept": 40}]
    cells = (
        cell("lower-rate", 30, summary={"undone": 99, "kept": 10}),
        cell("interpolation", 30, summary=curve[0], details={"curve": curve}),
        cell("sleep", 20, summary={"undone": 85, "kept": 97}),
    )
    headline = Judge(experiment("language", *cells)).answer().headline
    assert "85.0% undone and 97.0% kept: 10.0 points ahead of interpolation" in headline


def test_a_name_has_only_settings_that_the_run_has(experiment, cell):
    paired = [cell(rule, 1, **{"rule.paired": True}) for rule in ("caffeine", "weighted")]
    names = Names(results := experiment("forward-forward", cell("baseline", 1), *paired))
    assert list(map(names.full, results.cells))[:2] == ["baseline", "caffeine [rule.paired=true]"]
    assert names.usual == {}


def test_one_seed_is_not_called_paired(experiment, cell):
    table = difference_table(experiment("continual", cell("lda", 80), cell("sleep", 90)))
    assert "paired" not in repr(table)


def test_a_changed_method_keeps_a_name_of_its_own(experiment, cell):
    results = experiment("continual", cell("my:Own", 1), cell("my:Own", 2))
    assert len(set(map(Names(results).full, results.cells))) == 2


def test_a_setting_that_hardly_varies_gets_no_column(experiment, cell):
    cells = cell("lda", 1, epochs=2), cell("sleep", 1, epochs=2), cell("joint", 1, epochs=4)
    table = accuracy_table(experiment("continual", *cells))
    assert table.header == ["method", "accuracy (%)", "n"]
    assert table.rows[2][0] == "joint [epochs=4]"
    assert {"Unless a row says otherwise: epochs=2.", "Upper bound: joint."} <= set(table.notes)
