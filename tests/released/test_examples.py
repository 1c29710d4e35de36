"""The examples in the docs of commit 77cd883 still run.

`examples` holds each page's Python blocks as one program, the experiment files, and the programs
of the project's own `examples` folder. One that is unchanged today is left to today's tests.
"""

import re
import runpy
from pathlib import Path

import pytest

from slowwave.experiments.config.plan import plan
from slowwave.experiments.experiment import load_experiment

EXAMPLES = Path(__file__).parent / "examples"
ROOT = EXAMPLES.parents[2]


def todays_programs():
    for page in ROOT.glob("docs/*.md"):
        yield "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text(), re.S | re.M))
    yield from (path.read_text() for path in ROOT.glob("examples/*.py"))


def test_programs_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    programs, today = list(EXAMPLES.glob("*.py")), set(todays_programs())
    assert programs
    for path in programs:
        if path.read_text() not in today:
            monkeypatch.setattr("sys.argv", [str(path)])
            assert runpy.run_path(str(path), run_name="__main__")


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.toml")), ids=lambda path: path.stem)
def test_experiment_files_plan(path, tmp_path):
    guide = (EXAMPLES / "experiments.py").read_text()
    (tmp_path / "shrink.py").write_text(guide.partition("\nfrom slowwave.experiments.exp")[0])
    (tmp_path / "birds.csv").write_text("wingspan,species\n")
    (tmp_path / path.name).write_text(path.read_text())
    assert plan(load_experiment(tmp_path / path.name))
