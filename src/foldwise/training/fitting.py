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
from foldwise.assess.usefulness import check_goal
from foldwise.assess.verdict import assess
from foldwise.assess.wording import with_doubts
from foldwise.ensemble.training_data import PREPARATION_AXES, Candidate, TrainingData
from foldwise.errors import InputError
from foldwise.families.classical import FAMILY as CLASSICAL
from foldwise.families.classical import METHODS
from foldwise.metrics.cutoff import cutoff_of
from foldwise.options import PrepareOptions
from foldwise.recipe.features import Features
from foldwise.recipe.novelty import describe_inputs
from foldwise.search.context import SearchContext
from foldwise.search.inner import Objective
from foldwise.search.nested import FittedSearch
from foldwise.search.sizing import search_within_limits
from foldwise.search.space import SearchSpace
from foldwise.serve.explain import MOST_COLUMNS, typical_values
from foldwise.serve.model import Model, TrainingSummary
from foldwise.threads import single_threaded_libraries
from foldwise.training.contents import RunContents
from foldwise.training.enforcement import enforcing_limits
from foldwise.training.interpretation import interpret
from foldwise.training.provenance import Provenance, saved_settings
from foldwise.training.records import result_of, trials_of, validation_of
from foldwise.training.side_scores import in_doubt, side_finding, side_scores
from foldwise.training.task import LearningTask

_FORECASTERS = ("linear", "boost")
_ANNOUNCED = ("groups", "time_order", "leak", "duplicates", "plan")
_SEARCH_SHARE = 0.95  # of the time left; the rest is for the charts' refits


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
    """The tuned model with its assessment. `label` names the subset of `--by`, and `winners` are tried first."""
    start = time.perf_counter()
    for finding in task.findings:
        if finding.code in _ANNOUNCED and finding.level != "passed" and not label:
            context.progress.notify(finding.message)
    options, layout, space = task.options, task.layout, _space_for(task, space)
    # All that needs no model comes first, so that the search knows what time and memory are really left.
    with enforcing_limits(context.limits, "preparing this table"):
        features = Features.from_table(task.table, task.inputs)
        summary = _training_summary(task, features)
    prepare = PrepareOptions(**{axis: getattr(options, axis) for axis in PREPARATION_AXES})
    whole = TrainingData(
        features, task.target, layout.dependence, space.families, prepare, options.seed, context.memory, label=label
    )
    # Among many classes no threshold can make up for imbalance, so weights must.
    equal_classes = task.target.n_classes > 2 and task.metric.balances_classes
    space = replace(space, balanced=equal_classes)
    cutoff = cutoff_of(options.threshold, options.miss_cost, task.target)
    objective = Objective(task.metric, options.blend, options.one_se, cutoff=cutoff)
    with single_threaded_libraries():
        sides, unanswered = side_scores(task, whole, space, objective, context)
        sized = search_within_limits(whole, layout, space, options, objective, context.within(_SEARCH_SHARE), winners)
        task, searched = replace(task, layout=sized.layout), sized.searched
        outcome = searched.outcome
        context.limits.make_room(2 * sized.closing_bytes)
        assessment, checks = assess(outcome, task.table, task.target, task.inputs, task.baselines, task.known_share)
        with np.errstate(all="ignore"):  # numbers near the ends of the range overflow, and get no interval
            interpretation = interpret(task, searched, features, context)
        deadline = (
            None if context.deadline is None else time.monotonic() + context.seconds_left() - sized.writing_seconds
        )
        roomy = context.limits.free_memory() > context.memory / 2
        workers = min(context.executor.workers, provenance.cores) if roomy else 1
        chart_data = gather_chart_data(
            outcome, task.table, features, task.target, workers=workers, deadline=deadline, baselines=task.baselines
        )
    beside = [side_finding(alternative, score, task) for alternative, score in sides]
    checks += check_goal(cutoff, assessment.estimate)
    findings = [*task.findings, *beside, *unanswered, *searched.findings, *sized.findings, *checks]
    scores = [in_doubt(alternative, score, assessment.estimate.get(task.metric.name)) for alternative, score in sides]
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
        training=summary,
        metric=task.metric,
        result=result_of(task, searched, assessment, interpretation, findings, scores, provenance, seconds),
    )
    if task.forecast:
        from foldwise.training.forecast_scores import with_forecast_scores

        model, chart_data = with_forecast_scores(model, chart_data, task, outcome)
    contents = RunContents(model, chart_data, validation_of(task, outcome), trials_of(outcome))
    sized.data.forget_prepared()
    context.limits.make_room(2 * sized.closing_bytes)
    return Trained(model, contents, task, sized.data, searched)


def _space_for(task: LearningTask, space: SearchSpace) -> SearchSpace:
    """A forecast of a quantity always has the classical methods to beat, and by default few other families."""
    if not task.forecast or task.target.classes:
        if CLASSICAL.name in space.families:
            raise InputError("The classical methods forecast a quantity, so they need one, and --horizon.")
        return space
    every = space.named or task.options.effort == "thorough"
    tried = {name: each for name, each in space.families.items() if every or name in _FORECASTERS or space.axes[name]}
    # As a grid of its own, so that every method is tried.
    methods = space.axes.get(CLASSICAL.name) or {"method": list(reversed(METHODS))}
    return replace(space, families={CLASSICAL.name: CLASSICAL} | tried, axes=space.axes | {CLASSICAL.name: methods})


def _training_summary(task: LearningTask, features: Features) -> TrainingSummary:
    rows, source = task.layout.development, task.source
    everything = len(rows) == len(task.table)
    trained = task.table if everything else task.table.take(rows)
    sealed = task.table.row_numbers[task.layout.sealed]
    seen = source.take(np.flatnonzero(~np.isin(source.row_numbers, sealed))) if len(sealed) else source
    if len(sealed) and task.forecast and task.forecast.sum_by:  # a total has the number of one transaction only
        first = task.forecast.step_clock.read(task.table.take(task.layout.sealed)).min()
        seen = source.take(np.flatnonzero(task.forecast.clock.read(source) < first))
    hashed = list(dict.fromkeys([*(task.forecast.columns if task.forecast else task.inputs), task.target.name]))
    explaining = (
        by_relation(task.table, task.target, rows, task.inputs) if len(task.inputs) > MOST_COLUMNS else task.inputs
    )
    watched_inputs = task.forecast.other_inputs if task.forecast else task.inputs
    return TrainingSummary(
        novelty=describe_inputs((features if everything else features.take(rows)).only(watched_inputs)),
        summary=summarise(trained, watched_inputs),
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
