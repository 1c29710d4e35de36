"""`learn`, `predict` and `evaluate`, as a user runs them."""

import csv
import errno
import io
import json
import os
import re
import subprocess
import sys
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, load_wine
from sklearn.metrics import classification_report
from sklearn.model_selection import train_test_split

from slowwave import ContinualClassifier
from slowwave.cli import main

COMMAND = [sys.executable, "-m", "slowwave"]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command in an empty folder, and return its output. A failure raises SystemExit."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["slowwave", *line.split()])
        try:
            main()
        except SystemExit as stop:
            if stop.code:
                raise
        return capsys.readouterr().out

    return run


def write(name, centres):
    rng = np.random.default_rng(0)
    rows = [
        [*rng.normal(centre).round(3), label]
        for label, centre in centres.items()
        for _ in range(20)
    ]
    pd.DataFrame(rows, columns=["a", "b", "label"]).to_csv(name, index=False)


def predictions(output):
    return [row["prediction"] for row in csv.DictReader(io.StringIO(output))]


@pytest.mark.parametrize(
    ("load", "lessons"),
    [(load_digits, [[0, 1, 2, 3], [4, 5, 6], [7, 8, 9]]), (load_wine, [[0], [1], [2]])],
)
def test_lessons_end_within_five_points_of_learning_at_once(run, load, lessons):
    frame = load(as_frame=True).frame
    train, test = train_test_split(frame, test_size=0.3, stratify=frame.target, random_state=0)
    train.to_csv("all.csv", index=False)
    test.to_csv("test.csv", index=False)
    run("learn at-once all.csv")
    for classes in lessons:
        train[train.target.isin(classes)].to_csv("lesson.csv", index=False)
        run("learn in-lessons lesson.csv")
    in_lessons, at_once = (
        float(re.search(r"Accuracy: ([\d.]+)%", run(f"evaluate {model} test.csv"))[1])
        for model in ("in-lessons", "at-once")
    )
    assert in_lessons >= at_once - 5 > 88
    right = np.array(predictions(run("predict in-lessons test.csv")), int) == test.target
    assert in_lessons == pytest.approx(100 * right.mean(), abs=0.05)


def test_what_the_commands_print(run, tmp_path):
    write("first.csv", {"007": (0, 0), "é, or so": (20, 0)})
    write("second.csv", {"7": (0, 20), "=1+1": (20, 20), "-1": (40, 40)})
    assert re.search(r"007 +new +20 +100.0%\n", run("learn model first.csv"))
    assert re.search(r"=1\+1 \(not taught\) +20 +0.0%", run("evaluate model second.csv"))
    summary = run("learn model second.csv")
    assert "Lesson 2: 60 rows. model now knows 5 classes." in summary
    assert re.search(r"007 +old +\d+.\d% +(99|100).\d%\n", summary)
    assert "'7' and '007' look alike" in summary
    (tmp_path / "new.csv").write_text(
        "\ufeffB ;A\r\n0,5;0\r\n0;20\r\n20;0\r\n20;20\r\n40;40", "utf-8"
    )
    assert predictions(run("predict model new.csv")) == ["007", "é, or so", "7", "'=1+1", "-1"]


def test_a_respelled_label_never_takes_its_twins_place(run, tmp_path):
    write("first.csv", {"bolt": (0, 0), "3": (9, 0)})
    write("floats.csv", {"3.0": (9, 0)})
    write("capitals.csv", {"Bolt": (0, 0)})
    run("learn model first.csv")
    assert "now knows 2 classes" in run("learn model floats.csv")
    before = (tmp_path / "model").read_bytes()
    with pytest.raises(SystemExit, match=r"'Bolt' is new.*'bolt'.*--alike"):
        run("learn model capitals.csv")
    assert (tmp_path / "model").read_bytes() == before
    assert "Accuracy: 100.0%" in run("evaluate model capitals.csv --alike same")
    assert "now knows 2 classes" in run("learn model capitals.csv --alike same")
    assert "now knows 3 classes" in run("learn model capitals.csv --alike distinct")


