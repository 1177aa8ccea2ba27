"""Sixteen floats as one numba value, for the loops that LLVM does not vectorise by itself (arg-max, exp).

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

LANES = 16


def padded(count: Any) -> Any:
    return -(-count // LANES) * LANES


def aligned(shape: tuple[int, ...], dtype: Any) -> Array:
    """An empty array that starts on a cache line, so that no tile straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


class Lanes(types.Type):
    def __init__(self, dtype: types.Float) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), LANES))


_INTEGERS = ir.VectorType(ir.IntType(32), LANES)


def _operation(result: Callable[..., Any]) -> Callable[..., Any]:
    """Make a numba function of `emit(builder, *values)`. Numbers are repeated to match its first argument."""

    def register(emit: Callable[..., Any], name: Any = None) -> Any:
        def typer(first: Any) -> Any:
            return result(first) if isinstance(first, Lanes) else None

        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            first, pairs = signature.args[0], zip(values, signature.args, strict=True)
            return emit(builder, *(_as_lanes(context, builder, value, kind, first) for value, kind in pairs))

        typers: Any = {0: lambda a: typer(a), 1: lambda a, b: typer(a), 3: lambda a, b, c, d: typer(a)}
        others = emit.__code__.co_argcount - 2
        type_callable(name or emit)(lambda context: typers[others])
        lower_builtin(name or emit, Lanes, *[types.Any] * others)(lower)
        return emit

    return register


def _repeated(builder: Any, number: Any) -> Any:
    empty = ir.VectorType(number.type, LANES)(ir.Undefined)
    return builder.shuffle_vector(builder.insert_element(empty, number, ir.IntType(32)(0)), empty, _INTEGERS(None))


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any, lanes: Lanes) -> Any:
    return value if isinstance(kind, Lanes) else _repeated(builder, context.cast(builder, value, kind, lanes.dtype))


def _converted(builder: Any, lanes: Any, element: Any) -> Any:
    if lanes.type.element == element:
        return lanes
    convert = builder.fpext if element == ir.DoubleType() else builder.fptrunc
    return convert(lanes, ir.VectorType(element, LANES))


def _address(builder: Any, pointer: Any, at: Any, vector: Any) -> Any:
    builder.function.attributes.add("optsize")  # unrolling these loops only lengthens compilation
    return builder.bitcast(builder.gep(pointer, [at]), vector.as_pointer())


@intrinsic
def load(typing: Any, pointer: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        return builder.load(_address(builder, values[0], values[1], vector), align=4)

    return Lanes(pointer.dtype)(pointer, types.intp), emit


@intrinsic
def store(typing: Any, pointer: Any, at: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        converted = _converted(builder, values[2], context.get_value_type(pointer.dtype))
        builder.store(converted, _address(builder, values[0], values[1], converted.type), align=4)

    return types.void(pointer, types.intp, lanes), emit


@intrinsic
def repeat(typing: Any, number: Any) -> Any:
    return Lanes(number)(number), lambda context, builder, signature, values: _repeated(builder, values[0])


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    return types.intp(types.intp), lambda context, builder, signature, values: _lowest_bit(builder, values[0])


def _lowest_bit(builder: Any, bits: Any) -> Any:
    return builder.cttz(bits, cgutils.false_bit)


def _bits(builder: Any, truths: Any) -> Any:
    return builder.zext(builder.bitcast(truths, ir.IntType(LANES)), cgutils.intp_t)


_elementwise = _operation(lambda lanes: lanes)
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
    return builder.fadd(first, first.type([float(lane) for lane in range(LANES)]))


@_elementwise
def power_of_two(builder: Any, whole: Any) -> Any:
    """Of float32 lanes."""
    exponent = builder.add(builder.fptosi(whole, _INTEGERS), _INTEGERS([127] * LANES))
    return builder.bitcast(builder.shl(exponent, _INTEGERS([23] * LANES)), whole.type)


@_elementwise
def rough_reciprocal(builder: Any, positive: Any) -> Any:
    """Within 13%: negating a float32's bits negates its exponent."""
    bits = builder.bitcast(narrow(builder, positive), _INTEGERS)
    negated = builder.bitcast(builder.sub(_INTEGERS([0x7F000000] * LANES), bits), ir.VectorType(ir.FloatType(), LANES))
    return _converted(builder, negated, positive.type.element)


@_operation(lambda lanes: Lanes(types.float64))
def widen(builder: Any, lanes: Any) -> Any:
    return _converted(builder, lanes, ir.DoubleType())


@_operation(lambda lanes: Lanes(types.float32))
def narrow(builder: Any, lanes: Any) -> Any:
    return _converted(builder, lanes, ir.FloatType())


@_operation(lambda lanes: types.intp)
def bits_above(builder: Any, a: Any, b: Any) -> Any:
    """A bit for each lane in which a > b."""
    return _bits(builder, builder.fcmp_ordered(">", a, b))


def _reduce(builder: Any, name: str, lanes: Any, *start: Any) -> Any:
    element = lanes.type.element
    kind = ir.FunctionType(element, [value.type for value in (*start, lanes)])
    full_name = f"llvm.vector.reduce.{name}.v{LANES}{element.intrinsic_name}"
    function = cgutils.get_or_insert_function(builder.module, kind, full_name)
    return builder.call(function, [*start, lanes], fastmath=("nnan", "reassoc", "nsz"))


@_operation(lambda lanes: lanes.dtype)
def largest(builder: Any, lanes: Any) -> Any:
    return _reduce(builder, "fmax", lanes)


@_operation(lambda lanes: lanes.dtype)
def total(builder: Any, lanes: Any) -> Any:
    return _reduce(builder, "fadd", lanes, lanes.type.element(0))


@_operation(lambda lanes: types.intp)
def where_largest(builder: Any, best: Any, starts: Any) -> Any:
    """Where the largest of `best` came from, given where each lane's tile started."""
    is_top = builder.fcmp_unordered(">=", best, _repeated(builder, largest(builder, best)))
    lane = _lowest_bit(builder, _bits(builder, is_top))
    return builder.add(builder.fptosi(builder.extract_element(starts, lane), lane.type), lane)
