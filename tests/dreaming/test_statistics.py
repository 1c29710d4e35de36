"""Class statistics against NumPy's, and dreams against the samples."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from slowwave.dreaming.gaussian import fit
from slowwave.dreaming.gaussian.budget import MEAN_AND_VARIANCE, plan
from slowwave.dreaming.gaussian.fit import Gatherer, Statistics
from slowwave.dreaming.gaussian.moments import standard_deviation
from slowwave.dreaming.gaussian.sampler import Dreamer


def gather(*tasks, budget=None):
    """Each task is (rows, labels or one label)."""
    statistics = Statistics.empty(tasks[0][0].shape[1])
    for rows, labels in tasks:
        gatherer = Gatherer(statistics, budget, reserved=0)
        labels = torch.as_tensor(labels).expand(len(rows))
        for batch in zip(torch.tensor(rows).float().split(100), labels.split(100), strict=True):
            gatherer.add(*batch)
        statistics = gatherer.finish()
    return statistics.mixtures, Dreamer(*statistics, torch.Generator().manual_seed(0))


def correlated(rows, features, seed=0):
    mixing = np.random.default_rng(1).normal(size=(features, features))
    return np.random.default_rng(seed).normal(size=(rows, features)) @ mixing


@settings(max_examples=40)
@given(st.lists(st.integers(40, 150), max_size=3), st.integers(1, 30), st.integers(-12, 12))
def test_means_and_spreads_match_numpy_at_any_scale_and_in_any_pieces(more, features, power):
    scales = np.logspace(power, -power, features)
    parts = [(np.tanh(correlated(n, features, n)) + n / 10) * scales for n in [40, *more]]
    (mixture,) = gather(*((part, 0) for part in parts))[0].values()
    samples = np.concatenate(parts)
    assert 0.9 * len(samples) < mixture.samples <= len(samples)
    assert mixture.mean.numpy() / scales == pytest.approx(samples.mean(0) / scales, abs=1e-4)
    assert standard_deviation(mixture).numpy() == pytest.approx(samples.std(0), rel=0.1, abs=0)
    assert mixture.counts.min() >= 10
    assert 3 * len(mixture.basis) <= len(samples)
    assert (3 * mixture.directions.any(2).sum(1) <= mixture.counts).all()


@given(st.integers(1, 10**6), st.integers(1, 5000), st.integers(0, 10**6))
def test_a_plan_fits_its_allowance(samples, features, spare):
    allowance = MEAN_AND_VARIANCE.nbytes(features) + spare
    chosen = plan(samples, features, allowance)
    assert chosen.nbytes(features) <= allowance
    assert 0 <= chosen.rank <= chosen.axes <= min(features, samples // 3)


@pytest.mark.parametrize("pieces", [1, 8])
def test_dreams_have_the_covariance_of_the_samples(pieces):
    samples = correlated(4000, 10) + 1000
    _, dreamer = gather(*((part, 0) for part in np.split(samples, pieces)))
    dreams = dreamer.of_class(0, 20_000).numpy()
    assert np.corrcoef(dreams.T) == pytest.approx(np.corrcoef(samples.T), abs=0.04)
    assert dreams.std(0) == pytest.approx(samples.std(0), rel=0.08)


def test_dreams_follow_a_class_that_is_not_one_blob():
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, 2000)
    _, dreamer = gather((np.stack([np.cos(angles), np.sin(angles)], axis=1), 0))
    assert (dreamer.of_class(0, 1000).norm(dim=1) - 1).abs().quantile(0.95) < 0.1


def test_clipped_features_keep_their_mean_and_spread():
    samples = (correlated(3000, 12) - 3).clip(0, 2)
    samples[:, 0] = np.linspace(0, 2, 3000)  # or many rows would be copies
    dreams = gather((samples, 0), budget=556)[1].of_class(0, 20_000).numpy()
    assert dreams.mean(0) == pytest.approx(samples.mean(0), abs=0.05)
    assert dreams.std(0) == pytest.approx(samples.std(0), abs=0.05)


@pytest.mark.parametrize("count", [1000, 5000])
def test_a_small_budget_keeps_the_leading_directions(count):
    samples = np.random.default_rng(0).uniform(-1, 1, (count, 40))
    samples[:, :20] += 3 * np.sign(samples[:, :1])
    mixture = gather((samples, 0), budget=1000)[0][0]
    expected = np.linalg.svd((samples - samples.mean(0)) / mixture.unit.numpy(), False)[2][0]
    assert abs(mixture.basis[0].double().numpy() @ expected) == pytest.approx(1, abs=0.002)


def test_constant_features_stay_as_they_are():
    samples = np.column_stack([np.tile([0, -7.5, 1e9], (200, 1)), np.arange(200)])
    dreams = gather((samples, 0), (samples, 0))[1].of_class(0, 5).numpy()
    assert (dreams[:, :3] == samples[:5, :3]).all()


@pytest.mark.parametrize("features", [2, 30, 300])
def test_a_wild_row_changes_next_to_nothing(features):
    samples = correlated(200, features)
    (mixture,) = gather((np.vstack([samples, 1000 * samples[:1]]), 0))[0].values()
    assert mixture.mean.numpy() == pytest.approx(samples.mean(0), abs=0.1 * samples.std())
    assert standard_deviation(mixture).numpy() == pytest.approx(samples.std(0), rel=0.35)


def test_copies_give_a_row_weight_but_only_so_much():
    samples = correlated(40, 8)
    copied = np.repeat(samples, [3000] + [2] * 19 + [4] * 20, axis=0)
    (mixture,) = gather((copied, 0))[0].values()
    expected = np.average(samples, axis=0, weights=[12] + [2] * 19 + [4] * 20)
    assert mixture.samples == 40
    assert mixture.mean.numpy() == pytest.approx(expected, abs=1e-4)


def test_a_tiny_class_keeps_its_mean_alone_and_borrows_a_spread():
    large, tiny = correlated(500, 30), correlated(9, 30, seed=1)
    mixtures, dreamer = gather((large, 0), (tiny, 1))
    assert [name for name, part in mixtures[1]._asdict().items() if part.any()] == [
        "counts",
        "mean",
    ]
    dreams = dreamer.of_class(1, 5000).numpy()
    assert dreams.mean(0) == pytest.approx(tiny.mean(0), abs=0.1 * large.std())
    assert dreams.std(0) == pytest.approx(large.std(0), rel=0.15)


def test_a_class_that_arrives_one_sample_at_a_time_gets_a_sound_spread():
    large = correlated(500, 6)
    mixtures, _ = gather((large, 0), *((row[None], 1) for row in correlated(12, 6, seed=1)))
    assert standard_deviation(mixtures[1]).numpy() == pytest.approx(large.std(0), rel=0.5)


def test_only_tiny_classes_still_vary():
    assert gather((correlated(6, 4), [0, 1] * 3))[1].of_class(0, 50).std(0).min() > 0


@pytest.mark.parametrize("room", [300_000, 299 * 632])  # The second ends on a full buffer.
def test_a_long_stream_is_folded_as_it_comes(monkeypatch, room):
    largest = []

    def measure(samples, *rest, real=fit.measure):
        largest.append(len(samples))
        return real(samples, *rest)

    monkeypatch.setattr(fit, "WAITING_BYTES", room)
    monkeypatch.setattr(fit, "measure", measure)
    samples, labels = correlated(6000, 8), np.arange(6000) % 3
    mixtures, _ = gather((samples + labels[:, None], labels))
    assert max(largest) < 500
    assert sum(largest) == 6000
    assert mixtures[2].mean.numpy() == pytest.approx(samples[2::3].mean(0) + 2, abs=1e-4)


def test_a_very_large_class_is_sampled_and_its_parts_keep_their_weight(monkeypatch):
    read = []

    def measure(samples, *rest, real=fit.measure):
        read.append(len(samples))
        return real(samples, *rest)

    monkeypatch.setattr(fit, "WAITING_BYTES", 2_000_000)
    monkeypatch.setattr(fit, "THINNED_FROM", 0)
    monkeypatch.setattr(fit, "measure", measure)
    samples, labels = correlated(80_000, 4), (np.arange(80_000) % 400 == 0).astype(int)
    samples[60_000:] += 8  # The last quarter, of which fewest rows are read, is unlike the rest.
    mixtures, dreamer = gather((samples, labels))
    large, spread = samples[labels == 0], samples.std(0)
    assert sum(read) < 25_000
    assert mixtures[0].samples == pytest.approx(len(large), rel=0.03)
    assert mixtures[0].mean.numpy() / spread == pytest.approx(large.mean(0) / spread, abs=0.04)
    assert dreamer.of_class(0, 20_000).std(0).numpy() == pytest.approx(spread, rel=0.05)
    assert mixtures[1].samples == 200


@pytest.mark.parametrize(("rows", "blended"), [(30, True), (400, False)])
def test_dreams_to_train_on_are_blended_if_samples_are_fewer_than_features(rows, blended):
    labels = np.arange(2 * rows) % 2
    samples = np.random.default_rng(0).normal(size=(2 * rows, 300)) + 20 * labels[:, None]
    dreams, labels = next(gather((samples, labels))[1].batches(512))
    way = dreams[labels == 0].mean(1) / 20
    assert (way.max() > 0.2) == blended
    assert way.max() < 0.35


def test_batches_come_in_the_shares_asked_for_however_rare():
    _, dreamer = gather((correlated(100, 5), 0), (correlated(20, 5), 7))
    batches = dreamer.batches(10, torch.tensor([0.998, 0.002]))
    assert 60 < sum(int((next(batches)[1] == 7).sum()) for _ in range(4000)) < 100


def test_batches_are_balanced_and_never_repeat():
    _, dreamer = gather((correlated(1000, 5), 0), (correlated(20, 5), 7))
    batches = dreamer.batches(50)
    dreams, labels = map(torch.cat, zip(*(next(batches) for _ in range(64)), strict=True))
    assert len(dreams.unique(dim=0)) == 3200
    assert (labels == 7).float().mean() == pytest.approx(0.5, abs=0.01)
