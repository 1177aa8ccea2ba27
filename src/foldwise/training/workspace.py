"""The cores, memory, clock and folder that a training runs with."""

import math
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from foldwise.families.registry import NAMES
from foldwise.options import ResourceOptions
from foldwise.resources import callers_bytes, cores_allowed, memory_allowed, seconds_allowed
from foldwise.search.context import Limits, Progress, SearchContext
from foldwise.search.executor import Executor, Threads
from foldwise.search.space import SearchSpace
from foldwise.store.journal import FileJournal, discard_journals
from foldwise.store.output import claimed
from foldwise.training.provenance import Provenance

_HARD_DEADLINE = 1.05  # times the limit


@dataclass
class Workspace:
    """The search context of one command, with the run folder and journal that it has claimed."""

    context: SearchContext
    cores: int
    folder: Path | None
    journal: FileJournal | None = None

    def open_journal(self, provenance: Provenance, space: SearchSpace) -> None:
        """Keep finished fits on disk, unless they come from users' own code, which may have changed since."""
        if self.folder is not None and set(space.families) <= set(NAMES):
            self.journal = FileJournal(self.folder, provenance.identity())
            self.context = replace(self.context, journal=self.journal)
            if self.journal.resumed:
                self.context.progress.notify("Resuming an interrupted run; its finished fits are reused.")

    def finish(self) -> None:
        if self.journal is not None:
            self.journal.close()
        if self.folder is not None:
            discard_journals(self.folder)


@contextmanager
def workspace(
    options: ResourceOptions, out: str | Path | None, progress: Progress | None, started: float | None
) -> Iterator[Workspace]:
    """A workspace with its folder claimed. The command line gives `started`: when its process began."""
    limit, cores, memory = (
        seconds_allowed(options.time_limit),
        cores_allowed(options.jobs),
        memory_allowed(options.memory),
    )
    limits = Limits(started or time.time(), limit or math.inf, memory, callers_bytes(), interrupts=started is not None)
    deadline, hard_deadline = (
        None if limit is None else limits.started + share * limit for share in (1.0, _HARD_DEADLINE)
    )
    with ExitStack() as stack:
        folder = None if out is None else stack.enter_context(claimed(out))
        executor = stack.enter_context(closing(_executor(options, cores)))
        context = SearchContext(executor, memory, progress or Progress(), None, deadline, hard_deadline, limits)
        work = Workspace(context, cores, folder)
        try:
            yield work
        finally:
            if work.journal is not None:
                work.journal.close()


def _executor(options: ResourceOptions, cores: int) -> Executor:
    if options.scheduler is None:
        return Threads(cores)
    from foldwise.search.dask_executor import Dask

    return Dask(options.scheduler)
