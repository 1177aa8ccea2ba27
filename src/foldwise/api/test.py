"""`foldwise.test`."""

from typing import Any

import numpy as np

from foldwise.api.run import as_run
from foldwise.assess.drift import drifted
from foldwise.assess.verdict import class_results
from foldwise.assess.wording import figure
from foldwise.errors import InputError, some
from foldwise.findings import Finding
from foldwise.keywords import build
from foldwise.lifecycle.test_reuse import count_test, worn
from foldwise.metrics.scores import METRICS
from foldwise.options import ReadOptions
from foldwise.serve.model import Model
from foldwise.serve.scoring import LabelledPredictions, repeats_are_natural, scored, seen_before
from foldwise.serve.subsets import parts_of
from foldwise.tables.table import Table
from foldwise.training.provenance import fingerprint
from foldwise.training.records import FORMAT, listed
from foldwise.training.test_rows import cells_like, typed_like


def test(run: Any, data: Any, **options: Any) -> dict[str, Any]:
    """Score a model on new labelled rows, beside what its validation promised. `run` is a Run, folder or model file."""
    opened = as_run(run)
    model = opened.supervised()
    cells = cells_like(data, build(ReadOptions, options), model.columns)
    table = typed_like(cells, model.columns, model.target, model.needs)
    if not len(table):
        raise InputError(f"No row has a value in {model.target!r}, so there is nothing to score. Use `predict`.")
    findings = list(table.findings)
    if opened.folder is not None and (times := count_test(fingerprint(table), opened.folder)) > 1:
        findings.append(worn(times))
    result = {"format": FORMAT, "target": model.target, "metric": model.result["metric"]}
    if isinstance(model, Model):
        return result | _tested(model, table, findings)
    subsets = [{"value": value, **_subset_tested(own, part)} for value, own, part in parts_of(model, table)]
    inside = [each["inside_interval"] for each in subsets if each.get("inside_interval") is not None]
    label = METRICS[result["metric"]].label
    return result | {
        "rows": {"read": table.rows_read, "used": sum(each["rows"]["used"] for each in subsets if "rows" in each)},
        "by": model.by,
        "subsets": subsets,
        "inside_interval": all(inside) if inside else None,
        "verdict": f"The {label} is inside the promised interval for {sum(inside)} of {len(subsets)} subsets.",
        **listed(findings),
    }


test.__test__ = False  # type: ignore[attr-defined]  # so that pytest leaves it alone in users' test files


def _subset_tested(model: Model | None, table: Table) -> dict[str, Any]:
    try:
        return _tested(model, table, []) if model else {"skipped": "No model was trained for it."}
    except InputError as error:
        return {"skipped": str(error)}


def _tested(model: Model, table: Table, findings: list[Finding]) -> dict[str, Any]:
    seen = seen_before(model, table)
    fresh = None if repeats_are_natural(model) else scored(model, table, ~seen)
    found = fresh or scored(model, table, np.ones(len(table), bool))
    if found is None:
        raise InputError("These rows are too few to forecast any of them. Include the rows that came before.")
    scores = found.scores()
    metric = model.result["metric"]
    promised, got = model.result["estimate"].get(metric), scores.get(metric)
    findings = [*findings, *_about_rows(model, table, found, int(seen.sum()), fresh is not None)]
    findings += drifted(model.memory.summary, found.table)
    return {
        "rows": {"read": table.rows_read, "used": len(found.table), "seen_in_training": int(seen.sum())},
        "test": scores,
        "estimate": model.result["estimate"],
        "inside_interval": promised["low"] <= got["value"] <= promised["high"] if promised and got else None,
        "verdict": _verdict(metric, promised, got),
        **class_results(found.held_out),
        **listed(findings),
    }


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


def _verdict(metric: str, promised: dict[str, float] | None, got: dict[str, float] | None) -> str:
    label = METRICS[metric].label
    if not promised or not got:
        return f"The {label} is undefined on these rows, so it cannot be compared with the promise."
    stated = f"The {label} is {figure(got['value'])}"
    interval = f"the promised interval of {figure(promised['low'])} to {figure(promised['high'])}"
    if promised["low"] <= got["value"] <= promised["high"]:
        return f"{stated}, inside {interval}."
    if (got["value"] > promised["high"]) == METRICS[metric].higher_is_better:
        return f"{stated}, outside and better than {interval}."
    if got["low"] <= promised["high"] and promised["low"] <= got["high"]:
        return f"{stated}, outside and worse than {interval}, though with this few rows that can be chance."
    return f"{stated}, outside and clearly worse than {interval}. Look at the drifted columns, and retrain."
