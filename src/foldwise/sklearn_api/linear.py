"""Ridge, RidgeClassifier, Lasso, ElasticNet and LogisticRegression, on the linear family's solvers.

The iterative estimators stop short of their optimum, by much when the penalty is weak. So their fast paths take the
same steps as they do, more cheaply, rather than solve exactly.
"""

from abc import abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import expit, softmax
from sklearn.linear_model import enet_path
from sklearn.utils.class_weight import compute_class_weight

from foldwise.arrays import Array
from foldwise.families.linear import apply_models
from foldwise.sklearn_api.fast_path import Answer, Declined, FastPath, FastPathData, grouped, unsupported
from foldwise.solvers.linear.design import DesignMatrix, slices
from foldwise.solvers.linear.ridge import ridge_path

_CELLS_PREDICTED_AT_ONCE = 2**22
_WORST_CONDITION: dict[type, float] = {np.float32: 1e4, np.float64: 1e9}
# L-BFGS magnifies rounding errors at each step, the faster the worse the columns are scaled.
_STEADY_STEPS, _STEADY_STEPS_UNSCALED, _SCALED_MEAN_SQUARE = 100, 30, 10.0


class _Linear(FastPath):
    least_density = 0.02  # below it, scikit-learn's sparse products are the quicker

    @abstractmethod
    def models(self, problem: FastPathData, x: Array, estimators: Sequence[Any]) -> tuple[Array, dict[int, str]]:
        """The models (estimators, outputs, columns + 1) of one path, and the reasons for those that must not count."""

    def path(self, estimator: Any) -> Hashable:
        return estimator.fit_intercept, repr(getattr(estimator, "class_weight", None))

    def answers(self, problem: FastPathData, estimators: Sequence[Any]) -> Iterator[tuple[int, Answer | str]]:
        x, asked = problem.densified(self.least_density).dense()
        for places in grouped(range(len(estimators)), lambda place: self.path(estimators[place])):
            models, declined = self.models(problem, x, [estimators[place] for place in places])
            for part in slices(len(places), max(1, _CELLS_PREDICTED_AT_ONCE // (len(asked) * models.shape[1]))):
                outputs = _outputs(problem, apply_models(models[part], asked).astype(_precision(problem), copy=False))
                for offset, at in enumerate(range(part.start, part.stop)):
                    yield places[at], declined.get(at) or {method: each[offset] for method, each in outputs.items()}


def _precision(problem: FastPathData) -> type:
    """The estimators compute in float32 if they are given it."""
    dtype = getattr(problem.x, "dtype", None) or np.asarray(problem.x[:1]).dtype
    return np.float32 if dtype == np.float32 else np.float64


def _outputs(problem: FastPathData, raw: Array) -> Answer:
    if problem.n_classes == 0:
        return {"predict": raw}
    outputs = {"decision_function": raw}
    if "predict" in problem.methods:
        outputs["predict"] = (raw > 0).astype(np.intp) if problem.n_classes == 2 else raw.argmax(axis=2)
    if "predict_proba" in problem.methods and problem.n_classes == 2:
        positive = expit(raw)
        outputs["predict_proba"] = np.stack([1 - positive, positive], axis=2)
    elif "predict_proba" in problem.methods:
        outputs["predict_proba"] = softmax(raw, axis=2)
    return outputs


def _with_class_weight(problem: FastPathData, estimator: Any, counted: Array | None) -> Array | None:
    """`counted` is what each row counts for in balancing the classes."""
    class_weight, classes = getattr(estimator, "class_weight", None), problem.classes
    if not class_weight or classes is None:
        return problem.weights
    by_class = compute_class_weight(class_weight, classes=classes, y=classes[problem.y], sample_weight=counted)
    if not (np.isfinite(by_class) & (by_class > 0)).all():
        raise Declined("a class has no weight")
    return by_class[problem.y] if problem.weights is None else by_class[problem.y] * problem.weights


class _Ridge(_Linear):
    several_targets = True
    least_density = np.inf  # on sparse input Ridge is an iterative approximation

    def obstacle(self, estimator: Any) -> str | None:
        if not isinstance(estimator.alpha, Real) or estimator.alpha == 0:
            return "alpha is 0 or an array"
        return unsupported(estimator, solver=("auto", "cholesky", "svd"), positive=(False,))

    def models(self, problem: FastPathData, x: Array, estimators: Sequence[Any]) -> tuple[Array, dict[int, str]]:
        first, y = estimators[0], problem.y.reshape(len(x), -1)
        if problem.n_classes:
            y = np.where(y == np.arange(problem.n_classes == 2, problem.n_classes), 1.0, -1.0)
        design = DesignMatrix(x, _with_class_weight(problem, first, None), first.fit_intercept, problem.checkpoint)
        alphas = np.array([estimator.alpha for estimator in estimators], dtype=np.float64)
        lost = np.flatnonzero(alphas < _least_sound_alpha(design, _precision(problem))).tolist()
        declined = dict.fromkeys(lost, "alpha is so small for these columns that rounding shapes the model")
        return design.uncentred(ridge_path(design, y, alphas)), declined


def _least_sound_alpha(design: DesignMatrix, precision: type) -> float:
    """Below this, scikit-learn's normal equations lose too many digits for any other solver to agree with them."""
    if design.columns > design.rows:
        least, most = 0.0, (design.weights @ np.square(design.x - design.centre)).sum()
    elif precision is np.float32:
        least, most = np.linalg.eigvalsh(design.moments(np.empty((design.rows, 0)))[0])[[0, -1]]
    else:
        return 0.0
    return float(most / _WORST_CONDITION[precision] - least)


class _ElasticNet(_Linear):
    """scikit-learn's own descent, on columns that are centred and multiplied out once."""

    def obstacle(self, estimator: Any) -> str | None:
        if estimator.alpha == 0 or not isinstance(estimator.precompute, bool):
            return "alpha is 0, or precompute is a matrix"
        return unsupported(estimator, selection=("cyclic",))

    def models(self, problem: FastPathData, x: Array, estimators: Sequence[Any]) -> tuple[Array, dict[int, str]]:
        design = DesignMatrix(x, problem.weights, estimators[0].fit_intercept, problem.checkpoint)
        mean, roots = design.mean(problem.y), np.sqrt(design.weights * design.rows / design.total)
        x, y = np.asfortranarray((x - design.centre) * roots[:, None]), (problem.y - mean) * roots
        shared: dict[str, Any] = {"precompute": False}
        if design.rows > design.columns:
            shared = {"precompute": np.ascontiguousarray(x.T @ x), "Xy": x.T @ y}
        models = np.full((len(estimators), 1, design.columns + 1), mean)
        for model, estimator in zip(models, estimators, strict=True):
            problem.checkpoint()
            own = {name: getattr(estimator, name) for name in ("l1_ratio", "positive", "tol", "max_iter")}
            model[0, :-1] = enet_path(x, y, alphas=[estimator.alpha], check_input=False, **shared, **own)[1][:, 0]
        if not np.isfinite(models).all():
            raise Declined("the descent overflows")
        return design.uncentred(models), {}


class _Logistic(_Linear):
    def obstacle(self, estimator: Any) -> str | None:
        if getattr(estimator, "penalty", "l2") not in ("l2", "deprecated"):
            return f"penalty={estimator.penalty!r} is not accelerated"
        return unsupported(estimator, solver=("lbfgs",), l1_ratio=(0, None), dual=(False,), verbose=(0,))

    def path(self, estimator: Any) -> Hashable:
        return super().path(estimator), estimator.tol, estimator.max_iter

    def models(self, problem: FastPathData, x: Array, estimators: Sequence[Any]) -> tuple[Array, dict[int, str]]:
        from foldwise.solvers.linear.logistic import lbfgs_path  # numba is slow to import, and the others need none

        first = estimators[0]
        weights = _with_class_weight(problem, first, problem.weights)
        design = DesignMatrix(x, weights, first.fit_intercept, problem.checkpoint, centred=False)
        cs = np.array([estimator.C for estimator in estimators], dtype=np.float64)
        outputs = 1 if problem.n_classes == 2 else problem.n_classes
        is_scaled = np.einsum("ij,ij->j", x, x).max() <= _SCALED_MEAN_SQUARE * len(x)
        most = int(first.max_iter if is_scaled else min(first.max_iter, _STEADY_STEPS_UNSCALED))
        models, steps = lbfgs_path(design, problem.y, outputs, cs, float(first.tol), most, whiten=False)
        capped = (steps == first.max_iter) & (steps <= _STEADY_STEPS)
        if capped.any():
            problem.warn(
                f"lbfgs failed to converge after {most} iterations for C={cs[capped].max():g}. Raise max_iter."
            )
        reason = "L-BFGS converges so slowly that rounding shapes the model" + ("" if is_scaled else "; scale X")
        return models, dict.fromkeys(np.flatnonzero((steps >= most) & ~capped).tolist(), reason)


FAST_PATHS: dict[str, FastPath] = {
    "Ridge": _Ridge(),
    "RidgeClassifier": _Ridge(),
    "Lasso": _ElasticNet(),
    "ElasticNet": _ElasticNet(),
    "LogisticRegression": _Logistic(),
}
