"""Nested tuning of an RBF SVM over an 8 x 8 grid, beside scikit-learn, scikit-learn-intelex and a precomputed kernel.

Every contestant gets the same five outer folds, inner folds, grid and cores, scales inside each training set, and
runs in a process of its own after a warm-up. Regression targets are standardised first, so that C and epsilon
mean the same on every table. Memory is the peak of the whole process tree, libraries included.
"""

import argparse
import json
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from statistics import geometric_mean

import numpy as np
import pandas as pd
import psutil
import real_tables
from joblib import Parallel, delayed
from processes import print_heading, print_row
from sklearn import svm
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.model_selection import GridSearchCV, KFold, PredefinedSplit, StratifiedKFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

TABLES = ["cancer", "credit", "svmguide3", "svmguide1", "vowel", "energy"]
COSTS, GAMMAS = np.logspace(-2, 3, 8), np.logspace(-4, 0, 8)
PEERS = ["scikit-learn", "intelex", "precomputed"]


class Contest:
    def __init__(self, table, rows, inner_folds, jobs, small_grid=False):
        self.costs, self.gammas = (COSTS[3:5], GAMMAS[3:5]) if small_grid else (COSTS, GAMMAS)
        self.grid = {"svm__C": self.costs, "svm__gamma": self.gammas}
        frame, target, self.task = real_tables.load(table)
        x, self.regression = pd.get_dummies(frame).to_numpy(float), self.task == "regression"
        y = target.to_numpy(float) if self.regression else np.unique(target, return_inverse=True)[1]
        kept = np.random.default_rng(0).permutation(len(y))[:rows]
        x = np.where(np.isnan(x), np.nanmedian(x, axis=0), x)
        self.x, self.y, self.jobs = x[kept], ((y - y.mean()) / y.std() if self.regression else y)[kept], jobs
        splitter = KFold if self.regression else StratifiedKFold
        self.outer, self.inner = list(splitter(5).split(self.x, self.y)), inner_folds and splitter(inner_folds)
        self.fold_of = np.empty(len(kept), int)
        for fold, (_, test) in enumerate(self.outer):
            self.fold_of[test] = fold

    def model(self, library=svm):
        return (library.SVR if self.regression else library.SVC)()

    def pipeline(self, library=svm):
        return Pipeline([("scale", StandardScaler()), ("svm", self.model(library))])

    def inner_splits(self, train):
        return list((self.inner or PredefinedSplit(self.fold_of[train])).split(self.x[train], self.y[train]))


def ours(contest):
    import foldwise

    folds = {"cv": PredefinedSplit(contest.fold_of), "inner_cv": contest.inner}
    return foldwise.nested_cv(
        contest.pipeline(), contest.grid, contest.x, contest.y, **folds, n_jobs=contest.jobs
    ).scores


def grid_search(contest, library=svm):
    x, y, scores = contest.x, contest.y, []
    for train, test in contest.outer:
        search = GridSearchCV(
            contest.pipeline(library), contest.grid, cv=contest.inner_splits(train), n_jobs=contest.jobs
        )
        scores.append(search.fit(x[train], y[train]).score(x[test], y[test]))
    return scores


def intelex(contest):
    import sklearnex.svm

    return grid_search(contest, sklearnex.svm)


def precomputed_scores(contest, train, test, costs, gammas):
    """Distances once for the split and a kernel once for each gamma: the most that LIBSVM's users can share."""
    x = StandardScaler().fit(contest.x[train]).transform(contest.x[np.concatenate([train, test])])
    distances, scores = euclidean_distances(x, x[: len(train)], squared=True), np.empty((len(costs), len(gammas)))
    for column, gamma in enumerate(gammas):
        fitted, scored = np.split(np.exp(-gamma * distances), [len(train)])
        for row, cost in enumerate(costs):
            model = contest.model().set_params(kernel="precomputed", C=cost).fit(fitted, contest.y[train])
            scores[row, column] = model.score(scored, contest.y[test])
    return scores


