import pytest
import torch
from torch import nn

from slowwave.core import matmul
from slowwave.core.matmul import FastProducts, product


@pytest.fixture(autouse=True)
def onednn_even_where_it_is_slower(monkeypatch):
    monkeypatch.setattr(matmul, "USE_ONEDNN", True)


@pytest.mark.parametrize("shape", [(3, 300), (200, 300), (5, 40, 300)])
@pytest.mark.parametrize("bias", [True, False])
def test_a_model_gives_the_same_outputs_and_gradients(shape, bias):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(300, 200, bias), nn.ReLU(inplace=True), nn.Linear(200, 90))
    x = torch.randn(shape, requires_grad=True)

    def outputs_and_gradients():
        output = model(x)
        return output, *torch.autograd.grad(output.square().mean(), [x, *model.parameters()])

    expected = outputs_and_gradients()
    with FastProducts():
        torch.testing.assert_close(outputs_and_gradients(), expected)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_product_takes_transposed_and_sliced_matrices(dtype):
    torch.manual_seed(0)
    a, b = torch.rand(300, 200, dtype=dtype).T, torch.rand(150, 600, dtype=dtype)[:, ::2]
    torch.testing.assert_close(product(a, b), (a.double() @ b.double().T).to(dtype))


@pytest.mark.parametrize("operators", [{}, {"_linear_pointwise": torch.ops.aten.relu}])
def test_a_pytorch_that_dropped_or_changed_the_private_operator_works(monkeypatch, operators):
    monkeypatch.setattr(torch.ops, "mkldnn", type("Operators", (), operators))
    monkeypatch.setattr(matmul, "_has_onednn", matmul._has_onednn.__wrapped__)
    a, b = torch.rand(300, 200), torch.rand(150, 200)
    assert torch.equal(product(a, b), a @ b.T)
