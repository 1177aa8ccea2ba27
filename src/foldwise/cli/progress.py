"""The progress bar, on standard error."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from foldwise.api.progress import TimedProgress
from foldwise.cli.terminal import err, notify

_QUIET_SECONDS = 15  # between lines, where there is no terminal to draw on


class Bar(TimedProgress):
    def __init__(self, display: Any) -> None:
        super().__init__()
        self._display = display
        self._task = display and display.add_task("Reading", total=None, left="")
        self._said = time.monotonic()

    def show(self, done: float, left: str) -> None:
        if self._display:
            stage, left = ("Tuning", left) if done < 0.995 else ("Finishing", "")
            self._display.update(self._task, description=stage, total=1, completed=done, left=left)
        elif time.monotonic() - self._said > _QUIET_SECONDS:
            self._said = time.monotonic()
            notify(f"Tuning: {done:.0%} done, {left}.")

    def notify(self, message: str) -> None:
        notify(message)


@contextmanager
def progress_bar() -> Iterator[Bar]:
    if not err.is_terminal:
        yield Bar(None)
        return
    from rich import progress

    columns = ("{task.description}", progress.BarColumn(), progress.TaskProgressColumn(), "{task.fields[left]}")
    with progress.Progress(*columns, console=err, transient=True, refresh_per_second=4) as display:
        yield Bar(display)
