"""Keeping the limits during the steps before the search, which cannot be made smaller."""

import ctypes
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from foldwise.resources import LimitTooLow, resident_bytes
from foldwise.search.context import Limits

_POLL_SECONDS = 0.01
_TOLERANCE = 0.05  # of the memory, for the peak of a step
_LEAST_SECONDS, _LEAST_BYTES = 2.0, 150 * 2**20  # what the smallest search and its report take
_SECONDS_PER_BYTE, _BYTES_PER_BYTE = 4e-8, 6.0  # of a file, for reading it and then such a search


class _Stopped(BaseException):
    """No Exception, so that the interrupted code does not take it for a failure of its own."""


@contextmanager
def enforcing_limits(limits: Limits, work: str, source: Any = None) -> Iterator[None]:
    """Refuse, saying what is needed, if this step uses up the time or the memory. `source` is what it reads.

    The command is stopped at that moment, as by Ctrl-C. A caller's own program is left to finish the step.
    """
    thread, done, lock = threading.get_ident(), threading.Event(), threading.Lock()
    refusals: list[LimitTooLow] = []

    def check() -> bool:
        spent, held = limits.spent, resident_bytes() - limits.uncounted
        if held > (1 + _TOLERANCE) * limits.memory:
            further = max(_BYTES_PER_BYTE * _size(source) - held, held / 2) + _LEAST_BYTES
            refusals.append(limits.too_little_memory(work, further))
        elif spent > limits.seconds:
            further = max(_SECONDS_PER_BYTE * _size(source) - spent, spent) + _LEAST_SECONDS
            refusals.append(limits.too_little_time(work, further))
        return bool(refusals)

    def watch() -> None:
        while not done.wait(_POLL_SECONDS):
            with lock:
                if not done.is_set() and check():
                    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(_Stopped))
                    return

    watcher = threading.Thread(target=watch, daemon=True)
    with suppress(_Stopped):
        try:
            if limits.interrupts:
                watcher.start()
            yield
        finally:
            with lock:
                done.set()
            if watcher.is_alive():
                watcher.join()
    if refusals or check():
        raise refusals[0]


def _size(source: Any) -> int:
    """Of a file, and 0 for any other source."""
    with suppress(OSError, TypeError, ValueError):
        return os.stat(os.fspath(source)).st_size  # noqa: PTH116
    return 0
