"""`--by`: the whole pipeline for each value of a column, in one pool of work."""

import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import polars as pl

from foldwise.arrays import Rows
from foldwise.assess.evaluation import task_summary
from foldwise.assess.wording import figure
from foldwise.ensemble.training_data import Candidate
from foldwise.errors import InputError
from foldwise.findings import Finding, noticed, passed
from foldwise.limits import MAX_SUBSETS
from foldwise.metrics.base import Metric
from foldwise.options import TrainOptions
from foldwise.resources import LimitTooLow
from foldwise.results import RowCounts, SkippedSubset, SubsetsResult, TrainedSubset
from foldwise.search.context import SearchContext
from foldwise.search.space import SearchSpace
from foldwise.serve.subsets import SubsetModels, subsets_of
from foldwise.store.names import subset_folder
from foldwise.tables.changes import counted
from foldwise.tables.table import Table
from foldwise.training.contents import RunContents
from foldwise.training.enforcement import enforcing_limits
from foldwise.training.fitting import Trained, fit_task
from foldwise.training.provenance import Provenance, saved_settings
from foldwise.training.structure import without_interpolated
from foldwise.training.subset_budget import AT_ONCE, SubsetBudget
from foldwise.training.task import build_task, metric_for, structure_of, target_of, with_known_labels
from foldwise.training.test_rows import TableWithTest

FEWEST_ROWS = 20


def fit_subsets(
    joined: TableWithTest,
    space: SearchSpace,
    context: SearchContext,
    provenance: Provenance,
    winners: Mapping[str, Sequence[Candidate]],
) -> tuple[RunContents, dict[str, Trained]]:
    start, options = time.perf_counter(), provenance.options
    table, first_sealed = joined.table, joined.first_sealed
    by = table.require(options.by or "")
    if options.horizon is None:
        table = without_interpolated(table, provenance.target, options, first_sealed)
    subsets = _subsets(table, by, provenance.target)
    # Settled on the whole table, so that the subsets can be compared.
    known, _ = with_known_labels(table, provenance.target, options, first_sealed)
    target = target_of(known, provenance.target, options, first_sealed)
    metric = metric_for(known, target, options)
    common = task_summary(target, metric)
    options = replace(options, task=common.task, positive=common.positive, metric=metric)
    with enforcing_limits(context.limits, "examining this table"):
        structure = None if options.horizon else structure_of(known, target, options, first_sealed)
    shared = structure.findings if structure else []
    sizes = {value: len(rows) for value, rows in subsets.items() if len(rows) >= FEWEST_ROWS}
    turns = SubsetBudget(context, sizes, by)

    def fit_one(value: str) -> Trained | str:
        rows = subsets[value]
        if len(rows) < FEWEST_ROWS:
            return f"It has {counted(len(rows), 'row')}, and a model needs at least {FEWEST_ROWS}."
        try:
            with turns.take(value) as own:
                subset = replace(table.take(rows), rows_read=len(rows))
                if options.sum_by:
                    subset = _closed(table, subset, provenance.target, options)
                task = build_task(subset, provenance.target, options, first_sealed, structure)
                joined.require_in_test(task.needs)
                return fit_task(task, space, own, provenance, f"{by}={value}", winners.get(value, ()))
        except LimitTooLow:
            raise
        except InputError as error:
            return str(error)

    pool = ThreadPoolExecutor(AT_ONCE)
    try:
        outcomes = dict(zip(subsets, pool.map(fit_one, subsets), strict=True))
    except BaseException:
        context.executor.close()
        raise
    finally:
        pool.shutdown(cancel_futures=True)
    trained = {value: each for value, each in outcomes.items() if isinstance(each, Trained)}
    if not trained:
        value, reason = next(iter(outcomes.items()))
        raise InputError(f"No subset of {by!r} could be trained. For {value!r}: {reason}")
    entries = [_entry(at, value, len(subsets[value]), outcomes[value]) for at, value in enumerate(subsets, 1)]
    findings = [*table.findings, *shared]
    findings += [each for value in subsets for each in _warnings(by, value, outcomes[value], findings)]
    result = SubsetsResult(
        **vars(common),
        source=provenance.source,
        rows=RowCounts(table.rows_read, sum(each.model.result.rows.used for each in trained.values())),
        by=by,
        subsets=entries,
        headline=_headline(by, entries, metric, trained),
        findings=noticed(findings),
        passed=passed(findings),
        reproduce=provenance.reproduction(),
        seconds=round(time.perf_counter() - start, 3),
    )
    models = {value: each.model for value, each in trained.items()}
    whole = SubsetModels(by, target.classes, models, table.columns, result, saved_settings(provenance.options))
    parts = {value: each.contents for value, each in trained.items()}
    validation, trials = (_stacked(parts, name) for name in ("validation", "trials"))
    return RunContents(whole, {}, validation.sort("row", "fold"), trials, joined.table, parts), trained


def _closed(table: Table, subset: Table, target: str, options: TrainOptions) -> Table:
    from foldwise.forecast.columns import clock_and_series
    from foldwise.forecast.totals import closed_together

    return closed_together(table, [subset], clock_and_series(table, target, options)[0], target)[0]


def _subsets(table: Table, by: str, target: str) -> dict[str, Rows]:
    if by == target:
        raise InputError(f"{by!r} is the target, so it cannot also be --by.")
    if (count := table.values[by].n_unique()) > MAX_SUBSETS:
        raise InputError(
            f"{by!r} has {count:,} values, and --by takes at most {MAX_SUBSETS}. Choose a category column."
        )
    return subsets_of(table, by)


def _stacked(runs: dict[str, RunContents], name: str) -> pl.DataFrame:
    frames = [getattr(run, name).with_columns(subset=pl.lit(value)) for value, run in runs.items()]
    return pl.concat(frames, how="diagonal_relaxed")


def _entry(position: int, value: str, rows: int, outcome: Trained | str) -> TrainedSubset | SkippedSubset:
    if isinstance(outcome, str):
        return SkippedSubset(value, outcome, rows)
    own = outcome.model.result
    return TrainedSubset(value, rows, subset_folder(position, value), own.estimate, own.baseline, own.test, own.model)


def _warnings(by: str, value: str, outcome: Trained | str, said: list[Finding]) -> list[Finding]:
    if isinstance(outcome, str):
        return [Finding("subset_skipped", "warning", f"{by} = {value!r} has no model. {outcome}", (by,))]
    return [
        replace(each, message=f"{by} = {value!r}: {each.message}")
        for each in outcome.model.result.findings
        if each.level == "warning" and each.code != "cleaned" and each not in said
    ]


def _headline(by: str, entries: list[TrainedSubset | SkippedSubset], metric: Metric, runs: dict[str, Trained]) -> str:
    trained = [each for each in entries if isinstance(each, TrainedSubset)]
    scores = {each.value: each.estimate[metric.name].value for each in trained if metric.name in each.estimate}
    which = "each value" if len(trained) == len(entries) else f"{len(trained):,} of the {len(entries):,} values"
    headline = f"There is a model for {which} of {by!r}."
    if len(scores) < 2:
        return headline
    low, high = min(scores, key=scores.__getitem__), max(scores, key=scores.__getitem__)
    sentence = f"The {metric.label} runs from {figure(scores[low])} ({low}) to {figure(scores[high])} ({high})"
    sides = [side for run in runs.values() for side in run.model.result.side_scores]
    for name, condition in {side.name: side.condition for side in sides if side.condition}.items():
        values = [side.value for side in sides if side.name == name]
        sentence += f"; {condition}, from {figure(min(values))} to {figure(max(values))}"
    return f"{headline} {sentence}."
