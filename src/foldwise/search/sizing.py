"""A search of the size that its limits allow: less effort, then one split in place of folds, then fewer rows."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

from foldwise.ensemble.training_data import Candidate, TrainingData
from foldwise.errors import InputError
from foldwise.families.base import Effort
from foldwise.findings import Finding
from foldwise.options import SplitOptions, TrainOptions
from foldwise.search.budget import START_SECONDS, Overrun
from foldwise.search.context import SearchContext
from foldwise.search.costs import Costs
from foldwise.search.inner import Objective
from foldwise.search.nested import FittedSearch, run_search
from foldwise.search.plan import CandidatePath, make_plan, shapes_of, with_head_start
from foldwise.search.space import SearchSpace
from foldwise.splits.design import ONE_SPLIT, SplitDesign, has_weight_throughout
from foldwise.splits.layout import Layout
from foldwise.splits.verify import verify_layout

_GREATER_EFFORTS: tuple[Effort, ...] = ("normal", "thorough")
_FEWEST_ROWS = 300  # to fit on, and 3 for each class
_FEW_ROWS = 1000  # below this, a small table gives up its folds before more of its rows
_PLENTY_OF_ROWS = 5000  # and 5 for each class or column: down to here, rows are given up for further families
_ROWS_FOR_ONE_SPLIT = 5000  # below this, its estimate is so rough that it is the last resort
_EFFORT_SHARE, _CORE_SHARE = 0.3, 0.6  # of the time left, for the essential paths
_QUICKEST = 0.3  # the least share of its guessed time that work has been seen to take
_AMPLE_BYTES = 2**30
_WORK = "even the smallest search of this table"


@dataclass(frozen=True)
class SizedSearch:
    """A finished search, with the data and splits that it was made on, and findings on what the limits took away."""

    data: TrainingData
    layout: Layout
    searched: FittedSearch
    findings: list[Finding]
    writing_seconds: float  # guesses: for the run's files,
    closing_bytes: int  # and for all that follows the search


@dataclass(frozen=True, eq=False)
class _Size:
    layout: Layout
    most_rows: int | None = None
    last_resort: bool = False


def search_within_limits(
    data: TrainingData,
    layout: Layout,
    space: SearchSpace,
    options: TrainOptions,
    objective: Objective,
    context: SearchContext,
    winners: Sequence[Candidate] = (),
) -> SizedSearch:
    """The largest search that fits the limits, or LimitTooLow. Under a time limit `winners` are tried early.

    A size is chosen from guesses. If its first model then overruns, a smaller one is chosen from what was measured.
    """
    is_tight = context.deadline is not None or context.limits.free_memory() < _AMPLE_BYTES
    if is_tight and any("numba" in family.libraries for family in space.families.values()):
        from foldwise.solvers.jit import load_compiler

        load_compiler()  # so that its time and memory are measured, and not taken for the first fit's
    sizer = _Sizer(replace(data, memory=_working_memory(context)), layout, space, options, context)
    while True:
        costs = sizer.choose()
        fixed = len(costs.plan.paths) == 1 and len(costs.plan.paths[0].candidates) == 1
        plan = costs.plan if context.deadline is None else with_head_start(costs.plan, winners)
        goal = replace(objective, own_boundary=fixed)
        try:
            searched = run_search(costs.data, costs.layout, plan, goal, context, sizer.can_shrink(costs))
        except Overrun as overrun:
            sizer.learn(costs, overrun.seconds)
        else:
            closing = costs.writing_seconds(), costs.closing_bytes(1)
            return SizedSearch(costs.data, costs.layout, searched, sizer.findings(costs), *closing)


def _working_memory(context: SearchContext) -> int:
    """What fits are sized for. It can change a model, so it follows the process's real size only in large steps."""
    free = max(context.limits.free_memory(context.memory / 2), 2**25)
    return context.memory if free >= 0.6 * context.memory else 2 ** int(math.log2(free))


