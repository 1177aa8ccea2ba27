"""What a search runs on and reports to."""

import time
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from foldwise.search.executor import Executor


class Journal(Protocol):
    def get(self, key: str) -> dict[str, Any] | None: ...

    def put(self, key: str, value: dict[str, Any]) -> None: ...


class Progress:
    """Hears how a run is going. This one stays silent; the command line draws a bar."""

    def expect(self, work: float) -> None:
        """More work has been planned, or less if negative. The unit is a guessed second."""

    def advance(self, work: float) -> None: ...

    def notify(self, message: str) -> None: ...


@dataclass(frozen=True)
class SearchContext:
    """The executor, memory, journal, progress display and deadline of a search."""

    executor: Executor
    memory: int
    progress: Progress = field(default_factory=Progress)
    journal: Journal | None = None
    deadline: float | None = None  # by time.time(), which workers on other machines share
    share: float = 1.0  # of the executor's workers, when several searches run at once

    @property
    def cores(self) -> float:
        return self.executor.workers * self.share

    def seconds_left(self) -> float:
        return float("inf") if self.deadline is None else self.deadline - time.time()

    def within(self, fraction: float, spare: float = 0.0) -> "SearchContext":
        """This context, with only a fraction of the time that is left, less some spare seconds."""
        if self.deadline is None:
            return self
        return replace(self, deadline=time.time() + fraction * self.seconds_left() - spare)
