import numpy as np
import pytest
import torch

from slowwave import forward_forward as ff
from slowwave.core.errors import InputError
from slowwave.forward_forward.stack import training
from slowwave.forward_forward.stack.batched import BatchedLayer
from slowwave.forward_forward.stack.launch import Compiled
from slowwave.forward_forward.stack.training import Stack, has_bfloat16

X = np.random.default_rng(0).random((50, 9))
Y = np.arange(50) % 3
ONE_SIDED = [
    *((ff.Baseline(activation=name), ff.Alternating(2)) for name in ff.ACTIVATIONS),
    (ff.Optimal(thresholds=(0.5, 3), learning_rate=0.01), ff.Alternating(3, 2, breaks=True)),
    (ff.Weighted(), ff.Alternating(4, breaks=True)),
    (ff.Weighted(alpha=3, beta=2), ff.Alternating(1)),
    (ff.Caffeine(paired=False, gap=0.3), ff.Alternating(2)),
    (ff.Caffeine(paired=False, beta=1), ff.Alternating(5)),
]
TWO_SIDED = [
    (ff.Caffeine(), ff.Alternating(3)),
    (ff.Caffeine(activation="relu", margin=0.1), ff.Unseparated()),
    (ff.Optimal(), ff.Alternating(3, waking_negatives=True)),
    (ff.Baseline(), ff.Unseparated()),
]


@pytest.fixture(params=["cpu", "a GPU's code on the CPU", "cuda"])
def device(request, monkeypatch):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("no CUDA")
    if request.param != "cpu":
        monkeypatch.setattr(training, "layer_type", lambda device: BatchedLayer)
    return "cuda" if request.param == "cuda" else "cpu"


def next_label(batch, data, rng):
    return batch._replace(y=(batch.y + 1) % batch.classes)


def trainers(cells, device="cpu", dtype=torch.float64, negatives=next_label):
    made = []
    for seed, (rule, schedule) in enumerate(cells):
        rule = ff.as_rule(rule, widths=(12, 10, 10), narrow=5, batch_size=16)
        network = rule.network(X, Y, seed).to(device, dtype)
        options = {"epochs": 3, "repeats": 3, "rows": 8, "seed": seed % 2, "negatives": negatives}
        made.append(ff.Trainer(network, rule, X, Y, schedule=schedule, **options))
    return made


def run_stacked(some, epochs=3, dtype=None):
    stack = Stack(some, dtype)
    for _ in range(epochs):
        stack.run_epoch()
    stack.store()
    return some


def assert_same(ours, theirs, rtol=1e-6):
    for one, other in zip(ours, theirs, strict=True):
        assert one.state()[1] == other.state()[1]
        torch.testing.assert_close(one.state()[0], other.state()[0], rtol=rtol, atol=1e-10)


@pytest.mark.parametrize("cells", [ONE_SIDED, TWO_SIDED])
def test_each_network_of_a_stack_learns_as_it_would_alone(cells, device):
    alone = trainers(cells)
    for trainer in alone:
        trainer.run()
    assert_same(run_stacked(trainers(cells, device)), alone)


@pytest.mark.parametrize("rule", [ff.Baseline(activation="mish"), ff.Caffeine()])
def test_sizes_that_cross_the_edges_of_the_kernels_tiles(rule):
    x, y = np.random.default_rng(0).normal(size=(140, 130)), np.arange(140) % 3
    rule = ff.as_rule(rule, widths=(67, 9), thresholds=(1.0,), batch_size=70)
    options = {"epochs": 3, "repeats": 2, "rows": 70, "negatives": next_label}
    alone, stacked = (
        ff.Trainer(rule.network(x, y).double(), rule, x, y, schedule=ff.Alternating(2), **options)
        for _ in range(2)
    )
    alone.run()
    assert_same(run_stacked([stacked]), [alone])


@pytest.mark.filterwarnings("error:Training is slower")
@pytest.mark.parametrize("device", ["a GPU's code on the CPU", "cuda"], indirect=True)
def test_the_compiled_update_is_the_same(monkeypatch, device):
    plain = run_stacked(trainers(TWO_SIDED))
    monkeypatch.setattr(training, "COMPILE_FROM", 0)
    assert_same(run_stacked(trainers(TWO_SIDED, device)), plain, rtol=1e-5)


def test_without_a_compiler_the_update_runs_and_says_that_it_is_slower(monkeypatch):
    def fail(*arguments, **options):
        raise RuntimeError("No working C++ compiler")

    monkeypatch.setattr("torch.compile", fail)
    counter = torch.zeros(1)
    with pytest.warns(UserWarning, match="slower.*No working C"):
        Compiled(lambda tensor: tensor.add_(1))(counter)
    assert counter == 1


def test_a_result_depends_neither_on_its_neighbours_nor_on_a_pause_or_threads(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(torch, "get_num_threads", lambda: 3)
        together = run_stacked(trainers(ONE_SIDED, negatives=ff.Masks()))
    paused = run_stacked(trainers(ONE_SIDED, negatives=ff.Masks())[-1:], epochs=1)
    assert_same(run_stacked(paused, epochs=2), together[-1:], rtol=0)


def test_bfloat16_products_move_the_weights_nearly_as_float32_does(device):
    if not has_bfloat16(torch.device(device)):
        pytest.skip("no products in bfloat16")

    def moves(dtype):
        some = trainers(ONE_SIDED, device, torch.float32)
        before = [each.network.layers[0].weight.detach().clone() for each in some]
        after = [each.network.layers[0].weight.detach() for each in run_stacked(some, dtype=dtype)]
        return torch.stack(after) - torch.stack(before)

    exact = moves(torch.float32)
    assert 0 < (moves(torch.bfloat16) - exact).norm() < 0.05 * exact.norm()


def test_trainers_that_do_not_fit_together_are_refused():
    with pytest.raises(InputError, match="A stack takes"):
        Stack(trainers([ONE_SIDED[0], TWO_SIDED[0]]))


@pytest.mark.parametrize("name", ["baseline", "optimal", "caffeine"])
def test_a_narrow_network_learns_exactly_as_a_wide_one_of_copied_neurons(name):
    narrow_rule = ff.as_rule(name, widths=(12, 8, 4), narrow=4, batch_size=16)
    wide_rule = ff.as_rule(narrow_rule, narrow=None)
    narrow, wide = (rule.network(X, Y).double() for rule in (narrow_rule, wide_rule))
    for small, large in zip(narrow.layers, wide.layers, strict=True):
        inputs, neurons = map(int, small.copies)
        large.weight.data = small.weight.data.repeat(neurons, inputs)
        large.bias.data = small.bias.data.repeat(neurons)
    for network, rule in ((narrow, narrow_rule), (wide, wide_rule)):
        ff.Trainer(network, rule, X, Y, epochs=3, repeats=5, schedule=ff.Alternating(2)).run()
    torch.testing.assert_close(narrow.goodness(X), wide.goodness(X), rtol=1e-6, atol=0)
