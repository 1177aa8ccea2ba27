"""The one way that kernels are compiled."""

from collections.abc import Callable
from typing import Any

from numba import njit


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Like `numba.njit`: without the GIL, and cached on disk wherever a folder can be written."""

    def compiled(function: Callable[..., Any]) -> Any:
        try:
            return njit(nogil=True, cache=True, **options)(function)
        except RuntimeError:  # neither the install nor the user's cache folder is writable
            return njit(nogil=True, **options)(function)

    return compiled
