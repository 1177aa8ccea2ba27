"""Results that several training sets, or several forms of one, have in common."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

Result = TypeVar("Result")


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
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Memo, (self._most_bytes,)

    def get(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        """The key's result. The oldest results are forgotten while their `nbytes` add up to too much."""
        with self._lock:
            entry = self._entries.setdefault(key, _Entry())
        with entry.lock:
            if entry.result is None:
                entry.result = compute()
                entry.size = getattr(entry.result, "nbytes", 0)
                with self._lock:
                    while sum(kept.size for kept in self._entries.values()) > self._most_bytes:
                        self._entries.popitem(last=False)
            return entry.result
