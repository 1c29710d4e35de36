import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from slowwave import forward_forward as ff
from slowwave.core import matmul
from slowwave.forward_forward import kernels
from slowwave.forward_forward.scaling import Scaler


def samples(count=60, features=7, classes=3, seed=0):
    x = torch.randn(count, features, generator=torch.Generator().manual_seed(seed))
    return x, torch.arange(count) % classes


def small(name, *data, seed=0):
    return ff.as_rule(name, widths=(12, 9)).network(*(data or samples()), seed)


@pytest.mark.parametrize("name", ff.RULES)
def test_calling_a_network_never_changes_it_or_its_input(name):
    network, (x, _) = small(name).train(), samples()
    before = {key: value.clone() for key, value in network.state_dict().items()}
    first = network(x)
    assert torch.equal(network(x), first)
    assert torch.equal(x, samples()[0])
    torch.testing.assert_close(network.state_dict(), before, rtol=0, atol=0)


@pytest.mark.parametrize("name", ff.RULES)
def test_the_state_dict_is_the_whole_network(name):
    x, y = samples()
    network, other = small(name, x, y), small(name, 5 * samples(seed=1)[0] + 2, y, seed=1)
    assert not torch.allclose(other(x), network(x))
    other.load_state_dict(network.state_dict())
    assert torch.equal(other(x), network(x))


@pytest.mark.parametrize("name", ff.RULES)
def test_no_gradient_crosses_layers(name):
    first, second = small(name).layers
    x = torch.rand(5, first.weight.shape[1], requires_grad=True)
    second(first(x)).square().sum().backward()
    assert second.weight.grad.abs().sum() > 0
    assert first.weight.grad is None
    assert x.grad is None


@pytest.mark.parametrize("name", ["baseline", "caffeine", "homeostatic"])
@pytest.mark.parametrize("count", [1, 200, 700])
def test_sharing_the_first_product_equals_one_pass_per_label(name, count):
    network, (x, _) = small(name).double(), samples(count)
    scaled = network.scaler(x.double())
    passes = [network.activities(scaled, torch.full((count,), label)) for label in range(3)]
    expected = torch.stack([sum(h.square().mean(1) for h in each) for each in passes], dim=1)
    torch.testing.assert_close(network.goodness(x), expected, rtol=1e-6, atol=0)
    assert torch.equal(network.predict(x), expected.argmax(1))


class LargestTensor(TorchDispatchMode):
    elements = 0

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        result = function(*arguments, **keywords or {})
        if isinstance(result, torch.Tensor):
            self.elements = max(self.elements, result.numel())
        return result


@pytest.mark.parametrize("name", ["baseline", "homeostatic", "groups"])
def test_prediction_memory_is_bounded_at_a_thousand_classes(name):
    x, y = samples(1100, classes=1000)
    network = ff.as_rule(name, widths=(8,)).network(x, y)
    with LargestTensor() as largest:
        assert network.predict(x).shape == (1100,)
    assert largest.elements <= 512 * 1008  # 512 samples, beside their one-hot labels


@pytest.mark.parametrize("name", ff.RULES)
def test_a_network_keeps_to_its_device(name):
    assert small(name).to("meta")(torch.empty(5, 7, device="meta")).shape == (5, 3)


def test_building_a_network_leaves_the_global_generator_alone():
    state = torch.get_rng_state()
    for name in ff.RULES:
        small(name)
    assert torch.equal(torch.get_rng_state(), state)


def test_the_fast_products_equal_pytorchs(monkeypatch):
    monkeypatch.setattr(matmul, "USE_ONEDNN", torch.backends.mkldnn.is_available())
    generator = torch.Generator().manual_seed(0)
    x, grad = (torch.randn(300, n, generator=generator) for n in (130, 70))
    weight, bias = ff.Layer(130, 70, generator=generator).parameters()
    assert len(x) * weight.numel() > matmul.ONEDNN_FROM
    ours, theirs = kernels.linear(x, weight, bias), torch.nn.functional.linear(x, weight, bias)
    torch.testing.assert_close(ours, theirs)
    grads = [torch.autograd.grad(each, [weight, bias], grad) for each in (ours, theirs)]
    torch.testing.assert_close(*grads, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", ["tanh", "tanhshrink"])
def test_the_fast_activations_equal_pytorchs(name):
    drive = torch.linspace(-9, 9, 60).view(6, 10).T
    expected = getattr(torch.nn.functional, name)(drive)
    torch.testing.assert_close(ff.ACTIVATIONS[name](drive.clone()), expected)


def test_scaling_evens_out_units_without_amplifying_rare_or_constant_features():
    x, _ = samples(1000, 4)
    x[:, 1] *= 1e6
    x[:, 2] = torch.arange(1000) == 7
    x[:, 3] = 5
    scaled = Scaler.of_features(x)(x)
    assert float(scaled[:, 1].std()) == pytest.approx(float(scaled[:, 0].std()), rel=0.01)
    assert scaled[:, 2].max() < 2
    assert not scaled[:, 3].any()
