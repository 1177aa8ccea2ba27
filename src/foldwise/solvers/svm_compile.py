"""How the SVM solver is compiled: without reference counts, so no function of it may make an array."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import njit

_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_EDITION = zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("svm_*.py"))))


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function that only compiled code calls."""
    return njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def entry(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function that Python calls. It releases the GIL and is cached on disk."""
    # numba sees changes to the function's own file only, so the cache's name covers the helpers' files.
    function.__qualname__ += f"_{_EDITION:08x}"
    return njit(cache=True, nogil=True, **_OPTIONS)(function)
