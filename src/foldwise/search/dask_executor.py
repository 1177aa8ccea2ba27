"""Running jobs on a Dask cluster."""

import threading
import uuid
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

from foldwise.errors import InputError
from foldwise.search.executor import Cancelled, Checkpoint, Job, Result
from foldwise.threads import one_openmp_thread, single_threaded_libraries

_CONNECT_SECONDS = 10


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
        self.workers = sum(self._client.nthreads().values())
        self._sent: dict[int, tuple[Any, Any]] = {}
        self._closed = threading.Event()
        if not self.workers:
            self.close()
            raise InputError("The Dask scheduler has no workers. Start some, or drop --scheduler.")

    def run(
        self, work: Callable[[Any, Job, Checkpoint], Result], shared: Any, jobs: Sequence[Job], most: int = 2**16
    ) -> Generator[tuple[Job, Result], None, None]:
        """`most` bounds this machine's memory, so it does not apply."""
        finished: SimpleQueue[Any] = SimpleQueue()
        pending: dict[Any, Job] = {}

        def submit(job: Job, priority: int) -> None:
            key = f"foldwise-{uuid.uuid4().hex}"
            future = self._client.submit(_on_worker, work, self._data(shared), _Whole(job), key=key, priority=priority)
            pending[future] = job
            future.add_done_callback(finished.put)

        try:
            for rank, job in enumerate(jobs):
                submit(job, -rank)
            while pending:
                if self._closed.is_set():
                    raise Cancelled
                with suppress(Empty):
                    future = finished.get(timeout=0.2)
                    job = pending.pop(future)
                    if future.cancelled() and self._client.status == "running":  # every copy of the data was lost
                        submit(job, 0)
                    else:
                        yield job, future.result()
        finally:
            if pending and self._client.status == "running":
                self._client.cancel(list(pending))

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


def _on_worker(work: Callable[[Any, Job, Checkpoint], Result], shared: _Whole, job: _Whole) -> Result:
    from distributed import get_worker

    worker = get_worker()
    key = worker.get_current_task()

    def checkpoint() -> None:
        task = worker.state.tasks.get(key)
        if task is None or task.state == "cancelled":
            raise Cancelled

    with single_threaded_libraries(), one_openmp_thread():
        return work(shared.value, job.value, checkpoint)
