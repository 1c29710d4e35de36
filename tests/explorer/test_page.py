"""Walk the page as a reader does, and compare what it shows with the engine."""

import json
import re

import numpy as np
import pytest
from playwright.sync_api import expect

from slowwave.experiments.patches.model import spend_day
from slowwave.experiments.patches.settings import PatchesSettings
from slowwave.explorer.api import answer
from slowwave.spiking import night

A, B, C = 0, 1, 2


def assert_shows(page, selector, values, decimals):
    texts = page.locator(selector).all_text_contents()
    numbers = (re.search(r"\u2212?[\d,]*\.?\d+", text)[0] for text in texts)
    shown = [float(number.replace("\u2212", "-").replace(",", "")) for number in numbers]
    assert shown == pytest.approx(list(np.ravel(values)), abs=0.51 * 10**-decimals)


def evening_of(seed=0, **settings):
    return spend_day(PatchesSettings(**settings), seed)


def until(evening, step):
    return night([evening.after_second], evening.stimulus.raster(0, step), evening.rule)


def pick(page, **choices):
    for name, value in choices.items():
        page.check(f'[name="{name.replace("_", "-")}"][value="{value}"]')


def change(page, key, value):
    page.fill(f'[name="{key}"]', value)
    page.press(f'[name="{key}"]', "Tab")


def test_the_story_by_keyboard(visit, address):
    page, evening = visit(address), evening_of()
    page.focus("#next")
    for weights, words in [
        (evening.after_first, "has learned A and B"),
        (evening.after_second, "forgotten A and B"),
        (evening.sleep().weights[0], "brought back A and B"),
    ]:
        expect(page.locator("#caption")).to_contain_text(words)
        assert_shows(page, "#cards .figure", evening.pictures @ weights.T, 2)
        verdicts = page.locator("#cards .verdict").all_text_contents()
        page.keyboard.press("Enter")
    assert verdicts == [f"✓ Says {name}" for name in "ABCD"]


def test_the_night_plays_unless_motion_is_reduced(visit, served):
    page = visit(served, reduced_motion="no-preference")
    fall_asleep = """() => {
        document.querySelector('[name=act][value="2"]').click();
        return document.querySelector('#caption').textContent;
    }"""
    assert page.evaluate(fall_asleep).startswith("Asleep")
    expect(page.locator("#caption")).to_contain_text("All four are right")
    assert visit(served).evaluate(fall_asleep).startswith("Sleep brought back")


def test_votes_add_up_to_the_score(visit, address):
    page, evening = visit(address), evening_of()
    shared, morning = evening.pictures.all(axis=0), evening.sleep().weights[0]
    for stage, weights, picture, output in (1, evening.after_second, B, A), (2, morning, A, C):
        pick(page, stage=stage, picture=picture, output=output)
        votes = weights[output] * evening.pictures[picture]
        sums = votes[shared].sum(), votes[~shared].sum(), votes.sum()
        assert_shows(page, "#vote-sum b", sums, 3)
    lines = page.locator("#vote-figure path.chosen").all()
    assert [line.get_attribute("class").split()[0] for line in lines] == ["positive", "negative"]
    for_c, against_c = (float(line.get_attribute("stroke-width")) for line in lines)
    assert against_c > for_c


def test_single_spikes(visit, address):
    page, evening = visit(address), evening_of()
    shared = evening.pictures.all(axis=0)
    cells = {"shared": shared, "own": (evening.pictures[A] == 1) & ~shared}
    times = np.flatnonzero(until(evening, None).spikes[0].toarray()[:, C])
    moves = set()
    for _ in range(12):
        number = int(page.text_content("#spike-title strong").split()[1])
        before, after = (until(evening, times[number - 1] + n).weights[0][C] for n in (0, 1))
        for kind, mask in cells.items():
            sums = before[mask].sum(), (after - before)[mask].sum(), after[mask].sum()
            assert_shows(page, f"#spike-{kind} .sum b", sums, 4)
            moves |= {(kind, t) for t in page.locator(f"#spike-{kind} .lamp").all_text_contents()}
        page.click("#spike-on")
    assert moves == {("shared", "on•"), ("shared", "off•"), ("own", "on▲"), ("own", "off▼")}


def test_a_guess_comes_before_the_answer(visit, address):
    page = visit(address)
    expect(page.locator("#guess-form button")).to_be_disabled()
    for overlap, guess, words in (
        (15, 4, "2 of 4. You guessed 4."),
        (12, 4, "4 of 4. You were right."),
    ):
        pick(page, guess_overlap=overlap, guess=guess)
        expect(page.locator("#overlaps")).to_be_hidden()
        page.click("#guess-form button")
        expect(page.locator("#guess-result .headline")).to_have_text(words)
    assert_shows(page, '#overlaps [aria-current="true"] .figure', [100], 0)


