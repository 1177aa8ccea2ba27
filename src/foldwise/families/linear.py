"""Least squares, ridge, lasso, elastic net and logistic regression, each solved along its whole penalty path.

Parameters mean what they do in scikit-learn: `alpha` is Ridge's where `l1_ratio` is 0 and otherwise ElasticNet's,
and `C` is LogisticRegression's. The raw output is the prediction, or the decision function.
"""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from foldwise.arrays import Array
from foldwise.families.base import Effort, Family, Params, Shape, State, TrainingSet
from foldwise.families.parameters import by_path, check_class_weight, require, require_number, row_weights
from foldwise.families.timings import TIMINGS
from foldwise.solvers.linear.design import DesignMatrix, slices
from foldwise.solvers.linear.ridge import ridge_path
from foldwise.solvers.linear.sparse import SparseDesign, log_loss, sparse_path, squared_loss, tweedie_loss
from foldwise.solvers.linear.tweedie import tweedie_path

_MOST_SPARSE_MULTICLASS = 150  # coefficients; past this an L1 penalty is too slow to try by default
_MANY_CLASSES = 50
_LARGE = 150_000  # cells times outputs
_LBFGS_TOLERANCE, _LBFGS_STEPS = 1e-6, 1000
_STEPS_PER_DECADE = {"quick": 1, "normal": 2, "thorough": 3}
_NO_PENALTY = 1e-4  # alpha, or 1 / C
_WIDENING_LIMITS = (1e-7, 1e7)
_SPARSE_COLUMNS, _SPARSE_FILLED = 150, 0.25  # the fewest columns, and the most cells not zero, for the sparse solver
_DENSE_RIDGE = 400  # columns, below which one decomposition is cheap, and unlike iteration is not slowed by correlation
_T = TIMINGS["linear"]
_OUTPUTS_AT_ONCE = 2**21


