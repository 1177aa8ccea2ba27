"""The plain results of a run: result.json, validation.csv and trials.csv."""

import json
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from foldwise.ensemble.conformal import LEVEL
from foldwise.findings import Finding, ranked
from foldwise.search.nested import FittedSearch
from foldwise.search.outcome import SearchOutcome
from foldwise.search.space import canonical
from foldwise.serve.model import label_columns
from foldwise.target import Target
from foldwise.training.provenance import Provenance, fingerprint
from foldwise.training.task import LearningTask

FORMAT = 1


def result_of(
    task: LearningTask,
    searched: FittedSearch,
    assessment: dict[str, Any],
    findings: list[Finding],
    side_scores: list[dict[str, Any]],
    provenance: Provenance,
) -> dict[str, Any]:
    layout, coverage = task.layout, searched.coverage
    result = {
        **about(task.target, provenance),
        "rows": {"read": task.source.rows_read, "used": len(layout.development) + len(layout.sealed)},
        "columns": _columns(task),
        "split": {
            "kind": layout.kind,
            "group": layout.dependence.group,
            "time": layout.dependence.time,
            "folds": len(layout.outer) // layout.repeats,
            "inner_folds": len(layout.inner[-1]),
            "repeats": layout.repeats,
            "horizon": task.options.horizon,
            "sealed": _sealed(task),
        },
        "metric": task.metric,
        **assessment,
        "model": _model(searched.outcome),
        "threshold": searched.ensemble.postprocessor.threshold,
        "prediction_interval": None if coverage is None else {"level": LEVEL, "coverage": coverage},
        "side_scores": side_scores,
        **listed(findings),
        "reproduce": provenance.to_json(),
    }
    return dict(json.loads(json.dumps(result, default=lambda value: value.tolist()), parse_constant=lambda _: None))


def about(target: Target, provenance: Provenance) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "source": provenance.source,
        "task": target.task,
        "target": target.name,
        "classes": list(target.classes) or None,
        "positive": None if target.positive is None else target.classes[target.positive],
    }


def listed(findings: Iterable[Finding]) -> dict[str, list[dict[str, Any]]]:
    """Checks that passed stand apart, so that a code among `findings` always means that something was found."""
    ordered = [finding.to_json() for finding in ranked(dict.fromkeys(findings))]
    return {
        "findings": [finding for finding in ordered if finding["level"] != "passed"],
        "passed": [finding for finding in ordered if finding["level"] == "passed"],
    }


def _columns(task: LearningTask) -> dict[str, dict[str, Any]]:
    described: dict[str, dict[str, Any]] = {}
    for name, column in task.source.columns.items():
        if name != task.target.name:
            reason = {"reason": task.unused[name]} if name in task.unused else {}
            described[name] = {"kind": column.kind, "used": not reason, **reason}
    return described


def _sealed(task: LearningTask) -> dict[str, Any] | None:
    if not len(task.layout.sealed):
        return None
    numbers = task.table.row_numbers[task.layout.sealed]
    rows = np.flatnonzero(np.isin(task.source.row_numbers, numbers))
    return {"rows": len(numbers), "fingerprint": fingerprint(task.source.take(rows)), "times_tested": 1}


def _model(outcome: SearchOutcome) -> dict[str, Any]:
    members = [
        {"family": outcome.candidates[at].family, "params": outcome.candidates[at].params, "weight": round(weight, 6)}
        for at, weight in outcome.final.members.items()
    ]
    if len(members) > 1:
        return {"family": "blend", "params": {}, "members": members}
    return {"family": members[0]["family"], "params": members[0]["params"], "members": members}


def validation_of(task: LearningTask, outcome: SearchOutcome) -> pl.DataFrame:
    held, classes = outcome.held_out, task.target.classes
    columns: dict[str, Any] = {"row": task.table.row_numbers[held.rows], "fold": held.fold + 1}
    if held.probabilities is None:
        columns |= {"actual": held.target.values, "prediction": held.predicted}
    else:
        columns["actual"] = pl.Series(classes).gather(held.target.values)
        columns |= label_columns(classes, held.predicted, held.probabilities)
    return pl.DataFrame(columns).sort("row", "fold")


def trials_of(outcome: SearchOutcome) -> pl.DataFrame:
    """`level` is the outer fold that the split chose a model for, or `final`."""
    levels = {str(fold): choice for fold, choice in enumerate(outcome.outer, 1)} | {"final": outcome.final}
    families = pl.Series([candidate.family for candidate in outcome.candidates])
    params = pl.Series([canonical(candidate.params) for candidate in outcome.candidates])
    frames = []
    for level, choice in levels.items():
        candidates, splits = np.nonzero(~np.isnan(choice.scores))
        weights = np.zeros(len(families))
        weights[list(choice.members)] = list(choice.members.values())
        frames.append(
            pl.DataFrame({"split": splits + 1, "score": choice.scores[candidates, splits]}).select(
                level=pl.repeat(level, len(splits)),
                split="split",
                family=families.gather(candidates),
                params=params.gather(candidates),
                metric=pl.repeat(outcome.metric, len(splits)),
                score="score",
                weight=pl.Series(weights[candidates]),
            )
        )
    return pl.concat(frames)