class _Sizer:
    def __init__(
        self, data: TrainingData, layout: Layout, space: SearchSpace, options: TrainOptions, context: SearchContext
    ) -> None:
        self.data, self.layout, self.space, self.options, self.context = data, layout, space, options, context
        self.shapes = shapes_of(data, layout, space)
        self.sizes = [_Size(layout)]  # those still to choose from, largest first
        self.overran = 0.0  # the seconds by which the first path exceeded its guess, for each row fitted
        self.limit = "time"  # that last ruled out a size
        self._listed = False
        self._costs = cache(self._costs_at)

    def choose(self) -> Costs:
        """The costs of the largest size that fits, at the greatest effort that fits too."""
        costs = self._largest()
        is_open = self.context.deadline and not self.options.effort and costs.data.most_rows is None
        for effort in _GREATER_EFFORTS if is_open else ():
            greater = self._costs_at(self.sizes[0], effort)
            roomy = self._seconds(greater, _core(greater)) <= _EFFORT_SHARE * self.context.seconds_left()
            if not (roomy and self._has_room(greater)):
                break
            costs = greater
        return costs

    def _largest(self) -> Costs:
        """The sizes before it are used up."""
        whole = None if self._listed else self._costs(self.sizes[0])
        if whole and self._fits(whole, _core(whole)):
            return whole
        self._list_smaller()
        # Rows are given up for the essential families only if that is enough to fit them.
        for wanted in (_core, _first):
            for position, size in enumerate(self.sizes):
                if wanted is _core and size.last_resort:
                    break
                if self._fits(costs := self._costs(size), wanted(costs)):
                    del self.sizes[:position]
                    return costs
        # The smallest, or a larger one if that costs hardly more.
        least = self._costs(self.sizes[-1])
        self._refuse_if_hopeless(least)
        seconds = self._seconds(least, _first(least))
        while len(self.sizes) > 1:
            costs = self._costs(self.sizes[0])
            if self._has_room(costs) and self._seconds(costs, _first(costs)) <= seconds + START_SECONDS / 4:
                return costs
            del self.sizes[0]
        return least

    def can_shrink(self, costs: Costs) -> bool:
        """Whether a slow first fit should make way for a smaller one. With little time or work, it is waited for."""
        if self.context.deadline is None:
            return False
        self._list_smaller()
        is_long = self._seconds(costs, _first(costs)) > 2 * START_SECONDS
        return len(self.sizes) > 1 and (is_long or self.context.seconds_left() > 6 * START_SECONDS)

    def learn(self, costs: Costs, seconds: float | None) -> None:
        """Rule out this size, whose first path would take so many seconds or else too much memory."""
        self._list_smaller()
        self.limit = "memory" if seconds is None else "time"
        if seconds is not None:
            self.overran += max(seconds - self._seconds(costs, _first(costs)), 0.0) / costs.rows_fitted
        if len(self.sizes) > 1:
            del self.sizes[: min(2 if seconds is None else 1, len(self.sizes) - 1)]
        elif seconds is None:
            raise self.context.limits.too_little_memory(_WORK, 2 * self._bytes(costs))
        else:
            raise self.context.limits.too_little_time(_WORK, seconds / _CORE_SHARE)

    def findings(self, costs: Costs) -> list[Finding]:
        code, start, found = f"{self.limit}_limit", f"To meet the {self.limit} limit,", []
        if costs.layout is not self.layout:
            message = f"{start} one {ONE_SPLIT} split into training, validation and test rows took the place of folds."
            found.append(Finding(code, "info", message))
        if (rows := costs.data.most_rows) is not None:
            message = f"{start} each model was fitted on a random {rows:,} of its training rows."
            found.append(Finding(code, "warning", message))
        return found

    def _costs_at(self, size: _Size, effort: Effort | None = None) -> Costs:
        data = self.data if size.most_rows is None else replace(self.data, most_rows=size.most_rows)
        effort = effort or self.options.effort or ("quick" if self.context.deadline else "normal")
        return Costs(data, size.layout, make_plan(data, size.layout, self.space, self.options, effort, self.shapes))

    def _seconds(self, costs: Costs, paths: list[CandidatePath]) -> float:
        return self._fitting_seconds(costs, paths) + costs.other_seconds(paths)

    def _fitting_seconds(self, costs: Costs, paths: list[CandidatePath]) -> float:
        return costs.fitting_seconds(paths, self.context.cores) + self.overran * costs.rows_fitted

    def _bytes(self, costs: Costs) -> int:
        return costs.search_bytes([(path, split) for path in _first(costs) for split in costs.sets], _first(costs))

    def _has_room(self, costs: Costs) -> bool:
        wanted = self._bytes(costs)
        return wanted <= self.context.limits.free_memory(wanted)

    def _fits(self, costs: Costs, paths: list[CandidatePath]) -> bool:
        if not self._has_room(costs):
            self.limit = "memory"
            return False
        left = self.context.seconds_left()
        if left < math.inf and self._fitting_seconds(costs, paths) > _CORE_SHARE * (left - costs.other_seconds(paths)):
            self.limit = "time"
            return False
        return True

    def _refuse_if_hopeless(self, costs: Costs) -> None:
        if not self._has_room(costs):
            raise self.context.limits.too_little_memory(_WORK, self._bytes(costs))
        seconds = self._seconds(costs, _first(costs))
        if time.time() + _QUICKEST * seconds > self.context.last_moment():
            raise self.context.limits.too_little_time(_WORK, START_SECONDS + seconds / _CORE_SHARE)

    def _list_smaller(self) -> None:
        if self._listed:
            return
        self._listed, layout, rows = True, self.layout, len(self.layout.development)
        one_split = _one_split(self.data, layout, self.options)
        if one_split and rows >= _ROWS_FOR_ONE_SPLIT:
            layout, one_split = one_split, None
            self.sizes.append(_Size(layout))
        classes, widest = self.data.target.n_classes, max(shape.columns for shape in self.shapes.values())
        while (rows := rows * 2 // 3) >= max(_FEWEST_ROWS, 3 * classes):
            if rows < _FEW_ROWS and one_split:
                layout, one_split = one_split, None
                self.sizes.append(replace(self.sizes[-1], layout=layout, last_resort=True))
            self.sizes.append(_Size(layout, rows, last_resort=rows < max(_PLENTY_OF_ROWS, 5 * classes, 5 * widest)))
        if one_split:
            self.sizes.append(replace(self.sizes[-1], layout=one_split, last_resort=True))


def _first(costs: Costs) -> list[CandidatePath]:
    return costs.plan.paths[:1]


def _core(costs: Costs) -> list[CandidatePath]:
    """What a run should not go without: the first path, and those that are essential."""
    return list(dict.fromkeys([*_first(costs), *costs.plan.essential_paths()]))


def _one_split(data: TrainingData, layout: Layout, options: TrainOptions) -> Layout | None:
    """The same development rows in one three-way split; None if the user chose the splits, or the rows allow none."""
    chosen = options.folds or options.inner_folds or options.ratios or options.repeats > 1
    if chosen or len(layout.development) < _FEWEST_ROWS:
        return None
    gap = None if layout.dependence.times is None else options.gap
    design = SplitDesign(
        data.target.values, layout.dependence, SplitOptions(gap=gap, ratios=ONE_SPLIT, seed=options.seed)
    )
    try:
        outer, inner, final = design.nested(layout.development)
    except InputError:
        return None
    single = replace(layout, outer=outer, inner=inner, final=final)
    verify_layout(single, len(data.features), sealed_by_user=True)
    return single if data.target.weights is None or has_weight_throughout(single, data.target.weights) else None