def assert_inspector_shows(page, evening, step):
    expect(page.locator("#step-label")).to_have_text(f"Step {step:,}")
    state = until(evening, step)
    fired, on = state.spikes[0].toarray(), evening.stimulus.raster(0, step).toarray()
    both = fired[:, :, None] & on[:, None, :]
    alone = fired[:, :, None] & ~on[:, None, :]
    cases = [[case[-1].sum(), case.sum()] for case in (both, alone, ~both & ~alone)]
    assert_shows(page, "#cases td", cases, 0)
    assert_shows(page, "#maps .figure", state.weights[0] @ evening.pictures[A], 3)
    assert_shows(page, "#membranes .spikes", state.spike_counts[0], 0)
    assert_shows(page, "#membranes .gauge:not(.top) .figure", state.potentials[0][~fired[-1]], 0)
    for cell in 5, 0:
        page.locator("#maps .cells").nth(C).locator("i").nth(cell).hover()
    page.locator("#maps .cells").nth(C).press("ArrowDown")
    weight = page.text_content("#map-readout").partition("Row 2, column 1 → output C: ")[2]
    assert float(weight.replace("\u2212", "-")) == pytest.approx(state.weights[0][C, 10], abs=1e-4)


def test_stepping_scrubbing_and_playing(visit, address):
    page, evening = visit(address, "?overlap=14#specialists"), evening_of(overlap=14)
    for button in "#step-on", "#step-on", "#step-on", "#step-back":
        page.click(button)
    assert_inspector_shows(page, evening, 2)
    page.fill("#scrubber", "29321")
    assert_inspector_shows(page, evening, 29321 if address.startswith("http") else 29400)
    page.click("#play")
    assert_inspector_shows(page, evening, 30_000)
    expect(page.locator("#play")).to_have_text("Play")
    assert "charged >= rule.thresholds[layer]" in page.text_content("#source")


def test_settings_live_in_the_address(visit, served):
    page = visit(served, "?seed=7&second.updates=3#specialists")
    change(page, "night.inc", "0.001")
    expect(page).to_have_url(re.compile("night.inc=0.001"))
    page.uncheck('[name="night.gated"]')
    expect(page).to_have_url(re.compile("night.gated=false"))
    page.reload()
    page.wait_for_selector("#cards .verdict")
    pick(page, stage=2)
    evening = evening_of(7, second={"updates": 3}, night={"inc": 0.001, "gated": False})
    assert_shows(page, "#cards .figure", evening.pictures @ evening.sleep().weights[0].T, 2)
    page.click("#changed button")
    expect(page).to_have_url(served + "#specialists")


def test_a_refused_setting_is_explained_as_text_and_undone(visit, served):
    page = visit(served, "?seed=<b>1</b>#specialists")
    expect(page.locator("#problem")).to_contain_text("Setting seed = '<b>1</b>'")
    change(page, "night.decay", "2")
    expect(page.locator("#problem")).to_contain_text("less than or equal to 1")
    expect(page.locator('[name="night.decay"]')).to_have_value("0.999")


def test_a_night_without_spikes(visit, served):
    page = visit(
        served, "?overlap=0&first.updates=0&second.updates=0&night.threshold=1000&night.decay=0"
    )
    expect(page.locator("#spike-title")).to_contain_text("never spikes")
    assert "NaN" not in page.inner_html("main")


def test_the_export_is_small_and_says_what_needs_the_engine(visit, exported, export_file):
    assert export_file.stat().st_size < 10e6
    page = visit(exported, "?seed=5#specialists")
    expect(page.locator("#problem")).to_contain_text("needs the engine")
    expect(page.locator("#settings .needs-engine")).to_be_visible()
    assert page.locator("#settings input:enabled").count() == 1
    for overlap in range(10, 17):
        change(page, "overlap", str(overlap))
        expect(page.locator("#shared-count")).to_have_text(str(overlap))


def test_digits_are_forgotten_and_dreamt_back(visit, address):
    page, stages = visit(address), json.loads(answer("digits", ""))["stages"]
    assert stages[0]["old"] > 90 > 20 > stages[1]["old"]
    assert stages[2]["all"] > 85
    for stage, words in enumerate(["unseen digits", "it now gets", "of all ten"]):
        pick(page, digit_stage=stage)
        expect(page.locator("#digit-caption")).to_contain_text(words)
        assert_shows(page, ".digit b", stages[stage]["digits"], 0)
    assert page.locator(".digit .dream").count() == 30


def test_forward_forward_needs_its_sleep(visit, address):
    page, final = visit(address), {}
    for rule, awake in ("baseline", 1), ("baseline", 16), ("homeostatic", 16):
        query = f"rule={rule}&awake={awake}"
        final[rule, awake] = json.loads(answer("forward-forward", query))["accuracy"][-1]
        pick(page, rule=rule, awake=awake)
        page.click("#forward-form button")
        expect(page.locator("#forward-caption")).to_contain_text(
            f"{final[rule, awake]:.1f}% ({rule}"
        )
        assert page.url.endswith(query)
    assert final["baseline", 16] < 40 < 65 < min(final["baseline", 1], final["homeostatic", 16])


def test_caffeine_still_learns_where_the_baseline_has_collapsed():
    baseline, caffeine = (
        json.loads(answer("forward-forward", f"rule={rule}&awake=16"))["accuracy"][-1]
        for rule in ("baseline", "caffeine")
    )
    assert caffeine > baseline + 20


def test_nothing_spills_off_a_phone_and_every_control_has_a_name(visit, served):
    page = visit(served, "#specialists", viewport={"width": 340, "height": 700})
    pick(page, guess=2)
    page.click("#guess-form button")
    expect(page.locator("#overlaps")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 340
    unnamed = """[...document.querySelectorAll('input, select, button, [role=img]')]
        .filter(node => !(node.ariaLabel || node.labels?.length || node.innerText)).length"""
    assert page.evaluate(unnamed) == 0
