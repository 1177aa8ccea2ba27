"""What a search runs on and reports to."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from foldwise.resources import (
    COMPILING,
    LimitTooLow,
    TimeTooShort,
    as_memory,
    as_time_limit,
    release_memory,
    resident_bytes,
)
from foldwise.search.executor import Cancelled, Executor, Result
from foldwise.threads import checked_by

_MARGIN = 1.2  # on what a refusal says is needed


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
class Limits:
    """What one command was allowed, against which its real time and memory are measured."""

    started: float = 0.0  # by time.time(), which workers on other machines share
    seconds: float = math.inf
    memory: float = math.inf
    uncounted: int = 0  # bytes that the calling program held before
    interrupts: bool = False  # whether the process is Foldwise's own, so that any of its code may be interrupted
    compiled_before: float = field(default_factory=lambda: COMPILING.seconds)

    @property
    def compiling(self) -> float:
        """Seconds that the command has spent on compiling kernels."""
        return COMPILING.seconds - self.compiled_before

    @property
    def spent(self) -> float:
        """Seconds that it has taken otherwise."""
        return time.time() - self.started - self.compiling

    @property
    def ceiling(self) -> float:
        """The resident size of the process at the limit."""
        return self.uncounted + self.memory

    def make_room(self, wanted: float) -> None:
        """Hand back what memory can be, if fewer bytes than these are left below the limit."""
        if self.ceiling - resident_bytes() < wanted:
            release_memory()

    def free_memory(self, wanted: float = 0.0) -> float:
        """Bytes left below the limit, after making room for those `wanted`."""
        self.make_room(wanted)
        return self.ceiling - resident_bytes()

    def too_little_time(self, work: str, further: float) -> TimeTooShort:
        """The refusal of work that would take about so many further seconds."""
        needed = as_time_limit(_MARGIN * max(self.spent + further, self.seconds))
        return TimeTooShort(f"{self.seconds:g}s is too short for {work}. Give --time-limit {needed} or more.")

    def too_little_memory(self, work: str, further: float) -> LimitTooLow:
        """The refusal of work that would take about so many further bytes."""
        needed = as_memory(_MARGIN * max(resident_bytes() - self.uncounted + further, self.memory))
        return LimitTooLow(
            f"{self.memory / 2**20:,.0f}MB of memory is too little for {work}. Give --memory {needed} or more, "
            "or use fewer rows or columns."
        )


@dataclass(frozen=True)
class SearchContext:
    """The executor, memory, journal, progress display and deadline of a search."""

    executor: Executor
    memory: int  # that its fits are sized for
    progress: Progress = field(default_factory=Progress)
    journal: Journal | None = None
    deadline: float | None = None  # that work is planned for, by time.time()
    hard_deadline: float | None = None  # what a first model, or the last fits of the chosen one, may run on to
    limits: Limits = Limits()
    share: float = 1.0  # of the executor's workers, when several searches run at once

    @property
    def cores(self) -> float:
        return self.executor.workers * self.share

    def seconds_left(self) -> float:
        return float("inf") if self.deadline is None else self.deadline - time.time()

    def in_time(self, work: Callable[[], Result]) -> Result | None:
        """What `work` gives, or None if it meets the deadline at a checkpoint."""

        def check() -> None:
            if self.seconds_left() < 0:
                raise Cancelled

        with suppress(Cancelled), checked_by(check):
            return work()
        return None

    def last_moment(self) -> float:
        """When a first model is given up."""
        return (self.hard_deadline or math.inf) + self.limits.compiling

    def within(self, fraction: float, spare: float = 0.0) -> "SearchContext":
        """This context, with only a fraction of the time that is left, less some spare seconds."""
        if self.deadline is None or self.hard_deadline is None:
            return self
        return replace(
            self,
            deadline=time.time() + fraction * self.seconds_left() - spare,
            hard_deadline=self.hard_deadline - spare,
        )

    def aside(self, fraction: float) -> "SearchContext":
        """Like `within`, for work that the run can do without: it is given up at twice its share of the time."""
        return replace(self.within(fraction), hard_deadline=self.within(2 * fraction).deadline)
