import pytest
import torch
from torch import nn

from slowwave.core.matmul import FastProducts, product


@pytest.fixture(autouse=True)
def onednn_even_where_it_is_slower(monkeypatch):
    monkeypatch.setattr("slowwave.core.matmul.USE_ONEDNN", torch.backends.mkldnn.is_available())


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
