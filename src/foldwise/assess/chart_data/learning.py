"""The learning curve: the saved model's score as its training set grows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from foldwise.arrays import Array, Rows
from foldwise.assess.chart_data.refits import DiagnosticRefits, Predict, to_score
from foldwise.assess.chart_data.summaries import Json, plain
from foldwise.metrics.decisions import decide
from foldwise.metrics.heldout import HeldOut
from foldwise.metrics.intervals import difference
from foldwise.records import to_json
from foldwise.splits.layout import Dependence, Split
from foldwise.target import Target

_Fit: TypeAlias = tuple[Predict, Rows, Array, Rows, Array]  # with the rows, held-out outputs, seen rows and theirs

SIZES = (1, 1 / 2, 1 / 4, 1 / 8)  # of the rows that a fit can afford
FEWEST_ROWS = 12
TRAINING_SAMPLE = (100, 6000)
TRAINING_SHARE = 0.03  # of the budget, for predicting one stage's own training rows


@dataclass(frozen=True)
class TrainingSize:
    """One size of training set, on each of the diagnostic splits."""

    models: list[Predict]
    rows: int
    held_out: HeldOut
    training_score: float


def nested_subset(rows: Rows, share: float, target: Target, dependence: Dependence) -> Rows:
    """About this share of the rows: the latest times, or whole groups, or as much of each class."""
    if share >= 1:
        return rows
    if dependence.times is not None:
        times = dependence.times[rows]
        return rows[times >= np.quantile(times, 1 - share, method="higher")]
    random = np.random.default_rng(0)
    if dependence.groups is not None:
        groups, group_of = np.unique(dependence.groups[rows], return_inverse=True)
        return rows[random.permutation(len(groups))[group_of] < share * len(groups)]
    strata = target.values[rows] if target.classes else np.zeros(len(rows), np.intp)
    shuffled = random.permutation(len(rows))
    order = shuffled[np.argsort(strata[shuffled].astype(np.int16), kind="stable")]  # short integers sort in one pass
    sizes = np.bincount(strata)
    rank = np.arange(len(rows)) - (np.cumsum(sizes) - sizes)[strata[order]]
    return np.sort(rows[order[rank < share * sizes[strata[order]]]])


def refit_at_sizes(refits: DiagnosticRefits, sizes: Sequence[float]) -> list[TrainingSize | None]:
    """For each of these SIZES, the refits; None where so few rows cannot be fitted."""
    dependence = refits.outcome.layout.dependence
    affordable = TRAINING_SHARE * refits.budget / refits.row_seconds / len(refits.splits)

    def fit(job: tuple[float, Split]) -> _Fit | None:
        size, split = job
        rows = nested_subset(split.train, size * refits.share, refits.target, dependence)
        if len(rows) < min(FEWEST_ROWS, len(split.train)) or np.ptp(refits.target.values[rows]) == 0:
            return None
        seen = rows[to_score(rows, int(np.clip(affordable, *TRAINING_SAMPLE)), refits.target, refits.metric)]
        try:
            model = refits.outcome.saved.refit(rows)
            outputs = model(refits.features.take(np.concatenate([split.test, seen])))
        except Exception:  # a user's estimator may refuse a small set in any way, and a chart must not cost the run
            return None
        return model, rows, outputs[: len(split.test)], seen, outputs[len(split.test) :]

    jobs, each = [(size, split) for size in sizes for split in refits.splits], len(refits.splits)
    fits = refits.run(fit, jobs, max(sizes, default=0) * refits.share * refits.fit_seconds)
    return [_training_size(refits, list(filter(None, fits[at : at + each]))) for at in range(0, len(fits), each)]


def _training_size(refits: DiagnosticRefits, fits: list[_Fit]) -> TrainingSize | None:
    if len(fits) < len(refits.splits):
        return None
    models, rows, outputs, seen, seen_outputs = zip(*fits, strict=True)
    return TrainingSize(
        list(models),
        round(sum(map(len, rows)) / len(rows)),
        _held_out(refits.target, [split.test for split in refits.splits], np.concatenate(outputs)),
        refits.metric.score(_held_out(refits.target, list(seen), np.concatenate(seen_outputs))),
    )


def _held_out(whole: Target, parts: list[Rows], outputs: Array) -> HeldOut:
    rows = np.concatenate(parts)
    fold, target = np.repeat(np.arange(len(parts)), [len(part) for part in parts]), whole.take(rows)
    if target.classes:
        return HeldOut(rows, fold, target, decide(outputs, target.positive), outputs)
    return HeldOut(rows, fold, target, target.restored(outputs))


def learning_curve(refits: DiagnosticRefits, sizes: Sequence[TrainingSize | None]) -> Json | None:
    """`gain` is the paired difference that the last step made; positive is better. `sizes` has the largest first."""
    found = [*reversed(sizes), _searched_stage(refits) if refits.share < 1 else None]
    stages = list({stage.rows: stage for stage in found if stage}.values())
    scores = [refits.metric.score(stage.held_out) for stage in stages]
    if len(stages) < 2 or not np.isfinite(scores[-2:]).all():
        return None
    gain = difference(stages[-1].held_out, stages[-2].held_out, refits.outcome.layout.dependence, refits.metric)
    return {
        "rows": [stage.rows for stage in stages],
        "held_out": plain(scores),
        "training": plain([stage.training_score for stage in stages]),
        "gain": to_json(gain),
    }


def _searched_stage(refits: DiagnosticRefits) -> TrainingSize | None:
    """The full size, from the search's own fits, where another would cost too much."""
    outcome = refits.outcome
    first_member, *others = outcome.final.members
    searched = outcome.held_out if others else outcome.by_family.get(outcome.candidates[first_member].family)
    if searched is None or not np.isin(refits.rows, searched.rows).all():
        return None
    rows, first = np.unique(searched.rows, return_index=True)
    held_out = replace(searched.take(first[np.searchsorted(rows, refits.rows)]), fold=np.zeros_like(refits.rows))
    return TrainingSize([], len(refits.splits[0].train), held_out, np.nan)
