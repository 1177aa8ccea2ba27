"""The plain results of a run: result.json, validation.csv and trials.csv."""

import json
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from foldwise.api.provenance import Provenance, fingerprint
from foldwise.api.study import Study
from foldwise.findings import Finding, ranked
from foldwise.search.conformal import LEVEL
from foldwise.search.grids import canonical
from foldwise.search.nested import Searched
from foldwise.search.outcome import Outcome
from foldwise.serve.model import label_columns
from foldwise.target import Target

FORMAT = 1


def result_of(
    study: Study,
    searched: Searched,
    assessment: dict[str, Any],
    findings: list[Finding],
    side_scores: list[dict[str, Any]],
    provenance: Provenance,
) -> dict[str, Any]:
    layout, coverage = study.layout, searched.coverage
    result = {
        **about(study.target, provenance),
        "rows": {"read": study.source.rows_read, "used": len(layout.development) + len(layout.sealed)},
        "columns": _columns(study),
        "split": {
            "kind": layout.kind,
            "group": layout.dependence.group,
            "time": layout.dependence.time,
            "folds": len(layout.outer) // layout.repeats,
            "inner_folds": len(layout.inner[-1]),
            "repeats": layout.repeats,
            "horizon": study.options.horizon,
            "sealed": _sealed(study),
        },
        "metric": study.metric,
        **assessment,
        "model": _model(searched.outcome),
        "threshold": searched.ensemble.rule.threshold,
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


def _columns(study: Study) -> dict[str, dict[str, Any]]:
    described: dict[str, dict[str, Any]] = {}
    for name, column in study.source.columns.items():
        if name != study.target.name:
            reason = {"reason": study.unused[name]} if name in study.unused else {}
            described[name] = {"kind": column.kind, "used": not reason, **reason}
    return described


def _sealed(study: Study) -> dict[str, Any] | None:
    if not len(study.layout.sealed):
        return None
    numbers = study.table.row_numbers[study.layout.sealed]
    rows = np.flatnonzero(np.isin(study.source.row_numbers, numbers))
    return {"rows": len(numbers), "fingerprint": fingerprint(study.source.take(rows)), "times_tested": 1}


def _model(outcome: Outcome) -> dict[str, Any]:
    members = [
        {"family": outcome.candidates[at].family, "params": outcome.candidates[at].params, "weight": round(weight, 6)}
        for at, weight in outcome.final.members.items()
    ]
    if len(members) > 1:
        return {"family": "blend", "params": {}, "members": members}
    return {"family": members[0]["family"], "params": members[0]["params"], "members": members}


def validation_of(study: Study, outcome: Outcome) -> pl.DataFrame:
    held, classes = outcome.held_out, study.target.classes
    columns: dict[str, Any] = {"row": study.table.row_numbers[held.rows], "fold": held.fold + 1}
    if held.probabilities is None:
        columns |= {"actual": held.target.values, "prediction": held.predicted}
    else:
        columns["actual"] = pl.Series(classes).gather(held.target.values)
        columns |= label_columns(classes, held.predicted, held.probabilities)
    return pl.DataFrame(columns).sort("row", "fold")


def trials_of(outcome: Outcome) -> pl.DataFrame:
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
