"""One training on two threads, and on a Dask cluster of two worker processes on loopback."""

import time

from distributed import Client, LocalCluster
from processes import generated, print_heading, print_row

import foldwise


def seconds(table, **options):
    foldwise.train(table[:300], "target", effort="quick", **options)  # imports and compiled code, on every worker
    start = time.perf_counter()
    run = foldwise.train(table, "target", models="linear,boost,forest,mlp", search="grid", **options)
    return time.perf_counter() - start, run


def main():
    table = generated(15_000, 25, 5)
    threads, expected = seconds(table, jobs=2)
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**settings) as cluster, Client(cluster) as client:
        dask, run = seconds(table, scheduler=client)
    print_heading("threads, s", "Dask, s", "overhead", "same predictions")
    print_row(f"{threads:.1f}", f"{dask:.1f}", f"{dask / threads - 1:.1%}", run.validation.equals(expected.validation))


if __name__ == "__main__":
    main()
