import runpy
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from slowwave import forward_forward as ff
from slowwave.core.errors import InputError
from slowwave.core.storage import Format

X = np.random.default_rng(0).random((50, 9), dtype=np.float32)
Y = np.arange(50) % 3


def trainer(rule="baseline", device="cpu", **options):
    rule = ff.as_rule(rule, widths=(6, 6), batch_size=16)
    return ff.Trainer(rule.network(X, Y).to(device), rule, X, Y, **{"epochs": 4} | options)


@dataclass(frozen=True, kw_only=True)
class Watched(ff.Rule):
    log: list = field(default_factory=list)

    def positive_loss(self, seen):
        self.log.append(("+", seen))
        return super().positive_loss(seen)

    def negative_loss(self, seen):
        self.log.append(("-", seen))
        return super().negative_loss(seen)


def signs(rule):
    return "".join(sign for sign, _ in rule.log[::2])  # two layers


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        (ff.Alternating(2, 1), "++-+ +-++ -++- ++-+"),
        (ff.Alternating(5, 3), "++++ +--- ++++ +---"),
        (ff.Alternating(4, 0), "++++ ++++ ++++ ++++"),
        (ff.Alternating(8, 1, breaks=True), "++++ +-+- -+++ +-+-"),
    ],
)
def test_passes_follow_the_schedule_across_epochs_and_breaks(schedule, expected):
    rule = Watched()
    run = trainer(rule, schedule=schedule)
    run.run()
    assert signs(rule) == expected.replace(" ", "")
    assert run.passes == ff.Passes(expected.count("+"), expected.count("-"))


@settings(max_examples=15)
@given(name=st.sampled_from(list(ff.RULES)), awake=st.integers(1, 20), asleep=st.integers(0, 4))
def test_no_unpaired_rule_makes_a_negative_while_awake(name, awake, asleep):
    made = []

    def negatives(batch, data, rng):
        made.append(run.passes.positive + run.passes.negative)
        return ff.WrongLabel()(batch, data, rng)

    rule = ff.as_rule(name, paired=False)
    run = trainer(rule, schedule=ff.Alternating(awake, asleep), negatives=negatives)
    run.run()
    nights = [batch for batch in range(16) if batch % (awake + asleep) >= awake]
    assert made == ([] if name == "groups" else nights)
    assert run.passes == ff.Passes(16 - len(nights), len(made), len(nights) - len(made))


def test_unseparated_and_paired_runs_count_both_kinds():
    for run in (trainer(), trainer("caffeine", schedule=ff.Alternating(7))):
        run.run()
        assert run.passes == ff.Passes(16, 16)


def test_waking_negatives_give_the_plain_loss_as_many_as_a_paired_rule_sees():
    rule = Watched()
    run = trainer(rule, epochs=1, schedule=ff.Alternating(3, waking_negatives=True))
    run.run()
    assert "".join(sign for sign, _ in rule.log) == "+-" * 6 + "--"
    assert run.passes == ff.Passes(3, 4)


def test_with_rows_an_epoch_keeps_its_batches_and_each_is_full():
    rule = Watched()
    trainer(rule, epochs=1, rows=5, schedule=ff.Alternating(9)).run()
    assert [len(seen.labels) for _, seen in rule.log[::2]] == [5] * 4


def test_a_break_changes_the_positive_rate_only_if_asked():
    def rate(**options):
        return ff.Baseline().rate(ff.Alternating(8, breaks=True, **options)(1, 0), 0)

    assert (rate(), rate(breaks_change_rate=False)) == (0.001, 0.001 / 8)


def test_every_sample_is_trained_on_once_an_epoch_and_repeats_multiply_updates():
    rule = Watched()
    trainer(rule, epochs=1, repeats=3, schedule=ff.Alternating(9)).run()
    assert [len(seen.labels) for _, seen in rule.log] == [16] * 18 + [2] * 6
    assert len(torch.cat([seen.inputs for _, seen in rule.log[::6]]).unique(dim=0)) == len(X)


