"""SIMD vectors of sixteen floats as numba values, for the loops that LLVM does not vectorise by itself (arg-max, exp).

Only generic LLVM vector operations are used, so each processor gets the widest instructions it has.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from foldwise.arrays import Array
from foldwise.solvers.svm.compile import intrinsic

SIMD_WIDTH = 16
ROUNDER = 1.5 * 2**23 + 127  # adding it rounds a small float32 to a whole number


def padded(count: Any) -> Any:
    return -(-count // SIMD_WIDTH) * SIMD_WIDTH


def aligned(shape: tuple[int, ...], dtype: Any) -> Array:
    """An empty array that starts on a cache line, so that no tile straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(size + 64, np.uint8)
    start = -raw.__array_interface__["data"][0] % 64
    return raw[start : start + size].view(dtype).reshape(shape)


class SimdVector(types.Type):
    def __init__(self, dtype: types.Float) -> None:
        self.dtype = dtype
        super().__init__(f"SimdVector({dtype})")


@register_model(SimdVector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: SimdVector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), SIMD_WIDTH))


_INTEGERS = ir.VectorType(ir.IntType(32), SIMD_WIDTH)


def _operation(result: Callable[..., Any]) -> Callable[..., Any]:
    """Make a numba function of `emit(builder, *values)`. Numbers are repeated to match its first argument."""

    def register(emit: Callable[..., Any], name: Any = None) -> Any:
        def typer(first: Any) -> Any:
            return result(first) if isinstance(first, SimdVector) else None

        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            first, pairs = signature.args[0], zip(values, signature.args, strict=True)
            return emit(builder, *(_as_vector(context, builder, value, kind, first) for value, kind in pairs))

        typers: Any = {0: lambda a: typer(a), 1: lambda a, b: typer(a), 3: lambda a, b, c, d: typer(a)}
        others = emit.__code__.co_argcount - 2
        type_callable(name or emit)(lambda context: typers[others])
        lower_builtin(name or emit, SimdVector, *[types.Any] * others)(lower)
        return emit

    return register


def _repeated(builder: Any, number: Any) -> Any:
    empty = ir.VectorType(number.type, SIMD_WIDTH)(ir.Undefined)
    return builder.shuffle_vector(builder.insert_element(empty, number, ir.IntType(32)(0)), empty, _INTEGERS(None))


def _as_vector(context: Any, builder: Any, value: Any, kind: Any, vector: SimdVector) -> Any:
    return (
        value if isinstance(kind, SimdVector) else _repeated(builder, context.cast(builder, value, kind, vector.dtype))
    )


def _converted(builder: Any, vector: Any, element: Any) -> Any:
    if vector.type.element == element:
        return vector
    convert = builder.fpext if element == ir.DoubleType() else builder.fptrunc
    return convert(vector, ir.VectorType(element, SIMD_WIDTH))


def _address(builder: Any, pointer: Any, at: Any, kind: Any) -> Any:
    builder.function.attributes.add("optsize")  # unrolling these loops only lengthens compilation
    return builder.bitcast(builder.gep(pointer, [at]), kind.as_pointer())


