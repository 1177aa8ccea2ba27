"""Running jobs: on threads here, or anywhere else that offers the same `run`."""

import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any, Protocol, TypeVar

from foldwise.threads import one_openmp_thread, single_threaded_libraries

Job = TypeVar("Job")
Result = TypeVar("Result")
Checkpoint = Callable[[], None]


class Cancelled(BaseException):
    """Raised by a checkpoint. It is no Exception, so that it never counts as a failed fit."""


class Executor(Protocol):
    workers: int

    def run(
        self, work: Callable[[Any, Job, Checkpoint], Result], shared: Any, jobs: Sequence[Job], most: int = 2**16
    ) -> Generator[tuple[Job, Result], None, None]:
        """Start `work(shared, job, checkpoint)` for each job in order, and yield results as they finish.

        `work` is a pure module-level function, and `shared` is the large data that all jobs read.
        Memory holds at `most` so many jobs at once. Closing the generator cancels what is left.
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
        self, work: Callable[[Any, Job, Checkpoint], Result], shared: Any, jobs: Sequence[Job], most: int = 2**16
    ) -> Generator[tuple[Job, Result], None, None]:
        stop = threading.Event()

        def checkpoint() -> None:
            if stop.is_set() or self._closed.is_set():
                raise Cancelled

        def in_a_slot(job: Job) -> Result:
            with self._slots:
                checkpoint()
                with one_openmp_thread():
                    return work(shared, job, checkpoint)

        pool = ThreadPoolExecutor(min(self.workers, most), thread_name_prefix="foldwise")
        with single_threaded_libraries():
            try:
                futures = {pool.submit(in_a_slot, job): job for job in jobs}
                for future in as_completed(futures):
                    yield futures.pop(future), future.result()
            finally:
                stop.set()
                pool.shutdown(cancel_futures=True)

    def close(self) -> None:
        self._closed.set()