def precomputed(contest):
    parallel, work, costs, gammas = Parallel(contest.jobs), delayed(precomputed_scores), contest.costs, contest.gammas
    splits = [(train[a], train[b]) for train, _ in contest.outer for a, b in contest.inner_splits(train)]
    inner = np.reshape(parallel(work(contest, *split, costs, gammas) for split in splits), (5, len(splits) // 5, -1))
    best = [divmod(position, len(gammas)) for position in inner.mean(axis=1).argmax(axis=1)]
    chosen = zip(contest.outer, best, strict=True)
    return np.ravel(parallel(work(contest, *split, costs[[c]], gammas[[g]]) for split, (c, g) in chosen))


CONTESTANTS = {"foldwise": ours, "scikit-learn": grid_search, "intelex": intelex, "precomputed": precomputed}


def run_alone(name, table, options):
    """Warm up (imports, compiled code, worker processes), then print one contestant's time and score."""
    contest, seconds = Contest(table, options.rows, options.inner_folds, options.jobs, options.quick), []
    CONTESTANTS[name](Contest(table, 300, None, options.jobs, small_grid=True))
    for _ in range(3 if name == "foldwise" and not options.quick else 1):
        start = time.perf_counter()
        scores = CONTESTANTS[name](contest)
        seconds.append(time.perf_counter() - start)
    print(json.dumps({"seconds": float(np.median(seconds)), "score": float(np.mean(scores))}))


def measure(name, table, jobs):
    words = [sys.executable, __file__, *sys.argv[1:], "--tables", table, "--jobs", str(jobs), "--alone", name]
    process, peak = psutil.Popen(words, stdout=subprocess.PIPE, text=True), 0
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
        time.sleep(0.05)
    if process.returncode:
        raise RuntimeError(f"{name} failed on {table}")
    return json.loads(process.communicate()[0].splitlines()[-1]) | {"megabytes": peak / 2**20}


def compare(options):
    peers = [peer for peer in options.peers if peer != "intelex" or find_spec("sklearnex")]
    print_heading("table", "task", "rows", "Foldwise", "on one core", *peers, "largest score gap", "peak MB, in order")
    ratios = []
    for table in options.tables:
        contest = Contest(table, options.rows, None, 1)
        own, alone = measure("foldwise", table, options.jobs), measure("foldwise", table, 1)
        others = [measure(peer, table, options.jobs) for peer in peers]
        ratios.append([result["seconds"] / own["seconds"] for result in [alone, *others]])
        times = [f"{ratio * own['seconds']:.2f} s ({ratio:.1f}x)" for ratio in ratios[-1]]
        gap = max((abs(result["score"] - own["score"]) for result in others), default=0)
        memory = ", ".join(f"{result['megabytes']:.0f}" for result in [own, *others])
        print_row(table, contest.task, len(contest.y), f"{own['seconds']:.2f} s", *times, f"{gap:.4f}", memory)
    for label, summary in [("geometric mean", geometric_mean), ("least", min)]:
        print_row(label, "", "", "", *(f"{summary(column):.1f}x" for column in zip(*ratios, strict=True)), "", "")


def prediction(options):
    from foldwise.families.base import TrainingSet
    from foldwise.families.svm.family import FAMILY

    print_heading("predicting, on one core", "rows", "Foldwise", "scikit-learn")
    for table in options.tables:
        contest = Contest(table, options.rows, None, 1)
        x = StandardScaler().fit_transform(contest.x)
        batch = np.resize(x, (2000 if options.quick else 20_000, x.shape[1]))
        state = FAMILY.fit(TrainingSet(x, contest.y, 0 if contest.regression else int(contest.y.max()) + 1), {})
        predictors, seconds = [partial(FAMILY.predict, state), contest.model().fit(x, contest.y).predict], []
        for predict in predictors:
            with threadpool_limits(1):
                start = time.perf_counter()
                predict(batch)
                seconds.append(time.perf_counter() - start)
        print_row(table, len(batch), f"{seconds[0]:.3f} s", f"{seconds[1]:.3f} s ({seconds[1] / seconds[0]:.1f}x)")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=list(real_tables.TABLES))
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--inner-folds", type=int, help="by default the inner folds are the other outer folds")
    parser.add_argument("--rows", type=int, help="use at most this many rows")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--quick", action="store_true", help="a smoke run: one table and a 2 x 2 grid")
    parser.add_argument("--alone", choices=CONTESTANTS, help=argparse.SUPPRESS)
    options = parser.parse_args()
    options.tables = options.tables or TABLES[: 1 if options.quick else None]
    if options.alone:
        run_alone(options.alone, options.tables[0], options)
    else:
        compare(options)
        prediction(options)


if __name__ == "__main__":
    main()
