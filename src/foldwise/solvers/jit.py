"""The one way that kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit, version_info
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

from foldwise.resources import COMPILING

# Before it reads its cache, numba imports all that compiling needs, SciPy included, which takes 0.4 s. In the releases
# up to this one, cached kernels are known to need only its runtime.
_RUNTIME_SUFFICES = version_info.short <= (0, 68)


class _Cache(FunctionCache):
    """numba's cache, in which a file that cannot be read or written only means compiling again."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            load_compiler()
            return (self._load_overload if _RUNTIME_SUFFICES else super().load_overload)(sig, target_context)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # a full disk, or a damaged index that could not be replaced
            super().save_overload(sig, data)


class _Timing(event.Listener):
    def on_start(self, event: Any) -> None:
        COMPILING.start()

    def on_end(self, event: Any) -> None:
        COMPILING.stop()


event.register("numba:compile", _Timing())


def load_compiler() -> None:
    """Do now what the first call of any kernel would, even a cached one."""
    if _RUNTIME_SUFFICES:
        rtsys.initialize(cpu_target.target_context)
    else:
        cpu_target.target_context.refresh()


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Like `numba.njit`: without the GIL, and cached on disk wherever a folder can be written."""

    def compiled(function: Callable[..., Any]) -> Any:
        dispatcher: Any = njit(nogil=True, **options)(function)
        with suppress(RuntimeError):  # neither the install nor the user's cache folder is writable
            dispatcher._cache = _Cache(function)
        return dispatcher

    return compiled
