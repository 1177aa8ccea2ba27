"""What to try, in what order. A plan depends on the table's shape and the options, never on the labels."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from foldwise.arrays import Rows
from foldwise.ensemble.target_transform import POWERS, TARGET_FORM
from foldwise.ensemble.training_data import Candidate, TrainingData, family_part, preparation_part
from foldwise.errors import InputError
from foldwise.families.base import Effort, Family, Params, Shape
from foldwise.options import SearchOptions
from foldwise.recipe.fit import likely_matrix
from foldwise.search.portfolio import ALLOWANCES, FOR_WIDE_TABLES, portfolio_for, worth_their_time
from foldwise.search.space import SearchSpace, canonical, crossed, require_few
from foldwise.solvers.linear.design import slices
from foldwise.splits.layout import Layout

# Guessed core-seconds that each effort may spend on five nested folds, and how often it may widen a grid.
BUDGET: dict[Effort, float] = {"quick": 18.0, "normal": 70.0, "thorough": 300.0}
# On a large table the budget is instead this many times the cost of the dearest guaranteed path.
_GUARANTEED_PATHS: dict[Effort, float] = {"quick": 1.0, "normal": 2.5, "thorough": 6.0}
WIDENINGS: dict[Effort, int] = {"quick": 0, "normal": 2, "thorough": 3}
RANDOM_CANDIDATES: dict[Effort, int] = {"quick": 5, "normal": 15, "thorough": 60}
_WIDTHS = ("select", "pca")  # the axes that set how many columns are kept
_FITS_IN_FIVE_FOLDS = 18  # in training sets of three folds


@dataclass(frozen=True, eq=False)
class CandidatePath:
    """Candidates that come from one shared fit: the unit that is raced, cut and journalled."""

    family: str
    candidates: tuple[Params, ...]
    raced: bool = False
    fixed: frozenset[str] = frozenset()  # parameters whose values the user gave
    final_only: bool = False  # chosen with knowledge of these rows, so kept out of the estimate
    needs: str | None = None  # it is tried only by the inner searches whose target this form suits
    unless: str | None = None  # and this by all the others
    lean: bool = False  # it averages few trees or nets, and the saved model has more

    @property
    def key(self) -> str:
        return canonical([self.family, self.candidates])


@dataclass(frozen=True)
class SearchPlan:
    """The candidate paths to try, in order, with a guess at what each costs."""

    paths: list[CandidatePath]
    shapes: dict[str, Shape]  # by family
    families: dict[str, Family]
    effort: Effort
    left_out: list[str] = field(default_factory=list)  # families too slow for a table of this size

    def shape(self, path: CandidatePath, rows: int) -> Shape:
        """Of this path's training matrix with so many rows."""
        shape = self.shapes[path.family]
        width = min(filter(None, [shape.columns, path.candidates[0].get("select"), path.candidates[0].get("pca")]))
        return replace(shape, rows=rows, columns=width, filled=1.0 if path.candidates[0].get("pca") else shape.filled)

    def seconds(self, path: CandidatePath, rows: int) -> float:
        candidates = [family_part(params) for params in path.candidates]
        fitting = self.families[path.family].seconds(self.shape(path, rows), candidates)
        if path.candidates[0].get(TARGET_FORM) in POWERS:
            fitting *= self.families[path.family].link_cost(candidates[0]) or 1.0
        shape = self.shapes[path.family]
        return fitting + 1e-3 + rows * shape.columns * (2e-9 + 1.8e-8 * min(2 * shape.filled, 1))

    def for_keeping(self, path: CandidatePath, at: int) -> CandidatePath:
        """The path of the one fit that saves this candidate."""
        params = path.candidates[at]
        more = self.families[path.family].for_keeping(self.shapes[path.family], params) if path.lean else {}
        return CandidatePath(path.family, (params | more,))

    def guaranteed_paths(self) -> list[CandidatePath]:
        """The first path of each family that is guaranteed a place on some tables."""
        first = {path.family: path for path in reversed(self.paths)}
        return [path for name, path in first.items() if self.families[name].guaranteed != "never"]

    def nested_seconds(self, path: CandidatePath) -> float:
        return _FITS_IN_FIVE_FOLDS * self.seconds(path, self.shapes[path.family].rows)


def shared_fit(family: Family, params: Params) -> str:
    """What the candidates of one path have in common with each other, and with those that widen it."""
    return canonical([family.name, family.path(family_part(params)), preparation_part(params)])


