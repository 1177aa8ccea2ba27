"""The threads that jobs run on: holding BLAS and OpenMP to one, and stopping the job that a thread runs."""

import ctypes
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec
from pathlib import Path
from typing import Any

from threadpoolctl import ThreadpoolController


class _Limits:
    """Thread limits are one setting for the whole process, so overlapping runs hold them together."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders = 0
        self.undo = ExitStack()
        self.controller: Any = None
        self.modules = 0


_LIMITS = _Limits()
_BLAS, _LAPACK = "scipy.linalg.cython_blas", "scipy.linalg.cython_lapack"  # which the solvers call by address
_CHECKPOINT: ContextVar[Callable[[], None] | None] = ContextVar("checkpoint", default=None)


def checkpoint() -> None:
    """Raise if the job that this thread runs must stop. Outside a job it does nothing."""
    if check := _CHECKPOINT.get():
        check()


@contextmanager
def checked_by(check: Callable[[], None]) -> Iterator[None]:
    token = _CHECKPOINT.set(check)
    try:
        yield
    finally:
        _CHECKPOINT.reset(token)


def _extension(name: str) -> ModuleSpec | None:
    return PathFinder.find_spec(name, [str(Path(folder) / "linalg") for folder in import_module("scipy").__path__])


@cache
def _load_blas() -> object:
    """The kernels' BLAS, which must be loaded before it can be limited, though few runs need it imported."""
    return ctypes.CDLL(spec.origin) if (spec := _extension(_BLAS)) else import_module(_BLAS)


def import_blas_alone() -> None:
    """Import the solvers' BLAS and LAPACK without the rest of scipy.linalg, which takes 0.2 s.

    Only for Foldwise's own process: a scipy.linalg that is imported later lacks these two as attributes.
    """
    for name in (_BLAS, _LAPACK):
        if name not in sys.modules and (spec := _extension(name)) and spec.loader:
            spec.loader.exec_module(module := module_from_spec(spec))
            sys.modules[name] = module


@contextmanager
def single_threaded_libraries() -> Iterator[None]:
    """Hold BLAS to one thread: jobs are the unit of parallel work, and results must not depend on the core count.

    On a busy machine, BLAS's threads also wait for each other, which can make a small eigenproblem 50 times slower.
    """
    _load_blas()
    with _LIMITS.lock:
        # Looking for libraries is slow, and there can be new ones only after an import.
        fresh = _LIMITS.modules != len(sys.modules)
        if fresh:
            _LIMITS.controller, _LIMITS.modules = ThreadpoolController(), len(sys.modules)
        if fresh or not _LIMITS.holders:
            _LIMITS.undo.enter_context(_LIMITS.controller.limit(limits=1, user_api="blas"))
        _LIMITS.holders += 1
    try:
        yield
    finally:
        with _LIMITS.lock:
            _LIMITS.holders -= 1
            if not _LIMITS.holders:
                _LIMITS.undo.close()


def one_openmp_thread() -> Any:
    """Unlike BLAS's, this limit belongs to the thread that sets it. Use it inside `single_threaded_libraries`."""
    return _LIMITS.controller.limit(limits=1, user_api="openmp")
