"""The few operations that an update spends its time in, each with its gradient."""

from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from slowwave.core.matmul import product


@cache
def raise_mmap_threshold() -> None:
    """glibc gives freed blocks back to the system unless it has seen a larger one freed.

    Faulting their pages in again can take a third of each update. This block is never touched.
    """
    torch.empty(30 << 20, dtype=torch.uint8, device="cpu")


def _tanh(values: Tensor) -> Tensor:
    """NumPy's is up to ten times faster on a CPU."""
    if values.is_cpu and values.dtype == torch.float32:
        return torch.from_numpy(np.tanh(values.numpy(force=True)))
    return values.tanh()


class _LocalLinear(torch.autograd.Function):
    # Outputs lie in memory neuron by neuron, so that neither product transposes anything.
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(inputs)
        drive = product(weight, inputs).t_()
        return drive if bias is None else drive.add_(bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor, Tensor | None]:
        (inputs,) = ctx.saved_tensors
        bias_grad = grad.sum(0) if ctx.needs_input_grad[2] else None
        return None, product(grad.T, inputs.T), bias_grad


class _MeanSquare(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor) -> Tensor:
        ctx.save_for_backward(values)
        return (values * values).mean(-1)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        (values,) = ctx.saved_tensors
        return values * (grad * (2 / values.shape[-1])).unsqueeze(-1)


class _Relu(torch.autograd.Function):
    # PyTorch's own gradient branches on each element, and takes several times as long.
    @staticmethod
    def forward(ctx: Any, drive: Tensor) -> Tensor:
        ctx.mark_dirty(drive)
        ctx.save_for_backward(drive.relu_())
        return drive

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        (activity,) = ctx.saved_tensors
        return activity.sign().mul_(grad)


class _Tanh(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, drive: Tensor) -> Tensor:
        ctx.save_for_backward(activity := _tanh(drive))
        return activity

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        return torch.ops.aten.tanh_backward(grad, *ctx.saved_tensors)


class _Tanhshrink(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, drive: Tensor) -> Tensor:
        ctx.save_for_backward(squashed := _tanh(drive))
        ctx.mark_dirty(drive)
        return drive.sub_(squashed)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        (squashed,) = ctx.saved_tensors
        return (squashed * squashed).mul_(grad)


def _apply(function: Any, *arguments: Tensor | None) -> Tensor:
    result: Tensor = function.apply(*arguments)
    return result


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`inputs @ weight.T + bias`. No gradient reaches the inputs, so none crosses layers."""
    return _apply(_LocalLinear, inputs.detach(), weight, bias)


def mean_square(values: Tensor) -> Tensor:
    """The mean of squares along the last axis."""
    return _apply(_MeanSquare, values)


def relu_(drive: Tensor) -> Tensor:
    return _apply(_Relu, drive)


def tanh(drive: Tensor) -> Tensor:
    return _apply(_Tanh, drive)


def tanhshrink_(drive: Tensor) -> Tensor:
    """`drive - tanh(drive)`, in place."""
    return _apply(_Tanhshrink, drive)


def lengths(rows: Tensor) -> Tensor:
    """The length of each row. PyTorch's norm is quick only along contiguous memory."""
    return rows.norm(dim=1) if rows.is_contiguous() else (rows * rows).sum(1).sqrt_()