def paths_of(name: str, family: Family, candidates: Iterable[Params]) -> list[CandidatePath]:
    groups = defaultdict(list)
    for params in candidates:
        groups[shared_fit(family, params)].append(params)
    return [
        CandidatePath(name, tuple(sorted(group, key=lambda params: simplicity(family, params))))
        for group in groups.values()
    ]


def simplicity(family: Family, params: Params) -> tuple[object, ...]:
    kept = [params.get(axis) or np.inf for axis in _WIDTHS]
    return *kept, params.get("cluster_features") or 0, family.simplicity(family_part(params)), canonical(params)


def shapes_of(data: TrainingData, layout: Layout, space: SearchSpace) -> dict[str, Shape]:
    """By family, of the prepared development rows, as measured on a sample of them."""
    forms = {family.form for family in space.families.values()}
    # A forecast's inputs are earlier labels, so its plan may see only those before every scored origin.
    sampled = layout.outer[0].train if layout.dependence.horizon else layout.development
    by_form = {form: _shape(data, sampled, form) for form in forms}
    return {name: by_form[family.form] for name, family in space.families.items()}


def make_plan(
    data: TrainingData,
    layout: Layout,
    space: SearchSpace,
    options: SearchOptions,
    effort: Effort,
    measured: dict[str, Shape] | None = None,
) -> SearchPlan:
    """`measured` is what `shapes_of` gave, where several plans are made."""
    rows = data.rows_fitted(int(np.median([len(split.train) for split in layout.inner[-1]])))
    shapes = {name: replace(shape, rows=rows) for name, shape in (measured or shapes_of(data, layout, space)).items()}
    plan = SearchPlan([], shapes, space.families, effort)
    from_portfolio = not (space.named or layout.dependence.horizon) and effort in ALLOWANCES
    grids, left_out = _portfolio_grids(plan, space) if from_portfolio else ({}, [])
    queue = []
    for name, family in space.families.items():
        asked = bool(space.axes[name]) or family.user_grid
        lean = from_portfolio and not asked
        if lean and name not in grids:
            continue
        grid = grids[name] if lean else family.grid(shapes[name], effort)
        paths = _family_paths(data, space, name, grid, options, effort)
        raced = options.search == "race" or not (options.search or from_portfolio or asked)
        start, step = family.queue
        queue += [(start + step * rank, replace(path, raced=raced, lean=lean)) for rank, path in enumerate(paths)]
    ordered = [path for _, path in sorted(queue, key=lambda item: item[0])]
    if not ordered:
        raise InputError(f"Only ridge and boosting take a {TARGET_FORM} of {' or '.join(POWERS)}. Add one to --models.")
    require_few(sum(len(path.candidates) for path in ordered))
    plan = replace(plan, paths=ordered, left_out=left_out)
    return plan if space.named or from_portfolio else _within_budget(plan, space)


def _portfolio_grids(plan: SearchPlan, space: SearchSpace) -> tuple[dict[str, list[Params]], list[str]]:
    """By family, the candidates of the portfolio's paths that are worth their time here; and the families left out."""
    pools = {name: family.pool(plan.shapes[name]) for name, family in plan.families.items()}
    rows, columns = plan.shapes[FOR_WIDE_TABLES.family].rows, plan.shapes[FOR_WIDE_TABLES.family].columns
    entries = portfolio_for(plan.effort, rows) + [FOR_WIDE_TABLES] * (columns > rows)
    paths = {each: pools[each.family][each.path] for each in entries}
    widths = {axis: max(values) for axis, values in space.preparation.items() if axis in _WIDTHS and None not in values}
    seconds = {
        each: plan.nested_seconds(CandidatePath(each.family, tuple(params | widths for params in path)))
        for each, path in paths.items()
        if path
    }
    first = {each.family: each for each in reversed(seconds)}
    guaranteed = [each for name, each in first.items() if _is_guaranteed(plan, name)]
    guaranteed += [each for each in seconds if each == FOR_WIDE_TABLES]
    grids: dict[str, list[Params]] = defaultdict(list)
    for each in worth_their_time(seconds, guaranteed, plan.effort, rows):
        grids[each.family] += paths[each]
    # That a quick run tries few families needs no telling.
    too_slow = [name for name in first if name not in grids and not space.axes[name] and plan.effort != "quick"]
    return grids, too_slow


