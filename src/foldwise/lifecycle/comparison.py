"""Paired differences between runs that were scored on the same rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.assess.wording import figure, with_interval
from foldwise.errors import InputError
from foldwise.metrics.base import Metric
from foldwise.metrics.decisions import row_weights
from foldwise.metrics.heldout import HeldOut
from foldwise.metrics.registry import applicable, default_metric
from foldwise.metrics.sampling import Sampling
from foldwise.options import ReadOptions
from foldwise.results import RESULT_FORMAT, Interval, Scores
from foldwise.serve.scoring import tuning_metric
from foldwise.serve.subsets import first_model, models_of
from foldwise.splits.layout import Dependence
from foldwise.store.names import VALIDATION
from foldwise.tables.read import read_cells
from foldwise.target import Target
from foldwise.training.contents import RunContents


@dataclass(frozen=True, kw_only=True)
class ComparisonResult:
    """What `compare` reports. A difference is positive where the later run is better than the first."""

    format: int = RESULT_FORMAT
    runs: list[str]
    target: str
    metric: str  # that the verdicts go by
    rows: int
    scores: list[dict[str, float]]  # for each run
    differences: list[Scores]  # for each run after the first
    verdicts: list[str]


@dataclass(frozen=True)
class _Validation:
    """One run's out-of-fold predictions, in the order of the rows."""

    name: str
    held_out: HeldOut
    dependence: Dependence
    split_by: tuple[object, ...]  # the group and time columns, and the horizon
    row_numbers: Array


def compare_runs(runs: Sequence[RunContents], names: Sequence[str]) -> ComparisonResult:
    if len(runs) < 2:
        raise InputError("Give at least two runs to compare.")
    model = runs[0].supervised
    for run, name in zip(runs, names, strict=True):
        other = run.supervised
        if other.target != model.target or set(other.classes) != set(model.classes):
            raise InputError(f"{name} and {names[0]} predict different things, so they cannot be compared.")
    positive = model.classes.index(model.result.positive) if len(model.classes) == 2 else None
    like = Target(model.target, np.empty(0), model.classes, positive)
    first, *later = (_validation(run, name, like) for run, name in zip(runs, names, strict=True))
    tuned = tuning_metric(first_model(model)) or default_metric(like.n_classes)
    metrics = [
        each
        for each in applicable(first.held_out.target, tuned)
        if all(each.applies_to(run.held_out.target) for run in (first, *later))
    ]
    metric = tuned if tuned in metrics else default_metric(like.n_classes)
    differences = [_differences(first, each, metrics) for each in later]
    scores = [
        {each.name: value for each in metrics if np.isfinite(value := each.score(run.held_out))}
        for run in (first, *later)
    ]
    return ComparisonResult(
        runs=list(names),
        target=model.target,
        metric=metric.name,
        rows=len(np.unique(first.held_out.rows)),
        scores=scores,
        differences=differences,
        verdicts=[
            _verdict(first.name, each.name, metric, gap.get(metric.name))
            for each, gap in zip(later, differences, strict=True)
        ],
    )


def _validation(run: RunContents, name: str, like: Target) -> _Validation:
    frame = (
        _frame(run, name).with_columns(pl.col("row", "fold").cast(pl.Int64)).sort("row", "fold", maintain_order=True)
    )
    settings, splits = run.supervised.settings, [each.result.split for each in models_of(run.supervised).values()]
    if settings.get("weight") and "weight" not in frame.columns:
        raise InputError(f"{name} was saved without its rows' weights. Train it again to compare it.")

    def numbers(column: str) -> Array:
        cells = frame[column] if column in frame.columns else pl.zeros(len(frame), eager=True)
        return cells.cast(pl.Float64).fill_null(0).to_numpy()

    def codes(column: str) -> Array:
        known = pl.Series(like.classes).cast(pl.String)
        return frame[column].cast(pl.String).replace_strict(known, range(len(known))).to_numpy().astype(np.intp)

    values, rows, fold = codes if like.classes else numbers, frame["row"].to_numpy(), frame["fold"].to_numpy() - 1
    target = replace(like, values=values("actual"), weights=numbers("weight") if "weight" in frame.columns else None)
    if "naive_mae" in frame.columns:
        target = replace(target, naive_errors=np.column_stack([numbers("naive_mae"), numbers("naive_rmse")]))
    probabilities = (
        np.column_stack([numbers(f"probability_{label}") for label in like.classes]) if like.classes else None
    )
    held_out = HeldOut(np.unique(rows, return_inverse=True)[1], fold, target, values("prediction"), probabilities)

    def by_row(column: str, needed: bool) -> Array | None:
        """The column's value for each distinct row. A run of 0.1.0 lacks it, and its folds stand in."""
        if column not in frame.columns and not needed:
            return None
        return (numbers(column) if column in frame.columns else fold)[np.unique(rows, return_index=True)[1]]

    group, time, horizon = (
        next(filter(None, each), None) for each in zip(*((s.group, s.time, s.horizon) for s in splits), strict=True)
    )
    dependence = Dependence(
        by_row("group_code", bool(group)), by_row("time_rank", bool(time)), group, time, horizon=bool(horizon)
    )
    return _Validation(name, held_out, dependence, (group, time, horizon), rows)


def _frame(run: RunContents, name: str) -> pl.DataFrame:
    if run.validation is not None:
        return run.validation
    if run.folder is None or not (run.folder / VALIDATION).is_file():
        raise InputError(f"{name} has no {VALIDATION}. Give run folders, not model files.")
    return read_cells(run.folder / VALIDATION, ReadOptions(header=True)).frame


def _differences(first: _Validation, later: _Validation, metrics: list[Metric]) -> Scores:
    _require_same_rows(first, later)
    # Each run keeps its own folds, since ROC AUC compares rows only within one.
    sampling = Sampling.of(first.held_out, first.dependence)
    measured = (
        (each, each.measure(later.held_out, sampling), each.measure(first.held_out, sampling)) for each in metrics
    )
    target = first.held_out.target
    return {
        each.name: each.advantage(ours, theirs, sampling, target) for each, ours, theirs in measured if ours and theirs
    }


def _require_same_rows(first: _Validation, later: _Validation) -> None:
    both = f"{later.name} and {first.name}"
    if first.split_by != later.split_by:
        raise InputError(
            f"{both} were split for different questions. Train both with the same --group, --time and --horizon."
        )
    ours, theirs = first.held_out.target, later.held_out.target
    if not np.array_equal(first.row_numbers, later.row_numbers) or not np.allclose(
        ours.values, theirs.values, rtol=1e-12, atol=0
    ):
        raise InputError(
            f"{both} were not scored on the same rows. Train both on the same table, in the same order, with the same "
            "--where, --test, --folds, --ratios, --repeats and --seed."
        )
    if not np.allclose(row_weights(ours), row_weights(theirs), rtol=1e-12, atol=0):
        raise InputError(f"{both} weigh their rows differently. Train both with the same --weight.")


def _verdict(first: str, later: str, metric: Metric, gap: Interval | None) -> str:
    if gap is None:
        return f"The {metric.label} is undefined on these rows, so {later} cannot be compared with {first} by it."
    if gap.low > 0:
        return f"{later} is better than {first}: its {metric.label} is better by {with_interval(gap)}."
    if gap.high < 0:
        loss = Interval(-gap.value, -gap.high, -gap.low)
        return f"{later} is worse than {first}: its {metric.label} is worse by {with_interval(loss)}."
    return (
        f"{later} cannot be told from {first}: its {metric.label} may be anything from {figure(-gap.low)} worse to "
        f"{figure(gap.high)} better."
    )
