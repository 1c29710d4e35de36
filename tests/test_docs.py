"""The manual's examples run, and its links lead somewhere."""

import re
import runpy
from pathlib import Path

import pytest

from slowwave.experiments.experiment import load_experiment
from slowwave.experiments.plan import plan

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def name(path):
    return path.name


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=name)
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("page.py").write_text("\n".join(blocks(page, "python")))
    assert runpy.run_path("page.py", run_name="__main__")


def test_experiment_files_plan(tmp_path):
    guide = ROOT / "docs" / "experiments.md"
    (tmp_path / "shrink.py").write_text(blocks(guide, "python")[0])
    (tmp_path / "birds.csv").write_text("wingspan,species\n")
    for text in blocks(guide, "toml"):
        (tmp_path / "example.toml").write_text(text)
        assert plan(load_experiment(tmp_path / "example.toml"))


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
