"""Scores that stand beside the headline: for known subjects, for new ones, and without a suspicious column."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from foldwise.assess.intervals import estimate
from foldwise.dependence.detect import group_codes
from foldwise.ensemble.training_data import TrainingData
from foldwise.errors import InputError, some
from foldwise.findings import Finding
from foldwise.metrics.scores import METRICS
from foldwise.options import SplitOptions
from foldwise.recipe.features import Features
from foldwise.search.context import SearchContext
from foldwise.search.inner import Objective
from foldwise.search.nested import run_search
from foldwise.search.sizing import plan_within_limit
from foldwise.search.space import SearchSpace
from foldwise.splits.design import make_layout
from foldwise.splits.layout import Dependence, Layout
from foldwise.training.task import LearningTask


@dataclass(frozen=True)
class Question:
    name: str
    code: str  # of the finding that the score belongs with
    inputs: list[str]
    layout: Layout


def questions(task: LearningTask) -> list[Question]:
    return list(_questions(task)) if task.forecast is None else []


def _questions(task: LearningTask) -> Iterator[Question]:
    dependence = task.layout.dependence
    if dependence.group:
        known = replace(dependence, groups=None, group=None)
        yield from _resplit(task, f"for known values of {dependence.group!r}", task.inputs, known)
    if name := task.doubtful_group:
        new = replace(dependence, groups=group_codes(task.table, name), group=name)
        yield from _resplit(task, f"for new values of {name!r}", [each for each in task.inputs if each != name], new)
    if task.suspicious and (rest := [name for name in task.inputs if name not in task.suspicious]):
        yield Question(f"without {some(task.suspicious)}", "suspicious", rest, task.layout)


def _resplit(task: LearningTask, name: str, inputs: list[str], dependence: Dependence) -> Iterator[Question]:
    given = task.options
    options = SplitOptions(gap=given.gap, ratios=given.ratios, seed=given.seed)
    sealed = task.layout.sealed if len(task.layout.sealed) else None
    try:
        layout = make_layout(task.target, dependence, options, sealed)
    except InputError:  # too few such subjects to split by
        return
    if inputs:
        yield Question(name, "groups", inputs, layout)


def side_score(
    question: Question,
    task: LearningTask,
    training_data: TrainingData,
    space: SearchSpace,
    objective: Objective,
    context: SearchContext,
) -> dict[str, Any]:
    """A quick nested search of its own, so that it is as honest as the headline."""
    dependence = question.layout.dependence
    features = (
        training_data.features if question.inputs == task.inputs else Features.from_table(task.table, question.inputs)
    )
    asked = replace(
        training_data, features=features, dependence=dependence, label=f"{training_data.label} {question.name}"
    )
    asked, plan = plan_within_limit(asked, question.layout, space, replace(task.options, effort="quick"), context)
    held_out = run_search(asked, question.layout, plan, objective, context).outcome.held_out
    return {"name": question.name, **estimate(held_out, dependence, [objective.metric]).get(objective.metric, {})}


def with_scores(findings: list[Finding], scores: list[tuple[Question, dict[str, Any]]], metric: str) -> list[Finding]:
    """Each score is added to the last finding that raised its question."""
    findings = list(findings)
    for question, score in scores:
        raised = [at for at, each in enumerate(findings) if each.code == question.code and each.level != "passed"]
        if raised and "value" in score:
            finding = findings[raised[-1]]
            sentence = f"The {METRICS[metric].label} {question.name} is {score['value']:.3g}."
            findings[raised[-1]] = replace(finding, message=f"{finding.message} {sentence}")
    return findings
