"""Running jobs on a Dask cluster."""

import threading
import time
import uuid
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import Any

from foldwise import version
from foldwise.errors import InputError
from foldwise.search.executor import Cancelled, Checkpoint, Job, Result
from foldwise.threads import one_openmp_thread, single_threaded_libraries

_CONNECT_SECONDS = 10
_WORKERLESS_SECONDS = 60  # long enough for workers to be restarted
_POLL_SECONDS = 0.2


class Dask:
    """`scheduler` is an address or a client. Each search's data is sent once, and workers share no disk."""

    def __init__(self, scheduler: Any) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError("--scheduler needs Dask. Install Foldwise with its `dask` extra.") from None
        self._own_client = isinstance(scheduler, str)
        try:
            self._client = (
                Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False) if self._own_client else scheduler
            )
        except (OSError, ValueError):
            address = scheduler.rpartition("@")[2]
            raise InputError(
                f"No Dask scheduler answers at {address!r}. Check the address, or drop --scheduler."
            ) from None
        self._sent: dict[int, tuple[Any, Any]] = {}
        self._checked: set[str] = set()  # addresses of the workers that have this version
        self._closed = threading.Event()
        try:
            with self._connected():
                self.workers = self._threads()
            if not self.workers:
                raise InputError("The Dask scheduler has no workers. Start some, or drop --scheduler.")
        except BaseException:
            self.close()
            raise

    def run(
        self,
        work: Callable[[Any, Job, Checkpoint], Result],
        shared: Any,
        jobs: Sequence[Job],
        most: int = 2**16,
        until: float | None = None,
    ) -> Generator[tuple[Job, Result], None, None]:
        """`most` bounds this machine's memory, so it does not apply."""
        finished: SimpleQueue[Any] = SimpleQueue()
        pending: dict[Any, Job] = {}

        def submit(job: Job, priority: int) -> None:
            arguments = version.__version__, work, self._data(shared), _Whole(job)
            future = self._client.submit(_on_worker, *arguments, key=f"foldwise-{uuid.uuid4().hex}", priority=priority)
            pending[future] = job
            future.add_done_callback(finished.put)

        try:
            with self._connected():
                for rank, job in enumerate(jobs):
                    submit(job, -rank)
            while pending and (future := self._next(finished, until)) is not None:
                job = pending.pop(future)
                with self._connected():
                    if future.status != "finished":
                        self._threads()  # a lost scheduler or a worker of another version would explain it
                    if future.cancelled():  # every copy of the data was lost
                        submit(job, 0)
                        continue
                    result = future.result()
                yield job, result
        finally:
            if pending and self._client.status == "running":
                with suppress(OSError):
                    self._client.cancel(list(pending))

    def _next(self, finished: "SimpleQueue[Any]", until: float | None) -> Any:
        """The next future to finish, or None once it is too late."""
        staffed = time.time()
        while until is None or time.time() < until:
            if self._closed.is_set():
                raise Cancelled
            with suppress(Empty):
                return finished.get(timeout=_POLL_SECONDS)
            with self._connected():
                staffed = time.time() if self._threads() else staffed
            if time.time() > staffed + _WORKERLESS_SECONDS:
                raise ConnectionError("The Dask scheduler has lost all of its workers.")
        return None

    @contextmanager
    def _connected(self) -> Iterator[None]:
        """Raises one ConnectionError for the many that Dask raises when its cluster goes away."""
        from distributed import KilledWorker

        lost = ConnectionError("The connection to the Dask scheduler was lost.")
        if self._client.status != "running":
            raise lost
        try:
            yield
        except KilledWorker as error:
            raise ConnectionError("Dask workers keep dying on one fit. Give them more memory.") from error
        except (OSError, CancelledError) as error:
            raise lost from error
        except Exception as error:
            if self._client.status != "running":
                raise lost from error
            raise

    def _threads(self) -> int:
        """How many threads the workers have now. Any worker not seen before must have this version."""

        def installed() -> str:  # local, so that it is sent whole and runs beside any version
            from foldwise.version import __version__

            return __version__

        threads = self._client.nthreads(callback_timeout=_CONNECT_SECONDS)
        if new := sorted(set(threads) - self._checked):
            for address, found in self._client.run(installed, workers=new, on_error="return").items():
                if not isinstance(found, OSError):  # it has just left
                    _require_version(version.__version__, found if isinstance(found, str) else None, address)
                    self._checked.add(address)
        return sum(threads.values())

    def _data(self, shared: Any) -> Any:
        """A future for `shared`; it is sent again only if every worker that held it has died."""
        sent = self._sent.get(id(shared))
        if sent is None or sent[1].status != "finished":
            (future,) = self._client.scatter([_Whole(shared)], hash=False, broadcast=True)
            sent = self._sent[id(shared)] = shared, future
        return sent[1]

    def close(self) -> None:
        self._closed.set()
        self._sent.clear()
        if self._own_client:
            self._client.close()


class _Whole:
    """Keeps Dask from looking inside a value for collections of its own."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _require_version(wanted: str, found: str | None, address: str) -> None:
    if found != wanted:
        has = f"has Foldwise {found}" if found else "cannot import Foldwise"
        raise InputError(f"The Dask worker at {address} {has}, and this is {wanted}. Install {wanted} on every worker.")


def _on_worker(wanted: str, work: Callable[[Any, Job, Checkpoint], Result], shared: _Whole, job: _Whole) -> Result:
    from distributed import get_worker

    worker = get_worker()
    _require_version(wanted, version.__version__, worker.address)  # it may have joined a moment ago
    key = worker.get_current_task()

    def checkpoint() -> None:
        task = worker.state.tasks.get(key)
        if task is None or task.state == "cancelled":
            raise Cancelled

    with single_threaded_libraries(), one_openmp_thread():
        return work(shared.value, job.value, checkpoint)
