"""Running jobs: on threads here, or anywhere else that offers the same `run`."""

import threading
import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from typing import Any, Protocol, TypeVar

from foldwise.threads import checked_by, one_openmp_thread, single_threaded_libraries

Job = TypeVar("Job")
Result = TypeVar("Result")
Checkpoint = Callable[[], None]


class Cancelled(BaseException):
    """Raised by a checkpoint. It is no Exception, so that it never counts as a failed fit."""


class Executor(Protocol):
    workers: int

    def run(
        self,
        work: Callable[[Any, Job, Checkpoint], Result],
        shared: Any,
        jobs: Sequence[Job],
        most: int = 2**16,
        until: float | None = None,
    ) -> Generator[tuple[Job, Result], None, None]:
        """Start `work(shared, job, checkpoint)` for each job in order, and yield results as they finish.

        `work` is a pure module-level function, and `shared` is the large data that all jobs read.
        Memory holds at `most` so many jobs at once. Closing the generator cancels what is left. So does reaching
        `until`, by time.time(), when even a job that never calls its checkpoint is no longer waited for.
        """
        ...

    def close(self) -> None:
        """Cancel every `run`, in whichever thread."""


class Threads:
    """Runs that overlap share the same `workers` slots."""

    def __init__(self, workers: int) -> None:
        self.workers = workers
        self._slots = threading.Semaphore(workers)
        self._closed = threading.Event()

    def run(
        self,
        work: Callable[[Any, Job, Checkpoint], Result],
        shared: Any,
        jobs: Sequence[Job],
        most: int = 2**16,
        until: float | None = None,
    ) -> Generator[tuple[Job, Result], None, None]:
        stop, late = threading.Event(), False
        holders: dict[int, bool] = {}  # the threads that hold a slot

        def checkpoint() -> None:
            if stop.is_set() or self._closed.is_set():
                raise Cancelled

        def release(thread: int) -> None:
            if holders.pop(thread, False):
                self._slots.release()

        def in_a_slot(job: Job) -> Result:
            holders[threading.get_ident()] = self._slots.acquire()
            try:
                checkpoint()
                with one_openmp_thread(), checked_by(checkpoint):
                    return work(shared, job, checkpoint)
            finally:
                release(threading.get_ident())

        pool = ThreadPoolExecutor(min(self.workers, most), thread_name_prefix="foldwise")
        with single_threaded_libraries():
            try:
                futures = {pool.submit(in_a_slot, job): job for job in jobs}
                with suppress(TimeoutError):
                    for future in as_completed(futures, None if until is None else until - time.time()):
                        yield futures.pop(future), future.result()
                late = bool(futures)
            finally:
                stop.set()
                pool.shutdown(wait=not late, cancel_futures=True)
                for thread in list(holders):
                    release(thread)

    def close(self) -> None:
        self._closed.set()
