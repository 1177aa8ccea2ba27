"""Choose the default portfolio from held-out predictions on real tables.

    python benchmarks/portfolio.py CACHE [--write]

Every path of the families' pools is fitted on each table that is not set aside, and its predictions and seconds are
kept in CACHE. For each shape of table, paths are then added greedily by how much they lower the error of the blend, for
each rise in the run's time, and dropped again if later ones make them needless. A thorough run also has every other
path that lowers the default's error, whatever its time. `automl.py` checks the result on the tables set
aside. Run `timings.py` first.
"""

import argparse
import json
import pickle
import time
from collections import Counter
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
from real_tables import SET_ASIDE, TABLES, load

from foldwise.ensemble.calibration import as_outputs, calibrated, fit_calibrations, log_shares
from foldwise.ensemble.target_transform import LOGARITHMS, TARGET_FORM
from foldwise.ensemble.training_data import TrainingData, digest
from foldwise.options import TrainOptions
from foldwise.recipe.features import Features
from foldwise.search import portfolio
from foldwise.search.blend import BlendLoss, blend_weights
from foldwise.search.jobs import Job, predict_paths
from foldwise.search.plan import CandidatePath, SearchPlan, shapes_of, shared_fit
from foldwise.search.portfolio import LEAST_ROWS
from foldwise.search.space import search_space
from foldwise.search.target_forms import suited_forms, with_target_forms
from foldwise.search.widening import WIDENINGS, wider_paths
from foldwise.tables.read import read_table
from foldwise.threads import single_threaded_libraries
from foldwise.training.task import build_task

# The fall in the logarithm of the error that pays for a run e times as long.
PRICES = {"quick": 0.1, "normal": 0.015}
FIXED_SECONDS, PATH_SECONDS = 2.5, 0.06  # of one core, that a run and each path take beside their fits
HELD_OUT_ROWS = 3_500  # about; a large table needs fewer than five folds for that
FITS = 14.5  # of a nested search, in fits of one outer training set
LARGEST_CHANGE = 0.1  # in a table's log error for one path, so that no nearly solved table decides alone
MOST_SECONDS = 1.0  # guessed, for one fit: a dearer path would not be worth its time
OVERLAP = 2  # a class is chosen on the tables up to this factor outside it too
FIRST, BOOST, LASSO = ("linear", "ridge"), ("boost", "short plain"), ("linear", "lasso")


