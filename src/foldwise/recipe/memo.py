"""Results that several training sets, or several forms of one, have in common."""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from foldwise.arrays import Array

Result = TypeVar("Result")


def fingerprint(*arrays: Array) -> tuple[bytes, ...]:
    """A key that is equal only for equal arrays."""
    return tuple(hashlib.sha256(array.tobytes()).digest() for array in arrays)


@dataclass
class _Entry:
    lock: threading.Lock = field(default_factory=threading.Lock)
    result: Any = None
    size: int = 0


class Memo:
    """Computes each key's result once, whichever threads ask. A pickled copy starts empty."""

    def __init__(self, most_bytes: float = float("inf")) -> None:
        self._most_bytes = most_bytes
        self._entries: OrderedDict[Hashable, _Entry] = OrderedDict()
        self._lock, self._size = threading.Lock(), 0

    def __reduce__(self) -> tuple[Any, ...]:
        return Memo, (self._most_bytes,)

    def get(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        """The key's result. The oldest results are forgotten while their `nbytes` add up to too much."""
        with self._lock:
            entry = self._entries.setdefault(key, _Entry())
        with entry.lock:
            if entry.result is None:
                entry.result = compute()
                with self._lock:
                    if self._entries.get(key) is entry:
                        entry.size = getattr(entry.result, "nbytes", 0)
                        self._size += entry.size
                    while self._size > self._most_bytes:
                        self._size -= self._entries.popitem(last=False)[1].size
            return entry.result
