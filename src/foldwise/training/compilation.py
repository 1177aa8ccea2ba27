"""The first run on a machine: two more processes compile the slowest solvers into the cache, beside the run."""

import gc
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress

import numpy as np

from foldwise.families.base import Shape, TrainingSet
from foldwise.families.registry import family_named
from foldwise.resources import COMPILATION_LISTENERS

# One process for each. The run is idle while it waits for a kernel, so it takes two to keep two cores at work.
_SHARES = (("svm",), ("mlp", "forest", "boost"))
_LEAST_MEMORY = 2**31  # with less, the 300 MB of each process would matter


@contextmanager
def compiling_beside(
    families: Collection[str], cores: int, memory: int, notify: Callable[[str], None]
) -> Iterator[None]:
    """Once a kernel is missed in the cache, say so, and start on these families' kernels if a core is to spare."""
    spare = cores > 1 and memory >= _LEAST_MEMORY
    shares = [[name for name in share if name in families] for share in _SHARES if spare]

    def begin() -> None:
        COMPILATION_LISTENERS.discard(begin)
        notify("Compiling solvers for this machine. Each is compiled once; later runs start at once.")
        for names in filter(None, shares):
            with suppress(OSError):  # the run then compiles them itself
                stack.callback(stack.enter_context(_started(names)).kill)

    with ExitStack() as stack:
        COMPILATION_LISTENERS.add(begin)
        stack.callback(COMPILATION_LISTENERS.discard, begin)
        yield


def _started(names: list[str]) -> "subprocess.Popen[bytes]":
    """A new interpreter on this one's libraries, which runs nothing of the caller's program."""
    if not sys.executable or getattr(sys, "frozen", False):
        raise OSError("This program has no interpreter of its own to start.")
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, *names],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )


def compile_family(name: str) -> None:
    """Compile the family's kernels, by fitting its quick grid to a few rows."""
    family, x = family_named(name), np.random.default_rng(0).standard_normal((64, 4), np.float32)
    grid = family.grid(Shape(len(x), x.shape[1], 2), "quick")
    list(family.predict_grid(TrainingSet(x, (x[:, 0] > 0).astype(np.intp), 2), x, grid))


def _leave_with_parent() -> None:
    os.read(0, 1)  # which returns when the parent is gone, however it ended
    os._exit(0)


if __name__ == "__main__":
    gc.set_threshold(500_000)  # the compiler makes many objects
    threading.Thread(target=_leave_with_parent, daemon=True).start()
    for each in sys.argv[1:]:
        compile_family(each)
