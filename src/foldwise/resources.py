"""Cores, memory and time: what the user allows and what the machine has."""

import math
import re
from contextlib import suppress
from pathlib import Path

from foldwise.errors import InputError

_SECONDS = {"": 1, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_BYTES = {"": 1, "b": 1} | {
    prefix + suffix: 1024**power for power, prefix in enumerate("kmgt", 1) for suffix in ("", "b", "ib")
}
_LEAST_MEMORY = 256 * 2**20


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
    for limit in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            total = min(total, int(Path(limit).read_text()))
    return total * 3 // 4


def cores_allowed(jobs: int | None) -> int:
    """Never more than the container's CPU limit."""
    if jobs is not None and jobs < 1 and jobs != -1:
        raise InputError(f"--jobs cannot be {jobs}. Give a number of cores, or -1 for all of them.")
    if jobs == 1:
        return 1
    from joblib import cpu_count

    available: int = cpu_count()
    return available if jobs in (None, -1) else min(jobs or available, available)
