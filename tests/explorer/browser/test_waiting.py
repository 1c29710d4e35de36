"""Slow answers, late answers and failures, in each part of the page that asks the engine."""

import pytest
from playwright.sync_api import expect

START = "?guess=4&specialists=open"
# For each status line: the request, the move that sends it, and what its answer then says.
QUESTIONS = {
    "night": ("night", lambda page: page.change("overlap", "11"), "#shared-count", "11 cells"),
    "steps": ("steps", lambda page: page.fill("#scrubber", "777"), "#step-label", "Step 777"),
    "guess": ("seeds", lambda page: page.click("#guess-form button"), "#reveal", "3 of 4."),
    "overlaps": ("seeds", lambda page: page.click("#table summary"), "#overlaps", "83"),
    "digits": ("digits", lambda page: page.pick(digits="first"), "#digit-caption", "0 to 4"),
    "forward": (
        "forward-forward",
        lambda page: page.click("#forward-form button"),
        "#forward-caption",
        "(baseline, awake 1)",
    ),
}


@pytest.mark.parametrize("name", QUESTIONS)
def test_waiting_and_failure_are_shown_and_can_be_tried_again(visit, served, name):
    topic, move, part, words = QUESTIONS[name]
    page = visit(served, START)
    status = page.locator(f"#{name}-status")
    page.probe("hold", f"api/{topic}")
    move(page)
    expect(status).to_contain_text("…")
    expect(status).to_be_visible()
    page.probe("release", False)
    expect(status).to_contain_text("The engine failed")
    expect(status).not_to_contain_text("…")

    page.route("**/api/**", lambda route: route.abort())
    status.locator("button").click()
    expect(status).to_contain_text("The engine does not answer")
    expect(page.locator(part)).not_to_contain_text(words)

    page.unroute("**/api/**")
    status.locator("button").click()
    expect(page.locator(part)).to_contain_text(words)
    expect(page.locator(part)).to_be_visible()
    expect(status.locator("span")).to_be_empty()


@pytest.mark.parametrize("succeeds", [True, False])
def test_an_answer_that_comes_after_back_changes_nothing(visit, served, succeeds):
    page = visit(served, START)
    view = page.probe("view")
    for name, (topic, move, _, _) in QUESTIONS.items():
        page.probe("hold", f"api/{topic}")
        move(page)
        expect(page.locator(f"#{name}-status")).to_contain_text("…")
        page.evaluate("history.back()")
        page.wait_for_view(view)
        assert page.probe("release", succeeds)
        assert page.probe("view") == view, name
        assert not any(page.locator(".status span").all_text_contents()), name


def test_an_answer_leaves_the_field_that_is_being_typed_in(visit, served):
    page = visit(served, START)
    page.probe("hold", "overlap=11")
    page.change("overlap", "11")
    page.keyboard.type("4")
    assert page.probe("release")
    expect(page.locator("#shared-count")).to_have_text("11 cells")
    page.keyboard.type("2")
    page.keyboard.press("Enter")
    page.wait_for_address("?overlap=11&seed=42&guess=4&specialists=open")


def test_a_late_night_does_not_replace_a_newer_one(visit, served):
    page = visit(served, START)
    page.probe("hold", "overlap=11")
    page.change("overlap", "11")
    expect(page.locator("#theatre")).to_have_css("opacity", "0.4")
    page.change("overlap", "12")
    expect(page.locator("#shared-count")).to_have_text("12 cells")
    assert page.probe("release")
    assert page.text_content("#shared-count") == "12 cells"


@pytest.mark.parametrize("choice", [{"shared": 15}, {"guess": 1}])
def test_a_late_prediction_does_not_appear_under_another_choice(visit, served, choice):
    page = visit(served, START)
    page.probe("hold", "overlap=14")
    page.click("#guess-form button")
    page.pick(**choice)
    assert page.probe("release")
    assert page.is_hidden("#reveal")


def test_the_chosen_digits_stage_tries_again_when_pressed(visit, served):
    page = visit(served)
    page.route("**/api/digits*", lambda route: route.abort())
    page.pick(digits="second")
    expect(page.locator("#digits-status")).to_contain_text("does not answer")
    page.unroute("**/api/digits*")
    page.click('[name="digits"][value="second"]')
    expect(page.locator("#digit-caption")).to_contain_text("it now gets")


def test_a_page_whose_first_night_failed_can_still_start(visit, served):
    page = visit(served, "?stage=second")
    page.route("**/api/night*", lambda route: route.abort())
    page.reload()
    expect(page.locator("#night-status")).to_contain_text("does not answer")
    page.unroute("**/api/night*")
    page.click("#night-status button")
    expect(page.locator("#caption")).to_contain_text("forgotten A and B")
    page.click("#next")
    expect(page.locator("#caption")).to_contain_text("brought back")
