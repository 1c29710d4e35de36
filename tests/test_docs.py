"""The manual's examples run, and its links lead somewhere."""

import ast
import code
import re
import runpy
import tomllib
from pathlib import Path

import pytest
import torch
import yaml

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


@pytest.mark.parametrize("page", [ROOT / "README.md", ROOT / "docs" / "tutorial.md"], ids=name)
def test_a_newcomer_pastes_it_and_sees_its_figures(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    program = "\n".join(blocks(page, "python"))
    torch.manual_seed(0)
    # Line by line, as at Python's prompt, where a loop ends only at a blank line.
    console = code.InteractiveConsole()
    console.showsyntaxerror = console.showtraceback = lambda *_, **__: pytest.fail(line)
    for line in program.splitlines():
        console.push(line)
    promised = re.findall(r"(\d+)%", " ".join(re.findall(r"# about .*", program)))
    printed = re.findall(r"(?<![\d.])(\d+)%", capsys.readouterr().out)
    assert promised
    assert list(map(int, printed)) == pytest.approx(list(map(int, promised)), abs=3)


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


def test_every_page_and_image_is_used():
    text = "".join(page.read_text() for page in PAGES)
    assert [p.name for p in ROOT.glob("docs/images/*") if f"images/{p.name}" not in text] == []
    assert [p.name for p in PAGES[1:] if f"docs/{p.name}" not in PAGES[0].read_text()] == []


def test_the_architecture_names_files_that_exist():
    source = [path.as_posix() for path in ROOT.glob("src/slowwave/**/*.py")]
    named = re.findall(r"`([\w/]+\.py)`", (ROOT / "docs" / "architecture.md").read_text())
    assert [name for name in named if not any(p.endswith(f"/{name}") for p in source)] == []


def test_the_metadata_and_the_manual_agree():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_text())
    assert (citation["version"], citation["license"]) == (project["version"], project["license"])
    guide = (ROOT / "docs" / "install.md").read_text()
    assert f"slowwave-{project['version']}-" in guide
    extras = set(re.findall(r"^\| `([a-z]+)` ", guide, re.MULTILINE))
    assert extras == project["optional-dependencies"].keys() - {"dev"}


@pytest.mark.parametrize(
    "page",
    [
        "../README.md",
        "api.md",
        "commands.md",
        "settings.md",
        "experiments.md",
        "four-pictures.md",
    ],
)
def test_generated_parts_are_current(page, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    monkeypatch.setattr("images.write_atomically", lambda path, content: None)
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