def test_alike_same_also_joins_the_spellings_of_one_file(run):
    write("a.csv", {"Spam": (0, 0), "ham": (9, 9), "spam": (0, 0)})
    assert "--alike same would" in run("learn apart a.csv")
    assert "knows 2 classes" in run("learn model a.csv --alike same")
    assert "knows 2 classes" in run("learn model a.csv --alike same")
    assert "100.0% of 60" in run("evaluate model a.csv --alike same")


def test_amounts_are_no_labels(run, tmp_path):
    (tmp_path / "a.csv").write_text("a,label\n" + "".join(f"{n % 3},{n}.25\n" for n in range(30)))
    with pytest.raises(SystemExit, match=r"amounts such as 0\.25, and not classes"):
        run("learn model a.csv")


def test_a_lesson_of_known_classes_points_out_odd_columns(run, tmp_path):
    (tmp_path / "a.csv").write_text("mass,site,label\n" + "1.5,n,x\n2.5,s,y\n" * 10)
    (tmp_path / "b.csv").write_text("mass,site,label\n" + "1500,,x\n2500,,y\n" * 10)
    run("learn model a.csv --categorical site")
    assert re.search("'mass' lies far outside.*\n.*'site' is empty", run("learn model b.csv"))


def test_a_column_in_other_units_or_empty_gets_a_warning(slowwave, tmp_path):
    model, data = tmp_path / "model", tmp_path / "data.csv"
    write(data, {"x": (5, 5), "y": (9, 5)})
    slowwave("learn", model, data)
    assert slowwave("predict", model, data)[2] == ""
    data.write_text("a,b\n5000,\n9000,\n")
    status, out, err = slowwave("predict", model, data)
    assert (status, len(predictions(out))) == (0, 2)
    assert re.search(r"'a' lies far outside.*\n.*'b' is empty", err)


def test_a_model_under_a_tilde_is_taught_and_not_replaced(run, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    write("first.csv", {"x": (0, 0), "y": (9, 0)})
    write("second.csv", {"z": (0, 9)})
    run("learn ~/model first.csv")
    assert "now knows 3 classes" in run("learn ~/model second.csv")
    assert set(predictions(run("predict ~/model first.csv"))) == {"x", "y"}


def test_the_commands_and_the_estimator_are_one_model(run):
    write("first.csv", {3: (0, 0), 50: (9, 0)})
    write("second.csv", {7: (0, 9)})
    first, second = (pd.read_csv(f"{n}.csv") for n in ("first", "second"))
    estimator = ContinualClassifier(random_state=0).fit(first[["a", "b"]], first.label)
    estimator.save("model")
    run("learn model second.csv")
    estimator.learn(second[["a", "b"]], second.label)
    loaded = ContinualClassifier.load("model")
    assert loaded.classes_.tolist() == [3, 7, 50]
    np.testing.assert_array_equal(loaded.predict_proba(first), estimator.predict_proba(first))


def test_a_frame_and_its_file_give_the_same_model(run, tmp_path):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "OrderId": np.arange(80) * 13,
            "size": np.where(random.random(80) < 0.1, np.nan, random.normal(size=80).round(2)),
            "flag": random.random(80) < 0.5,
            "colour": random.choice(["red", "blue", None], 80),
            "day": pd.Timestamp("2025-01-01") + pd.to_timedelta(random.integers(0, 50, 80), "D"),
            "notes": None,
            "label": random.choice(["x", "y", "NA"], 80),
        }
    )
    frame.to_csv("data.csv", index=False)
    summary = run("learn model data.csv")
    for line in (
        "Label: 'label'.\nNumbers: 'size', 'flag'.\nCategories: 'colour'.\nDates: 'day'.",
        "Left out as identifiers: 'OrderId'.\nLeft out as empty: 'notes'.",
        f"Left out: {sum(frame.label == 'NA')} rows whose label",
    ):
        assert line in summary
    for table in (frame, pd.read_csv("data.csv")):
        ContinualClassifier(random_state=0).fit(table.iloc[:, :-1], table.label).save("twin")
        assert (tmp_path / "twin").read_bytes() == (tmp_path / "model").read_bytes()


