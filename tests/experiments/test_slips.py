"""Ordinary mistakes get a message that names the cause, and cost nothing."""

import pytest

from slowwave.core.errors import InputError
from slowwave.experiments.experiment import load_experiment

SEARCH = "[tune.space]\ntraining.learning_rate = { low = 0.01, high = 0.1 }\n"


@pytest.mark.parametrize(("command", "name"), [("run", "results.csv"), ("tune", "trials.csv")])
def test_a_file_of_the_users_own_is_not_replaced(slowwave, tiny, tmp_path, command, name):
    (tmp_path / name).write_text("mine")
    status, _, err = slowwave(command, tiny(SEARCH), "--out", tmp_path)
    assert status == 1
    assert "would be lost" in err
    assert (tmp_path / name).read_text() == "mine"


def test_a_folder_holds_one_search_which_may_be_extended(slowwave, tiny, tmp_path):
    tune = ("tune", tiny(SEARCH), "--out", tmp_path / "search")
    assert slowwave(*tune, "--trials", 1)[0] == slowwave(*tune, "--trials", 2)[0] == 0
    winner = (tmp_path / "search" / "best.toml").read_text()
    assert "another search" in slowwave(*tune, "--method", "joint")[2]
    assert (tmp_path / "search" / "best.toml").read_text() == winner
    assert "holds a search" in slowwave("report", tmp_path / "search")[2]


def test_an_export_cannot_replace_the_table_of_runs(slowwave, tiny, tmp_path):
    slowwave("run", tiny(), "--out", tmp_path)
    assert "another name" in slowwave("report", tmp_path, "--csv", tmp_path / "results.csv")[2]
    assert "is a folder" in slowwave("report", tmp_path, "--out", tmp_path)[2]


def test_an_unknown_class_is_refused_before_any_run(slowwave, tiny, tmp_path):
    _, _, err = slowwave("run", tiny("tasks = [[0, 1], [2, 12]]"), "--out", tmp_path / "out")
    assert "Unknown class 12" in err
    assert not (tmp_path / "out").exists()


def test_a_table_without_a_clear_label_names_the_setting(slowwave, tiny, tmp_path):
    (tmp_path / "rows.csv").write_text("a,b\n1,2\n3,4\n")
    assert 'label = "COLUMN"' in slowwave("run", tiny('data = "rows.csv"'), "--out", tmp_path)[2]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('extends = "demo"'.encode("utf-16"), "Save it again as UTF-8"),
        ("extends = \u201cdemo\u201d".encode(), "line 1.*straight quotes"),
        (b'Extends = "demo"', "'Extends' in lower case"),
        (b'extends = "mine"', "write mine.toml"),
    ],
)
def test_faulty_files(tmp_path, content, message):
    (tmp_path / "mine.toml").write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_experiment(tmp_path / "mine.toml")
