"""A Numba value that holds `WIDTH` numbers in vector registers.

Numba keeps arrays in memory, so a sum of rows would load and store its total once per row.
`Lanes` is an LLVM vector, which the compiler splits over whatever registers the CPU has.
Each function here takes the types of its arguments and returns the code to emit for them.
This is the only module that emits code, and it keeps to Numba's documented extension API.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import config, extending, njit, types
from numba.core import cgutils, codegen
from numba.extending import models, overload, register_model
from numpy.typing import NDArray

WIDTH = 64
BLOCK = 16
CACHE_LINE = 64

# Numba's own annotations count an argument that callers do not pass.
intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic
Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile on first use, and keep the result if there is any folder to write it to."""
    try:
        return cast(Function, njit(cache=True, nogil=True, error_model="numpy")(function))
    except RuntimeError:
        return cast(Function, njit(nogil=True, error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """A part of compiled functions that allocates nothing, and so need not count references."""
    options = {"_nrt": False, "forceinline": True, "error_model": "numpy"}
    return extending.register_jitable(**options)(function)


def has_bfloat16_products() -> bool:
    """Whether compiled code may use the instructions behind `multiply_add` on packed pairs."""
    chosen = config.CPU_FEATURES  # type: ignore[attr-defined]
    return "+avx512bf16" in (codegen.get_host_cpu_features() if chosen is None else chosen)  # type: ignore[no-untyped-call]


@njit(nogil=True)
def aligned(size: int, dtype: Any) -> NDArray[Any]:
    """An empty array that starts at a cache line, so that no vector straddles two."""
    memory = np.empty(size + CACHE_LINE, dtype)
    start = -np.intp(memory.ctypes.data) % CACHE_LINE // memory.itemsize
    return memory[start : start + size]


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


def _call(builder: Any, name: str, result: Any, arguments: Sequence[Any]) -> Any:
    kind = ir.FunctionType(result, [each.type for each in arguments])
    return builder.call(builder.module.declare_intrinsic(name, fnty=kind), arguments)


def _float_call(builder: Any, name: str, lanes: Any, arguments: Sequence[Any]) -> Any:
    name = f"llvm.{name}.v{WIDTH}f{lanes.dtype.bitwidth}"
    return _call(builder, name, arguments[0].type, arguments)


def _spread(builder: Any, value: Any) -> Any:
    empty = ir.VectorType(value.type, WIDTH)(ir.Undefined)
    first = builder.insert_element(empty, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _shuffle(builder: Any, first: Any, second: Any, places: range) -> Any:
    return builder.shuffle_vector(
        first, second, ir.VectorType(ir.IntType(32), len(places))([*places])
    )


def _blocks(builder: Any, vector: Any) -> list[Any]:
    starts = range(0, WIDTH, BLOCK)
    return [_shuffle(builder, vector, vector, range(start, start + BLOCK)) for start in starts]


def _joined(builder: Any, parts: Sequence[Any]) -> Any:
    while len(parts) > 1:
        places = range(2 * parts[0].type.count)
        pairs = zip(parts[::2], parts[1::2], strict=True)
        parts = [_shuffle(builder, first, second, places) for first, second in pairs]
    return parts[0]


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
    return Lanes(value)(value), lambda _, builder, __, values: _spread(builder, *values)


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
def like(_: Any, lanes: Any, value: Any) -> Any:
    """`value` in every lane, at the precision of `lanes`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _spread(builder, context.cast(builder, values[1], value, lanes.dtype))

    return lanes(lanes, value), emit


@intrinsic
def choose(_: Any, left: Any, right: Any, above: Any, otherwise: Any) -> Any:
    """`where(left > right, above, otherwise)`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *values[:2]), *values[2:])

    return above(left, right, above, otherwise), emit


@intrinsic
def magnitude(_: Any, lanes: Any) -> Any:
    """`abs(lanes)`."""
    return lanes(lanes), lambda _, builder, __, values: _float_call(builder, "fabs", lanes, values)


@intrinsic
def root(_: Any, lanes: Any) -> Any:
    """`sqrt(lanes)`."""
    return lanes(lanes), lambda _, builder, __, values: _float_call(builder, "sqrt", lanes, values)


def _estimate(instruction: str, exact: Callable[[Any, Any, Any], Any]) -> Callable[..., Any]:
    """A function of `(lanes, words)`. Beside products in bfloat16, 14 correct bits are enough."""

    @intrinsic
    def apply(_: Any, lanes: Any, words: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            if isinstance(words.dtype, types.Float):
                return builder.fdiv(values[0].type(1), exact(builder, lanes, values[0]))
            name, mask = f"llvm.x86.avx512.{instruction}.ps.512", ir.IntType(BLOCK)(-1)
            parts = _blocks(builder, values[0])
            return _joined(builder, [_call(builder, name, x.type, (x, x, mask)) for x in parts])

        return lanes(lanes, words), emit

    return apply


reciprocal = _estimate("rcp14", lambda builder, lanes, x: x)
reciprocal_root = _estimate(
    "rsqrt14", lambda builder, lanes, x: _float_call(builder, "sqrt", lanes, [x])
)


@intrinsic
def multiply_add(_: Any, left: Any, right: Any, total: Any) -> Any:
    """`left * right + total`. An integer is a packed pair of bfloat16, and adds both products."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if isinstance(left.dtype, types.Float):
            return _float_call(builder, "fmuladd", total, values)
        parts = zip(*(_blocks(builder, values[i]) for i in (2, 0, 1)), strict=True)
        name = "llvm.x86.avx512bf16.dpbf16ps.512"
        return _joined(builder, [_call(builder, name, part[0].type, part) for part in parts])

    return total(left, right, total), emit


@intrinsic
def store_rounded(_: Any, lanes: Any, array: Any, offset: Any) -> Any:
    """`store`, but an array of int32 gets packed pairs of bfloat16, from `offset // 2` on."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        vector, target, offset = values
        if isinstance(array.dtype, types.Integer):
            name, halves = (
                "llvm.x86.avx512bf16.cvtne2ps2bf16.512",
                ir.VectorType(ir.IntType(16), 32),
            )
            a, b, c, d = _blocks(builder, vector)
            vector = _joined(
                builder, [_call(builder, name, halves, two) for two in ((b, a), (d, c))]
            )
            offset = builder.lshr(offset, offset.type(1))
        address = _address(context, builder, array, target, offset)
        builder.store(vector, builder.bitcast(address, vector.type.as_pointer()), align=1)

    return types.void(lanes, array, types.intp), emit


def _define(operation: Any, instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return getattr(builder, instruction)(*values)

        return left(left, right), emit

    @overload(operation, strict=False)
    def implement(left: Any, right: Any) -> Any:
        if isinstance(left, Lanes) and left == right:
            return lambda left, right: apply(left, right)
        if isinstance(left, Lanes) and isinstance(right, types.Number):
            return lambda left, right: apply(left, like(left, right))
        if isinstance(left, types.Number) and isinstance(right, Lanes):
            return lambda left, right: apply(like(right, left), right)
        return None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
_define(operator.xor, "xor")
