"""Reading and typing a CSV file, beside polars and pandas. Prints a Markdown table.

Each reader runs in a fresh process with its imports done. The time is the best of a few runs, and the memory is the
most that the process grew during the first.
"""

import argparse
import multiprocessing
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import polars as pl
import psutil


def decimals(random, rows):
    return random.normal(50, 30, rows).round(4)


def whole(random, rows):
    return random.integers(0, 10_000, rows)


def words(random, rows):
    return pl.Series([f"level {number}" for number in range(12)]).gather(random.integers(0, 12, rows))


def tables(scale):
    return {
        "decimals": (1_000_000 // scale, [decimals] * 30),
        "mixed": (1_000_000 // scale, [decimals] * 18 + [whole] * 7 + [words] * 5),
        "wide": (100, [decimals] * (20_000 // scale)),
    }


def reader(name):
    if name == "pandas":
        import pandas as pd

        return pd.read_csv
    if name == "polars":
        return pl.read_csv
    from foldwise.options import ReadOptions
    from foldwise.tables.read import read_table

    return lambda path: read_table(path, ReadOptions(), target="c0").values


def measure(name, path, repeats):
    read, process, done = reader(name), psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch():
        while not done.wait(0.005):
            sizes.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    times, table_bytes = [], 0
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        table = read(path)
        times.append((time.perf_counter() - wall, time.process_time() - cpu))
        done.set()
        if name == "foldwise":  # polars counts a text cell's letters, but not the 16 bytes that hold them
            table_bytes = table.height * sum(16 if dtype == pl.String else 8 for dtype in table.dtypes)
        del table
    watcher.join()
    return *min(times), (max(sizes) - sizes[0]) / max(table_bytes, 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a smoke run on tables a twentieth of the size")
    quick = parser.parse_args().quick
    print("| table | Foldwise | polars | pandas | time / polars | CPU time / polars | time / pandas | memory / table |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for label, (rows, makers) in tables(20 if quick else 1).items():
        random = np.random.default_rng(0)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "table.csv"
            pl.DataFrame({f"c{place}": make(random, rows) for place, make in enumerate(makers)}).write_csv(path)
            with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
                ours, polars, pandas = (
                    pool.apply(measure, (name, path, 1 if quick else repeats))
                    for name, repeats in (("foldwise", 3), ("polars", 3), ("pandas", 2))
                )
        print(
            f"| {label}, {rows:,} x {len(makers):,} | {ours[0]:.2f} s | {polars[0]:.2f} s | {pandas[0]:.2f} s "
            f"| {ours[0] / polars[0]:.2f} | {ours[1] / polars[1]:.2f} | {ours[0] / pandas[0]:.2f} | {ours[2]:.1f} |"
        )


if __name__ == "__main__":
    main()
