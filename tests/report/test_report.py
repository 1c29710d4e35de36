import csv
import re

import pytest
from scipy import stats

from slowwave.experiments.config.plan import plan
from slowwave.experiments.experiment import load_experiment
from slowwave.experiments.results.store import Store
from slowwave.experiments.results.tables import load_results
from slowwave.experiments.runner import run_experiment
from slowwave.report.export import write_report

NAME = r"=<script>alert(1)</script> 50% $\x$ & a_b"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Two methods that ran, a third that was only planned, and a seed that one of them lacks."""
    folder = tmp_path_factory.mktemp("results")
    changes = {
        "name": NAME,
        "methods": ["sequential", "spike-replay"],
        "seeds": 4,
        "training.epochs": 3,
        "sweep.options.note": [NAME],
    }
    experiment = load_experiment("demo").with_changes(changes)
    run_experiment(experiment, folder)
    next(folder.glob("runs/sequential-*-1.json")).unlink()
    unrun = experiment.with_changes({"methods": ["joint"]})
    Store(folder).add_plan(unrun, plan(unrun))
    write_report(folder, csv=folder / "summary.csv", latex=folder / "summary.tex")
    return folder


def summary(folder):
    rows = csv.DictReader((folder / "summary.csv").read_text().splitlines())
    return {row["method"]: row for row in rows}


def test_the_page_stands_alone_and_has_every_picture(folder):
    page = (folder / "report.html").read_text()
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    assert re.findall(r"<h2>([^<:]+)[^<]*</h2>\n<figure>", page) == [
        "Accuracy through the tasks",
        "Accuracy on each task",
        "Confusion matrices",
        "Weights before and after sleep",
    ]


def test_differences_are_paired_on_the_seeds_that_both_have(folder):
    baseline, slept, _ = load_results(folder)[0].cells
    test = stats.ttest_rel(
        [run.accuracy for run in slept.runs if run.seed != 1],
        [run.accuracy for run in baseline.runs],
    )
    row = summary(folder)["spike-replay"]
    assert (row["n"], row["difference_n"], row["against"]) == ("4", "3", "sequential")
    interval = float(row["difference_low"]), float(row["difference_high"])
    assert interval == pytest.approx(tuple(test.confidence_interval()))


def test_a_cell_that_did_not_run_says_so(folder):
    rows = summary(folder)
    assert (rows["joint"]["status"], rows["joint"]["mean"]) == ("not run", "")
    assert rows["sequential"]["status"] == "partly run"
    assert "joint & not run & 0 of 4" in (folder / "summary.tex").read_text()
    assert "not run" in (folder / "report.html").read_text()


def test_users_text_stays_text(folder):
    assert "<script>" not in (folder / "report.html").read_text()
    assert r"50\% \$\textbackslash{}x\$ \& a\_b" in (folder / "summary.tex").read_text()
    assert summary(folder)["joint"]["experiment"] == f"'{NAME}"


def test_published_figures_stand_beside_ours(tmp_path):
    experiment = load_experiment("split-mnist")
    Store(tmp_path).add_plan(experiment, plan(experiment))
    page = write_report(tmp_path).read_text()
    assert ">48.47<" in page
    assert ">86.47 ± 1.06*<" in page


def test_an_empty_folder_is_named(slowwave, tmp_path):
    status, _, error = slowwave("report", tmp_path)
    assert (status, "holds no results" in error) == (1, True)
