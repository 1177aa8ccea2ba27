"""Sixteen floats as one numba value, for the loops that LLVM does not vectorise by itself (arg-max, exp).

Only generic LLVM vector operations are used, so each processor gets the widest instructions it has.
Arrays are addressed as flat, C-ordered memory, with no bounds checks.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16


class Lanes(types.Type):
    def __init__(self, dtype: types.Float) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), LANES))


_SINGLE, _DOUBLE = Lanes(types.float32), Lanes(types.float64)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)


def _operation(result: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """Make a numba function of `emit(builder, *values)`. Numbers are repeated to match its first argument."""

    def register(emit: Callable[..., Any], name: Any = None) -> Any:
        def typer(*given: Any) -> Any:
            return result(*given) if isinstance(given[0], Lanes) else None

        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            first = signature.args[0]
            pairs = zip(values, signature.args, strict=True)
            return emit(builder, *(_as_lanes(context, builder, value, kind, first) for value, kind in pairs))

        typers = [
            lambda a: typer(a),
            lambda a, b: typer(a, b),
            lambda a, b, c: typer(a, b, c),
            lambda a, b, c, d: typer(a, b, c, d),
        ]
        others = emit.__code__.co_argcount - 2
        type_callable(name or emit)(lambda context: typers[others])
        lower_builtin(name or emit, Lanes, *[types.Any] * others)(lower)
        return emit

    return register


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any, lanes: Lanes) -> Any:
    if isinstance(kind, Lanes):
        return value
    empty = context.get_value_type(lanes)(ir.Undefined)
    first = builder.insert_element(empty, context.cast(builder, value, kind, lanes.dtype), ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, _INTEGERS(None))


def _address(context: Any, builder: Any, signature: Any, values: Any) -> tuple[Any, Any]:
    array = signature.args[0]
    vector = context.get_value_type(Lanes(array.dtype))
    start = builder.gep(context.make_array(array)(context, builder, values[0]).data, [values[1]])
    return builder.bitcast(start, vector.as_pointer()), vector


@intrinsic
def load(typing: Any, array: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer, vector = _address(context, builder, signature, values)
        return builder.load(pointer, align=4, typ=vector)

    return Lanes(array.dtype)(array, types.intp), emit


@intrinsic
def store(typing: Any, array: Any, at: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, signature, values)[0], align=4)

    return types.void(array, types.intp, Lanes(array.dtype)), emit


@intrinsic
def repeat(typing: Any, number: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _as_lanes(context, builder, values[0], number, signature.return_type)

    return Lanes(number)(number), emit


_elementwise: Any = _operation(lambda first, *others: first)
_elementwise(lambda builder, a, b: builder.fadd(a, b, flags=["contract"]), operator.add)
_elementwise(lambda builder, a, b: builder.fsub(a, b, flags=["contract"]), operator.sub)
_elementwise(lambda builder, a, b: builder.fmul(a, b, flags=["contract"]), operator.mul)


@_elementwise
def if_above(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)


@_elementwise
def larger(builder: Any, a: Any, b: Any) -> Any:
    return if_above(builder, a, b, a, b)


@_elementwise
def power_of_two(builder: Any, whole: Any) -> Any:
    exponent = builder.add(builder.fptosi(whole, _INTEGERS), _INTEGERS([127] * LANES))
    return builder.bitcast(builder.shl(exponent, _INTEGERS([23] * LANES)), whole.type)


@_elementwise
def rough_reciprocal(builder: Any, positive: Any) -> Any:
    """Within 13%: negating a float32's bits negates its exponent."""
    negated = builder.sub(_INTEGERS([0x7F000000] * LANES), builder.bitcast(positive, _INTEGERS))
    return builder.bitcast(negated, positive.type)


@_operation(lambda lanes: _DOUBLE)
def widen(builder: Any, lanes: Any) -> Any:
    return builder.fpext(lanes, ir.VectorType(ir.DoubleType(), LANES))


@_operation(lambda lanes: _SINGLE)
def narrow(builder: Any, lanes: Any) -> Any:
    return builder.fptrunc(lanes, ir.VectorType(ir.FloatType(), LANES))


def _reduce(builder: Any, name: str, lanes: Any, *start: Any) -> Any:
    element = lanes.type.element
    kind = ir.FunctionType(element, [value.type for value in (*start, lanes)])
    function = cgutils.get_or_insert_function(
        builder.module, kind, f"llvm.vector.reduce.{name}.v{LANES}{element.intrinsic_name}"
    )
    return builder.call(function, [*start, lanes], fastmath=("nnan", "reassoc", "nsz"))


@_operation(lambda lanes: lanes.dtype)
def largest(builder: Any, lanes: Any) -> Any:
    return _reduce(builder, "fmax", lanes)


@_operation(lambda lanes: lanes.dtype)
def total(builder: Any, lanes: Any) -> Any:
    return _reduce(builder, "fadd", lanes, lanes.type.element(0))
