"""What the benchmarks share: timing, generated tables and Markdown rows."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress

import numpy as np
import polars as pl
import psutil

FOLDWISE = [sys.executable, "-m", "foldwise"]


def timed(words, repeats=1, env=None):
    """The least wall seconds over the repeats, and the peak resident megabytes."""
    best, peak = float("inf"), 0
    for _ in range(repeats):
        with tempfile.TemporaryFile() as errors:
            start = time.perf_counter()
            process = psutil.Popen([str(word) for word in words], stdout=subprocess.DEVNULL, stderr=errors, env=env)
            while process.poll() is None:
                with suppress(psutil.Error):
                    peak = max(peak, process.memory_info().rss)
                time.sleep(0.01)
            best = min(best, time.perf_counter() - start)
            if process.returncode:
                errors.seek(0)
                raise RuntimeError(f"{words} failed:\n{errors.read().decode()}")
    return best, peak / 2**20


def timed_call(work, repeats=1):
    """The least wall seconds over the repeats, and the last result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def generated(rows, numbers, categories=0, seed=0):
    """A two-class `target` that depends, not linearly, on a few of the columns."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((rows, numbers), np.float32)
    signal = x[:, 0] + x[:, 1] * x[:, 2] + np.sin(2 * x[:, 3]) + rng.normal(0, 0.7, rows)
    frame = pl.DataFrame(x.round(3), [f"x{column}" for column in range(numbers)])
    for column in range(categories):
        levels = 3 + 4 * column
        codes = rng.integers(levels, size=rows)
        signal += np.cos(codes * (column + 1)) / (column + 1)
        frame = frame.with_columns(pl.Series(f"c{column}", [f"level {each}" for each in range(levels)]).gather(codes))
    return frame.with_columns(target=pl.Series(["no", "yes"]).gather((signal > 0).astype(int)))


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_heading(*cells):
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))