def test_predict_keeps_columns_and_gives_the_top_classes(run, tmp_path):
    write("first.csv", {"x": (0, 0), "y": (4, 0), "z": (20, 0)})
    run("learn model first.csv")
    (tmp_path / "new.csv").write_text('Ref,a,b,note\n007,0,0,"=A1, ""so"""\n008,20,0,\n')
    rows = list(
        csv.DictReader(io.StringIO(run("predict model new.csv --keep ref --keep note --top 2")))
    )
    assert [list(row.values())[:3] for row in rows] == [
        ["007", '\'=A1, "so"', "x"],
        ["008", "", "z"],
    ]
    assert rows[0]["prediction_2"] == "y"
    assert float(rows[0]["probability"]) > float(rows[0]["probability_2"])
    assert run("predict model new.csv --top 9").partition("\n")[0].endswith("probability_3")


def test_large_files_get_the_same_answers_from_compiled_code(run, monkeypatch):
    write("a.csv", {"x": [0, 0], "y": [2, 2]})
    run("learn m a.csv")
    expected = run("predict m a.csv --top 2"), run("evaluate m a.csv")
    monkeypatch.setattr("slowwave.cli.on_files.COMPILED_FROM", 0)
    assert (run("predict m a.csv --top 2"), run("evaluate m a.csv")) == expected


def test_a_fault_far_down_stops_predict_before_any_output(slowwave, tmp_path):
    write(tmp_path / "first.csv", {"x": (0, 0), "y": (9, 0)})
    slowwave("learn", tmp_path / "model", tmp_path / "first.csv")
    rows = "a,b\n" + "0.25,0.5\n9.25,0.5\n" * 300_000
    (tmp_path / "new.csv").write_text(rows)
    out = slowwave("predict", tmp_path / "model", tmp_path / "new.csv")[1]
    assert [line[0] for line in out.splitlines()[1:]] == ["x", "y"] * 300_000
    (tmp_path / "new.csv").write_text(rows + "oops,1\n")
    status, out, error = slowwave("predict", tmp_path / "model", tmp_path / "new.csv")
    assert (status, out, "data row 600001" in error) == (1, "", True)


def test_evaluate_agrees_with_scikit_learn(run):
    write("first.csv", {"x": (0, 0), "y": (1, 0), "z": (0, 1)})
    write("test.csv", {"z": (0, 1), "w": (0, 0), "x": (0, 0), "y": (1, 0)})
    run("learn model first.csv")
    truth, chosen = pd.read_csv("test.csv").label, predictions(run("predict model test.csv"))
    scores = json.loads(run("evaluate model test.csv --json"))
    expected = classification_report(truth, chosen, output_dict=True, zero_division=0)
    assert scores["accuracy"] == pytest.approx(expected["accuracy"])
    for one in scores["classes"]:
        found = one["precision"] or 0, one["recall"], one["rows"]
        assert found == pytest.approx(
            [expected[one["label"]][k] for k in ("precision", "recall", "support")]
        )
    pairs = Counter(pair for pair in zip(truth, chosen, strict=True) if pair[0] != pair[1])
    assert {(c["label"], c["prediction"]): c["rows"] for c in scores["confusions"]} == pairs
    worst = scores["confusions"][0]
    assert worst["rows"] == max(pairs.values())
    assert re.search(
        rf"rows\n{worst['label']} +{worst['prediction']} +{worst['rows']}\n",
        run("evaluate model test.csv"),
    )


