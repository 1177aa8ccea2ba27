"""What to try, in what order. A plan depends on the table's shape and the options, never on the labels."""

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
from foldwise.search.portfolio import portfolio_for, worth_their_time
from foldwise.search.space import SearchSpace, canonical, crossed, require_few
from foldwise.solvers.linear.design import slices
from foldwise.splits.layout import Layout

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
    lean: bool = False  # it is short of trees or nets, which `Family.for_keeping` makes up in the saved model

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

    def essential_paths(self) -> list[CandidatePath]:
        """The first path of each family for which a limit gives up rows or folds."""
        first = {path.family: path for path in reversed(self.paths)}
        return [path for name, path in first.items() if self.families[name].essential]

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
    grids, left_out = ({}, []) if space.named else _portfolio_grids(plan, space)
    queue = []
    for name, family in space.families.items():
        asked = bool(space.axes[name]) or family.user_grid
        lean = not (space.named or asked)
        if lean and name not in grids:
            continue
        grid = grids[name] if lean else family.grid(shapes[name], effort)
        paths = _family_paths(data, space, name, grid, options, effort)
        raced = options.search == "race" or (space.named and not (options.search or asked))
        start, step = family.queue
        queue += [(start + step * rank, replace(path, raced=raced, lean=lean)) for rank, path in enumerate(paths)]
    ordered = [path for _, path in sorted(queue, key=lambda item: item[0])]
    if not ordered:
        raise InputError(f"Only ridge and boosting take a {TARGET_FORM} of {' or '.join(POWERS)}. Add one to --models.")
    require_few(sum(len(path.candidates) for path in ordered))
    return replace(plan, paths=ordered, left_out=left_out)


def _portfolio_grids(plan: SearchPlan, space: SearchSpace) -> tuple[dict[str, list[Params]], list[str]]:
    """By family, the candidates of the portfolio's paths that are worth their time here; and the families left out."""
    shape = plan.shapes["linear"]
    entries = [each for each in portfolio_for(plan.effort, shape) if each.family in plan.families]
    pools = {name: plan.families[name].pool(plan.shapes[name]) for name in {each.family for each in entries}}
    paths = {each: pools[each.family][each.path] for each in entries}
    widths = {axis: max(values) for axis, values in space.preparation.items() if axis in _WIDTHS and None not in values}
    seconds = {
        each: plan.nested_seconds(CandidatePath(each.family, tuple(params | widths for params in path)))
        for each, path in paths.items()
        if path
    }
    grids: dict[str, list[Params]] = defaultdict(list)
    for each in worth_their_time(seconds, plan.effort, shape.rows):
        grids[each.family] += paths[each]
    # That a quick run tries few families needs no telling.
    offered = dict.fromkeys(each.family for each in seconds if plan.effort != "quick")
    return grids, [name for name in offered if name not in grids and not space.axes[name]]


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


def with_head_start(plan: SearchPlan, winners: Iterable[Candidate]) -> SearchPlan:
    """The plan with an earlier run's winners straight after the first path, as candidates for the final model only."""
    early = [
        CandidatePath(winner.family, (winner.params,), final_only=True)
        for winner in winners
        if winner.family in plan.families
    ]
    return replace(plan, paths=[plan.paths[0], *early, *plan.paths[1:]])
