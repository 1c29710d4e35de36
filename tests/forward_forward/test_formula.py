"""Recorded formulas, and the series that evaluate them, against PyTorch in float64."""

import numpy as np
import pytest
import torch
from numba import njit

from slowwave.core.simd import WIDTH
from slowwave.forward_forward import ACTIVATIONS
from slowwave.forward_forward.stack.formula import evaluate, record, slots_for
from slowwave.forward_forward.stack.processor import activation_formula

SIZES = np.append(np.geomspace(1e-6, 1e3, 8 * WIDTH - 1), 0)
DRIVES = np.concatenate([SIZES, -SIZES]).astype(np.float32)


@njit
def fill(formula, arguments):
    slots = slots_for(formula, arguments.dtype)
    for lane in range(WIDTH):
        slots[lane] = arguments[lane]
    evaluate(formula.code, slots)
    return slots


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_an_activation_and_its_slope_are_right_in_float32_at_every_scale(name):
    drive = torch.tensor(DRIVES, dtype=torch.float64, requires_grad=True)
    activity = getattr(torch.nn.functional, name)(drive)
    (slope,) = torch.autograd.grad(activity.sum(), drive)
    formula = activation_formula(name)
    slots = np.hstack(
        [fill(formula, part).reshape(-1, WIDTH) for part in DRIVES.reshape(-1, WIDTH)]
    )
    ours, our_slope = slots[formula.results]
    np.testing.assert_allclose(ours, activity.detach(), rtol=1e-5, atol=3e-7)
    np.testing.assert_allclose(our_slope, slope, rtol=1e-5, atol=2e-6)
    small = (abs(DRIVES) > 0.01) & (abs(DRIVES) < 0.1)  # Where Tanhshrink starts, and cancels.
    np.testing.assert_allclose(ours[small], activity.detach()[small], rtol=0.02)


def test_an_operation_with_no_instruction_is_refused():
    with pytest.raises(NotImplementedError, match="cos"):
        record(lambda x: [x.cos()], 1)
