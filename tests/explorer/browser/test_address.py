"""The address holds the whole view, and refuses what it cannot hold in plain words."""

import re
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest
from playwright.sync_api import expect

from slowwave.explorer.view import describe_keys


def keys_in(url):
    return {key for key, _ in parse_qsl(urlsplit(url).query)}


def test_every_move_is_undone_by_back_and_survives_a_reload(visit, address):
    page = visit(address)
    moves = [
        ("stage", lambda: page.press("#next", "Enter")),
        ("picture", lambda: page.pick(picture="B")),
        ("output", lambda: page.pick(output="D")),
        ("spike", lambda: page.click("#spike-on")),
        ("shared", lambda: page.pick(shared=15)),
        ("guess", lambda: page.pick(guess=0)),
        ("answer", lambda: page.click("#guess-form button")),
        ("table", lambda: page.click("#table summary")),
        ("specialists", lambda: page.click("#specialists > summary")),
        ("overlap", lambda: page.change("overlap", "12")),
        ("step", lambda: page.fill("#scrubber", "77")),
        ("speed", lambda: page.select_option('[name="speed"]', "slow")),
        ("digits", lambda: page.pick(digits="first")),
        ("awake", lambda: page.pick(awake=16)),
        ("trained", lambda: page.click("#forward-form button")),
        ("rule", lambda: page.pick(rule="caffeine")),
        ("against", lambda: page.click("#forward-form button")),
    ]
    views = [page.probe("view")]
    for key, move in moves:
        move()
        page.wait_for_function("(key) => new URL(location).searchParams.has(key)", arg=key)
        page.settle()
        views.append(page.probe("view"))
    assert len(set(views)) == len(views)
    shown = {key for key, described in describe_keys().items() if "setting" not in described}
    assert keys_in(page.evaluate("location.href")) == shown | {"overlap"}

    page.reload()
    page.wait_for_view(views[-1])
    for view in reversed(views[:-1]):
        page.evaluate("history.back()")
        page.wait_for_view(view)
    page.evaluate("history.forward()")
    page.wait_for_view(views[1])


def test_the_view_returns_from_another_page(visit, served, everything):
    page = visit(served, everything)
    page.pick(digits="second", picture="C")
    page.settle()
    view = page.probe("view")
    page.goto(served + "api/digits")
    page.go_back()
    page.wait_for_view(view)


def test_a_long_drag_is_one_stop_for_back_and_ends_in_the_address(visit, served):
    page = visit(served, "?specialists=open")
    page.evaluate("""() => {
        const scrubber = document.querySelector("#scrubber");
        for (let step = 10; step <= 3010; step += 10) {
            scrubber.value = step;
            scrubber.dispatchEvent(new Event("input"));
        }
    }""")
    page.wait_for_address("?specialists=open&step=3010")
    expect(page.locator("#step-label")).to_have_text("Step 3,010")
    page.select_option('[name="speed"]', "slow")
    page.click("#play")
    expect(page.locator("#step-label")).not_to_have_text("Step 3,010")
    page.evaluate("history.go(-3)")
    page.wait_for_address("?specialists=open")
    expect(page.locator("#play")).to_have_text("Play")
    expect(page.locator("#step-label")).to_have_text("Step 0")


def test_a_link_unfolds_the_panel_and_folding_it_lasts(visit, served):
    page = visit(served)
    page.click('nav [href="#specialists"]')
    expect(page.locator("#settings")).to_be_visible()
    page.wait_for_address("?specialists=open#specialists")
    page.click("#specialists > summary")
    page.wait_for_address("")


def test_bad_keys_are_named_and_good_ones_kept(visit, served):
    bad = {
        "night.steps=5": "is not a setting of this page",
        "constructor=1": "is not a setting of this page",
        "night.decay=2": "must be a number from 0 to 1",
        "night.inc=0,1": "must be a number from 0 to 1",
        "night.dec=": "must be a number from 0 to 1",
        "night.threshold=0": "must be a number above 0, up to 1,000",
        "first.updates=2.5": "must be a whole number from 0 to 1,000",
        "second.updates=0x10": "must be a whole number from 0 to 1,000",
        "seed=<b>1</b>": "must be a whole number from 0 to 4,294,967,295",
        "night.gated=maybe": "must be true or false",
        "step=30001": "must be a whole number from 0 to 30,000",
        "picture=E": "must be A, B, C or D",
        "trained=espresso-1": "must be a rule and a waking period, such as caffeine-16",
    }
    page = visit(served, f"?overlap=011&{'&'.join(bad)}&night.shuffled=Yes&output=b")
    expect(page.locator("#problem p")).to_have_text(
        [f"“{pair}” was left out of the address: it {why}." for pair, why in bad.items()]
    )
    page.wait_for_address("?overlap=11&night.shuffled=true&output=B")
    expect(page.locator("#shared-count")).to_have_text("11 cells")
    page.click("#problem button")
    expect(page.locator("#problem")).to_be_hidden()


def test_a_field_refuses_in_the_words_of_its_label(visit, served):
    page = visit(served, "?seed=7&specialists=open")
    for key, typed, kept, words in [
        ("night.decay", "2", "0.999", "Decay stays at 0.999: the new value must be a number from"),
        ("seed", "", "7", "Seed stays at 7: the new value must be a whole number"),
    ]:
        page.change(key, typed)
        expect(page.locator("#problem")).to_contain_text(words)
        expect(page.locator(f'[name="{key}"]')).to_have_value(kept)
    page.change("overlap", "12")
    expect(page.locator("#problem")).to_be_hidden()
    page.wait_for_address("?overlap=12&seed=7&specialists=open")


def test_the_export_keeps_what_it_has_and_says_what_needs_the_engine(visit, exported, export_file):
    assert export_file.stat().st_size < 10e6
    page = visit(exported, "?seed=5&overlap=11&awake=2&trained=groups-64#specialists")
    expect(page.locator("#problem p")).to_contain_text(["needs the engine"] * 3)
    expect(page.locator("#shared-count")).to_have_text("11 cells")
    expect(page.locator("#settings .needs-engine")).to_be_visible()
    assert page.locator("#settings input:enabled").count() == 1
    for overlap in range(10, 17):
        page.change("overlap", str(overlap))
        expect(page.locator("#shared-count")).to_have_text(f"{overlap} cells")
    page.change("overlap", "9")
    expect(page.locator("#problem")).to_contain_text("Shared cells stays at 16")


CUT_SHORT = "?overlap=15&first.learning_rate=0.05&second.learning_rate=0.05&second.updates=2"
DOCUMENTED = {
    "?night.gated=false&night.decay=1": "Sleep brought nothing back",
    "?night.shuffled=true": "Sleep brought nothing back",
    "?night.dec=0": "Sleep brought nothing back",
    "?overlap=14&seed=1": "Sleep brought back A, with",
    CUT_SHORT: "All four are right",
}


@pytest.mark.parametrize("query", DOCUMENTED)
def test_the_manuals_addresses_show_what_it_says(visit, served, query):
    page = visit(served, f"{query}#specialists", reduced_motion="no-preference")
    expect(page.locator("#settings")).to_be_in_viewport(ratio=1)
    expect(page.locator("#problem")).to_be_hidden()
    page.pick(stage="morning")
    expect(page.locator("#caption")).to_contain_text(DOCUMENTED[query])


def test_the_manual_names_every_key():
    manual = (Path(__file__).parents[3] / "docs" / "explorer.md").read_text(encoding="utf-8")
    assert set(describe_keys()) <= set(re.findall(r"`([\w.]+)`", manual))
