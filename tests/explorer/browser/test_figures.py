"""Walk the page as a reader does, and compare what it shows with the engine."""

import json
import re
from decimal import Decimal

import numpy as np
import pytest
from playwright.sync_api import expect

from slowwave.experiments.patches.model import NAMES, spend_day
from slowwave.experiments.patches.protocol import PROTOCOL
from slowwave.experiments.patches.settings import PatchesSettings
from slowwave.experiments.protocol import Context
from slowwave.explorer.api import answer
from slowwave.spiking import night

A, B, C = 0, 1, 2


def numbers_in(page, selector):
    texts = page.locator(selector).all_text_contents()
    numbers = (re.search(r"\u2212?[\d,]*\.?\d+", text)[0] for text in texts)
    return [Decimal(number.replace("\u2212", "-").replace(",", "")) for number in numbers]


def assert_shows(page, selector, values, decimals):
    shown = list(map(float, numbers_in(page, selector)))
    assert shown == pytest.approx(list(np.ravel(values)), abs=0.51 * 10**-decimals)


def assert_sum(page, box, first, total, decimals):
    """The ends are the engine's, and the printed figures add up exactly."""
    assert_shows(page, f"{box} > :is(:first-child, :last-child) b", [first, total], decimals)
    left, middle, right = numbers_in(page, f"{box} b")
    assert left + middle == right


def evening_of(seed=1, **settings):
    return spend_day(PatchesSettings(**settings), seed)


