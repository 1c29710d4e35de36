"""The fast engine against the reference stepper, and its promises about threads and pieces."""

import multiprocessing
import signal
import threading
import time
import tracemalloc
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import sparse

from slowwave.spiking import Rule, Stimulus, engine, gate, night, reference_night, steps

# Either side of the edges of the kernel's squares and tiles.
SIZES = st.sampled_from([1, 2, 7, 15, 16, 17, 40, 63, 64, 65, 79, 130])


def network(sizes, seed=0, real=np.float32):
    random = np.random.default_rng(seed)
    return [random.normal(0.002, 0.01, (m, n)).astype(real) for n, m in pairwise(sizes)]


def lively(sizes=(90, 300, 130, 5), length=3000):
    rule = Rule([30] * (len(sizes) - 1), [3] * (len(sizes) - 1), 0.99, 0.01, 0.001)
    return network(sizes), Stimulus(np.linspace(0, 1, sizes[0]), 60, length), rule


def assert_same(left, right):
    for name in "weights", "potentials", "spike_counts":
        for a, b in zip(getattr(left, name), getattr(right, name), strict=True):
            np.testing.assert_array_equal(a, b)
    for a, b in zip(left.spikes, right.spikes, strict=True):
        assert a.shape == b.shape
        assert (a != b).nnz == 0


@st.composite
def nights(draw, real):
    sizes, seed = draw(st.lists(SIZES, min_size=2, max_size=4)), draw(st.integers(0, 2**16))
    random, layers = np.random.default_rng(seed), len(sizes) - 1
    density = draw(st.sampled_from([0.2, 0.003, 0.03, 1, 0]))
    raster = random.random((draw(st.sampled_from([70, 33, 1, 0])), sizes[0])) < density
    rule = Rule(
        scales=random.uniform(5, 50, layers),
        thresholds=random.uniform(0.5, 1, layers) * draw(st.sampled_from([1, 0.01, 10])),
        decay=draw(st.sampled_from([0.999, 0.5, 1, 0])),
        inc=draw(st.sampled_from([0.03, 0.001, 0])),
        dec=draw(st.sampled_from([0.0003, 0.003, 0])),
        gated=draw(st.booleans()),
    )
    potentials = [random.normal(size=n) for n in sizes[1:]] if draw(st.booleans()) else None
    return network(sizes, seed, real), raster, rule, potentials


@pytest.mark.parametrize(("real", "tolerance"), [(np.float32, 1e-5), (np.float64, 1e-11)])
@settings(max_examples=200)
@given(data=st.data())
def test_kernel_agrees_with_stepper(real, tolerance, data):
    weights, raster, rule, potentials = data.draw(nights(real))
    # Sums in another order may round to the other side of a threshold.
    for records in steps(weights, raster, rule, potentials=potentials):
        for record, threshold in zip(records, rule.thresholds, strict=True):
            assume(np.abs(record.charged - threshold).min() > tolerance)

    fast = night(weights, raster, rule, potentials=potentials)
    slow = reference_night(weights, raster, rule, potentials=potentials)

    for layer in range(len(weights)):
        np.testing.assert_array_equal(fast.spikes[layer].toarray(), slow.spikes[layer].toarray())
        np.testing.assert_array_equal(fast.spike_counts[layer], slow.spike_counts[layer])
        np.testing.assert_allclose(fast.weights[layer], slow.weights[layer], 0, tolerance)
        np.testing.assert_allclose(
            fast.potentials[layer], slow.potentials[layer], 100 * tolerance, 100 * tolerance
        )


@given(nights(np.float32), st.integers(0, 70))
def test_a_night_in_pieces_equals_the_whole(arguments, cut):
    weights, raster, rule, potentials = arguments
    first = night(weights, raster[:cut], rule, potentials=potentials)
    second = night(first.weights, raster[cut:], rule, potentials=first.potentials)
    joined = replace(
        second,
        spikes=[sparse.vstack(pair) for pair in zip(first.spikes, second.spikes, strict=True)],
        spike_counts=[a + b for a, b in zip(first.spike_counts, second.spike_counts, strict=True)],
    )
    assert_same(joined, night(weights, raster, rule, potentials=potentials))


