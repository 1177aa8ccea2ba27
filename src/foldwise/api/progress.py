"""How long a search has left, and the line that shows it while a Python call runs."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from foldwise.search.context import Progress

_SILENT_SECONDS, _REDRAW_SECONDS = 2.0, 0.5


class TimedProgress(Progress):
    """Estimates the time that is left from the pace so far, and hands it to `show`."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._total = self._done = 0.0
        self._began: float | None = None

    def expect(self, work: float) -> None:
        with self._lock:
            self._began = self._began or time.monotonic()
            self._total += work

    def advance(self, work: float) -> None:
        with self._lock:
            self._done += work
            if self._done and self._total:
                now = time.monotonic()
                left = (now - (self._began or now)) * max(self._total - self._done, 0) / self._done
                words = f"about {left:.0f} s left" if left < 100 else f"about {left / 60:.0f} min left"
                self.show(min(self._done / self._total, 1), words)

    def show(self, done: float, left: str) -> None:
        """`done` is a share of the work."""


class _Line(TimedProgress):
    def __init__(self) -> None:
        super().__init__()
        self._due, self._width = time.monotonic() + _SILENT_SECONDS, 0

    def show(self, done: float, left: str) -> None:
        if time.monotonic() > self._due:
            self._due = time.monotonic() + _REDRAW_SECONDS
            self.draw(f"Tuning: {done:.0%} done, {left}.")

    def draw(self, text: str) -> None:
        if text or self._width:
            print(f"\r{text:{self._width}}", end="" if text else "\r", file=sys.stderr, flush=True)
        self._width = len(text)


@contextmanager
def progress_line() -> Iterator[Progress]:
    """In a terminal or notebook, one line on standard error once a call has run a while; elsewhere, silence."""
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    if not (in_notebook or (sys.stderr is not None and sys.stderr.isatty())):
        yield Progress()
        return
    line = _Line()
    try:
        yield line
    finally:
        line.draw("")
