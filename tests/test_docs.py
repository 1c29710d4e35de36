"""The manual's examples run, and its links lead somewhere."""

import ast
import re
import runpy
from pathlib import Path

import pytest

from slowwave.experiments.config.plan import plan
from slowwave.experiments.experiment import load_experiment
from slowwave.experiments.results.tables import load_results

ROOT = Path(__file__).parent.parent
API = ROOT / "docs" / "api.md"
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


@pytest.mark.parametrize("page", ["api.md", "commands.md", "settings.md"])
def test_the_reference_is_current(page, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    regenerated = runpy.run_path(str(ROOT / "scripts" / "write_docs.py"))["regenerated"]
    text = (ROOT / "docs" / page).read_text()
    assert regenerated(text) == text, "run make docs"


def test_the_reference_lists_every_name_that_a_guide_imports():
    sections = dict(re.findall(r"^## `(.+?)`\n(.*?)(?=^## |\Z)", API.read_text(), re.S | re.M))
    programs = [text for page in PAGES for text in blocks(page, "py(?:thon)?")]
    programs += [path.read_text() for path in ROOT.glob("examples/*.py")]
    wanted = {("slowwave", name) for text in programs for name in re.findall(r"\bsw\.(\w+)", text)}
    for text in programs:
        for line in re.findall(r"^from slowwave\S* import (?:\([^)]+\)|.+)", text, re.M):
            [node] = ast.parse(line).body
            wanted |= {(node.module, alias.name) for alias in node.names}
    assert len(wanted) > 15
    missing = [
        (module, name)
        for module, name in wanted
        if f"{module}.{name}" not in sections and f"`{name}" not in sections.get(module, "")
    ]
    assert missing == []


@pytest.mark.parametrize("folder", sorted(p.parent for p in ROOT.glob("results/*/plans")), ids=name)
def test_stored_results_still_open(folder):
    cells = [cell for results in load_results(folder) for cell in results.cells]
    runs = [run for cell in cells for run in cell.runs]
    assert {run.name for run in runs} == {path.stem for path in folder.glob("runs/*.json")}
    assert sum(bool(run.arrays) for run in runs) >= len(list(folder.glob("runs/*.safetensors")))
