"""Training on one task: search, assess, and gather what the run folder holds."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from foldwise.assess.chart_data.gather import gather_chart_data
from foldwise.assess.chart_data.importance import by_relation
from foldwise.assess.drift import summarise
from foldwise.assess.rowhash import row_hashes
from foldwise.assess.verdict import assess
from foldwise.assess.wording import with_doubts
from foldwise.ensemble.training_data import PREPARATION_AXES, Candidate, TrainingData
from foldwise.findings import Finding
from foldwise.options import PrepareOptions
from foldwise.recipe.features import Features
from foldwise.recipe.novelty import describe_inputs
from foldwise.search.context import SearchContext
from foldwise.search.inner import Objective
from foldwise.search.nested import FittedSearch, run_search
from foldwise.search.plan import with_head_start
from foldwise.search.sizing import plan_within_limit
from foldwise.search.space import SearchSpace
from foldwise.serve.explain import MOST_COLUMNS, typical_values
from foldwise.serve.model import Model, TrainingSummary
from foldwise.threads import single_threaded_libraries
from foldwise.training.contents import RunContents
from foldwise.training.provenance import Provenance, saved_settings
from foldwise.training.records import result_of, trials_of, validation_of
from foldwise.training.side_scores import in_doubt, questions, side_finding, side_score
from foldwise.training.task import LearningTask

_ANNOUNCED = ("groups", "time_order", "leak", "duplicates", "plan")
_SIDE_SHARE = 0.15  # of the time left, for each side score


@dataclass(frozen=True)
class Trained:
    """One trained model, with what promotion needs to judge it further."""

    model: Model
    contents: RunContents
    task: LearningTask
    training_data: TrainingData
    searched: FittedSearch


def fit_task(
    task: LearningTask,
    space: SearchSpace,
    context: SearchContext,
    provenance: Provenance,
    label: str = "",
    winners: Sequence[Candidate] = (),
) -> Trained:
    start = time.perf_counter()
    for finding in task.findings:
        if finding.code in _ANNOUNCED and finding.level != "passed" and not label:
            context.progress.notify(finding.message)
    options, layout = task.options, task.layout
    features = Features.from_table(task.table, task.inputs)
    prepare = PrepareOptions(**{axis: getattr(options, axis) for axis in PREPARATION_AXES})
    whole = TrainingData(
        features, task.target, layout.dependence, space.families, prepare, options.seed, context.memory, label=label
    )
    # Among many classes no threshold can make up for imbalance, so weights must.
    equal_classes = task.target.n_classes > 2 and task.metric.balances_classes
    space = replace(space, balanced=equal_classes)
    objective = Objective(task.metric, options.blend, options.one_se)
    # What follows the search grows with the table: assessing, hashing rows and writing files.
    closing = context.within(0.97, spare=0.2 + 6e-8 * len(task.table) * (len(task.inputs) + 40))
    with single_threaded_libraries():
        sides = [
            (question, score)
            for question in questions(task)
            if (score := side_score(question, task, whole, space, objective, closing.within(_SIDE_SHARE)))
        ]
        training_data, plan = plan_within_limit(whole, layout, space, options, closing)
        fixed = len(plan.paths) == 1 and len(plan.paths[0].candidates) == 1
        if context.deadline is not None:
            plan = with_head_start(plan, winners)
        searched = run_search(training_data, layout, plan, replace(objective, own_boundary=fixed), closing.within(0.96))
        outcome = searched.outcome
        assessment, checks = assess(outcome, task.table, task.target, task.inputs, task.baselines, task.known_share)
        deadline = None if closing.deadline is None else time.monotonic() + closing.seconds_left()
        workers = min(context.executor.workers, provenance.cores)
        chart_data = gather_chart_data(
            outcome, task.table, features, task.target, workers=workers, deadline=deadline, baselines=task.baselines
        )
    beside = [side_finding(question, score, task) for question, score in sides]
    findings = [*task.findings, *beside, *searched.findings, *_thinning(training_data), *checks]
    scores = [in_doubt(question, score, assessment.estimate.get(task.metric.name)) for question, score in sides]
    assessment = replace(assessment, headline=with_doubts(assessment.headline, task.metric.label, scores))
    seconds = time.perf_counter() - start
    model = Model(
        ensemble=searched.ensemble,
        target=task.target.name,
        classes=task.target.classes,
        positive=task.target.positive,
        columns=task.source.columns,
        inputs={name: task.table.columns[name].kind for name in task.inputs},
        settings=saved_settings(provenance.options),
        forecast=task.forecast,
        training=_training_summary(task, features),
        metric=task.metric,
        result=result_of(task, searched, assessment, findings, scores, provenance, seconds),
    )
    contents = RunContents(model, chart_data, validation_of(task, outcome), trials_of(outcome))
    return Trained(model, contents, task, training_data, searched)


def _thinning(training_data: TrainingData) -> list[Finding]:
    if training_data.most_rows is None:
        return []
    message = (
        f"To meet the time limit, each model was fitted on a random {training_data.most_rows:,} of its training rows."
    )
    return [Finding("time_limit", "warning", message)]


def _training_summary(task: LearningTask, features: Features) -> TrainingSummary:
    rows, source = task.layout.development, task.source
    everything = len(rows) == len(task.table)
    trained = task.table if everything else task.table.take(rows)
    sealed = task.table.row_numbers[task.layout.sealed]
    seen = source.take(np.flatnonzero(~np.isin(source.row_numbers, sealed))) if len(sealed) else source
    hashed = list(dict.fromkeys([*(task.forecast.columns if task.forecast else task.inputs), task.target.name]))
    explaining = (
        by_relation(task.table, task.target, rows, task.inputs) if len(task.inputs) > MOST_COLUMNS else task.inputs
    )
    return TrainingSummary(
        novelty=describe_inputs(features if everything else features.take(rows)),
        summary=summarise(trained, task.inputs),
        hashed=hashed,
        hashes=np.sort(row_hashes(seen, hashed)),
        typical=typical_values(trained, explaining),
        recent=_recent(task),
    )


def _recent(task: LearningTask) -> dict[str, Any] | None:
    if task.forecast is None:
        return None
    from foldwise.serve.recent import recent_rows

    return recent_rows(task.forecast, task.source)