@intrinsic
def load(typing: Any, pointer: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = context.get_value_type(signature.return_type)
        return builder.load(_address(builder, values[0], values[1], kind), align=4)

    return SimdVector(pointer.dtype)(pointer, types.intp), emit


@intrinsic
def store(typing: Any, pointer: Any, at: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        converted = _converted(builder, values[2], context.get_value_type(pointer.dtype))
        builder.store(converted, _address(builder, values[0], values[1], converted.type), align=4)

    return types.void(pointer, types.intp, vector), emit


@intrinsic
def repeat(typing: Any, number: Any) -> Any:
    return SimdVector(number)(number), lambda context, builder, signature, values: _repeated(builder, values[0])


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    return types.intp(types.intp), lambda context, builder, signature, values: _lowest_bit(builder, values[0])


def _lowest_bit(builder: Any, bits: Any) -> Any:
    return builder.cttz(bits, cgutils.false_bit)


def _bits(builder: Any, truths: Any) -> Any:
    return builder.zext(builder.bitcast(truths, ir.IntType(SIMD_WIDTH)), cgutils.intp_t)


_elementwise = _operation(lambda vector: vector)
_elementwise(lambda builder, a, b: builder.fadd(a, b, flags=["contract"]), operator.add)
_elementwise(lambda builder, a, b: builder.fsub(a, b, flags=["contract"]), operator.sub)
_elementwise(lambda builder, a, b: builder.fmul(a, b, flags=["contract"]), operator.mul)
_elementwise(lambda builder, a, b: builder.fdiv(a, b), operator.truediv)


@_elementwise
def if_above(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)


@_elementwise
def larger(builder: Any, a: Any, b: Any) -> Any:
    return if_above(builder, a, b, a, b)


@_elementwise
def positions(builder: Any, first: Any) -> Any:
    return builder.fadd(first, first.type([float(index) for index in range(SIMD_WIDTH)]))


@_elementwise
def power_of_two(builder: Any, rounded: Any) -> Any:
    """2 ** whole, for a float32 vector of whole + ROUNDER, whose last bits are then the result's exponent."""
    return builder.bitcast(builder.shl(builder.bitcast(rounded, _INTEGERS), _INTEGERS([23] * SIMD_WIDTH)), rounded.type)


@_elementwise
def rough_inverse_root(builder: Any, positive: Any) -> Any:
    """1 / sqrt(positive) to within 4%: halving and negating a float32's bits does the same to its exponent."""
    halved = builder.lshr(builder.bitcast(narrow(builder, positive), _INTEGERS), _INTEGERS([1] * SIMD_WIDTH))
    root = builder.bitcast(
        builder.sub(_INTEGERS([0x5F375A86] * SIMD_WIDTH), halved), ir.VectorType(ir.FloatType(), SIMD_WIDTH)
    )
    return _converted(builder, root, positive.type.element)


@intrinsic
def with_positions(typing: Any, vector: Any, first: Any, mask: Any) -> Any:
    """The vector in float32, with each element's position, from `first`, in place of the last bits that `mask` has.

    A maximum then says where it came from. Infinities turn into NaN, which `larger` passes over in its first argument.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        single = narrow(builder, values[0])
        first, mask = (_repeated(builder, builder.trunc(value, ir.IntType(32))) for value in values[1:])
        kept = builder.and_(builder.bitcast(single, _INTEGERS), builder.not_(mask))
        return builder.bitcast(builder.or_(kept, builder.or_(first, _INTEGERS(list(range(SIMD_WIDTH))))), single.type)

    return SimdVector(types.float32)(vector, types.intp, types.intp), emit


@intrinsic
def position_in(typing: Any, number: Any, mask: Any) -> Any:
    """The position that `with_positions` put in a number."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.and_(builder.zext(builder.bitcast(values[0], ir.IntType(32)), values[1].type), values[1])

    return types.intp(types.float32, types.intp), emit


@_operation(lambda vector: SimdVector(types.float64))
def widen(builder: Any, vector: Any) -> Any:
    return _converted(builder, vector, ir.DoubleType())


@_operation(lambda vector: SimdVector(types.float32))
def narrow(builder: Any, vector: Any) -> Any:
    return _converted(builder, vector, ir.FloatType())


@_operation(lambda vector: types.intp)
def bits_above(builder: Any, a: Any, b: Any) -> Any:
    """A bit for each element in which a > b."""
    return _bits(builder, builder.fcmp_ordered(">", a, b))


def _reduce(builder: Any, name: str, vector: Any, *start: Any) -> Any:
    element = vector.type.element
    kind = ir.FunctionType(element, [value.type for value in (*start, vector)])
    full_name = f"llvm.vector.reduce.{name}.v{SIMD_WIDTH}{element.intrinsic_name}"
    function = cgutils.get_or_insert_function(builder.module, kind, full_name)
    return builder.call(function, [*start, vector], fastmath=("nnan", "reassoc", "nsz"))


@_operation(lambda vector: vector.dtype)
def largest(builder: Any, vector: Any) -> Any:
    return _reduce(builder, "fmax", vector)


@_operation(lambda vector: vector.dtype)
def total(builder: Any, vector: Any) -> Any:
    return _reduce(builder, "fadd", vector, vector.type.element(0))


@_operation(lambda vector: types.intp)
def where_largest(builder: Any, best: Any, starts: Any) -> Any:
    """The position of the largest of `best`, given where each element's tile started."""
    is_top = builder.fcmp_unordered(">=", best, _repeated(builder, largest(builder, best)))
    index = _lowest_bit(builder, _bits(builder, is_top))
    return builder.add(builder.fptosi(builder.extract_element(starts, index), index.type), index)
