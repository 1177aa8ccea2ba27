"""Scores that stand beside the headline: for known subjects, for new ones, and without a suspicious column."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from foldwise.dependence.keys import Key
from foldwise.ensemble.training_data import TrainingData
from foldwise.errors import InputError, some
from foldwise.findings import Finding
from foldwise.metrics.intervals import estimate
from foldwise.options import SplitOptions
from foldwise.recipe.features import Features
from foldwise.resources import LimitTooLow, TimeTooShort
from foldwise.results import Interval, SideScore
from foldwise.search.context import SearchContext
from foldwise.search.inner import Objective
from foldwise.search.sizing import search_within_limits
from foldwise.search.space import SearchSpace
from foldwise.splits.design import make_layout
from foldwise.splits.layout import UNNAMED, Dependence, Layout, unit_name
from foldwise.training.task import LearningTask

_SHARE = 0.15  # of the time left, for each side score


@dataclass(frozen=True)
class AlternativeValidation:
    """Other inputs or other splits than the headline's, for a score to stand beside it."""

    name: str
    code: str  # of the finding that the score belongs with
    inputs: list[str]
    layout: Layout
    condition: str | None = None  # when it is the true one, where the data cannot settle that


def alternatives(task: LearningTask) -> list[AlternativeValidation]:
    return list(_alternatives(task)) if task.forecast is None else []


def _alternatives(task: LearningTask) -> Iterator[AlternativeValidation]:
    dependence = task.layout.dependence
    group, name = dependence.group, task.recurring
    if group:
        known = f"a known {unit_name(group)}" if group in UNNAMED else f"known values of {group!r}"
        condition = f"if new rows come from {known} (train with --group none)" if task.doubt == "groups" else None
        yield from _resplit(task, f"for {known}", "groups", replace(dependence, groups=None, group=None), condition)
    if task.doubt == "time_order":
        unordered = replace(dependence, times=None, time=None)
        condition = "if new rows will fall among the known ones and not after them (train with --time none)"
        yield from _resplit(task, "with the rows shuffled", "time_order", unordered, condition)
    if name:
        new = replace(dependence, groups=Key.of(task.table, name).codes, group=name)
        yield from _resplit(task, f"for new values of {name!r}", "groups", new)
    if task.suspicious and (rest := [name for name in task.inputs if name not in task.suspicious]):
        names, verb = some(task.suspicious), "is" if len(task.suspicious) == 1 else "are"
        condition = f"if {names} {verb} not known in time (train with --drop)"
        yield AlternativeValidation(f"without {names}", "suspicious", rest, task.layout, condition)


def _resplit(
    task: LearningTask, name: str, code: str, dependence: Dependence, condition: str | None = None
) -> Iterator[AlternativeValidation]:
    given = task.options
    options = SplitOptions(gap=None if dependence.times is None else given.gap, ratios=given.ratios, seed=given.seed)
    sealed = task.layout.sealed if len(task.layout.sealed) else None
    try:
        layout = make_layout(task.target, dependence, options, sealed)
    except InputError:  # too few such subjects to split by
        return
    yield AlternativeValidation(name, code, task.inputs, layout, condition)


def side_scores(
    task: LearningTask, training_data: TrainingData, space: SearchSpace, objective: Objective, context: SearchContext
) -> tuple[list[tuple[AlternativeValidation, SideScore]], list[Finding]]:
    """The score of each alternative that has one, and a finding for each that the limits left no room for."""
    scores, findings = [], []
    for alternative in alternatives(task):
        try:
            if score := _side_score(alternative, task, training_data, space, objective, context.aside(_SHARE)):
                scores.append((alternative, score))
        except LimitTooLow as refusal:
            limit = "time" if isinstance(refusal, TimeTooShort) else "memory"
            message = f"The {limit} limit left no room for the {task.metric.label} {alternative.name}."
            findings.append(Finding(f"{limit}_limit", "warning" if alternative.condition else "info", message))
    return scores, findings


def _side_score(
    alternative: AlternativeValidation,
    task: LearningTask,
    training_data: TrainingData,
    space: SearchSpace,
    objective: Objective,
    context: SearchContext,
) -> SideScore | None:
    """The alternative's score, None if undefined. It has a quick nested search of its own."""
    dependence = alternative.layout.dependence
    features = (
        training_data.features
        if alternative.inputs == task.inputs
        else Features.from_table(task.table, alternative.inputs)
    )
    asked = replace(
        training_data, features=features, dependence=dependence, label=f"{training_data.label} {alternative.name}"
    )
    quick = replace(task.options, effort="quick")
    held_out = search_within_limits(
        asked, alternative.layout, space, quick, objective, context
    ).searched.outcome.held_out
    found = estimate(held_out, dependence, [task.metric]).get(task.metric.name)
    return SideScore(found.value, found.low, found.high, alternative.name) if found else None


def in_doubt(alternative: AlternativeValidation, score: SideScore, estimate: Interval | None) -> SideScore:
    """The score, with its condition if the headline must give it too: it may be the true one, and differs."""
    differs = estimate is not None and not estimate.low <= score.value <= estimate.high
    return replace(score, condition=alternative.condition if differs else None)


def side_finding(alternative: AlternativeValidation, score: SideScore, task: LearningTask) -> Finding:
    return Finding(alternative.code, "info", f"The {task.metric.label} {score.name} is {score.value:.3g}.")