class Recorded:
    """One table's held-out predictions. A blend is chosen on four fifths of them, and judged on the rest."""

    def __init__(self, name, folder):
        x, y, task = load(name)
        kind = "regression" if task == "regression" else "classification"
        options = TrainOptions(task=kind, group="none", time="none", keep=list(x.columns))
        task = build_task(
            read_table(x.copy().assign(y=y if kind == "regression" else y.astype(str) + "x"), options), "y", options
        )
        layout, space = task.layout, search_space(None, None)
        self.name, self.folder, self.metric = name, folder, task.metric
        self.data = TrainingData(
            Features.from_table(task.table, task.inputs), task.target, layout.dependence, space.families
        )
        self.rows = len(layout.inner[-1][0].train)
        shapes = {name: replace(shape, rows=self.rows) for name, shape in shapes_of(self.data, layout, space).items()}
        self.plan = SearchPlan([], shapes, space.families, "normal")
        self.splits = layout.outer[: max(1, round(HELD_OUT_ROWS / len(layout.outer[0].test)))]
        self.target = task.target.take(np.concatenate([split.test for split in self.splits]))
        fifth = np.repeat(np.arange(len(self.splits)), [len(split.test) for split in self.splits])
        fifth = fifth if len(self.splits) == 5 else np.random.default_rng(0).permutation(len(fifth)) % 5
        self.parts = [(np.flatnonzero(fifth != part), np.flatnonzero(fifth == part)) for part in range(5)]
        self.prior = log_shares(self.target) if self.target.n_classes else None
        self.recorded, self.losses, self.result = cache(self._recorded), cache(self._losses), cache(self._result)
        self.weights, self.pool = cache(self._weights), cache(self._pool)
        self._paths = {}

    def _pool(self):
        paths = {
            (name, label): self._shared(CandidatePath(name, tuple(candidates)))
            for name, family in self.plan.families.items()
            for label, candidates in family.pool(self.plan.shapes[name]).items()
            if candidates
        }
        return {
            entry: path
            for entry, path in paths.items()
            if entry == FIRST or entry[0] == "boost" or self.plan.seconds(path, self.rows) < MOST_SECONDS
        }

    def _shared(self, path):
        return self._paths.setdefault(path.key, path)

    def _recorded(self, path):
        """Each candidate's values for the held-out rows, and the seconds of one fit."""
        file = self.folder / f"{self.name}-{digest(path.family, path.candidates, 0)}"
        if not file.exists():
            outputs, seconds = [], []
            for split in self.splits:
                self.data.prepared(split, self.plan.families[path.family], path.candidates[0])
                start = time.thread_time()
                [fit] = predict_paths(self.data, Job(split, path.family, [path.candidates]), lambda: None)
                outputs.append(fit["outputs"])
                seconds.append(time.thread_time() - start)
            file.write_bytes(
                pickle.dumps({"out": np.concatenate(outputs, 1), "sec": np.sort(seconds)[(len(seconds) - 1) // 2]})
            )
        found = pickle.loads(file.read_bytes())
        outputs = found["out"]
        if self.target.n_classes:
            calibrations = fit_calibrations(outputs, self.target, self.prior)
            return calibrated(outputs, calibrations, self.prior).astype(np.float32), found["sec"]
        if path.candidates[0].get(TARGET_FORM) in LOGARITHMS:
            outputs = outputs * (outputs @ self.target.values / np.square(outputs).sum(axis=1))[:, None]
        return outputs, found["sec"]

    def _losses(self, path, part):
        """Of the path's candidates, on the rows that choose."""
        values, rows = self.recorded(path)[0], self.parts[part][0]
        if self.target.n_classes:
            return -np.log(values[:, rows, self.target.values[rows]].clip(1e-12)).mean(axis=1)
        return np.square(values[:, rows] - self.target.values[rows]).mean(axis=1)

    def _lead(self, part, pick, rivals):
        own, *others = (self.losses(path, part)[at] for path, at in [pick, *rivals])
        return min(others, default=np.inf) / own - 1

    def _weights(self, picks, part):
        rows = self.parts[part][0]
        values = [self.recorded(path)[0][at, rows] for path, at in picks]
        return blend_weights(BlendLoss.of(values, self.target.take(rows), self.metric))

    def _members(self, paths, part):
        best = {}
        for path in sorted(paths, key=lambda path: self.losses(path, part).min(), reverse=True):
            fit = shared_fit(self.plan.families[path.family], path.candidates[0])
            best[fit] = path, int(self.losses(path, part).argmin())
        picks = tuple(best[fit] for fit in sorted(best))
        return dict(zip(picks, self.weights(picks, part), strict=True))

    def _result(self, entries, effort):
        """The logarithms of the error and of a nested run's seconds, with these entries of the pool."""
        pool = self.pool()
        plan = replace(self.plan, effort=effort, paths=[path for each, path in pool.items() if each in entries])
        forms = () if self.target.n_classes else suited_forms(self.data.target.values, self.metric)
        planned = with_target_forms(plan, self.data.target, self.metric).paths
        planned = [
            self._shared(path) for path in planned if (path.needs in forms if path.needs else path.unless not in forms)
        ]
        errors, uses = [], {}
        for part in range(len(self.parts)):
            paths = list(planned)
            for _ in range(WIDENINGS[effort].times):
                wider = wider_paths(plan, self._members(paths, part), paths, partial(self._lead, part))
                paths = paths + [self._shared(path) for path in wider]
            uses |= {path: uses.get(path, 0) + 1 for path in paths}
            errors.append(self._error(self._members(paths, part), part))
        # Two of the searches share each training set, so a path that some of them want takes more than their share.
        seconds = sum(
            (1 - (1 - count / 5) ** 2) * (FITS * self.recorded(path)[1] + PATH_SECONDS) for path, count in uses.items()
        )
        error = np.mean(errors) if self.target.n_classes else np.sqrt(np.mean(np.square(errors)))
        return np.log([error + 1e-3 * bool(self.target.n_classes), FIXED_SECONDS + seconds])

    def _error(self, members, part):
        choosing, rows = self.parts[part]
        values = np.array([self.recorded(path)[0][at] for path, at in members])
        blended = np.tensordot(list(members.values()), as_outputs(values) if self.target.n_classes else values, 1)[None]
        if self.target.n_classes:
            calibration = fit_calibrations(blended[:, choosing], self.target.take(choosing), self.prior)
            blended = calibrated(blended, calibration, self.prior)
        score = self.metric.score_many(self.target.take(rows), blended[:, rows])[0]
        return 1 - score if self.metric.higher_is_better else score


def guaranteed(effort, shape_class):
    """The paths that run whatever they gain here. These tables have fewer useless columns than users' do."""
    if shape_class == "wide":
        return [FIRST, LASSO]
    return [FIRST] if effort == "quick" and shape_class != "large" else [FIRST, BOOST]


def tables_for(shape_class, tables):
    is_wide = {table: table.plan.shapes["linear"].columns * OVERLAP > table.rows for table in tables}
    if shape_class == "wide":
        return list(filter(is_wide.get, tables))
    least = LEAST_ROWS[shape_class]
    most = min((rows for rows in LEAST_ROWS.values() if rows > least), default=np.inf)
    return [table for table in tables if least / OVERLAP <= table.rows < most * OVERLAP and not is_wide[table]]


def offered(tables):
    counts = Counter(entry for table in tables for entry in table.pool())
    return [entry for entry, count in counts.items() if count > len(tables) / 2]


def worth(tables, effort, entry, others):
    """The mean fall in log error and rise in log time that the entry brings to the others."""
    before, after = (
        np.array([table.result(frozenset(entries), effort) for table in tables])
        for entries in (set(others) - {entry}, {entry, *others})
    )
    error, seconds = (after - before).T
    return -error.clip(-LARGEST_CHANGE, LARGEST_CHANGE).mean(), max(seconds.mean(), 0.01)


def pick(tables, effort, always):
    """Entries with their gains. The best for its time is added while it pays, then those that no longer pay leave."""
    price, chosen = PRICES[effort], set(always)

    def ratio(entry):
        return np.divide(*worth(tables, effort, entry, chosen))

    # A path adds less to a larger blend, so only the one that led last time need be measured again.
    ratios = {entry: ratio(entry) for entry in offered(tables) if entry not in chosen}
    while ratios and ratios[best := max(ratios, key=ratios.get)] >= price:
        ratios[best] = ratio(best)
        if ratios[best] >= max(price, *ratios.values()):
            chosen.add(best)
            del ratios[best]
    while (extra := sorted(chosen - set(always))) and ratio(worst := min(extra, key=ratio)) < price:
        chosen.remove(worst)
    return [[*FIRST, 1.0, True], *ranked(tables, effort, chosen - {FIRST}, chosen, always)]


def ranked(tables, effort, entries, others, always=()):
    """The entries as they are saved: the guaranteed first, then the best for their time."""
    found = {entry: worth(tables, effort, entry, others) for entry in sorted(entries)}
    for entry, (gain, rise) in sorted(found.items(), key=lambda item: (item[0] not in always, -np.divide(*item[1]))):
        print(f"  {effort}: {' '.join(entry)}: error {-gain:+.2%}, time {rise:+.0%}", flush=True)
        yield [*entry, round(float(gain), 4), entry in always]


def portfolios_for(shape_class, tables):
    """The entries of each effort."""
    tables = tables_for(shape_class, tables)
    print(f"{shape_class}: {len(tables)} tables")
    found = {effort: pick(tables, effort, guaranteed(effort, shape_class)) for effort in PRICES}
    normal = {(family, path) for family, path, *_ in found["normal"]}
    others = ranked(tables, "normal", set(offered(tables)) - normal, normal)
    return found | {"thorough": found["normal"] + [entry for entry in others if entry[2] > 0]}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--write", action="store_true", help="replace the package's portfolio")
    arguments = parser.parse_args()
    arguments.cache.mkdir(exist_ok=True)
    tables = [Recorded(name, arguments.cache) for name in TABLES if name not in SET_ASIDE]
    portfolios = {name: portfolios_for(name, tables) for name in (*LEAST_ROWS, "wide")}
    if arguments.write:
        portfolio.FILE.write_text(json.dumps(portfolios, indent=1) + "\n")


if __name__ == "__main__":
    with single_threaded_libraries():
        main()
