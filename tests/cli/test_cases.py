"""Made-up tables of kinds that go wrong, each with its right result."""

import json

import pandas as pd
import pytest

from slowwave import ContinualClassifier


@pytest.fixture
def run(slowwave, shared, tmp_path):
    """Run a command on the test's model and a case's file, and give what it prints."""

    def run(command, name, *options, status=0):
        found, out, error = slowwave(
            command, tmp_path / "model", shared / "cases" / f"{name}.csv", *options
        )
        assert found == status, error
        return 100 * json.loads(out)["accuracy"] if "--json" in options else out + error

    return run


@pytest.mark.parametrize("name", ["unique", "repeats"])
def test_free_text(run, name):
    assert "Text: 'message'" in run("learn", f"free-text/{name}")
    assert run("evaluate", "free-text/test", "--json") >= 95


def test_dates(run):
    run("learn", "dates/a")
    for name in ("same-iso", "same-slash", "dotted", "next"):
        assert run("evaluate", f"dates/{name}", "--json") >= 97


def test_an_identifier(run, shared):
    assert "Left out as identifiers: 'CustomerId'" in run("learn", "identifier/a")
    run("learn", "identifier/b")
    # The classes lie around 0 and 3. Only luck with a single row beats the boundary midway.
    test = pd.read_csv(shared / "cases/identifier/test.csv")
    midway = ((test["width"] > 1.5) == (test["label"] == "plus")).mean()
    assert run("evaluate", "identifier/test", "--json") >= 100 * midway


@pytest.mark.xfail(reason="It scores 93 to 95 by seed, as rows beside the boundary fall.")
def test_an_identifier_scores_as_logistic_regression_does(run):
    run("learn", "identifier/a")
    run("learn", "identifier/b")
    assert run("evaluate", "identifier/test", "--json") >= 94


def test_a_label_with_a_full_stop(run):
    run("learn", "label-with-stop/a")
    assert "--alike" in run("learn", "label-with-stop/b", status=1)
    assert "now knows 2 classes" in run("learn", "label-with-stop/b", "--alike", "same")
    assert run("evaluate", "label-with-stop/test", "--json") >= 94


@pytest.mark.parametrize(
    ("name", "options", "least"),
    [
        ("unseen-categories", [], 97),
        ("respelled-codes", ["--categorical", "plan"], 99),
        ("noisy-table", [], 89),
    ],
)
def test_accuracy(run, name, options, least):
    run("learn", f"{name}/a", *options)
    assert round(run("evaluate", f"{name}/test", "--json"), 1) >= least


@pytest.mark.parametrize(
    ("name", "options", "said"),
    [
        ("missing-label/a", [], ["knows 2 classes", "whose label is empty"]),
        ("refused/blank-label", [], ["knows 2 classes", "whose label is empty"]),
        ("refused/semicolons-and-commas", ["--label", "kind"], ["60 rows", "bolt, long"]),
        ("refused/mixed-code", [], ["Left out as identifiers: 'voucher'"]),
        ("refused/no-header", [], ["40 rows", "Label: 'column 3'"]),
        ("refused/r-row-names", [], ["40 rows", "Numbers: 'width', 'mass'."]),
    ],
)
def test_the_summary(run, name, options, said):
    summary = run("learn", name, *options)
    assert [words for words in said if words not in summary] == []


def test_booleans(run, shared, tmp_path):
    frame = pd.read_csv(shared / "cases/booleans/a.csv")
    classifier = ContinualClassifier().fit(frame.drop(columns="label"), frame["label"])
    classifier.save(tmp_path / "model")
    lines = run("predict", "booleans/a").splitlines()[1:]
    assert [line.partition(",")[0] for line in lines] == classifier.predict(frame).tolist()


def test_an_empty_column(run):
    assert "Left out as empty: 'fault'" in run("learn", "empty-column/a")
    assert "Left out as not taught: 'fault'" in run("learn", "empty-column/b")


def test_a_row_of_totals(run):
    run("learn", "total-row/a")
    assert "data row 3, column 'item'" in run("predict", "total-row/new", status=1)


def test_stray_quotes(run):
    assert "line 22: a stray quote" in run("learn", "stray-quotes/a", status=1)
