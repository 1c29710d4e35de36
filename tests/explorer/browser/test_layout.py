"""The page on a phone and on a projector: text that can be read, and buttons beside their work."""

import pytest
from playwright.sync_api import expect

SMALLEST_TEXT = 12  # pixels
# What a browser leaves of the screen.
PHONE = {"viewport": {"width": 390, "height": 664}, "has_touch": True, "is_mobile": True}
HUGE_FIGURES = "&night.gated=false&night.inc=1&night.gain=1000&night.input_rate=500&step=30000"


@pytest.mark.parametrize("settings", ["", HUGE_FIGURES, "&overlap=0&stage=first&" + "x" * 200])
def test_no_text_is_small_overlaps_or_leaves_its_box(visit, served, everything, settings):
    page = visit(served, everything + settings)
    for width in 340, 390, 700, 860, 1280:
        page.set_viewport_size({"width": width, "height": 700})
        page.settle()
        assert page.probe("layoutFaults", SMALLEST_TEXT) == [], width


def test_the_layout_probe_finds_each_kind_of_fault(visit, served):
    page = visit(served, **PHONE)
    page.add_style_tag(
        content="""#vote-figure svg { width: 50% } .lead { margin-top: -4rem }
        #next { width: 2rem; white-space: nowrap } footer { width: 200vw }"""
    )
    kinds = {fault.split(":")[0] for fault in page.probe("layoutFaults", SMALLEST_TEXT)}
    assert kinds == {"small", "overlap", "outside", "wide"}


def test_on_a_phone_each_control_shares_the_screen_with_what_it_changes(visit, served, everything):
    page = visit(served, everything, **PHONE)
    for parts in (
        '[name="act"], #cards, #caption, #next',
        '#vote-figure, [name="stage"], #vote-sum',
        "#spike-title, #spike-on, #spike-body .sum",
        "#guess-form, #guess-result",
        '[name="digits"], #digit-caption, .digit b',
        "#forward-form, #accuracy",
    ):
        assert page.probe("span", parts) <= PHONE["viewport"]["height"], parts


def test_on_a_phone_the_button_stays_put_and_the_night_is_legible(visit, served):
    page = visit(served, **PHONE, reduced_motion="no-preference")
    page.clock.install(time=0)
    page.clock.pause_at(3600)
    spans = set()
    for label in "Teach it C and D", "Put it to sleep", "Skip to morning", "Start again":
        assert page.text_content("#next") == label
        assert page.probe("layoutFaults", SMALLEST_TEXT) == []
        spans.add(round(page.probe("span", "#cards, #next")))
        page.press("#next", "Enter")
    assert len(spans) == 1


def test_a_double_click_or_tap_or_a_held_key_is_one_press(visit, served):
    mouse, finger, keys = visit(served), visit(served, **PHONE), visit(served)
    mouse.dblclick("#next")
    finger.evaluate("""() => {
        const taps = [1, 2].map(() => new MouseEvent("click", { detail: 1 }));
        for (const tap of taps) document.querySelector("#next").dispatchEvent(tap);
    }""")
    keys.focus("#next")
    for _ in range(2):
        keys.keyboard.down("Enter")
    for page in mouse, finger, keys:
        expect(page.locator("#caption")).to_contain_text("forgotten A and B")


def test_every_control_has_a_name(visit, served, everything):
    unnamed = """[...document.querySelectorAll('input, select, button, [role=img]')]
        .filter(node => !(node.ariaLabel || node.labels?.length || node.textContent)).length"""
    assert visit(served, everything).evaluate(unnamed) == 0
