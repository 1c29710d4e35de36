"""Elementwise PyTorch code, recorded as instructions that a compiled loop can follow.

So the processor's kernel holds no copy of any activation or loss, nor of their gradients.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numba import njit
from numpy.typing import NDArray
from torch import Tensor

from slowwave.core.simd import WIDTH, aligned, choose, like, load, multiply_add, root, store

ADD, SUB, MUL, DIV, CHOOSE, EXP, EXPM1, LOG1P, TANH = range(9)
# Beyond this, `exp` is held still. Sigmoid, tanh and softplus have long reached their limits.
LARGEST_EXPONENT = 40
# Operators that PyTorch itself rewrites in terms of those that `_Recorder` knows.
COMPOSITE = (
    *("relu", "elu", "silu", "softplus", "mish", "sigmoid", "rsub"),
    *(f"{name}_backward" for name in ("threshold", "elu", "silu", "softplus", "mish", "tanh")),
)


class Formula(NamedTuple):
    """Instructions over numbered slots. The function's arguments have the first slots."""

    code: NDArray[np.int64]
    """Each row is an operation, the slot that it fills, and the four that it may read."""
    constants: NDArray[np.float64]
    """What each slot holds at the start."""
    results: NDArray[np.int64]


def record(function: Callable[..., Sequence[Tensor]], arguments: int) -> Formula:
    """`function` takes and returns single numbers. It may call `torch.func.grad`."""
    from torch._decomp import get_decompositions
    from torch.fx.experimental.proxy_tensor import make_fx

    simpler: Any = get_decompositions([getattr(torch.ops.aten, name) for name in COMPOSITE])
    examples = [torch.ones((), dtype=torch.float64, device="cpu") for _ in range(arguments)]
    graph = make_fx(lambda tensors: list(function(*tensors)), simpler)(examples).graph
    graph.eliminate_dead_code()
    recorder = _Recorder()
    for node in graph.nodes:
        recorder.add(node)
    return Formula(
        np.array(recorder.code, np.int64).reshape(-1, 6),
        np.array(recorder.constants),
        np.array([recorder.slot(each) for each in graph.find_nodes(op="output")[0].args[0]]),
    )


class _Recorder:
    def __init__(self) -> None:
        self.code: list[tuple[int, ...]] = []
        self.constants: list[float] = []
        self._slots: dict[Any, int] = {}

    def slot(self, key: Any) -> int:
        """The place of a node, a number or an instruction's result. Equal ones share it."""
        if key not in self._slots:
            self._slots[key] = len(self.constants)
            self.constants.append(key if isinstance(key, int | float) else 0)
        return self._slots[key]

    def add(self, node: torch.fx.Node) -> None:
        if node.op == "placeholder":
            self.slot(node)
        elif node.op == "call_function":
            name = str(node.target).split(".")[1].rstrip("_")
            self._slots[node] = self._translate(name, *node.args)

    def _translate(self, name: str, *given: Any) -> int:
        match name, given:
            case "ones_like", _:
                return self.slot(1)
            case "zeros_like" | "empty_like", _:
                return self.slot(0)
            case ("fill", (_, x)) | ("mul" | "div" | "pow", (x, 1)):
                return self.slot(x)
            # Each of these leaves a single number as it is.
            case "scalar_tensor" | "sum" | "mean" | "expand" | "detach" | "alias", (x, *_):
                return self.slot(x)
            case "neg", (x,):
                return self._emit(SUB, 0, x)
            case "reciprocal", (x,):
                return self._emit(DIV, 1, x)
            case "pow", (x, 2):
                return self._emit(MUL, x, x)
            case "gt", (x, y):
                return self._emit(CHOOSE, x, y, 1, 0)
            case "le", (x, y):
                return self._emit(CHOOSE, x, y, 0, 1)
            case "where", (condition, x, y):
                return self._emit(CHOOSE, condition, 0, x, y)
        direct = {"add": ADD, "sub": SUB, "mul": MUL, "div": DIV}
        direct |= {"exp": EXP, "expm1": EXPM1, "log1p": LOG1P, "tanh": TANH}
        if name not in direct:
            raise NotImplementedError(f"A formula cannot hold PyTorch's {name}.")
        return self._emit(direct[name], *given)

    def _emit(self, operation: int, *operands: Any) -> int:
        sources = [*map(self.slot, operands), 0, 0, 0][:4]
        key = (operation, *sources)
        if key not in self._slots:
            self.code.append((operation, self.slot(key), *sources))
        return self.slot(key)


@njit(nogil=True)
def slots_for(formula: Formula, dtype: Any) -> NDArray[Any]:
    """Room to evaluate `formula` on `WIDTH` sets of arguments at a time."""
    slots = aligned(len(formula.constants) * WIDTH, dtype)
    for index in range(len(slots)):
        slots[index] = formula.constants[index // WIDTH]
    return slots


@njit(nogil=True, forceinline=True)
def evaluate(code: NDArray[np.int64], slots: NDArray[Any]) -> None:
    halvings = slots.itemsize + 2
    for line in range(len(code)):
        operation = code[line, 0]
        x, y = load(slots, code[line, 2] * WIDTH), load(slots, code[line, 3] * WIDTH)
        if operation == MUL:
            x = x * y
        elif operation == ADD:
            x = x + y
        elif operation == SUB:
            x = x - y
        elif operation == DIV:
            x = x / y
        elif operation == CHOOSE:
            x = choose(x, y, load(slots, code[line, 4] * WIDTH), load(slots, code[line, 5] * WIDTH))
        elif operation == LOG1P:
            x = _log1p(x, halvings)
        else:
            x = _exponential(operation, x, halvings)
        store(x, slots, code[line, 1] * WIDTH)


@njit(nogil=True, forceinline=True)
def _exponential(operation: int, x: Any, halvings: int) -> Any:
    """A short series gives `e = exp(x) - 1` for a small `x`, and `e * (e + 2)` doubles that `x`."""
    zero, limit = like(x, 0), like(x, LARGEST_EXPONENT)
    size = choose(x, zero, x, zero - x) * (2 if operation == TANH else 1)
    small = choose(size, limit, limit, size) * (1 / (1 << halvings))
    e = like(x, 1 / 120)
    for coefficient in (1 / 24, 1 / 6, 1 / 2, 1.0):
        e = multiply_add(e, small, like(x, coefficient))
    e = e * small
    for _ in range(halvings):
        e = multiply_add(e, e, e + e)
    if operation == TANH:
        return choose(x, zero, e, zero - e) / (e + 2)
    if operation == EXP:
        return choose(x, zero, e + 1, 1 / (e + 1))
    return choose(x, zero, e, (zero - e) / (e + 1))


@njit(nogil=True, forceinline=True)
def _log1p(x: Any, halvings: int) -> Any:
    """Square roots bring `1 + x` near 1, where the logarithm is a short series."""
    for _ in range(halvings - 1):
        x = x / (1 + root(1 + x))
    ratio = x / (x + 2)
    total = like(x, 1 / 9)
    for coefficient in (1 / 7, 1 / 5, 1 / 3, 1.0):
        total = multiply_add(total, ratio * ratio, like(x, coefficient))
    return total * ratio * (1 << halvings)
