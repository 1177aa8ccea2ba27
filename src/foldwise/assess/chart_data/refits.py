"""Extra fits of the saved model's members, on which held-out rows can be scored, shuffled and varied."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import TypeAlias, TypeVar

import numpy as np

from foldwise.arrays import Array, Rows
from foldwise.assess.chart_data.summaries import sampled
from foldwise.metrics.base import Metric
from foldwise.metrics.registry import ROC_AUC, default_metric
from foldwise.recipe.features import Features
from foldwise.search.executor import Checkpoint, Threads
from foldwise.search.outcome import SearchOutcome
from foldwise.splits.layout import Layout, Split
from foldwise.target import Target
from foldwise.threads import checked_by

Job = TypeVar("Job")
Result = TypeVar("Result")
Predict: TypeAlias = Callable[[Features], Array]

# The budget is a share of the search's planned core time, plus a little for the fixed costs that every run has.
BUDGET_SHARE, BUDGET_FLOOR = 0.08, 0.05
FITTING_SHARE = 0.6  # of the budget
CURVE_COST = 2.2  # of one fit: the full size, a half, a quarter and an eighth, and their predictions
MOST_SPLITS, MOST_ROWS = 5, 2000
ALL_COLUMNS = 30  # up to this many, every column is shuffled

_CALL_SECONDS, _CELL_SECONDS = 6e-4, 5e-8


class NoTimeForChart(BaseException):
    """The run's time limit leaves no room for this chart. It is no Exception, so that it is never a failed fit."""


@dataclass(frozen=True)
class DiagnosticRefits:
    """The splits and budget for refitting the saved model for charts.

    All sizes follow from the plan, never from the clock, so that the same run gives the same charts.
    """

    outcome: SearchOutcome
    features: Features
    target: Target
    metric: Metric
    splits: list[Split]  # each `test` is a sample of the split's held-out rows
    fit_seconds: float  # for all the training rows of one split
    share: float  # of its training rows that a fit can afford
    budget: float
    workers: int
    deadline: float | None

    @classmethod
    def plan(
        cls, outcome: SearchOutcome, features: Features, target: Target, workers: int, deadline: float | None
    ) -> "DiagnosticRefits":
        members, budget = len(outcome.final.members), BUDGET_SHARE * outcome.planned_seconds + BUDGET_FLOOR
        offered = _merged_splits(outcome.layout)
        fit_seconds = outcome.saved.fit_seconds * len(offered[0].train) + 4 * members * _CALL_SECONDS
        affordable = FITTING_SHARE * budget / (CURVE_COST * fit_seconds)
        # Further splits make a small table's charts steadier, but each repeats every fit and every call.
        calls = (1 - FITTING_SHARE) * budget / (2 * members * _CALL_SECONDS * min(len(features.names), ALL_COLUMNS))
        taken = offered[: max(1, int(min(affordable, calls, round(MOST_ROWS / 2 / len(offered[0].test)))))]
        metric = _steady_metric(outcome.metric, target)
        splits = [Split(split.train, split.test[to_score(split.test, MOST_ROWS, target, metric)]) for split in taken]
        share = 1 if affordable > 0.6 else affordable  # a last step of the learning curve must be worth taking
        return cls(outcome, features, target, metric, splits, fit_seconds, share, budget, workers, deadline)

    @property
    def rows(self) -> Rows:
        return np.concatenate([split.test for split in self.splits])

    @property
    def call_seconds(self) -> float:
        return _CALL_SECONDS * len(self.outcome.final.members) * len(self.splits)

    @property
    def row_seconds(self) -> float:
        return self.outcome.saved.predict_seconds + _CELL_SECONDS * len(self.features.names)

    def run(self, work: Callable[[Job], Result], jobs: Sequence[Job], seconds_each: float) -> list[Result]:
        def guarded(_: None, position: int, checkpoint: Checkpoint) -> Result:
            def check(further: float = 0.0) -> None:
                checkpoint()
                if self.deadline is not None and time.monotonic() + further > self.deadline:
                    raise NoTimeForChart

            check(seconds_each)
            with checked_by(check):
                return work(jobs[position])

        # Short jobs would only queue for the interpreter's lock.
        threads = Threads(self.workers if seconds_each > 0.01 else 1)
        until = None if self.deadline is None else time.time() + self.deadline - time.monotonic()
        results = dict(threads.run(guarded, None, range(len(jobs)), until=until))
        if len(results) < len(jobs):
            raise NoTimeForChart
        return [results[position] for position in range(len(jobs))]

    def score(self, rows: Rows, outputs: Array) -> Array:
        """Scores of (copies, rows, ...) model outputs."""
        target = self.target.take(rows)
        return self.metric.score_many(target, target.restored(outputs))

    def altered(self, models: Sequence[Predict], entries: Rows, names: list[str], donors: Rows) -> Array:
        """Outputs for these entries of `rows`, once for each row of `donors`, which lend their values of `names`."""
        split_of = np.repeat(np.arange(len(models)), [len(split.test) for split in self.splits])[entries]
        rows, parts = self.rows[entries], [(models[at], split_of == at) for at in np.unique(split_of)]
        return np.concatenate([self.with_values(model, rows[own], names, donors[:, own]) for model, own in parts], 1)

    def with_values(self, model: Predict, rows: Rows, names: list[str], donors: Rows) -> Array:
        """One model's outputs for these rows of the table, once for each row of `donors`."""
        copies = np.tile(rows, len(donors))
        lenders, lender_of = np.unique(donors.ravel(), return_inverse=True)
        pool = self.features.take(np.concatenate([copies, lenders]))
        for name in names:
            pool = pool.with_column(name, len(copies) + np.append(lender_of, np.arange(len(lenders))))
        flat = model(pool.take(np.arange(len(copies))))
        return flat.reshape(len(donors), -1, *flat.shape[1:])


def to_score(rows: Rows, most: int, target: Target, metric: Metric) -> Rows:
    """Positions of a sample of the rows. ROC AUC does not depend on the classes' shares, so a rare one is topped up."""
    positions = sampled(len(rows), most)
    if metric is not ROC_AUC or target.n_classes != 2:
        return positions
    members = (np.flatnonzero(target.values[rows] == code) for code in range(2))
    return reduce(np.union1d, [own[sampled(len(own), most // 10)] for own in members], positions)


def _steady_metric(tuned: Metric, target: Target) -> Metric:
    """The tuning metric, or the default in place of one of labels, which moves in steps that hide small changes."""
    return default_metric(target.n_classes) if tuned.needs_threshold else tuned


def _merged_splits(layout: Layout) -> list[Split]:
    """The first repeat's outer splits, joined where they are many and small. In time, the latest comes first."""
    outer = layout.outer[: len(layout.outer) // layout.repeats]
    merged = []
    for positions in np.array_split(np.arange(len(outer)), min(len(outer), MOST_SPLITS)):
        train = reduce(np.intersect1d, [outer[position].train for position in positions])
        merged.append(Split(train, np.sort(np.concatenate([outer[position].test for position in positions]))))
    return merged if layout.dependence.times is None else merged[::-1]
