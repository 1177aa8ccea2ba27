"""The one way that kernels are compiled."""

import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

from foldwise.resources import COMPILATION_LISTENERS, COMPILING

# Before it reads its cache, numba imports all that compiling needs, SciPy included, which takes 0.4 s. In the releases
# up to this one, cached kernels are known to need only its runtime.
_RUNTIME_SUFFICES = numba.version_info.short <= (0, 68)
_LONGEST_WAIT = 60  # seconds, for another process, which may have been suspended
_njit: Any = numba.njit  # its annotations leave out some options


class _Cache(FunctionCache):
    """numba's cache, in which a file that cannot be read or written only means compiling again.

    A kernel is locked while it is compiled, so other processes wait for it and do not repeat the work.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._lock_name = f"{function.__module__}.{function.__name__}.lock"
        self.locked = ExitStack()

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        if (found := self._read(sig, target_context)) is None:
            for listener in list(COMPILATION_LISTENERS):
                listener()
            self._lock()
            if (found := self._read(sig, target_context)) is not None:
                self.locked.close()
        return found

    def save_overload(self, sig: Any, data: Any) -> None:
        with self.locked, suppress(Exception):  # a full disk, or a damaged index that could not be replaced
            super().save_overload(sig, data)

    def _read(self, sig: Any, target_context: Any) -> Any:
        load_compiler()
        try:
            return (self._load_overload if _RUNTIME_SUFFICES else super().load_overload)(sig, target_context)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def _lock(self) -> None:
        from filelock import FileLock

        COMPILING.start()
        try:
            with suppress(OSError, NotImplementedError):  # the wait is over, or this file system has no locks
                self.locked.enter_context(FileLock(Path(self.cache_path) / self._lock_name, _LONGEST_WAIT))
        finally:
            COMPILING.stop()


class _Compilations(event.Listener):
    def on_start(self, event: Any) -> None:
        COMPILING.start()

    def on_end(self, event: Any) -> None:
        COMPILING.stop()
        cache = getattr(event.data["dispatcher"], "_cache", None)
        if sys.exception() and isinstance(cache, _Cache):  # nothing will be saved
            cache.locked.close()


event.register("numba:compile", _Compilations())


def load_compiler() -> None:
    """Do now what the first call of any kernel would, even a cached one."""
    if _RUNTIME_SUFFICES:
        rtsys.initialize(cpu_target.target_context)
    else:
        cpu_target.target_context.refresh()


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Like `numba.njit`: without the GIL, and cached on disk wherever a folder can be written."""

    def compiled(function: Callable[..., Any]) -> Any:
        dispatcher = _njit(nogil=True, no_cfunc_wrapper=True, **options)(function)
        with suppress(RuntimeError):  # neither the install nor the user's cache folder is writable
            dispatcher._cache = _Cache(function)
        return dispatcher

    return compiled


def subroutine(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Like `kernel`, and quicker to compile, for a function that only kernels call. A call from Python crashes."""
    return _njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **options)
