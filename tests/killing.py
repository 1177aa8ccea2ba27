"""Training and retraining in a process that dies part-way."""

import multiprocessing
import os
import sys

from made import labelled

import foldwise
from foldwise.store.journal import FileJournal

OPTIONS = {"models": "linear,knn", "effort": "quick", "search": "grid", "folds": 3, "jobs": 1}
# Loaded once, by the process that every doomed one is forked from.
PRELOADED = [
    "foldwise.api.retrain",
    "foldwise.families.knn",
    "foldwise.families.linear",
    "foldwise.report.run_page",
    "foldwise.tables.writing.write",
    "filelock",
    "psutil",
    "pytest",
    "scipy",
]


def quantities(rows=240, seed=0):
    """Their models need no compiled solver, which each process would have to load."""
    return labelled(rows, seed, "regression")


def act(action, folder):
    if action == "train":
        return foldwise.train(quantities(), "target", out=folder, overwrite=True, **OPTIONS)
    return foldwise.retrain(folder, quantities(100, seed=1), append=True)


def act_until(action, folder, last_step, tally):
    """Dies without any clean-up, as under kill -9, just before the given write to the journal or the folder."""
    steps, put = [0], FileJournal.put

    def step():
        steps[0] += 1
        if steps[0] == last_step:
            os._exit(9)

    def counted_put(journal, key, value):
        step()
        put(journal, key, value)
        tally[1] += 1

    def on_event(event, arguments):
        if event in ("os.rename", "os.remove", "os.rmdir") and str(folder) in str(arguments[0]):
            step()

    FileJournal.put = counted_put
    sys.addaudithook(on_event)
    act(action, folder)
    tally[0] = steps[0]


def killed(action, folder, last_step):
    """The number of steps taken if it lived, and of fits journalled."""
    method = "forkserver" if "forkserver" in multiprocessing.get_all_start_methods() else "spawn"
    context = multiprocessing.get_context(method)
    context.set_forkserver_preload(PRELOADED)
    tally = context.RawArray("i", 2)
    process = context.Process(target=act_until, args=(action, folder, last_step, tally))
    process.start()
    process.join()
    assert process.exitcode == (9 if last_step else 0)
    return tuple(tally)
