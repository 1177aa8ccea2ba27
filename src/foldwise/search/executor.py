"""Running jobs: on threads here, or anywhere else that offers the same `run`."""

import sys
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager
from typing import Any, Protocol, TypeVar

from threadpoolctl import ThreadpoolController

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


class _Limits:
    """Thread limits are one setting for the whole process, so overlapping runs hold them together."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders = 0
        self.undo = ExitStack()
        self.controller: Any = None
        self.modules = 0


_LIMITS = _Limits()


@contextmanager
def single_threaded_libraries() -> Iterator[None]:
    """Hold BLAS to one thread: jobs are the unit of parallel work, and results must not depend on the core count."""
    import scipy.linalg.cython_blas  # noqa: F401  # numba's BLAS must be loaded before it can be limited

    with _LIMITS.lock:
        # Looking for libraries is slow, and there can be new ones only after an import.
        fresh = _LIMITS.modules != len(sys.modules)
        if fresh:
            _LIMITS.controller, _LIMITS.modules = ThreadpoolController(), len(sys.modules)
        if fresh or not _LIMITS.holders:
            _LIMITS.undo.enter_context(_LIMITS.controller.limit(limits=1, user_api="blas"))
        _LIMITS.holders += 1
    try:
        yield
    finally:
        with _LIMITS.lock:
            _LIMITS.holders -= 1
            if not _LIMITS.holders:
                _LIMITS.undo.close()


def one_openmp_thread() -> Any:
    """Unlike BLAS's, this limit belongs to the thread that sets it. Use it inside `single_threaded_libraries`."""
    return _LIMITS.controller.limit(limits=1, user_api="openmp")
