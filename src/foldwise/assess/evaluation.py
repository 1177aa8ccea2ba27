"""Scores, baseline and confusion matrix of any held-out predictions."""

from collections.abc import Sequence

import numpy as np

from foldwise.arrays import Array
from foldwise.assess.baseline import BaselineComparison
from foldwise.metrics.base import Metric
from foldwise.metrics.decisions import ClassCounts
from foldwise.metrics.heldout import HeldOut
from foldwise.metrics.intervals import estimate
from foldwise.metrics.registry import F1, PRECISION, RECALL, description_of
from foldwise.results import BaselineResult, BaselineScores, ClassRates, Evaluation, TaskSummary
from foldwise.splits.layout import Dependence
from foldwise.target import Target


def task_summary(target: Target, metric: Metric) -> TaskSummary:
    return TaskSummary(
        task=target.task,
        target=target.name,
        classes=list(target.classes) or None,
        positive=None if target.positive is None else target.classes[target.positive],
        metric=metric.name,
        custom_metric=description_of(metric),
    )


def evaluate(
    comparison: BaselineComparison,
    dependence: Dependence,
    tuned: Metric,
    metrics: Sequence[Metric],
    sealed: BaselineScores | None = None,
) -> Evaluation:
    """`sealed` is the same comparison on sealed rows."""
    held_out, baseline = comparison.model, comparison.baseline
    against = comparison.scores(tuned, metrics)
    phrases = {metric.name: baseline.phrase_for(metric) for metric in metrics if metric.name in against.scores}
    return Evaluation(
        **vars(task_summary(held_out.target, tuned)),
        estimate=estimate(held_out, dependence, metrics),
        baseline=BaselineResult(
            **vars(against), name=baseline.name, phrase=baseline.phrase, test=sealed, phrases=phrases
        ),
        confusion=confusion_matrix(held_out),
        per_class=class_rates(held_out),
    )


def confusion_matrix(held_out: HeldOut) -> list[list[int]] | None:
    """Counts of rows, with a line for each actual class; None for quantities.

    With repeats they are the mean of the repeats, rounded so that each line adds up to its class's rows.
    """
    target = held_out.target
    if not target.classes:
        return None
    cells = target.values * target.n_classes + held_out.predicted
    means = np.bincount(cells, _row_shares(held_out), target.n_classes**2).reshape(target.n_classes, -1)
    return list(np.diff(np.round(means.cumsum(axis=1)), prepend=0).astype(int).tolist())


def _row_shares(held_out: HeldOut) -> Array:
    """Each entry's share of its row."""
    return 1 / np.bincount(held_out.rows)[held_out.rows]


def class_rates(held_out: HeldOut) -> list[ClassRates] | None:
    """The rates use the rows' weights, and `support` counts each row once; None for quantities."""
    target = held_out.target
    if not target.classes:
        return None
    counts = ClassCounts.of(target, held_out.predicted[None])
    support = np.round(np.bincount(target.values, _row_shares(held_out), target.n_classes)).astype(int)
    precision, recall, f1 = (
        [finite(rate) for rate in np.where(metric.denominator(counts) > 0, metric.by_class(counts), np.nan)[0]]
        for metric in (PRECISION, RECALL, F1)
    )
    return [ClassRates(*each) for each in zip(target.classes, precision, recall, f1, support.tolist(), strict=True)]


def finite(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None
