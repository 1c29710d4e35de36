"""Reports of every protocol as a reader sees them, on a phone and on a desk."""

import io
from dataclasses import replace
from pathlib import Path

import matplotlib.image
import numpy as np
import pytest
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from slowwave.experiments.experiment import load_experiment
from slowwave.experiments.results.tables import load_results
from slowwave.experiments.runner import run_experiment
from slowwave.report import page
from slowwave.report.continual import accuracy_against_bytes
from slowwave.report.naming import Names
from slowwave.report.pictures import NEGATIVE, POSITIVE, SIGNED

RESULTS = Path(__file__).parents[2] / "results"
FAULTS = Path(__file__).with_name("faults.js").read_text()
STORED = {
    "split-mnist": "split-mnist",
    "split-banking77": "split-banking77",
    "memory-budget": "memory-budget",
    "revival-mnist": "revival-mnist",
    "ff-table-4": "forward-forward",
    "language": "language",
}
MARKUP = "</text></svg><script>document.title='ran'</script><b>$\\x$ & "
LONG = MARKUP + "unbroken" * 12


def stored(name):
    return next(each for each in load_results(RESULTS / STORED[name]) if each.name == name)


def awkward():
    """Users' names everywhere: long, in markup, and in a script that Matplotlib lacks."""
    results = stored("split-mnist")
    first = results.cells[0]
    classes = [f"{name} {n}" for n in range(10) for name in (LONG, "睡眠と記憶の固定化について")]
    details = {**first.runs[0].details, "classes": classes, "confusion_after": np.eye(20).tolist()}
    cells = [
        replace(
            first,
            method=f"{LONG}:Own{number}",
            settings={**first.settings, "data": f"/{LONG}.csv", "options.note": LONG * number},
            runs=[replace(first.runs[0], details=details)],
            errors={1: LONG},
        )
        for number in (1, 2)
    ]
    return replace(results, name=LONG, description=LONG, cells=cells)


@pytest.fixture(scope="module")
def patches(tmp_path_factory):
    folder = tmp_path_factory.mktemp("patches")
    changes = {"seeds": 2, "sweep.overlap": [10, 13, 16]}
    return run_experiment(load_experiment("patches").with_changes(changes), folder).results


@pytest.fixture(scope="module")
def tab(browser):
    opened = browser.new_page()
    yield opened
    opened.close()


@pytest.fixture(scope="module", params=[*STORED, "patches", "awkward"])
def report(request, browser):
    name = request.param
    if name == "patches":
        results = request.getfixturevalue(name)
    else:
        results = stored(name) if name in STORED else awkward()
    opened = browser.new_page()
    opened.set_content(page.render([results]))
    opened.evaluate("document.querySelector('details').open = true")
    yield opened
    opened.close()


@pytest.mark.parametrize("width", [390, 980, 1280])
def test_all_text_can_be_read(report, width):
    report.set_viewport_size({"width": width, "height": 844})
    faults = report.evaluate(FAULTS)
    assert faults.pop("checked") > 5
    assert faults == {"small": [], "cut": [], "overlapping": [], "scrolling": []}


def test_each_kind_of_fault_would_be_noticed(tab):
    tab.set_content(
        '<svg viewBox="0 0 900 90" width="300"><text y="30">one</text><text y="30">two</text>'
        '<text x="880" y="70">clipped</text></svg><svg><text y="30">one</text>'
        '<text y="32">two</text></svg><div style="overflow: auto"><p style="width: 200vw">wide'
    )
    assert all(tab.evaluate(FAULTS).values())


def test_the_answer_comes_first_and_every_method_is_explained(report):
    report.set_viewport_size({"width": 390, "height": 844})
    headline = report.locator(".headline")
    assert headline.bounding_box()["y"] < report.locator("table").first.bounding_box()["y"]
    assert any(words in headline.inner_text() for words in ("is best", "ties with"))
    listed = set(report.locator("table .method").all_inner_texts())
    assert listed == set(report.locator(".methods .method").all_inner_texts())
    assert all(report.locator(".methods dd").all_inner_texts())


def test_on_a_phone_the_figure_stands_beside_its_method(report):
    report.set_viewport_size({"width": 390, "height": 844})
    assert report.locator("th[scope=row]").evaluate_all(
        """(names) => names.every((name) => {
            const figure = name.nextElementSibling.getBoundingClientRect();
            return figure.top === name.getBoundingClientRect().top && figure.right <= innerWidth;
        })"""
    )


def test_users_text_stays_text(tab):
    tab.set_content(page.render([awkward()]))
    assert tab.locator("script, b").count() == 0
    for place in ("h1", ".headline", "th small", ".panel h3", "li code"):
        assert MARKUP in tab.locator(place).first.inner_text(), place
    assert tab.locator("svg text", has_text=MARKUP[:12]).count() == 20


def test_equal_lines_all_show(tab, experiment, cell):
    history = [{"epoch": epoch, "accuracy": 10.0} for epoch in range(1, 11)]
    activity = {when: {"positive": [[0, 1]]} for when in ("before", "after")}
    rules = ("baseline", "optimal", "weighted", "caffeine", "homeostatic", "groups")
    settings = {"data": "mnist", "awake": 1, "asleep": 1, "unseparated": False, "negatives": ""}
    details = {"history": history, "activity": activity}
    results = experiment(
        "forward-forward", *(cell(r, 10, details=details, **settings) for r in rules)
    )
    picture = next(page.pictures(results))
    tab.set_content(f'<div style="width: 340px">{picture.panels[0].svg()}</div>')
    pixels = matplotlib.image.imread(io.BytesIO(tab.locator("svg").screenshot()))[..., :3]
    for name, pen in picture.legend.items():
        assert (np.abs(pixels - to_rgb(pen.colour)).max(axis=2) < 0.1).sum() > 40, name


def test_points_stand_in_the_order_of_their_bytes(experiment, cell):
    cells = [cell(f"m{i}", 90, summary={"bytes_kept": 10**6 - i}) for i in range(3)]
    picture = accuracy_against_bytes(Names(experiment("continual", *cells)), cells)
    axes = Figure().add_subplot()
    picture.panels[0].draw(axes)
    across = [line.get_transform().transform(line.get_xydata())[0, 0] for line in axes.lines]
    assert across[0] > across[1] > across[2]


def test_conditions_without_a_result_come_last(tab, experiment, cell):
    ran = {"details": {"nights": [None], "confusion_after": None}}
    cells = [cell(m, data="a") for m in ("lda", "si")] + [cell("lda", 80, data="b", **ran)]
    tab.set_content(page.render([experiment("continual", *cells)]))
    assert tab.locator(".condition").all_inner_texts() == ["data=b", "data=a"]


def test_a_colour_has_one_sign_in_every_report(patches):
    signed = [
        picture
        for results in (stored("split-mnist"), patches)
        for picture in page.pictures(results)
        if picture.scale is SIGNED
    ]
    assert len(signed) >= 2
    for picture in signed:
        axes = Figure().add_subplot()
        picture.panels[-1].draw(axes)
        ends = axes.images[0].to_rgba(np.array([-1.0, 1.0]))[:, :3]
        np.testing.assert_allclose(ends, [to_rgb(NEGATIVE), to_rgb(POSITIVE)], atol=0.01)
    *_, activity = page.pictures(stored("ff-table-4"))
    colours = {(name.split()[0], pen.colour) for name, pen in activity.legend.items()}
    assert colours == {("positive", POSITIVE), ("negative", NEGATIVE)}
