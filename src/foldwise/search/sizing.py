"""Fitting a search to its time limit before it starts: the effort, and if need be fewer training rows."""

from dataclasses import replace

from foldwise.families.base import Effort
from foldwise.options import SearchOptions
from foldwise.search.grids import Request
from foldwise.search.plan import Path, Plan, make_plan
from foldwise.search.problem import Problem
from foldwise.search.session import Session
from foldwise.splits.layout import Layout
from foldwise.splits.sets import distinct_training_sets

_EFFORTS: tuple[Effort, ...] = ("thorough", "normal", "quick")
_FEWEST_ROWS = 1000


def sized(
    problem: Problem, layout: Layout, request: Request, options: SearchOptions, session: Session
) -> tuple[Problem, Plan]:
    if session.deadline is None:
        return problem, make_plan(problem, layout, request, options, options.effort or "normal")
    budget = session.seconds_left() * session.cores
    for effort in [options.effort] if options.effort else _EFFORTS:
        plan = make_plan(problem, layout, request, options, effort)
        if seconds_for(plan, _core(plan), layout, problem) <= 0.3 * budget:
            break
    rows = len(layout.development)
    while rows >= 2 * _FEWEST_ROWS and seconds_for(plan, _core(plan), layout, problem) > 0.6 * budget:
        rows = rows * 2 // 3
        problem = replace(problem, most_rows=rows)
        plan = make_plan(problem, layout, request, options, effort)
    return problem, plan


def _core(plan: Plan) -> list[Path]:
    """What a run should not go without: the first path, and the first boosted one."""
    boosted = [path for path in plan.paths if path.family == "boost"]
    return list(dict.fromkeys([plan.paths[0], *boosted[:1]]))


def seconds_for(plan: Plan, paths: list[Path], layout: Layout, problem: Problem) -> float:
    sets, _ = distinct_training_sets([*layout.outer, *(split for level in layout.inner for split in level)])
    sizes = [len(layout.development), *(len(split.train) for split in sets)]
    return sum(plan.seconds(path, problem.rows_fitted(size)) for path in paths for size in sizes)
