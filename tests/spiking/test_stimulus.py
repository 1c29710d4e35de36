import numpy as np
import pytest
from scipy import stats

from slowwave.core.errors import InputError
from slowwave.spiking import Stimulus

MEAN = np.linspace(0, 1, 60).reshape(6, 10)


def assert_rates(raster, chances):
    counts, steps = raster.sum(axis=0), raster.shape[0]
    low, high = stats.binom.interval(1 - 1e-6, steps, chances.ravel())
    assert ((low <= counts) & (counts <= high)).all()


@pytest.mark.parametrize("rate", [0, 0.05, 5, 240, 500, 2000])
def test_inputs_fire_at_their_rates(rate):
    assert_rates(Stimulus(MEAN, rate, 200_000).raster(), np.minimum(MEAN * rate * 0.002, 1))


def test_inputs_and_steps_are_independent():
    raster = Stimulus(MEAN[1:], 200, 50_000).raster().toarray()
    correlations = np.corrcoef(np.hstack([raster[1:], raster[:-1]]).T)
    assert np.abs(correlations - np.eye(100)).max() < 5 / np.sqrt(len(raster))


def test_a_window_is_one_patch_through_all_channels_at_a_uniform_place():
    raster = Stimulus(np.ones((2, 5, 7)), 500, 8000, window=(2, 4)).raster()
    cells = raster.indices.reshape(8000, 16)
    patch = np.arange(70).reshape(2, 5, 7)[:, :2, :4].ravel()
    assert (cells - cells[:, :1] == patch).all()
    corners, counts = np.unique(cells[:, 0], return_counts=True)
    assert corners.tolist() == [7 * row + column for row in range(4) for column in range(4)]
    assert stats.chisquare(counts).pvalue > 0.001


def test_a_window_thins_each_input_by_how_often_it_is_covered():
    covered = np.outer(np.convolve(np.ones(4), np.ones(3)), np.convolve(np.ones(8), np.ones(3)))
    assert_rates(Stimulus(MEAN, 240, 200_000, window=3).raster(), MEAN * 0.48 * covered / 32)


def test_shuffling_moves_the_values_to_other_inputs():
    mean = np.arange(60) < 20
    counts = Stimulus(mean, 500, 10, shuffled=True).raster().sum(axis=0)
    assert sorted(counts) == sorted(mean * 10)
    assert counts[20:].any()


def test_a_step_depends_only_on_the_seed_and_its_number():
    whole = Stimulus(MEAN, 100, 30_000, seed=3).raster().toarray()
    longer = Stimulus(MEAN, 100, 10**12, seed=3)
    np.testing.assert_array_equal(longer.raster(123, 29_000).toarray(), whole[123:29_000])
    assert (Stimulus(MEAN, 100, 30_000, seed=4).raster().toarray() != whole).any()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("mean", value) for value in (MEAN * 255, MEAN - 0.5, MEAN * np.nan, [], "grey")),
        *(("window", value) for value in (7, 0, 2.5, (1, 2, 3))),
        *(("rate", -1), ("rate", np.nan), ("steps", -1), ("steps", 1.5), ("seed", -1)),
    ],
)
def test_bad_arguments(name, value):
    with pytest.raises(InputError, match=name):
        Stimulus(**{"mean": MEAN, "rate": 10, "steps": 10, name: value})


def test_a_window_needs_a_picture():
    with pytest.raises(InputError, match="at least two axes"):
        Stimulus(MEAN.ravel(), 10, 10, window=3)
