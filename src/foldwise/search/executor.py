"""Running jobs: on threads here, or anywhere else that offers the same `run`."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from threadpoolctl import threadpool_limits

Job = TypeVar("Job")
Result = TypeVar("Result")
Checkpoint = Callable[[], None]


class Cancelled(BaseException):
    """Raised by a checkpoint. It is no Exception, so that it never counts as a failed fit."""


class Executor(Protocol):
    workers: int

    def run(
        self, work: Callable[[Any, Job, Checkpoint], Result], shared: Any, jobs: Sequence[Job]
    ) -> Iterator[tuple[Job, Result]]:
        """Start `work(shared, job, checkpoint)` for each job in order, and yield results as they finish.

        `work` is a pure module-level function, and `shared` is the large data that all jobs read.
        Closing the iterator cancels what is left.
        """
        ...


@dataclass
class Threads:
    workers: int

    def run(
        self, work: Callable[[Any, Job, Checkpoint], Result], shared: Any, jobs: Sequence[Job]
    ) -> Iterator[tuple[Job, Result]]:
        stop = threading.Event()

        def checkpoint() -> None:
            if stop.is_set():
                raise Cancelled

        pool = ThreadPoolExecutor(self.workers, thread_name_prefix="foldwise")
        with threadpool_limits(1):
            try:
                futures = {pool.submit(work, shared, job, checkpoint): job for job in jobs}
                for future in as_completed(futures):
                    yield futures.pop(future), future.result()
            finally:
                stop.set()
                pool.shutdown(cancel_futures=True)