def test_show_and_forget(run):
    write("first.csv", {"old name": (0, 0), "x": (9, 0), "y": (0, 9)})
    run("learn model first.csv")
    assert re.search(
        r"60 rows in 1 lesson.*old name +20.*Numbers: 'a', 'b'", run("show model"), re.S
    )
    assert "now knows 2 classes" in run("forget model x")
    assert "x" not in predictions(run("predict model first.csv"))
    assert "2 classes, from 40 rows" in run("show model")
    with pytest.raises(SystemExit, match="no class 'x'"):
        run("forget model x")


def test_abbreviated_categories_stop_until_the_user_says(slowwave, tmp_path):
    model, data = tmp_path / "model", tmp_path / "data.csv"
    data.write_text("sex,label\n" + "Female,f\nMale,m\n" * 20)
    slowwave("learn", model, data)
    data.write_text("sex,label\n" + "F,f\nM,m\n" * 20)
    for command in ("learn", "predict", "evaluate"):
        status, out, error = slowwave(command, model, data)
        assert (status, out, "'F' for 'Female'" in error) == (1, "", True)
    assert "Accuracy: 100.0%" in slowwave("evaluate", model, data, "--alike", "same")[1]
    assert (
        "40 of 40 rows count as missing"
        in slowwave("predict", model, data, "--alike", "distinct")[2]
    )


def test_a_failure_leaves_the_model_as_it_was(run, tmp_path, monkeypatch):
    write("good.csv", {"x": (0, 0), "y": (9, 0)})
    run("learn model good.csv")
    before = (tmp_path / "model").read_bytes()
    faults = {
        "a,label\n1,z\n": "bad.csv has no column 'b'",
        "a,b,label\n1,2,z\n1,two,z\n": "bad.csv, data row 2, column 'b': 'two'",
        "": "bad.csv is empty",
    }
    for content, cause in faults.items():
        (tmp_path / "bad.csv").write_text(content)
        for command in ("learn", "predict", "evaluate"):
            with pytest.raises(SystemExit, match=cause):
                run(f"{command} model bad.csv")
    np.savez("arrays.npz", x=[[1, 2]], y=[1])
    with pytest.raises(SystemExit, match="The model reads a table"):
        run("learn model arrays.npz")
    with pytest.raises(SystemExit, match="not a slowwave model file"):
        run("learn good.csv model")

    def full_disk(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(SystemExit, match="No space left"):
        run("learn model good.csv")
    assert (tmp_path / "model").read_bytes() == before
    assert not list(tmp_path.glob(".*.part"))


def test_a_killed_lesson_harms_nothing_and_two_at_once_both_count(run, tmp_path):
    for place, label in enumerate("wxyz"):
        write(f"{label}.csv", {label: (9 * place, 0)})
    run("learn model w.csv")
    before = (tmp_path / "model").read_bytes()
    die_while_saving = "import os, slowwave.cli as c; os.fsync = lambda _: os._exit(9); c.main()"
    killed = subprocess.run([sys.executable, "-c", die_while_saving, "learn", "model", "x.csv"])
    assert killed.returncode == 9
    assert (tmp_path / "model").read_bytes() == before
    both = [subprocess.Popen([*COMMAND, "learn", "model", f"{label}.csv"]) for label in "yz"]
    assert [process.wait() for process in both] == [0, 0]
    assert ContinualClassifier.load("model").classes_.tolist() == ["w", "y", "z"]


def test_predict_is_light_and_writes_utf8_in_any_locale(run):
    write("data.csv", {"é": (0, 0), "中": (9, 0)})
    run("learn model data.csv")
    result = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "predict", "model", "data.csv"],
        capture_output=True,
        check=True,
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
    )
    assert predictions(result.stdout.decode()) == ["é"] * 20 + ["中"] * 20
    imported = {line.split()[-1] for line in result.stderr.decode().splitlines()}
    assert "numpy" in imported
    assert not imported & {"torch", "sklearn", "pandas", "scipy", "numba", "transformers", "duckdb"}
