"""LightGBM through its C interface. Its Python package imports scikit-learn and pandas, which takes over a second."""

import ctypes
import weakref
from ctypes import byref, c_int, c_int64, c_void_p
from functools import cache
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

import numpy as np

from foldwise.arrays import Array
from foldwise.errors import InputError
from foldwise.solvers.jit import kernel

_FLOAT32 = 0
_BYTES_A_LEAF, _BYTES_A_TREE = 200, 500  # of a model's text, to guess the size of its buffer


@cache
def library() -> Any:
    """The shared library, found by the one module of the package that imports nothing else."""
    package = find_spec("lightgbm")
    finder = package and spec_from_file_location("libpath", Path(package.origin or "").with_name("libpath.py"))
    try:
        if finder is None or finder.loader is None:
            raise OSError("it is not installed")
        finder.loader.exec_module(module := module_from_spec(finder))
    except OSError as error:
        raise InputError(
            "LightGBM cannot be loaded. It needs OpenMP: on macOS run `brew install libomp`, and on Debian or Ubuntu "
            f"`apt install libgomp1`. The cause: {error}"
        ) from error
    loaded = module._LIB
    loaded.LGBM_GetLastError.restype = ctypes.c_char_p
    loaded.LGBM_BoosterUpdateOneIter.argtypes = [ctypes.c_size_t, c_void_p]
    return loaded


class Dataset:
    """Binned training rows."""

    def __init__(self, x: Array, y: Array, weights: Array | None, settings: dict[str, Any]) -> None:
        x, self.handle = np.ascontiguousarray(x, np.float32), c_void_p()
        matrix = _address(x), _FLOAT32, *x.shape, True
        _check(library().LGBM_DatasetCreateFromMat(*matrix, _text(settings), None, byref(self.handle)))
        weakref.finalize(self, library().LGBM_DatasetFree, self.handle).atexit = False
        for name, values in ((b"label", y), (b"weight", weights)):
            if values is not None:
                values = np.ascontiguousarray(values, np.float32)
                _check(library().LGBM_DatasetSetField(self.handle, name, _address(values), len(values), _FLOAT32))


class Booster:
    def __init__(self, dataset: Dataset, settings: dict[str, Any]) -> None:
        self.dataset, self.leaves, self.handle = dataset, settings["num_leaves"], c_void_p()
        _check(library().LGBM_BoosterCreate(dataset.handle, _text(settings), byref(self.handle)))
        weakref.finalize(self, library().LGBM_BoosterFree, self.handle).atexit = False

    def advance(self, rounds: int) -> None:
        _check(_repeat(library().LGBM_BoosterUpdateOneIter, self.handle.value, np.zeros(1, np.intc), rounds))

    def n_trees(self) -> int:
        count = c_int()
        _check(library().LGBM_BoosterNumberOfTotalModel(self.handle, byref(count)))
        return count.value

    def as_text(self) -> str:
        room, needed = 0, c_int64(2**16 + self.n_trees() * (_BYTES_A_TREE + _BYTES_A_LEAF * min(self.leaves, 256)))
        while room < needed.value:
            room, buffer = needed.value, np.empty(needed.value, np.uint8)
            into = c_int64(room), byref(needed), _address(buffer)
            _check(library().LGBM_BoosterSaveModelToString(self.handle, 0, -1, 0, *into))
        return str(buffer[: needed.value - 1].data, "ascii")


@kernel()
def _repeat(update: Any, booster: int, finished: Array, rounds: int) -> int:
    """The status of the last round. On a small table, waiting for the GIL after each would take longer than it."""
    status = 0
    while rounds and not status:
        status, rounds = update(booster, finished.ctypes), rounds - 1
    return status


def _address(array: Array) -> c_void_p:
    return c_void_p(array.ctypes.data)


def _text(settings: dict[str, Any]) -> bytes:
    return " ".join(f"{name}={value}" for name, value in settings.items() if value != "").encode()


def _check(status: int) -> None:
    if status:
        raise RuntimeError(library().LGBM_GetLastError().decode())
