"""Scoring a saved model on new labelled rows, beside what its validation promised."""

from typing import Any

import numpy as np

from foldwise.assess.drift import drifted
from foldwise.assess.evaluation import class_rates, confusion_matrix
from foldwise.assess.rowhash import repeats_are_natural
from foldwise.assess.wording import figure
from foldwise.errors import InputError, some
from foldwise.findings import Finding, noticed, passed
from foldwise.lifecycle.test_reuse import count_test, reuse_warning
from foldwise.metrics.base import Metric
from foldwise.metrics.registry import DescribedMetric, default_metric, description_of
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
from foldwise.serve.model import Model
from foldwise.serve.scoring import LabelledPredictions, scored, seen_before
from foldwise.serve.subsets import models_of, parts_of
from foldwise.tables.table import Table
from foldwise.training.contents import RunContents
from foldwise.training.provenance import fingerprint
from foldwise.training.test_rows import cells_like, typed_like


def evaluate_run(run: RunContents, data: Any, reading: ReadOptions) -> TestResult | SubsetsTestResult:
    model = run.supervised
    table = typed_like(cells_like(data, reading, model.columns), model.columns, model.target, model.needs)
    if not len(table):
        raise InputError(f"No row has a value in {model.target!r}, so there is nothing to score. Use `predict`.")
    findings = list(table.findings)
    if run.folder is not None and (times := count_test(fingerprint(table), run.folder)) > 1:
        findings.append(reuse_warning(times))
    metric, result = next(iter(models_of(model).values())).metric, model.result
    if isinstance(metric, DescribedMetric):
        saved, metric = metric, default_metric(len(model.classes))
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
        verdict=f"The {metric.label} is inside the promised interval for {sum(inside)} of {len(subsets)} subsets.",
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
    fresh = None if repeats_are_natural(model.training.hashes) else scored(model, table, ~seen)
    found = fresh or scored(model, table, np.ones(len(table), bool))
    if found is None:
        raise InputError("These rows are too few to forecast any of them. Include the rows that came before.")
    scores = found.scores(metric)
    promised, got = model.result.estimate.get(metric.name), scores.get(metric.name)
    findings = [*findings, *_about_rows(model, table, found, int(seen.sum()), fresh is not None)]
    findings += drifted(model.training.summary, found.table)
    return NewRowsScores(
        rows=RowCounts(table.rows_read, len(found.table), int(seen.sum())),
        test=scores,
        estimate=model.result.estimate,
        inside_interval=promised.low <= got.value <= promised.high if promised and got else None,
        verdict=_verdict(metric, promised, got),
        confusion=confusion_matrix(found.held_out),
        per_class=class_rates(found.held_out),
        findings=noticed(findings),
        passed=passed(findings),
    )


def _about_rows(model: Model, table: Table, found: LabelledPredictions, seen: int, left_out: bool) -> list[Finding]:
    findings = []
    if seen:
        effect = "They are left out of the score." if left_out else "The score includes them, so it may flatter."
        message = f"{seen:,} of these {len(table):,} rows are ones that the model was trained on. {effect}"
        findings.append(Finding("shared_rows", "info" if model.forecast and left_out else "warning", message))
    strange = np.flatnonzero(found.held_out.target.values == len(model.classes)) if model.classes else np.empty(0, int)
    if len(strange):
        rows = np.searchsorted(table.row_numbers, found.table.row_numbers[strange])
        labels = some(table.values[model.target].gather(rows).unique().sort())
        message = f"{len(rows):,} rows have labels that the model never saw ({labels}). They count as errors; retrain."
        findings.append(Finding("unseen_label", "warning", message, (model.target,)))
    return findings


def _verdict(metric: Metric, promised: Interval | None, got: Interval | None) -> str:
    label = metric.label
    if not promised or not got:
        return f"The {label} is undefined on these rows, so it cannot be compared with the promise."
    stated = f"The {label} is {figure(got.value)}"
    interval = f"the promised interval of {figure(promised.low)} to {figure(promised.high)}"
    if promised.low <= got.value <= promised.high:
        return f"{stated}, inside {interval}."
    if (got.value > promised.high) == metric.higher_is_better:
        return f"{stated}, outside and better than {interval}."
    if got.low <= promised.high and promised.low <= got.high:
        return f"{stated}, outside and worse than {interval}, though with this few rows that can be chance."
    return f"{stated}, outside and clearly worse than {interval}. Look at the drifted columns, and retrain."
