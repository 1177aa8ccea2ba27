"""Scoring a saved model on new labelled rows, beside what its validation promised."""

from math import hypot
from typing import Any

import numpy as np

from foldwise.arrays import Array
from foldwise.assess.drift import drifted
from foldwise.assess.evaluation import class_rates, confusion_matrix
from foldwise.assess.rowhash import repeats_are_natural, repeats_are_ordinary
from foldwise.assess.wording import between, figure
from foldwise.errors import InputError, some
from foldwise.findings import Finding, noticed, passed
from foldwise.lifecycle.monitoring import DriftResult, drift_of
from foldwise.lifecycle.test_reuse import count_test, reuse_warning
from foldwise.metrics.base import Metric
from foldwise.metrics.registry import default_metric, description_of, metric_of
from foldwise.options import ReadOptions
from foldwise.results import (
    Interval,
    NewRowsScores,
    RowCounts,
    SkippedSubset,
    SubsetsTestResult,
    TaskSummary,
    TestedSubset,
    TestResult,
)
from foldwise.serve.answers import forecasts
from foldwise.serve.model import Model
from foldwise.serve.scoring import LabelledPredictions, scored, seen_before, tuning_metric
from foldwise.serve.subsets import first_model, parts_of
from foldwise.tables.changes import counted
from foldwise.tables.table import Table
from foldwise.tables.texts import fold_name
from foldwise.training.contents import RunContents
from foldwise.training.provenance import fingerprint
from foldwise.training.test_rows import cells_like, typed_like

_NOTICEABLE = 0.01  # of the rows


def evaluate_run(run: RunContents, data: Any, reading: ReadOptions) -> TestResult | SubsetsTestResult | DriftResult:
    model = run.supervised
    cells = cells_like(data, reading, model.columns, optional=model.target)
    is_labelled = fold_name(model.target) in map(fold_name, cells.frame.columns) or forecasts(model)
    table = typed_like(cells, model.columns, model.target, model.needs) if is_labelled else None
    if not table:
        if forecasts(model):
            raise InputError(f"No row has a value in {model.target!r}, so there is nothing to score. Use `predict`.")
        return drift_of(model, cells)
    findings = list(table.findings)
    if run.folder is not None and (times := count_test(fingerprint(table), run.folder)) > 1:
        findings.append(reuse_warning(times))
    metric, result = tuning_metric(first_model(model)), model.result
    if metric is None:
        saved, metric = metric_of(result), default_metric(len(model.classes))
        message = (
            f"The model was tuned for {saved.label}, which a model file holds no code for; {metric.label} stands in."
        )
        findings.append(Finding("left_out", "info", message))
    about = TaskSummary(
        task=result.task,
        target=model.target,
        classes=result.classes,
        positive=result.positive,
        metric=metric.name,
        custom_metric=description_of(metric),
    )
    if isinstance(model, Model):
        return TestResult(**vars(about), **vars(_scores(model, metric, table, findings)))
    subsets = [_subset_scores(value, own, metric, part) for value, own, part in parts_of(model, table)]
    tested = [each for each in subsets if isinstance(each, TestedSubset)]
    inside = [each.inside_interval for each in tested if each.inside_interval is not None]
    return SubsetsTestResult(
        **vars(about),
        rows=RowCounts(table.rows_read, sum(each.rows.used for each in tested)),
        by=model.by,
        subsets=subsets,
        inside_interval=all(inside) if inside else None,
        verdict=_subsets_verdict(metric, inside, len(subsets)),
        findings=noticed(findings),
        passed=passed(findings),
    )


def _subset_scores(value: str, model: Model | None, metric: Metric, table: Table) -> TestedSubset | SkippedSubset:
    if model is None:
        return SkippedSubset(value, "No model was trained for it.")
    try:
        return TestedSubset(value=value, **vars(_scores(model, metric, table, [])))
    except InputError as error:
        return SkippedSubset(value, str(error))


