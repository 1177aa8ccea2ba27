"""Cores, memory and time: what the user allows and what the machine has."""

import ctypes
import math
import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from foldwise.errors import InputError

_SECONDS = {"": 1, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_BYTES = {"": 1, "b": 1} | {
    prefix + suffix: 1024**power for power, prefix in enumerate("kmgt", 1) for suffix in ("", "b", "ib")
}
_CGROUP = Path("/sys/fs/cgroup")  # where Linux keeps a container's limits
_LEAST_MEMORY = 256 * 2**20
_INTERPRETER_BYTES = 200 * 2**20  # more than a new process holds once it has imported Foldwise


class LimitTooLow(InputError):
    """The work cannot be done within --memory or --time-limit. The message says what is needed."""


class TimeTooShort(LimitTooLow):
    """The limit at fault is the time."""


class Stopwatch:
    """Adds up periods, which may be nested."""

    def __init__(self) -> None:
        self._depth, self._since, self._total = 0, 0.0, 0.0

    def start(self) -> None:
        if not self._depth:
            self._since = time.time()
        self._depth += 1

    def stop(self) -> None:
        self._total, self._since, self._depth = self.seconds, time.time(), self._depth - 1

    @property
    def seconds(self) -> float:
        return self._total + (time.time() - self._since if self._depth else 0.0)


COMPILING = Stopwatch()  # of kernels, which happens once on a machine and so is no reason to refuse a time limit
COMPILATION_LISTENERS: set[Callable[[], None]] = set()  # called, one at a time, when a kernel is not in the cache


def _quantity(value: object, units: dict[str, int], option: str, example: str) -> float:
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+)\s*([a-z]*)", str(value).strip().lower())
    if not match or match[2] not in units or not 0 < float(match[1]) < math.inf:
        raise InputError(f"{option} cannot be {value!r}. Give a positive amount such as {example}.")
    return float(match[1]) * units[match[2]]


def seconds_allowed(time_limit: float | str | None) -> float | None:
    return None if time_limit is None else _quantity(time_limit, _SECONDS, "--time-limit", "90s, 10m or 2h")


def memory_allowed(memory: int | str | None) -> int:
    """In bytes; by default three quarters of what the machine or container has."""
    if memory is not None:
        allowed = int(_quantity(memory, _BYTES, "--memory", "500MB or 8GB"))
        if allowed < _LEAST_MEMORY:
            raise InputError(f"--memory {memory} is less than Python and its libraries need. Give at least 256MB.")
        return allowed
    import psutil

    total: int = psutil.virtual_memory().total
    for limit in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            total = min(total, int((_CGROUP / limit).read_text()))
    return total * 3 // 4


def resident_bytes() -> int:
    """The memory that this process really holds."""
    return int(_process(os.getpid()).memory_info().rss)


@cache
def _process(pid: int) -> Any:
    import psutil

    return psutil.Process(pid)


def callers_bytes() -> int:
    """What the calling program holds so far, which does not count towards a limit."""
    return max(resident_bytes() - _INTERPRETER_BYTES, 0)


def release_memory() -> None:
    """Hand freed memory back to the system, which glibc is slow to do."""
    with suppress(OSError, AttributeError, TypeError):  # another C library
        ctypes.CDLL(None).malloc_trim(0)


def as_time_limit(seconds: float) -> str:
    """Rounded up, as --time-limit takes it."""
    return f"{math.ceil(seconds)}s" if seconds < 300 else f"{math.ceil(seconds / 60)}m"


def as_memory(size: float) -> str:
    """Rounded up, as --memory takes it."""
    return f"{50 * math.ceil(size / 2**20 / 50)}MB" if size < 2**31 else f"{math.ceil(size / 2**29) / 2:g}GB"


def cores_allowed(jobs: int | None) -> int:
    """Never more than the container's CPU limit."""
    if jobs is not None and jobs < 1 and jobs != -1:
        raise InputError(f"--jobs cannot be {jobs}. Give a number of cores, or -1 for all of them.")
    if jobs == 1:
        return 1
    available = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):  # no limit is "max" in the first, and -1 in the second
            quota, period = (int(word) for name in files for word in (_CGROUP / name).read_text().split())
            available = min(available, math.ceil(quota / period)) if quota > 0 else available
    return available if jobs in (None, -1) else min(jobs or available, available)