class Linear(Family):
    name = "linear"
    form = "scaled"
    label = "linear model"
    queue, essential, prediction_cost = (0.0, 6.0), True, 0.02
    skewed_forms, extra_forms = (None, "log"), ("log", "poisson")

    def __init__(self) -> None:
        self.defaults = {"alpha": 1.0, "C": 1.0, "l1_ratio": 0.0, "class_weight": None, "fit_intercept": True}

    def grid(self, shape: Shape, effort: Effort) -> list[Params]:
        def decades(low: float, high: float, finer: int = 1) -> list[float]:
            steps = _STEPS_PER_DECADE[effort] * finer
            first, last = math.floor(math.log10(low) * steps), math.ceil(math.log10(high) * steps)
            return [float(f"{10 ** (step / steps):.2g}") for step in range(first, last + 1)]

        spread = shape.spread if 1e-100 < shape.spread < 1e100 else 1.0
        variance = spread / max(shape.columns, 1)
        # A penalty matters when it is near the eigenvalues of X'X, whose mean this is.
        typical = variance * max(shape.rows, shape.columns)
        ratios = {"quick": [], "normal": [1.0], "thorough": [1.0, 0.5]}[effort]
        # The sparse solver is slowest at penalties far below the noise in a gradient, which seldom win. They are left
        # to the widening of the grid, also near the border, where a training set may be sparser than was foreseen.
        trimmed, noise = _is_sparse(shape.columns, shape.filled / 1.3), (variance * shape.rows) ** 0.5
        if not shape.n_classes:
            strongest = variance**0.5 / 3
            weakest = max(strongest / (30 if shape.columns > shape.rows else 300), trimmed * noise / shape.rows / 4)
            sparse = decades(min(weakest, strongest / 10), strongest, finer=2)
            ridge = decades(typical / 300, typical * 10) if trimmed else [0.0, *decades(variance / 100, typical * 10)]
            dense = [{"alpha": alpha} for alpha in ridge]
            return dense + [{"alpha": alpha, "l1_ratio": ratio} for ratio in ratios for alpha in sparse]
        if shape.n_classes > 2 and shape.n_classes * shape.columns > _MOST_SPARSE_MULTICLASS:
            ratios = []
        weakest = 10 / (shape.rows * variance**0.5)
        sparse = decades(weakest, max(10 / noise, weakest * 10) if trimmed else weakest * 300)
        # So, too, is the last decade among many classes, which would take half of the path's time.
        loosest = 1000 / typical if trimmed else (10 if shape.n_classes > _MANY_CLASSES else 100) / variance
        dense = [{"C": c} for c in decades(1 / typical, loosest)]
        return dense + [{"C": c, "l1_ratio": ratio} for ratio in ratios for c in sparse]

    def pool(self, shape: Shape) -> dict[str, list[Params]]:
        grid = self.grid(shape, "normal")
        if shape.n_classes:
            ridge = self._likely_costs(shape)
        else:
            ridge = [each for each in grid if "l1_ratio" not in each and each["alpha"] > 0]
        return {"ridge": ridge, "lasso": [each for each in grid if "l1_ratio" in each]}

    def _likely_costs(self, shape: Shape) -> list[Params]:
        """The values of C to start from. Weaker penalties take most of the time, so they are left to widening."""
        quick = self.grid(shape, "quick")
        weakest = min(2 * shape.columns / shape.spread, max(quick[-3]["C"], 1.0))
        likely = [each for each in quick if each["C"] <= weakest] or quick[:1]
        # With many rows, where each is a long fit, a strong penalty never wins.
        is_tall = shape.rows > 20 * shape.columns and shape.rows * shape.columns * _outputs(shape.n_classes) > _LARGE
        return likely[-2:] if is_tall else likely

    def check(self, params: Params, n_classes: int) -> None:
        settings = self.defaults | params
        require_number("linear.alpha", settings["alpha"], least=0)
        require_number("linear.C", settings["C"], above=0)
        require_number("linear.l1_ratio", settings["l1_ratio"], least=0, most=1)
        require("linear.fit_intercept", settings["fit_intercept"], settings["fit_intercept"] in (0, 1), "true or false")
        check_class_weight("linear.class_weight", settings["class_weight"], n_classes)
        unused, remedy = ("alpha", "linear.C for classes") if n_classes else ("C", "linear.alpha for quantities")
        is_unset = settings[unused] == self.defaults[unused]
        require(f"linear.{unused}", settings[unused], is_unset, f"left out, as the penalty is {remedy}")

    def simplicity(self, params: Params) -> tuple[float, ...]:
        settings = self.defaults | params
        return settings["C"], -settings["alpha"], -settings["l1_ratio"], settings["class_weight"] is not None

    def path(self, params: Params) -> Params:
        settings = self.defaults | params
        return {name: settings[name] for name in ("l1_ratio", "class_weight", "fit_intercept")}

    def seconds(self, shape: Shape, candidates: Sequence[Params]) -> float:
        rows, columns, count = shape.rows, shape.columns + 1, len(candidates)
        rank, outputs, cells = min(rows, columns), _outputs(shape.n_classes), rows * columns
        if self._solves_sparsely(shape, candidates):
            return _T["compression"] * cells + count * _sparse_seconds(rows, columns, outputs, shape.filled)
        reading = _T["call"] + _T["cell"] * cells + _T["prediction"] * cells * count * outputs
        decomposing = _T["gram"] * cells * rank + _T["cube"] * rank**3 + _T["square"] * rank**2
        l1, wide = self.path(candidates[0])["l1_ratio"] > 0, columns > rows
        if not shape.n_classes:
            lasso = _T["lasso"] + _T["lasso_square"] * rank**2 + _T["lasso_wide"] * cells * wide
            return reading + decomposing + l1 * count * lasso
        if l1 or _suits_newton(rows, rank * outputs):
            penalising = _T["l1_square"] * (rank * outputs) ** 2 + _T["l1_wide"] * cells * wide
            solving = (4 + 3 * count) * (_newton_step_seconds(rows, rank, outputs) + l1 * penalising)
        else:
            solving = decomposing + _lbfgs_seconds(rows, rank, outputs, count)
        return reading + decomposing * wide + solving

    def working_bytes(self, shape: Shape, candidates: Sequence[Params], predicted: int, allowed: int) -> int:
        rows, columns, outputs = shape.rows, shape.columns + 1, _outputs(shape.n_classes)
        models = 8 * columns * outputs * len(candidates)
        raw = 8 * min(predicted * outputs * len(candidates), _OUTPUTS_AT_ONCE) + 8 * min(predicted, 2**14) * columns
        if self._solves_sparsely(shape, candidates):
            return models + max(raw, int(60 * rows * columns * shape.filled) + 80 * (rows + columns) * outputs)
        rank, l1 = min(rows, columns), self.path(candidates[0])["l1_ratio"] > 0
        blocks, decomposing = 8 * min(rows * columns, 2**23), 56 * (rank * (outputs if l1 else 1)) ** 2
        history = 240 * rank * outputs * min(len(candidates), 1 + 2**10 // outputs) if shape.n_classes else 0
        return 2 * models + blocks + max(raw, decomposing + history + 2**15 * min(outputs * len(candidates), 2**10))

    def link_cost(self, params: Params) -> float | None:
        return None if self.path(params)["l1_ratio"] else 15.0

    def predict_grid(self, train: TrainingSet, x: Array, candidates: Sequence[Params]) -> Iterator[tuple[int, Array]]:
        for positions in by_path(self, candidates):
            models = self._solve(train, [candidates[position] for position in positions])
            for part in slices(len(models), max(1, _OUTPUTS_AT_ONCE // (models.shape[1] * max(len(x), 1)))):
                train.checkpoint()
                yield from zip(positions[part], apply_models(models[part], x), strict=True)

    def fit(self, train: TrainingSet, params: Params) -> State:
        [model] = self._solve(train, [params])
        return {"coefficients": model[:, :-1].copy(), "intercepts": model[:, -1].copy()}

    def predict(self, state: State, x: Array) -> Array:
        # Unlike BLAS, einsum sums each row in the same order whatever the batch.
        raw = np.empty((len(x), len(state["intercepts"])))
        for rows in slices(len(x), 4096):
            raw[rows] = np.einsum("ij,kj->ik", np.ascontiguousarray(x[rows], dtype=np.float64), state["coefficients"])
        raw += state["intercepts"]
        return raw[:, 0] if raw.shape[1] == 1 else raw

    def logits(self, raw: Array, n_classes: int) -> Array:
        return np.column_stack([-raw, raw]) / 2 if n_classes == 2 else raw

    def coefficient_sizes(self, state: State) -> Array | None:
        return np.abs(state["coefficients"]).sum(axis=0)

    def is_penalised(self, params: Params, n_classes: int) -> bool:
        settings = self.defaults | params
        strength = 1 / settings["C"] if n_classes else settings["alpha"]
        return bool(strength > _NO_PENALTY or settings["class_weight"] or not settings["fit_intercept"])

    def beyond(self, best: Params, tried: Sequence[Params]) -> list[Params]:
        for name in ("C", "alpha"):
            values = {other[name] for other in tried if name in other and self.path(other) == self.path(best)}
            if name in best and len(values) > 1 and _WIDENING_LIMITS[0] < best[name] < _WIDENING_LIMITS[1]:
                factor = {min(values): 0.1, max(values): 10.0}.get(best[name])
                return [best | {name: float(f"{best[name] * factor:.6g}")}] if factor else []
        return []

    def _solves_sparsely(self, shape: Shape, candidates: Sequence[Params], power: float = 0.0) -> bool:
        """Whether the sparse solver can solve this path, and is the quicker."""
        l1 = self.path(candidates[0])["l1_ratio"] > 0
        is_ridge = not (shape.n_classes or power or l1)
        if is_ridge and shape.columns < _DENSE_RIDGE:
            return False
        # Only the dense solvers give least squares of least norm, or an L1 penalty with many classes.
        penalised = all((self.defaults | params)["alpha"] > 0 for params in candidates)
        supported = penalised and not (shape.n_classes > 2 and l1)
        return supported and _is_sparse(shape.columns, shape.filled)

    def _solve(self, train: TrainingSet, candidates: Sequence[Params]) -> Array:
        """Models (candidates, outputs, columns + 1) for the candidates of one path."""
        path = self.path(candidates[0])
        weights = row_weights(train, path["class_weight"])
        name = "C" if train.n_classes else "alpha"
        penalties = np.array([(self.defaults | params)[name] for params in candidates], dtype=np.float64)
        sample = train.x[:: 1 + len(train.x) // 200]
        filled = np.count_nonzero(sample) / max(sample.size, 1)
        shape = Shape(len(train.x), sample.shape[1], train.n_classes, filled=filled)
        solve = _solve_sparse if self._solves_sparsely(shape, candidates, train.power) else _solve_dense
        models, converged = solve(train, weights, bool(path["fit_intercept"]), penalties, path["l1_ratio"])
        if not converged:
            train.warn("A linear model stopped at its iteration cap before it converged. A stronger penalty helps.")
        return models


def _sparse_seconds(rows: int, columns: int, outputs: int, filled: float) -> float:
    """For one penalty."""
    steps = (25 + min(60, 80 * columns / rows)) * (1.3 if outputs > 1 else 1)
    products = _T["sparse_cell"] * rows * columns * filled + _T["sparse_vector"] * (rows + columns)
    return steps * (_T["sparse_step"] + outputs * products)


def _newton_step_seconds(rows: int, rank: int, outputs: int) -> float:
    size = rank * outputs
    row = _T["newton_row"] * outputs + _T["newton_cell"] * size + _T["hessian"] * size**2
    return _T["newton"] + rows * row + _T["cholesky"] * size**3


def _lbfgs_seconds(rows: int, rank: int, outputs: int, penalties: int) -> float:
    steps = 25 + min(outputs, 15) + min(50, 150 * rank / rows)
    gradient = rows * outputs * (_T["lbfgs_row"] + _T["lbfgs_cell"] * rank)
    direction = rank * outputs * (_T["lbfgs_history"] + _T["lbfgs_square"] * rank)
    return steps * (_T["lbfgs"] + _T["lbfgs_reading"] * rows * rank + penalties * (gradient + direction))


def _is_sparse(columns: int, filled: float) -> bool:
    return columns >= _SPARSE_COLUMNS and filled <= _SPARSE_FILLED


def _solve_sparse(
    train: TrainingSet, weights: Array | None, intercept: bool, penalties: Array, l1_ratio: float
) -> tuple[Array, bool]:
    design = SparseDesign(train.x, weights, intercept, train.checkpoint)
    if train.n_classes:
        return sparse_path(design, log_loss, train.y, _outputs(train.n_classes), 1 / penalties, l1_ratio)
    if train.power:
        return sparse_path(design, partial(tweedie_loss, train.power), train.y, 1, penalties, 0.0)
    return sparse_path(design, squared_loss, train.y, 1, penalties * (design.total if l1_ratio else 1), l1_ratio)


def _solve_dense(
    train: TrainingSet, weights: Array | None, intercept: bool, penalties: Array, l1_ratio: float
) -> tuple[Array, bool]:
    design = DesignMatrix(train.x, weights, intercept, train.checkpoint)
    if train.n_classes:
        models, converged = _logistic_path(design, train, penalties, l1_ratio)
    elif train.power:
        models, converged = tweedie_path(design, train.y, penalties, train.power)
    elif l1_ratio:
        from foldwise.solvers.linear.lasso import elastic_net_path

        models, converged = elastic_net_path(design, train.y, penalties, l1_ratio)
    else:
        models, converged = ridge_path(design, train.y[:, None], penalties), True
    return design.uncentred(models), converged


def apply_models(models: Array, x: Array) -> Array:
    """The outputs (models, rows) or (models, rows, outputs) of linear models (models, outputs, columns + 1)."""
    flat = models.reshape(-1, models.shape[-1])
    raw = np.empty((len(flat), x.shape[0]))
    for rows in slices(x.shape[0], 2**14):
        raw[:, rows] = flat[:, :-1] @ x[rows].T
    raw += flat[:, -1:]
    return raw if models.shape[1] == 1 else raw.reshape(*models.shape[:2], -1).transpose(0, 2, 1)


def _outputs(n_classes: int) -> int:
    return n_classes if n_classes > 2 else 1


def _suits_newton(rows: int, coefficients: int) -> bool:
    """Where a Hessian takes more than a few milliseconds, many cheap L-BFGS steps are quicker."""
    return coefficients <= 400 and rows * coefficients**2 <= 3e7


def _logistic_path(design: DesignMatrix, train: TrainingSet, cs: Array, l1_ratio: float) -> tuple[Array, bool]:
    # Imported here because prediction needs no numba.
    from foldwise.solvers.linear.logistic import lbfgs_path, newton_path

    outputs = _outputs(train.n_classes)
    if l1_ratio:
        return newton_path(design, train.y, outputs, cs, l1_ratio)
    converged = []

    def solve(tall: DesignMatrix) -> Array:
        if _suits_newton(tall.rows, outputs * tall.columns):
            models, done = newton_path(tall, train.y, outputs, cs, 0.0)
        else:
            models, steps = lbfgs_path(tall, train.y, outputs, cs, _LBFGS_TOLERANCE, _LBFGS_STEPS)
            done = bool(steps.max() < _LBFGS_STEPS)
        converged.append(done)
        return models

    return design.in_row_space(solve), all(converged)


FAMILY = Linear()
