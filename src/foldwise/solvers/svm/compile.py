"""How the SVM solver is compiled. It works on bare pointers, which compile sooner than arrays do."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numba import extending, types

from foldwise.solvers.jit import kernel, subroutine

ZERO: Any = np.intp(0)  # a literal 0 would make numba compile whatever it is passed to a second time
intrinsic: Any = extending.intrinsic  # its callers pass one argument fewer than its signature shows

# Without reference counts (_nrt), so no function of the solver may make an array.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}
_SOURCE_CHECKSUM = zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function that only compiled code calls."""
    return subroutine(**_OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """A helper with one caller and many callees, which would otherwise all be compiled once more for it."""
    return subroutine(inline="always", **_OPTIONS)(function)


def entry(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function that Python calls."""
    # numba sees changes to the function's own file only, so the cache's name covers the helpers' files.
    function.__qualname__ += f"_{_SOURCE_CHECKSUM:08x}"
    return kernel(**_OPTIONS)(function)


@intrinsic
def pointers(typing: Any, given: Any) -> Any:
    """The same named tuple, with each C-ordered array replaced by a pointer to its first element."""
    kinds = [types.CPointer(kind.dtype) if isinstance(kind, types.Array) else kind for kind in given]
    result = types.BaseTuple.from_types(kinds, given.instance_class)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        fields = [builder.extract_value(values[0], place) for place in range(len(given))]
        for place, kind in enumerate(given):
            if isinstance(kind, types.Array):
                fields[place] = context.make_array(kind)(context, builder, fields[place]).data
        return context.make_tuple(builder, result, fields)

    return result(given), emit
