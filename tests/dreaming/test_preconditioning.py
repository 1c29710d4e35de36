import numpy as np
import pytest
import torch
from torch import nn

import slowwave as sw
from slowwave.dreaming import preconditioning
from slowwave.dreaming.preconditioning import DIRECTIONS, Damping, Preconditioned


def rows_with(sizes, count=256, width=160):
    """Rows with these singular values, and their right singular vectors."""
    torch.manual_seed(0)
    left, right = (torch.linalg.qr(torch.randn(n, len(sizes)))[0] for n in (count, width))
    return left * torch.as_tensor(sizes, dtype=torch.float32) @ right.T, right


@pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 1e-4), (torch.bfloat16, 0.05)])
def test_only_the_gradient_of_the_weights_differs(monkeypatch, dtype, error):
    monkeypatch.setattr(preconditioning, "fast_dtype", lambda device: dtype)
    sizes = np.linspace(50, 10, DIRECTIONS)
    rows, axes = rows_with(sizes)
    layer, target = nn.Linear(160, 20), torch.randn(256, 20)

    def output_and_gradients():
        output = layer(rows.requires_grad_())
        return [output, *torch.autograd.grad(output, [rows, *layer.parameters()], target)]

    expected = output_and_gradients()
    expected[2] = expected[2] @ axes * torch.tensor(10 / sizes).float() @ axes.T
    with Preconditioned(layer.parameters()):
        for ours, theirs in zip(output_and_gradients(), expected, strict=True):
            assert (ours - theirs).norm() < error * theirs.norm()


@pytest.mark.parametrize(("offset", "dtype"), [(0, torch.bfloat16), (2020, torch.float32)])
def test_features_with_a_large_offset_are_not_rounded(monkeypatch, offset, dtype):
    monkeypatch.setattr(preconditioning, "fast_dtype", lambda device: torch.bfloat16)
    rows = torch.randn(256, 160, generator=torch.Generator().manual_seed(0))
    rows[:, 0] += offset
    assert Damping.fitted(rows).axes.dtype == dtype


@pytest.mark.parametrize("sizes", [[0], [5], [5, 1]])
def test_rows_of_few_directions_keep_some_of_each(sizes):
    rows, _ = rows_with(sizes)
    damped = Damping.fitted(rows)
    left = damped(rows.to(damped.axes.dtype)).float().norm()
    assert rows.norm() / 200 <= left <= rows.norm()


def test_a_second_head_that_the_scores_do_not_use_is_not_decayed():
    class TwoHeads(nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.second = nn.Linear(128, 2), nn.Linear(128, 5)

        def forward(self, x):
            aside = self.second(x)
            return self.first(x), aside

    torch.manual_seed(0)
    model, memory, labels = TwoHeads(), sw.Memory(at=""), torch.arange(200) % 2
    memory.observe(model, (torch.randn(200, 128) + labels[:, None], labels))
    second = model.second.weight.clone()
    assert sw.sleep(model, memory, force=True).changed
    assert model.second.weight.equal(second)
