import csv

import pytest
import torch

FRAGILE = """
import os
from slowwave.experiments.continual.method import Method

class Fragile(Method):
    def remember(self, task):
        if self.settings.options.get("fault") == "raise" and not os.environ.get("MENDED"):
            raise RuntimeError("[/bold] on purpose")
        if self.settings.options.get("fault") == "die":
            os._exit(9)
"""


def rows(folder):
    return list(csv.DictReader((folder / "results.csv").read_text().splitlines()))


def test_finished_runs_are_skipped_and_other_settings_are_not(slowwave, tiny, tmp_path):
    out = tmp_path / "out"
    status, table, progress = slowwave("run", tiny(), "--out", out)
    assert (status, "2 to run" in progress, "sequential" in table) == (0, True, True)
    written = {path: path.stat().st_mtime_ns for path in out.glob("runs/*")}
    assert "1 to run, 2 already" in slowwave("run", tiny(), "--out", out, "--seeds", 3)[2]
    assert "2 to run, 0 already" in slowwave("run", tiny("memory.bytes = 9"), "--out", out)[2]
    assert all(path.stat().st_mtime_ns == time for path, time in written.items())
    assert [(r["experiment"], r["method"], r["seed"], r["memory.bytes"]) for r in rows(out)] == [
        *(("tiny", "sequential", seed, "2000000") for seed in "012"),
        *(("tiny", "sequential", seed, "9") for seed in "01"),
    ]


def test_a_record_holds_what_a_reader_needs(slowwave, tiny, tmp_path, records):
    slowwave("run", tiny(), "--out", tmp_path, "--methods", "spike-replay", "--seeds", 1)
    (record,) = records(tmp_path).values()
    assert (record["format_version"], record["seed"]) == (1, 0)
    assert record["settings"]["training"]["momentum"] == 0.5
    assert record["versions"]["torch"] == torch.__version__
    details = record["details"]
    assert torch.tensor([details["matrix_before"], details["matrix_after"]]).shape == (2, 5, 5)
    assert [len(night["firing_rates"]) for night in details["nights"]] == [3] * 5
    assert record["summary"]["bytes_kept"] > 0
    assert record["summary"]["forgetting"] > 0


def test_a_failing_run_is_recorded_and_tried_again(slowwave, tiny, tmp_path, monkeypatch):
    (tmp_path / "raising.py").write_text(FRAGILE)
    out = tmp_path / "out"
    path = tiny('sweep.options.fault = ["raise", "none"]')
    command = ("run", path, "--methods", "raising:Fragile", "--out", out)
    status, table, errors = slowwave(*command)
    assert (status, "failed" in table, "2 of the runs failed" in errors) == (1, True, True)
    assert [row["options.fault"] for row in rows(out)] == ["none", "none"]
    assert all("on purpose" in path.read_text() for path in out.glob("failures/*"))
    monkeypatch.setenv("MENDED", "1")
    assert slowwave(*command)[0] == 0
    assert (len(rows(out)), list(out.glob("failures/*"))) == (4, [])


def test_a_run_that_takes_its_process_down_stops_no_other(slowwave, tiny, tmp_path):
    (tmp_path / "dying.py").write_text(FRAGILE)
    slowwave("run", "patches", "--seeds", 1, "--jobs", 2, "--out", tmp_path / "older workers")
    out = tmp_path / "out"
    path = tiny('sweep.options.fault = ["a", "die", "b"]')
    command = ("run", path, "--methods", "dying:Fragile", "--seeds", 1, "--jobs", 2)
    assert slowwave(*command, "--out", out)[0] == 1
    assert [row["options.fault"] for row in rows(out)] == ["a", "b"]
    assert len(list(out.glob("failures/*"))) == 1


def test_two_jobs_give_the_results_of_one(slowwave, tiny, tmp_path, records):
    for jobs in "12":
        methods = ("--methods", "spike-replay,rehearsal")
        slowwave("run", tiny(), *methods, "--jobs", jobs, "--out", tmp_path / jobs)
    assert len(records(tmp_path / "1")) == 4
    assert records(tmp_path / "1") == records(tmp_path / "2")


def test_own_table_and_tasks(slowwave, tiny, tmp_path, records):
    from sklearn.datasets import load_wine

    wine = load_wine(as_frame=True).frame
    wine["target"] = wine["target"].map({0: "barolo", 1: "grignolino", 2: "barbera"})
    wine.to_csv(tmp_path / "wine.csv", index=False)
    path = tiny("""
        data = "wine.csv"
        label = "target"
        tasks = [["barolo", "grignolino"], ["barbera"]]
    """)
    assert slowwave("run", path, "--methods", "lda", "--seeds", 1, "--out", tmp_path)[0] == 0
    (record,) = records(tmp_path).values()
    assert record["details"]["tasks"] == ["barolo, grignolino", "barbera"]
    assert record["accuracy"] > 90


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_a_missing_device_is_refused_before_anything_is_written(slowwave, tiny, tmp_path):
    status, _, error = slowwave("run", tiny(), "--device", "cuda", "--out", tmp_path / "out")
    assert (status, "'cuda' is not available" in error) == (1, True)
    assert not (tmp_path / "out").exists()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_methods_run_on_a_gpu(slowwave, tiny, tmp_path):
    methods = "spike-replay,rehearsal,ewc,si,sleep"
    command = ("run", tiny(), "--methods", methods, "--seeds", 1, "--device", "cuda")
    assert slowwave(*command, "--out", tmp_path)[0] == 0
    assert float(rows(tmp_path)[-1]["accuracy"]) > 80
