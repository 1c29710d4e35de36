import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from slowwave.data.encoders.encoder import InputEncoder
from slowwave.data.records import Coded, Layout, Records

columns = st.lists(st.floats(-1e300, 1e300) | st.just(np.nan), min_size=1, max_size=30)


def numbers(values):
    return Records(Layout("array"), np.array(values, float)[:, None])


def words(values):
    layout = Layout("table", columns=["c"], categorical=["c"])
    return Records(layout, np.empty((len(values), 0)), [Coded.of(np.array(values, object))])


@given(columns, columns)
@example([1e-308], [0.0])
def test_a_later_lesson_changes_no_earlier_row_and_keeps_order(first, second):
    early = InputEncoder().extend(numbers(first))
    late = early.extend(numbers(second))
    np.testing.assert_array_equal(late.encode(numbers(first)), early.encode(numbers(first)))
    ordered = np.sort([value for value in first + second if not np.isnan(value)])
    encoded = late.encode(numbers(ordered))[:, 0]
    assert (np.diff(encoded) >= 0).all()
    assert (abs(encoded) < 70).all()


def test_normal_values_are_about_standardised_despite_an_outlier():
    z = np.random.default_rng(0).normal(size=2000)
    encoder = InputEncoder().extend(numbers([*(50 + 7 * z), 1e9]))
    inner = z[abs(z) < 1.4]
    np.testing.assert_allclose(
        encoder.encode(numbers(50 + 7 * inner))[:, 0], inner, rtol=0.25, atol=0.1
    )


def test_a_far_lesson_gets_its_own_scale():
    z = np.random.default_rng(0).normal(size=500)
    for far in (1e6 + z / 1000, -1e6 + z * 1000):
        encoded = InputEncoder().extend(numbers(z)).extend(numbers(far)).encode(numbers(far))[:, 0]
        assert 0.5 < encoded.std() < 2
        assert abs(encoded).max() < 15


def test_a_column_that_is_mostly_zero_keeps_its_amounts_apart():
    amounts = np.random.default_rng(0).lognormal(8, size=200)
    encoder = InputEncoder().extend(numbers([*np.zeros(5000), *amounts]))
    encoded = encoder.encode(numbers([0, *np.quantile(amounts, [0.25, 0.5, 0.75])]))[:, 0]
    assert np.diff(encoded).min() > 0.2


def test_a_missing_number_is_marked():
    encoder = InputEncoder().extend(numbers(np.arange(101)))
    assert encoder.encode(numbers([50, np.nan])).tolist() == [[0, 0], [0, 2]]


def test_categories_keep_their_codes_beyond_the_first_width():
    early = InputEncoder().extend(words(["Aa", "aa", "red"] * 5 + ["rare"] * 4))
    many = [f"new {n}" for n in range(12)]
    late = early.extend(words([*many, "RED"] * 5))
    known = late.encode(words(["Aa", "aa", "red", *many]))
    assert len(np.unique(known, axis=0)) == 15
    np.testing.assert_array_equal(known[:3], early.encode(words(["Aa", "aa", "Red"])))
    assert not late.encode(words(["never seen", "rare"])).any()
    np.testing.assert_array_equal(late.snap(known * 0.9 + 0.02), known)
