"""The progress bar, on standard error."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from foldwise.cli.terminal import err, notify
from foldwise.search.context import Progress

_QUIET_SECONDS = 15  # between lines, where there is no terminal to draw on


class Bar(Progress):
    def __init__(self, display: Any) -> None:
        self._display = display
        self._task = display and display.add_task("Reading", total=None, left="")
        self._lock = threading.Lock()
        self._total = self._done = 0.0
        self._began: float | None = None
        self._said = time.monotonic()

    def expect(self, work: float) -> None:
        with self._lock:
            self._began = self._began or time.monotonic()
            self._total += work

    def advance(self, work: float) -> None:
        with self._lock:
            self._done += work
            if not self._done or not self._total:
                return
            now = time.monotonic()
            left = (now - (self._began or now)) * max(self._total - self._done, 0) / self._done
            words = f"about {left:.0f} s left" if left < 100 else f"about {left / 60:.0f} min left"
            if self._display:
                stage, words = ("Tuning", words) if self._done < 0.995 * self._total else ("Finishing", "")
                self._display.update(self._task, description=stage, total=self._total, completed=self._done, left=words)
            elif now - self._said > _QUIET_SECONDS:
                self._said = now
                notify(f"Tuning: {min(self._done / self._total, 1):.0%} done, {words}.")

    def notify(self, message: str) -> None:
        notify(message)


@contextmanager
def progress_bar() -> Iterator[Bar]:
    with _announcing_compilation():
        if not err.is_terminal:
            yield Bar(None)
            return
        from rich import progress

        columns = ("{task.description}", progress.BarColumn(), progress.TaskProgressColumn(), "{task.fields[left]}")
        with progress.Progress(*columns, console=err, transient=True, refresh_per_second=4) as display:
            yield Bar(display)


def _announcing_compilation() -> Any:
    from numba.core import event

    class Announcer(event.Listener):
        said = False

        def on_start(self, started: Any) -> None:
            if not self.said and started.data["dispatcher"].py_func.__module__.startswith("foldwise"):
                self.said = True
                notify("Compiling solvers for this machine. Each is compiled once; later runs start at once.")

        def on_end(self, ended: Any) -> None:
            pass

    return event.install_listener("numba:compile", Announcer())
