import csv
import subprocess
import sys
from importlib.metadata import version

from slowwave.experiments.experiment import preset_names


def test_the_demo_forgets_and_recovers_and_always_computes(slowwave, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    out = tmp_path / "slowwave-demo"
    slowwave("run", "demo", "--methods", "sequential", "--out", out)
    status, table, progress = slowwave("demo")
    assert (status, "0 already finished" in progress) == (0, True)
    rows = csv.DictReader((out / "results.csv").read_text().splitlines())
    accuracy = {row["method"]: float(row["accuracy"]) for row in rows}
    assert all(f"{value:.2f}" in table for value in accuracy.values())
    assert accuracy["sequential"] + 10 < accuracy["spike-replay"] < accuracy["sleep"]
    assert min(accuracy["sleep"], accuracy["joint"]) > 92
    assert "Confusion matrices" in (out / "report.html").read_text()


def test_list_names_every_preset(slowwave):
    lines = slowwave("list")[1].splitlines()
    assert set(preset_names()) <= {line.split()[0] for line in lines if line.strip()}


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "slowwave", "--help"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "numpy", "numba", "pandas", "pydantic", "matplotlib"}


def test_version(slowwave):
    assert slowwave("--version") == (0, f"{version('slowwave')}\n", "")