@pytest.mark.parametrize(("real", "tolerance"), [(np.float32, 5e-7), (np.float64, 1e-14)])
def test_the_kernels_gate_is_exact_to_rounding(real, tolerance):
    row = np.concatenate([np.linspace(-0.06, 0.06, 4001), [-1e20, 1e20]]).astype(real)
    rule = Rule([1], [1], decay=1, inc=0, dec=1)
    after = night([[row]], np.zeros((1, len(row))), rule, potentials=[[2]]).weights[0][0]
    np.testing.assert_allclose(after, row - gate(row.astype(np.float64)), 0, tolerance)


@pytest.mark.parametrize("threads", [2, 3, 16])
def test_threads_and_chunks_change_nothing(monkeypatch, threads):
    alone = night(*lively(), threads=1)
    assert all(counts.sum() > 10 for counts in alone.spike_counts)
    monkeypatch.setattr(engine, "WORTH_SHARING", 0)
    monkeypatch.setattr(engine, "CHUNK_STEPS", 701)
    assert_same(night(*lively(), threads=threads), alone)


@pytest.mark.parametrize(
    "convert",
    [
        *(sparse.csr_array, sparse.csc_array, sparse.coo_matrix, sparse.lil_matrix),
        *(np.asfortranarray, np.ndarray.tolist),
        *(lambda x, kind=kind: x.astype(kind) for kind in ("?", "u1", "i4", "f2", "f4", ">f8")),
    ],
)
def test_every_kind_of_raster_gives_the_stimulus_night(monkeypatch, convert):
    monkeypatch.setattr(engine, "CHUNK_STEPS", 101)
    monkeypatch.setattr("slowwave.spiking.spikes.BLOCK_CELLS", 5000)
    weights, stimulus, rule = lively(length=300)
    raster = convert(stimulus.raster().toarray())
    assert_same(night(weights, raster, rule), night(weights, stimulus, rule))


def test_sparse_input_may_be_unsorted_and_store_zeros():
    weights, rule = network([4, 3]), Rule([100], [0.1], 1, 0.1, 0.01)
    untidy = sparse.csr_array(([1, 0, 1, 1], [3, 2, 0, 1], [0, 3, 4]), shape=(2, 4))
    assert_same(night(weights, untidy, rule), night(weights, [[1, 0, 0, 1], [0, 1, 0, 0]], rule))
    assert untidy.indices.tolist() == [3, 2, 0, 1]


def test_arguments_are_untouched_and_may_be_read_only_views():
    weights, stimulus, rule = lively(length=200)
    views = [np.asfortranarray(layer) for layer in weights]
    potentials = [np.zeros(len(layer), np.float32) for layer in weights]
    raster = stimulus.raster().toarray()
    for array in *views, *potentials, raster:
        array.flags.writeable = False
    assert_same(night(views, raster, rule, potentials=potentials), night(weights, stimulus, rule))


def test_spikes_need_not_be_kept():
    assert_same(night(*lively(), keep_spikes=False), replace(night(*lively()), spikes=[]))


def test_a_fading_potential_reaches_zero_and_not_a_denormal():
    silence = sparse.csr_array((200_000, 1), dtype=bool)
    rule = Rule([1], [1], 0.999, 0, 0)
    result = night([np.ones((1, 1), np.float32)], silence, rule, potentials=[[0.5]])
    assert result.potentials[0][0] == 0


def test_memory_does_not_grow_with_the_night():
    def peak(length):
        tracemalloc.start()
        night(network([100, 4]), Stimulus(np.ones(100), 10, length), Rule([1], [99], 0.9, 0, 0))
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(10)
    assert peak(10_000_000) < 1.1 * peak(200_000)


def test_calls_from_several_threads_do_not_mix():
    expected = night(*lively())
    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(lambda _: night(*lively(), threads=2), range(8)):
            assert_same(result, expected)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_process_can_sleep_too():
    expected = night(*lively(), threads=2)
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        assert_same(pool.submit(night, *lively(), threads=2).result(60), expected)


@pytest.mark.parametrize("threads", [1, 3])
def test_ctrl_c_ends_an_endless_night_and_its_threads(threads):
    night(*lively())

    def interrupt():
        time.sleep(0.2)
        signal.raise_signal(signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        night(*lively(length=10**15), threads=threads, keep_spikes=False)
    signal.signal(signal.SIGINT, previous)
    assert not [thread for thread in threading.enumerate() if "slowwave" in thread.name]
