"""What a finished search leaves on record: result.json, validation.csv and trials.csv."""

from typing import Any

import numpy as np
import polars as pl

from foldwise.arrays import Rows
from foldwise.ensemble.conformal import LEVEL
from foldwise.ensemble.ensemble import Ensemble
from foldwise.findings import Finding, noticed, passed
from foldwise.results import (
    Assessment,
    ColumnUse,
    Interpretation,
    IntervalCoverage,
    MemberSummary,
    ModelSummary,
    RowCounts,
    RunResult,
    SealedRows,
    SideScore,
    SplitSummary,
)
from foldwise.search.nested import FittedSearch
from foldwise.search.outcome import SearchOutcome
from foldwise.search.space import canonical
from foldwise.serve.model import label_columns
from foldwise.serve.subsets import subsets_of
from foldwise.training.interpretation import pairing_columns
from foldwise.training.provenance import Provenance, fingerprint
from foldwise.training.task import LearningTask


def result_of(
    task: LearningTask,
    searched: FittedSearch,
    assessment: Assessment,
    interpretation: Interpretation,
    findings: list[Finding],
    side_scores: list[SideScore],
    provenance: Provenance,
    seconds: float,
) -> RunResult:
    layout, coverage = task.layout, searched.coverage
    return RunResult(
        **vars(assessment),
        **vars(interpretation),
        source=provenance.source,
        rows=RowCounts(task.source.rows_read, _count(task, np.append(layout.development, layout.sealed))),
        columns={
            name: ColumnUse(column.kind, name not in task.unused, task.unused.get(name))
            for name, column in task.source.columns.items()
            if name != task.target.name
        },
        split=SplitSummary(
            kind=layout.kind,
            group=layout.dependence.group,
            time=layout.dependence.time,
            folds=len(layout.outer) // layout.repeats,
            inner_folds=len(layout.inner[-1]),
            repeats=layout.repeats,
            horizon=layout.dependence.horizon or None,
            first_step=layout.dependence.first_step,
            sealed=_sealed(task),
            scored_rows=_count(task, searched.outcome.held_out.rows),
        ),
        model=_model(searched.ensemble),
        threshold=searched.ensemble.postprocessor.threshold,
        prediction_interval=None if coverage is None else IntervalCoverage(LEVEL, coverage),
        side_scores=side_scores,
        subset=next(iter(subsets_of(task.source, task.source.require(task.options.by)))) if task.options.by else None,
        findings=noticed(findings),
        passed=passed(findings),
        reproduce=provenance.reproduction(),
        seconds=round(seconds, 3),
    )


def _count(task: LearningTask, rows: Rows) -> int:
    """How many distinct rows these are. A path forecasts each value from several origins."""
    return task.forecast.values_in(task.table.take(rows)) if task.forecast else int(np.count_nonzero(np.bincount(rows)))


def _sealed(task: LearningTask) -> SealedRows | None:
    if not len(task.layout.sealed):
        return None
    numbers = task.table.row_numbers[task.layout.sealed]
    rows = np.flatnonzero(np.isin(task.source.row_numbers, numbers))
    return SealedRows(_count(task, task.layout.sealed), fingerprint(task.source.take(rows)))


def _model(ensemble: Ensemble) -> ModelSummary:
    members = [
        MemberSummary(member.name, member.params, round(float(weight), 6))
        for member, weight in zip(ensemble.members, ensemble.postprocessor.weights, strict=True)
    ]
    if len(members) > 1:
        return ModelSummary("blend", {}, members)
    return ModelSummary(members[0].family, members[0].params, members)


def validation_of(task: LearningTask, outcome: SearchOutcome) -> pl.DataFrame:
    held, classes = outcome.held_out, task.target.classes
    columns: dict[str, Any] = {"row": task.table.row_numbers[held.rows], "fold": held.fold + 1}
    if held.probabilities is None:
        columns |= {"actual": held.target.values, "prediction": held.predicted}
    else:
        columns["actual"] = pl.Series(classes).gather(held.target.values)
        columns |= label_columns(classes, held.predicted, held.probabilities)
    if task.forecast:
        from foldwise.training.forecast_scores import validation_columns

        columns |= {name: each for name, each in validation_columns(task, outcome).items() if name not in columns}
    return pl.DataFrame(columns | pairing_columns(task, held.rows)).sort("row", "fold", maintain_order=True)


def trials_of(outcome: SearchOutcome) -> pl.DataFrame:
    """Every candidate's score on every split. `level` is the outer fold that the split chose for, or `final`."""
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
                metric=pl.repeat(outcome.metric.name, len(splits)),
                score="score",
                weight=pl.Series(weights[candidates]),
            )
        )
    return pl.concat(frames)
