"""A Numba value that holds one number for each neuron of a tile, in vector registers.

Numba keeps arrays in memory, so a sum of rows would load and store its total once per row.
`Lanes` is an LLVM vector, which the compiler splits over whatever registers the CPU has.
Each function here takes the types of its arguments and returns the code to emit for them.
This is the only module that emits code, and it keeps to Numba's documented extension API.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeVar, cast

from llvmlite import ir  # type: ignore[import-untyped]
from numba import extending, njit, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

WIDTH = 64
BLOCK = 16

# Numba's own annotations count an argument that callers do not pass.
intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic
Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile on first use, and keep the result if there is any folder to write it to."""
    try:
        return cast(Function, njit(cache=True, nogil=True)(function))
    except RuntimeError:
        return cast(Function, njit(nogil=True)(function))


class Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, WIDTH))  # type: ignore[no-untyped-call]


def _address(
    context: Any, builder: Any, array_type: Any, array: Any, offset: Any, width: int = WIDTH
) -> Any:
    data = cgutils.create_struct_proxy(array_type)(context, builder, array).data  # type: ignore[no-untyped-call]
    vector = ir.VectorType(context.get_value_type(array_type.dtype), width)
    return builder.bitcast(builder.gep(data, [offset]), vector.as_pointer())


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """`array.flat[offset:offset + WIDTH]`, with no bounds check."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=1)

    return Lanes(array.dtype)(array, types.intp), emit


@intrinsic
def store(_: Any, lanes: Any, array: Any, offset: Any) -> Any:
    """`array.flat[offset:offset + WIDTH] = lanes`, with no bounds check."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[0], _address(context, builder, array, *values[1:]), align=1)

    return types.void(Lanes(array.dtype), array, types.intp), emit


@intrinsic
def spread(_: Any, value: Any) -> Any:
    """`value` in every lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        empty = context.get_value_type(signature.return_type)(ir.Undefined)
        first = builder.insert_element(empty, values[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), WIDTH)(None))

    return Lanes(value)(value), emit


@intrinsic
def at_least(_: Any, lanes: Any, limits: Any) -> Any:
    """`lanes >= limits`, as an integer with one bit per lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(builder.fcmp_ordered(">=", *values), ir.IntType(WIDTH))

    return types.int64(lanes, limits), emit


@intrinsic
def nonzero(_: Any, lanes: Any) -> Any:
    """`lanes != 0`, as an integer with one bit per lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        floats = isinstance(lanes.dtype, types.Float)
        compare = builder.fcmp_unordered if floats else builder.icmp_unsigned
        return builder.bitcast(compare("!=", values[0], values[0].type(None)), ir.IntType(WIDTH))

    return types.int64(lanes), emit


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The place of an integer's lowest set bit."""
    return bits(bits), lambda _, builder, __, values: builder.cttz(*values, ir.IntType(1)(0))


@intrinsic
def transpose(_: Any, rows: Any, corner: Any, stride: Any, columns: Any, target: Any) -> Any:
    """Copy a square of `BLOCK` x `BLOCK`, with no bounds check:

    `columns.flat[target + j * WIDTH + i] = rows.flat[corner + i * stride + j]`
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        source, corner, stride, destination, target = values
        offsets = (builder.add(corner, builder.mul(stride, stride.type(i))) for i in range(BLOCK))
        lines = [
            builder.load(_address(context, builder, rows, source, offset, BLOCK), align=1)
            for offset in offsets
        ]
        # Zipping the first half of the lines with the second, log2(BLOCK) times, transposes them.
        zipped = [index for i in range(BLOCK) for index in (i, BLOCK + i)]
        halves = [ir.VectorType(ir.IntType(32), BLOCK)(zipped[i : i + BLOCK]) for i in (0, BLOCK)]
        for _ in range(BLOCK.bit_length() - 1):
            pairs = zip(lines, lines[BLOCK // 2 :], strict=False)
            lines = [builder.shuffle_vector(*pair, half) for pair in pairs for half in halves]
        for j, line in enumerate(lines):
            offset = builder.add(target, target.type(j * WIDTH))
            builder.store(line, _address(context, builder, columns, destination, offset, BLOCK), 1)

    return types.void(rows, types.intp, types.intp, columns, types.intp), emit


@intrinsic
def zero_within(_: Any, lanes: Any, limits: Any) -> Any:
    """`where(abs(lanes) < limits, 0, lanes)`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = values[0].type
        name = f"llvm.fabs.v{WIDTH}f{lanes.dtype.bitwidth}"
        fabs = builder.module.declare_intrinsic(name, fnty=ir.FunctionType(vector, [vector]))
        small = builder.fcmp_ordered("<", builder.call(fabs, values[:1]), values[1])
        return builder.select(small, vector(None), values[0])

    return lanes(lanes, limits), emit


def _define(operation: Any, instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return getattr(builder, instruction)(*values)

        return left(left, right), emit

    @overload(operation, strict=False)
    def choose(left: Any, right: Any) -> Any:
        if isinstance(left, Lanes) and left == right:
            return lambda left, right: apply(left, right)
        return None


_define(operator.add, "fadd")
_define(operator.mul, "fmul")