def _scores(model: Model, metric: Metric, table: Table, findings: list[Finding]) -> NewRowsScores:
    seen = seen_before(model, table)
    found, repeats = _predictions(model, table, seen)
    scores = found.scores(metric)
    promised, got = model.result.estimate.get(metric.name), scores.get(metric.name)
    drift = drifted(model.training.summary, found.table)
    findings = [*findings, *repeats, *_unseen_labels(model, table, found), *drift]
    return NewRowsScores(
        rows=RowCounts(table.rows_read, found.rows, int(seen.sum())),
        test=scores,
        estimate=model.result.estimate,
        inside_interval=agrees(promised, got) if promised and got else None,
        verdict=_verdict(metric, promised, got, len(found.table), bool(noticed(drift))),
        confusion=confusion_matrix(found.held_out),
        per_class=class_rates(found.held_out),
        findings=noticed(findings),
        passed=passed(findings),
    )


def agrees(promised: Interval, got: Interval) -> bool:
    """Whether the two scores are no further apart than the uncertainty of both allows (Newcombe's square-and-add)."""
    lower, upper = sorted((promised, got), key=lambda each: each.value)
    return upper.value - lower.value <= hypot(lower.high - lower.value, upper.value - upper.low)


def _predictions(model: Model, table: Table, seen: Array) -> tuple[LabelledPredictions, list[Finding]]:
    """Predictions for the rows that count as new, and what there is to say of those `seen` in training."""
    hashes, repeats = model.training.hashes, int(seen.sum())
    ordinary = not model.forecast and repeats_are_ordinary(repeats, len(table), hashes)
    # Where training took its own repeats for copies, the promise is for rows that repeat none.
    copied = any(each.code == "duplicates" for each in model.result.findings)
    counts_all = not copied and (ordinary or repeats_are_natural(hashes))
    fresh = None if counts_all else scored(model, table, ~seen)
    found = fresh or scored(model, table, np.ones(len(table), bool))
    if found is None:
        raise InputError("These rows are too few to forecast any of them. Include the rows that came before.")
    if not repeats:
        return found, []
    some_rows = f"{repeats:,} of these {counted(len(table), 'row')}"
    if ordinary and counts_all:
        message = f"{some_rows} match a training row, no more often than training rows match each other, so all count."
        return found, [Finding("shared_rows", "passed", message)]
    effect = "They are left out of the score." if fresh else "The score includes them, so it may flatter."
    harmless = fresh and (ordinary or model.forecast or repeats < _NOTICEABLE * len(table))
    message = f"{some_rows} are the same as rows that the model was trained on. {effect}"
    return found, [Finding("shared_rows", "info" if harmless else "warning", message)]


def _unseen_labels(model: Model, table: Table, found: LabelledPredictions) -> list[Finding]:
    strange = np.flatnonzero(found.held_out.target.values == len(model.classes)) if model.classes else np.empty(0, int)
    if not len(strange):
        return []
    rows = np.searchsorted(table.row_numbers, found.table.row_numbers[strange])
    labels = some(table.values[model.target].gather(rows).unique().sort())
    message = f"{len(rows):,} rows have labels that the model never saw ({labels}). They count as errors; retrain."
    return [Finding("unseen_label", "warning", message, (model.target,))]


def _verdict(metric: Metric, promised: Interval | None, got: Interval | None, rows: int, drift: bool) -> str:
    if not got:
        return f"The {metric.label} is undefined on these rows, so it cannot be compared with the promise."
    stated = f"The {metric.label} is {figure(got.value)}"
    if not promised:
        return f"{stated}. Validation gave no estimate to compare it with."
    interval = f"the promised interval of {between(promised.low, promised.high)}"
    if promised.low <= got.value <= promised.high:
        return f"{stated}, inside {interval}."
    if agrees(promised, got):
        return f"{stated}, in line with {interval} once the scatter of {counted(rows, 'row')} is allowed for."
    if (got.value > promised.high) == metric.higher_is_better:
        return f"{stated}, clearly better than {interval}."
    remedy = "Look at the drifted columns, and retrain." if drift else "Check these rows' targets, and retrain."
    return f"{stated}, clearly worse than {interval}. {remedy}"


def _subsets_verdict(metric: Metric, inside: list[bool], subsets: int) -> str:
    others = f" {subsets - len(inside):,} more could not be compared." if len(inside) < subsets else ""
    share = f"{sum(inside):,} of {counted(len(inside), 'subset')}"
    return f"The {metric.label} is in line with the promised interval for {share}.{others}"
