"""Matrix products at the processor's full speed.

PyTorch sends float32 products to MKL, which leaves an AMD processor's AVX-512 unused. The oneDNN
that it also ships is twice as fast there, at the same precision. Without AVX-512, MKL is ahead.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

# Below this many multiplications, calling oneDNN costs more than it saves.
ONEDNN_FROM = 1 << 19
USE_ONEDNN = torch.backends.cpu.get_cpu_capability() == "AVX512"


def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the device multiplies it natively, and float32 elsewhere."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        capabilities: Any = getattr(torch.cpu, "get_capabilities", dict)()  # not in old releases
        native = device.type == "cpu" and capabilities.get("avx512_bf16", False)
    return torch.bfloat16 if native else torch.float32


def _onednn_product(a: Tensor, b: Tensor) -> Tensor:
    if not (b.is_contiguous() or b.T.is_contiguous()):  # Gaps make it a thousand times slower.
        b = b.contiguous()
    # A private operator. `benchmarks/forward_forward.py speed` shows what it gains.
    result: Tensor = torch.ops.mkldnn._linear_pointwise(a, b, None, "none", [], "")
    return result


@cache
def _has_onednn() -> bool:
    """Whether this PyTorch has the operator, with the arguments that it is given here."""
    try:
        _onednn_product(*torch.ones(2, 1, 1, dtype=torch.float32, device="cpu"))
    except (AttributeError, RuntimeError):
        return False
    return True


def _suits_onednn(a: Tensor, b: Tensor) -> bool:
    return (
        USE_ONEDNN
        and b.ndim == 2
        and a.numel() * len(b) >= ONEDNN_FROM
        and a.shape[-1] == b.shape[1]
        and all(t.is_cpu and t.dtype == torch.float32 and t.layout == torch.strided for t in (a, b))
        and _has_onednn()
    )


def product(a: Tensor, b: Tensor) -> Tensor:
    """`a @ b.T`, with no gradient. It copies nothing if `a` is contiguous."""
    return _onednn_product(a, b) if _suits_onednn(a, b) else a @ b.T


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(inputs, weight)
        output = product(inputs, weight)
        return output if bias is None else output.add_(bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight = ctx.saved_tensors
        for_inputs, for_weight, for_bias = ctx.needs_input_grad
        return (
            product(grad, weight.T) if for_inputs else None,
            product(grad.T.contiguous(), inputs.T) if for_weight else None,
            grad.sum(0) if for_bias else None,
        )


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`torch.nn.functional.linear`, with its gradients."""
    if not _suits_onednn(input, weight) or torch.is_autocast_enabled("cpu"):
        return functional.linear(input, weight, bias)
    rows = input.reshape(-1, input.shape[-1])
    output: Tensor = _Linear.apply(rows, weight, bias)  # type: ignore[no-untyped-call]
    return output if input.ndim == 2 else output.view(*input.shape[:-1], -1)


class FastProducts(TorchFunctionMode):
    """Within `with FastProducts():`, the `Linear` layers of any model use `linear`."""

    def linear(self, input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        return linear(input, weight, bias)

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Sequence[type],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        if func is functional.linear and all(kind in (Tensor, nn.Parameter) for kind in types):
            func = self.linear
        return func(*args, **(kwargs or {}))
