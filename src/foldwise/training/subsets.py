"""`--by`: the whole pipeline for each value of a column, in one pool of work."""

import threading
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import polars as pl

from foldwise.api.run import Run
from foldwise.arrays import Rows
from foldwise.assess.wording import figure
from foldwise.errors import InputError
from foldwise.findings import Finding
from foldwise.limits import MAX_SUBSETS
from foldwise.metrics.scores import METRICS, choose_metric
from foldwise.search.context import SearchContext
from foldwise.search.outcome import Candidate
from foldwise.search.space import SearchSpace
from foldwise.serve.model import Model
from foldwise.serve.subsets import SubsetModels, subsets_of
from foldwise.store.run_folder import subset_folder
from foldwise.tables.changes import counted
from foldwise.tables.table import Table
from foldwise.training.fitting import Trained, fit_task
from foldwise.training.provenance import Provenance, saved_settings
from foldwise.training.records import about, listed
from foldwise.training.task import build_task, target_of, with_known_labels
from foldwise.training.test_rows import TableWithTest

FEWEST_ROWS = 20
_AT_ONCE = 2  # enough that one subset's fits fill the gaps in another's
_WRITING_SECONDS = 0.1  # for a subset's report and files


def fit_subsets(
    joined: TableWithTest,
    space: SearchSpace,
    context: SearchContext,
    provenance: Provenance,
    winners: Mapping[str, Sequence[Candidate]],
) -> tuple[Run, dict[str, Trained]]:
    start, options = time.perf_counter(), provenance.options
    table, first_sealed = joined.table, joined.first_sealed
    by = table.require(options.by or "")
    subsets = _subsets(table, by, provenance.target)
    # Settled on the whole table, so that the subsets can be compared.
    known, _ = with_known_labels(table, provenance.target, options, first_sealed)
    target = target_of(known, provenance.target, options, first_sealed)
    common: Any = about(target, provenance)
    options = replace(
        options, task=common["task"], positive=common["positive"], metric=choose_metric(options.metric, target)
    )
    context = context.within(1.0, spare=_WRITING_SECONDS * len(subsets))
    waiting, lock = set(subsets), threading.Lock()

    def fit_one(value: str) -> Trained | str:
        rows = subsets[value]
        with lock:
            turns = min(1.0, _AT_ONCE / len(waiting))
            waiting.remove(value)
        if len(rows) < FEWEST_ROWS:
            return f"It has {counted(len(rows), 'row')}, and a model needs at least {FEWEST_ROWS}."
        own = replace(context.within(turns), share=1 / min(_AT_ONCE, len(subsets)), memory=context.memory // _AT_ONCE)
        try:
            task = build_task(replace(table.take(rows), rows_read=len(rows)), provenance.target, options, first_sealed)
            joined.require_in_test(task.needs)
            return fit_task(task, space, own, provenance, f"{by}={value}", winners.get(value, ()))
        except InputError as error:
            return str(error)

    pool = ThreadPoolExecutor(_AT_ONCE)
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
    result = common | _comparison(table, by, subsets, outcomes, options.metric or "")
    result |= {"reproduce": provenance.to_json(), "seconds": round(time.perf_counter() - start, 3)}
    runs = {value: each.run for value, each in trained.items()}
    models = {value: run.model for value, run in runs.items() if isinstance(run.model, Model)}
    subset_models = SubsetModels(by, models, table.columns, result, saved_settings(provenance.options))
    validation, trials = (_stacked(runs, name) for name in ("validation", "trials"))
    return Run(subset_models, {}, validation.sort("row", "fold"), trials, table, runs), trained


def _subsets(table: Table, by: str, target: str) -> dict[str, Rows]:
    if by == target:
        raise InputError(f"{by!r} is the target, so it cannot also be --by.")
    if (count := table.values[by].n_unique()) > MAX_SUBSETS:
        raise InputError(
            f"{by!r} has {count:,} values, and --by takes at most {MAX_SUBSETS}. Choose a category column."
        )
    return subsets_of(table, by)


def _stacked(runs: dict[str, Run], name: str) -> pl.DataFrame:
    frames = [getattr(run, name).with_columns(subset=pl.lit(value)) for value, run in runs.items()]
    return pl.concat(frames, how="diagonal_relaxed")


def _comparison(
    table: Table, by: str, subsets: dict[str, Rows], outcomes: dict[str, Trained | str], metric: str
) -> dict[str, Any]:
    entries, findings, scores, used = [], list(table.findings), {}, 0
    for position, (value, outcome) in enumerate(outcomes.items(), 1):
        entry: dict[str, Any] = {"value": value, "rows": len(subsets[value])}
        if isinstance(outcome, str):
            entries.append(entry | {"skipped": outcome})
            findings.append(Finding("subset_skipped", "warning", f"{by} = {value!r} has no model. {outcome}", (by,)))
            continue
        result = outcome.run.result
        used += result["rows"]["used"]
        entry["folder"] = subset_folder(position, value)
        entries.append(entry | {key: result[key] for key in ("estimate", "baseline", "test", "model")})
        if metric in result["estimate"]:
            scores[value] = result["estimate"][metric]["value"]
        findings += [
            Finding(each["code"], "warning", f"{by} = {value!r}: {each['message']}", tuple(each["columns"]))
            for each in result["findings"]
            if each["level"] == "warning" and each["code"] != "cleaned"
        ]
    count = sum("folder" in entry for entry in entries)
    which = "each value" if count == len(entries) else f"{count:,} of the {len(entries):,} values"
    headline = f"There is a model for {which} of {by!r}."
    if len(scores) > 1:
        low, high = min(scores, key=scores.__getitem__), max(scores, key=scores.__getitem__)
        span = f"{figure(scores[low])} ({low}) to {figure(scores[high])} ({high})"
        headline += f" The {METRICS[metric].label} runs from {span}."
    return {
        "rows": {"read": table.rows_read, "used": used},
        "metric": metric,
        "by": by,
        "headline": headline,
        "subsets": entries,
        **listed(findings),
    }