def _is_guaranteed(plan: SearchPlan, name: str) -> bool:
    guaranteed, shape = plan.families[name].guaranteed, plan.shapes[name]
    return guaranteed == "always" or (guaranteed == "tall" and shape.rows >= shape.columns)


def _shape(data: TrainingData, development: Rows, form: str) -> Shape:
    most = max(min(2000, 4_000_000 // len(data.features.names)), 100)
    sample = data.features.take(development[:: 1 + len(development) // most])
    # Selection needs labels, so its effect on the width is worked out instead.
    select = data.prepare.select
    options = replace(data.prepare, select=None)
    x = likely_matrix(sample, data.target.n_classes, form, options, data.seed)  # type: ignore[arg-type]
    columns = min(select or x.shape[1], x.shape[1])
    with np.errstate(all="ignore"):
        variances = [np.nan_to_num(x[:, part]).var(axis=0, dtype=np.float64) for part in slices(x.shape[1], 256)]
        spread = float(np.concatenate(variances).sum()) * columns / max(x.shape[1], 1)
    spread, filled = spread if 0 < spread < np.inf else 1.0, np.count_nonzero(x) / x.size
    return Shape(len(development), max(columns, 1), data.target.n_classes, spread, filled)


def _family_paths(
    data: TrainingData, space: SearchSpace, name: str, grid: list[Params], options: SearchOptions, effort: Effort
) -> list[CandidatePath]:
    family, axes = space.families[name], space.axes[name]
    balanced = {"class_weight": ["balanced"]} if space.balanced and "class_weight" in family.defaults else {}
    candidates = crossed(grid, ({} if family.user_grid else balanced) | axes | space.preparation)
    if TARGET_FORM in space.preparation:
        candidates = _able_to_take_their_form(family, candidates, data.target.n_classes)
    for params in candidates:
        family.check(family_part(params), data.target.n_classes)
    if options.search == "random" and len(candidates) > RANDOM_CANDIDATES[effort]:
        drawn = np.random.default_rng(data.seed).choice(len(candidates), RANDOM_CANDIDATES[effort], replace=False)
        candidates = [candidates[position] for position in np.sort(drawn)]
    fixed = frozenset(family.defaults if family.user_grid else axes)
    return [replace(path, fixed=fixed) for path in paths_of(name, family, candidates)]


def _able_to_take_their_form(family: Family, candidates: list[Params], n_classes: int) -> list[Params]:
    if n_classes:
        raise InputError(f"--grid {TARGET_FORM} is for quantities, but the target holds classes. Leave it out.")
    return [
        params
        for params in candidates
        if params[TARGET_FORM] not in POWERS or family.link_cost(family_part(params)) is not None
    ]


def _within_budget(plan: SearchPlan, space: SearchSpace) -> SearchPlan:
    """The plan with only the paths that the effort can pay for, and those that are guaranteed."""
    always = [path for path in plan.guaranteed_paths() if plan.families[path.family].guaranteed == "always"]
    favoured = {
        path.family: path
        for path in plan.guaranteed_paths()
        if _is_guaranteed(plan, path.family) and path not in always
    }
    variants = math.prod(map(len, space.preparation.values()))
    dearest = max(map(plan.nested_seconds, favoured.values()), default=0.0)
    left = max(BUDGET[plan.effort] * variants, _GUARANTEED_PATHS[plan.effort] * dearest)
    kept = []
    for path in plan.paths:
        cost = plan.nested_seconds(path)
        # No one path may crowd out the rest, unless it is of a family that tall tables do best with.
        share = 1.0 if path.family in favoured else 0.7
        if path in always or path in favoured.values() or path.fixed or cost <= share * left:
            kept.append(path)
            left -= 0 if path.fixed else cost
    left_out = [name for name in plan.families if all(path.family != name for path in kept)]
    return replace(plan, paths=kept, left_out=left_out)


def with_head_start(plan: SearchPlan, winners: Iterable[Candidate]) -> SearchPlan:
    """The plan with an earlier run's winners straight after the first path, as candidates for the final model only."""
    early = [
        CandidatePath(winner.family, (winner.params,), final_only=True)
        for winner in winners
        if winner.family in plan.families
    ]
    return replace(plan, paths=[plan.paths[0], *early, *plan.paths[1:]])