def until(evening, step):
    return night([evening.after_second], evening.stimulus.raster(0, step), evening.rule)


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
        document.querySelector('[name=act][value=morning]').click();
        return document.querySelector('#caption').textContent;
    }"""
    assert page.evaluate(fall_asleep).startswith("Asleep")
    expect(page.locator("#caption")).to_contain_text("All four are right")
    assert visit(served).evaluate(fall_asleep).startswith("Sleep brought back")


def test_votes_add_up_to_the_score(visit, address):
    page, evening = visit(address), evening_of()
    shared, morning = evening.pictures.all(axis=0), evening.sleep().weights[0]
    for stage, weights, picture, output in (
        ("second", evening.after_second, B, A),
        ("morning", morning, A, C),
    ):
        page.pick(stage=stage, picture=NAMES[picture], output=NAMES[output])
        votes = weights[output] * evening.pictures[picture]
        assert_sum(page, "#vote-sum", votes[shared].sum(), votes.sum(), 3)
    lines = page.locator("#vote-figure path.chosen").all()
    assert [line.get_attribute("class").split()[0] for line in lines] == ["positive", "negative"]
    for_c, against_c = (float(line.get_attribute("stroke-width")) for line in lines)
    assert against_c > for_c


@pytest.mark.parametrize("query", ["", "?overlap=9&seed=3", "?night.gated=false&night.decay=1"])
def test_every_printed_sum_adds_up(visit, served, query):
    sums = visit(served, query).evaluate("""() => {
        const all = (selector) => [...document.querySelectorAll(selector)];
        const sums = [];
        const press = (control) => {
            control.click();
            const figuresIn = (sum) => [...sum.querySelectorAll("b")].map((b) => b.textContent);
            sums.push(...all(".sum").map(figuresIn));
        };
        for (const stage of all("[name=stage]")) {
            press(stage);
            for (const picture of all("[name=picture]")) {
                [picture, ...all("[name=output], #spike-on")].forEach(press);
            }
        }
        return sums;
    }""")
    assert len(set(map(tuple, sums))) > 48
    for figures in sums:
        left, middle, right = (Decimal(figure.replace("\u2212", "-")) for figure in figures)
        assert left + middle == right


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
            assert_sum(page, f"#spike-{kind} .sum", before[mask].sum(), after[mask].sum(), 4)
            moves |= {(kind, t) for t in page.locator(f"#spike-{kind} .lamp").all_text_contents()}
        page.click("#spike-on")
    assert moves == {("shared", "on•"), ("shared", "off•"), ("own", "on▲"), ("own", "off▼")}


def test_a_guess_comes_before_the_answer(visit, address):
    page = visit(address)
    expect(page.locator("#guess-form button")).to_be_disabled()
    for overlap, guess, words in (
        (14, 3, "3 of 4. You were right."),
        (15, 3, "2 of 4. You guessed 3."),
    ):
        page.pick(shared=overlap, guess=guess)
        expect(page.locator("#reveal")).to_be_hidden()
        page.click("#guess-form button")
        expect(page.locator("#guess-result .headline")).to_have_text(words)
        expect(page.locator("#overlaps")).to_be_hidden()
    assert_shows(page, "#tally .figure", [0, 0, 100, 0, 0], 0)
    page.click("#table summary")
    expect(page.locator("#overlaps")).to_be_visible()
    assert_shows(page, "#overlaps .figure", [100, 100, 100, 100, 83, 50, 25], 0)
    assert_shows(page, "#overlaps tr:nth-child(5) td", [50, 83, 80], 0)


def test_the_prediction_follows_the_settings_as_the_story_does(visit, served):
    page = visit(served, "?stage=morning&shared=13&answer=open&table=open&specialists=open")
    expect(page.locator("#guess-result .headline")).to_have_text("4 of 4.")
    page.check('[name="night.shuffled"]')
    page.settle()
    story = page.locator("#cards .verdict").all_text_contents()
    assert page.locator("#reveal .verdict").all_text_contents() == story
    assert page.text_content("#guess-result .headline") == "2 of 4."
    settings = PatchesSettings(night={"shuffled": True})
    runs = [PROTOCOL.run("spike-replay", settings, seed, Context()).accuracy for seed in range(100)]
    assert_shows(page, "#tally .figure", [runs.count(25 * right) for right in (4, 3, 2, 1, 0)], 0)
    assert_shows(page, "#overlaps tr:nth-child(4) .figure", [np.mean(runs)], 0)
    assert set(page.locator("#overlaps td:last-child").all_text_contents()) == {"\u2013"}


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


def test_settings_reach_the_engine(visit, served):
    page = visit(served, "?seed=7&second.updates=3&night.gain=2&night.input_rate=40#specialists")
    page.change("night.inc", "0.001")
    page.check('[name="night.shuffled"]')
    page.pick(stage="morning")
    page.settle()
    sleep = {"inc": 0.001, "shuffled": True, "gain": 2, "input_rate": 40}
    evening = evening_of(7, second={"updates": 3}, night=sleep)
    assert_shows(page, "#cards .figure", evening.pictures @ evening.sleep().weights[0].T, 2)
    page.click("#changed button")
    page.wait_for_address("?stage=morning&specialists=open#specialists")


def test_a_night_without_spikes(visit, served):
    page = visit(
        served, "?overlap=0&first.updates=0&second.updates=0&night.threshold=1000&night.decay=0"
    )
    expect(page.locator("#spike-title")).to_contain_text("never spikes")
    assert "NaN" not in page.inner_html("main")


def test_digits_are_forgotten_and_dreamt_back(visit, address):
    page, stages = visit(address), json.loads(answer("digits", ""))["stages"]
    assert stages[0]["old"] > 90 > 20 > stages[1]["old"]
    assert stages[2]["all"] > 85
    captions = {"first": "unseen digits", "second": "it now gets", "morning": "of all ten"}
    for stage, (name, words) in enumerate(captions.items()):
        page.pick(digits=name)
        expect(page.locator("#digit-caption")).to_contain_text(words)
        assert_shows(page, ".digit b", stages[stage]["digits"], 0)
    assert page.locator(".digit .dream").count() == 30


def test_forward_forward_needs_its_sleep(visit, address):
    page, final = visit(address), {}
    for rule, awake in ("baseline", 1), ("baseline", 16), ("homeostatic", 16):
        query = f"rule={rule}&awake={awake}"
        final[rule, awake] = json.loads(answer("forward-forward", query))["accuracy"][-1]
        page.pick(rule=rule, awake=awake)
        page.click("#forward-form button")
        expect(page.locator("#forward-caption")).to_contain_text(
            f"{final[rule, awake]:.1f}% ({rule}"
        )
    assert final["baseline", 16] < 40 < 65 < min(final["baseline", 1], final["homeostatic", 16])


def test_caffeine_stays_beside_the_baseline_however_often_train_is_pressed(visit, address):
    page = visit(address)
    for awake, least in (4, 70), (16, 35):
        page.pick(rule="baseline", awake=awake)
        page.click("#forward-form button")
        page.pick(rule="caffeine")
        page.click("#forward-form button", click_count=2)
        page.settle()
        page.click("#forward-form button")
        page.settle()
        expect(page.locator("#accuracy polyline")).to_have_count(2)
        expect(page.locator("#accuracy p")).to_have_text(
            f"caffeine, awake {awake} baseline, awake {awake}"
        )
        caption = page.text_content("#forward-caption")
        caffeine, baseline = map(float, re.findall(r"([\d.]+)% \(", caption))
        assert baseline < 25 < least < caffeine