def test_the_opposite_goodness_is_zero_until_the_first_sleep_and_then_a_constant():
    rule = Watched()
    trainer(rule, epochs=1, schedule=ff.Alternating(2)).run()
    first, second, night, morning = (seen for _, seen in rule.log[::2])
    assert first.opposite == second.opposite == 0
    assert night.opposite == second.goodness.mean()
    assert morning.opposite == night.goodness.mean()
    assert not morning.opposite.requires_grad


@pytest.mark.parametrize("name", ff.RULES)
def test_training_goes_on_identically_from_a_stored_state(name, tmp_path):
    options = {"schedule": ff.Alternating(2, breaks=True), "negatives": ff.WrongLabel(), "seed": 5}
    whole, stopped, resumed = (trainer(name, **options) for _ in range(3))
    whole.run()
    stopped.run_epoch()
    Format("test", 1).save(tmp_path / "state", *stopped.state())
    resumed.restore(*Format("test", 1).load(tmp_path / "state"))
    resumed.run()
    np.testing.assert_equal(resumed.state(), whole.state())


def test_homeostatic_goodness_stays_bounded_with_no_sleep_while_the_baselines_runs_away():
    def energy(name):
        rule = ff.as_rule(name, learning_rate=0.02)
        run = trainer(rule, epochs=50, schedule=ff.Alternating(1, 0))
        run.run()
        return 6 * run.goodness()["positive"][0]

    assert energy("homeostatic") < 1.1  # the input's energy is 1
    assert energy("baseline") > 20


def test_a_loss_that_is_not_finite_is_reported():
    class Broken(ff.Rule):
        def positive_loss(self, seen):
            return (-seen.goodness).sqrt()

    with pytest.raises(InputError, match="stopped being finite in epoch 1"):
        trainer(Broken()).run()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ff.Alternating(0), "awake must be a whole number, 1 or more"),
        (lambda: ff.as_rule("cafeine"), "Did you mean 'caffeine'"),
        (lambda: ff.as_rule("baseline", alpha=1), "Unknown Baseline setting 'alpha'"),
        (lambda: ff.Baseline(activation="rel"), "Did you mean 'relu'"),
        (lambda: ff.Baseline(widths=500), "widths must be a list"),
        (lambda: ff.Baseline(thresholds=()), "thresholds must be a list"),
        (lambda: ff.Groups(dropout=1), "dropout must be a number at least 0 and below 1"),
        (lambda: ff.Baseline().network(X, Y[:-1]), "one label for each"),
        (lambda: ff.Baseline().network(X * np.nan, Y), "missing or infinite"),
        (lambda: ff.Baseline().network(X, Y * 0), "one class"),
        (lambda: ff.Baseline().network(X, Y - 1), "class numbers"),
        (lambda: ff.Baseline().network(X, Y.astype(str)), "class numbers"),
        (lambda: ff.Baseline().network(X[:, :3], Y, overwrite=True), "overwrite all 3 features"),
        (lambda: ff.Groups(narrow=8), "no narrow stand-in"),
        (lambda: trainer(rows=0), "rows must be"),
        (lambda: trainer(repeats=0), "repeats must be"),
    ],
)
def test_bad_input_is_refused_by_name(make, message):
    with pytest.raises(InputError, match=message):
        make()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
@pytest.mark.parametrize("name", ff.RULES)
def test_cuda_agrees_with_the_cpu(name):
    on_cpu, on_cuda = (trainer(name, device).run().goodness(X).cpu() for device in ("cpu", "cuda"))
    torch.testing.assert_close(on_cuda, on_cpu, rtol=1e-2, atol=1e-4)


def test_the_example_of_a_rule_a_schedule_and_negatives_learns(capsys):
    example = Path(__file__).parents[2] / "examples" / "forward_forward_own_rule.py"
    runpy.run_path(str(example), run_name="__main__")
    assert float(capsys.readouterr().out.split()[1].rstrip("%")) > 70
