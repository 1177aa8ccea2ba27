"""Scores that stand beside the headline: for known subjects, for new ones, and without a suspicious column."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from foldwise.api.study import Study
from foldwise.assess.intervals import estimate
from foldwise.errors import InputError, some
from foldwise.findings import Finding
from foldwise.metrics.scores import METRICS
from foldwise.options import SplitOptions
from foldwise.recipe.features import Features
from foldwise.search.grids import Request
from foldwise.search.level import Goal
from foldwise.search.nested import run_search
from foldwise.search.problem import Problem
from foldwise.search.session import Session
from foldwise.search.sizing import sized
from foldwise.splits.design import make_layout
from foldwise.splits.layout import Dependence, Layout
from foldwise.structure.dependence import group_codes


@dataclass(frozen=True)
class Question:
    name: str
    code: str  # of the finding that the score belongs with
    inputs: list[str]
    layout: Layout


def questions(study: Study) -> list[Question]:
    return list(_questions(study)) if study.forecast is None else []


def _questions(study: Study) -> Iterator[Question]:
    dependence = study.layout.dependence
    if dependence.group:
        known = replace(dependence, groups=None, group=None)
        yield from _resplit(study, f"for known values of {dependence.group!r}", study.inputs, known)
    if name := study.doubtful_group:
        new = replace(dependence, groups=group_codes(study.table, name), group=name)
        yield from _resplit(study, f"for new values of {name!r}", [each for each in study.inputs if each != name], new)
    if study.suspicious and (rest := [name for name in study.inputs if name not in study.suspicious]):
        yield Question(f"without {some(study.suspicious)}", "suspicious", rest, study.layout)


def _resplit(study: Study, name: str, inputs: list[str], dependence: Dependence) -> Iterator[Question]:
    given = study.options
    options = SplitOptions(gap=given.gap, ratios=given.ratios, seed=given.seed)
    sealed = study.layout.sealed if len(study.layout.sealed) else None
    try:
        layout = make_layout(study.target, dependence, options, sealed)
    except InputError:  # too few such subjects to split by
        return
    if inputs:
        yield Question(name, "groups", inputs, layout)


def side_score(
    question: Question, study: Study, problem: Problem, request: Request, goal: Goal, session: Session
) -> dict[str, Any]:
    """A quick nested search of its own, so that it is as honest as the headline."""
    dependence = question.layout.dependence
    features = (
        problem.features if question.inputs == study.inputs else Features.from_table(study.table, question.inputs)
    )
    asked = replace(problem, features=features, dependence=dependence, label=f"{problem.label} {question.name}")
    asked, plan = sized(asked, question.layout, request, replace(study.options, effort="quick"), session)
    held_out = run_search(asked, question.layout, plan, goal, session).outcome.held_out
    return {"name": question.name, **estimate(held_out, dependence, [goal.metric]).get(goal.metric, {})}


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
