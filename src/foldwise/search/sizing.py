"""Fitting a search to its time limit before it starts: the effort, and if need be fewer training rows."""

from dataclasses import replace

from foldwise.ensemble.training_data import TrainingData
from foldwise.families.base import Effort
from foldwise.options import SearchOptions
from foldwise.search.context import SearchContext
from foldwise.search.plan import CandidatePath, SearchPlan, make_plan
from foldwise.search.space import SearchSpace
from foldwise.splits.layout import Layout
from foldwise.splits.sets import distinct_training_sets

_EFFORTS: tuple[Effort, ...] = ("thorough", "normal", "quick")
_FEWEST_ROWS = 1000


def plan_within_limit(
    data: TrainingData, layout: Layout, space: SearchSpace, options: SearchOptions, context: SearchContext
) -> tuple[TrainingData, SearchPlan]:
    """The plan for the time that is left, and the data with any cap on training rows that it needs."""
    if context.deadline is None:
        return data, make_plan(data, layout, space, options, options.effort or "normal")
    budget = context.seconds_left() * context.cores
    for effort in [options.effort] if options.effort else _EFFORTS:
        plan = make_plan(data, layout, space, options, effort)
        if seconds_for(plan, _core(plan), layout, data) <= 0.3 * budget:
            break
    rows = len(layout.development)
    while rows >= 2 * _FEWEST_ROWS and seconds_for(plan, _core(plan), layout, data) > 0.6 * budget:
        rows = rows * 2 // 3
        data = replace(data, most_rows=rows)
        plan = make_plan(data, layout, space, options, effort)
    return data, plan


def _core(plan: SearchPlan) -> list[CandidatePath]:
    """What a run should not go without: the first path, and those that are guaranteed."""
    return list(dict.fromkeys([plan.paths[0], *plan.guaranteed_paths()]))


def seconds_for(plan: SearchPlan, paths: list[CandidatePath], layout: Layout, data: TrainingData) -> float:
    sets, _ = distinct_training_sets([*layout.outer, *(split for search in layout.inner for split in search)])
    sizes = [len(layout.development), *(len(split.train) for split in sets)]
    return sum(plan.seconds(path, data.rows_fitted(size)) for path in paths for size in sizes)
