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
from foldwise.sklearn_api.fast_path import (
    Answer,
    Answered,
    CandidatePath,
    Declined,
    FastPath,
    FastPathData,
    names,
    unsupported,
)
from foldwise.solvers.linear.design import DesignMatrix, slices
from foldwise.solvers.linear.ridge import ridge_path

_CELLS_PREDICTED_AT_ONCE = 2**22
_WORST_CONDITION: dict[type, float] = {np.float32: 1e4, np.float64: 1e9}
# L-BFGS magnifies rounding errors at each step, the faster the worse the columns are scaled.
_STEADY_STEPS, _STEADY_STEPS_UNSCALED, _STEADY_STEPS_FLOAT32, _SCALED_MEAN_SQUARE = 100, 30, 25, 10.0


class _Linear(FastPath):
    may_be_brief = True
    least_density = 0.02  # below it, scikit-learn's sparse products are the quicker

    @abstractmethod
    def models(self, data: FastPathData, x: Array, estimators: Sequence[Any]) -> tuple[Array, dict[int, str]]:
        """The models (estimators, outputs, columns + 1) of one path, and the reasons for those that must not count."""

    def path(self, estimator: Any) -> Hashable:
        return estimator.fit_intercept, repr(getattr(estimator, "class_weight", None))

    def answers(self, data: FastPathData, paths: Sequence[CandidatePath]) -> Iterator[Answered]:
        x, asked = data.densified(self.least_density).dense()
        for path in paths:
            positions = list(path)
            models, declined = self.models(data, x, list(path.values()))
            yield from (([positions[place]], reason) for place, reason in declined.items())
            kept = [place for place in range(len(path)) if place not in declined]
            for part in slices(len(kept), max(1, _CELLS_PREDICTED_AT_ONCE // (len(asked) * models.shape[1]))):
                raw: Array = apply_models(models[kept[part]], asked).astype(_precision(data), copy=False)
                yield [positions[place] for place in kept[part]], _outputs(data, raw)


def _precision(data: FastPathData) -> type:
    """The estimators compute in float32 if they are given it."""
    dtype = getattr(data.x, "dtype", None) or np.asarray(data.x[:1]).dtype
    return np.float32 if dtype == np.float32 else np.float64


def _outputs(data: FastPathData, raw: Array) -> Answer:
    if data.n_classes == 0:
        return {"predict": raw}
    outputs = {"decision_function": raw}
    if "predict" in data.methods:
        outputs["predict"] = (raw > 0).astype(np.intp) if data.n_classes == 2 else raw.argmax(axis=2)
    if "predict_proba" in data.methods and data.n_classes == 2:
        positive = expit(raw)
        outputs["predict_proba"] = np.stack([1 - positive, positive], axis=2)
    elif "predict_proba" in data.methods:
        outputs["predict_proba"] = softmax(raw, axis=2)
    return outputs


def _with_class_weight(data: FastPathData, estimator: Any, counted: Array | None) -> Array | None:
    """`counted` is what each row counts for in balancing the classes."""
    class_weight, classes = getattr(estimator, "class_weight", None), data.classes
    if not class_weight or classes is None:
        return data.weights
    by_class = compute_class_weight(class_weight, classes=classes, y=classes[data.y], sample_weight=counted)
    if not (np.isfinite(by_class) & (by_class > 0)).all():
        raise Declined("a class has no weight")
    return by_class[data.y] if data.weights is None else by_class[data.y] * data.weights


class _Ridge(_Linear):
    parameters = names("alpha class_weight copy_X fit_intercept max_iter positive random_state solver tol")
    several_targets = True
    least_density = np.inf  # on sparse input Ridge is an iterative approximation

    def obstacle(self, estimator: Any) -> str | None:
        if not isinstance(estimator.alpha, Real) or estimator.alpha == 0:
            return "alpha is 0 or an array"
        return unsupported(estimator, solver=("auto", "cholesky", "svd"), positive=(False,), copy_X=(True,))

    def models(self, data: FastPathData, x: Array, estimators: Sequence[Any]) -> tuple[Array, dict[int, str]]:
        first, y = estimators[0], data.y.reshape(len(x), -1)
        if data.n_classes:
            y = np.where(y == np.arange(data.n_classes == 2, data.n_classes), 1.0, -1.0)
        design = DesignMatrix(x, _with_class_weight(data, first, None), first.fit_intercept, data.checkpoint)
        alphas = np.array([estimator.alpha for estimator in estimators], dtype=np.float64)
        lost = np.flatnonzero(alphas < _least_sound_alpha(design, _precision(data))).tolist()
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

    parameters = names(
        "alpha copy_X fit_intercept l1_ratio max_iter positive precompute random_state selection tol warm_start"
    )

    def obstacle(self, estimator: Any) -> str | None:
        if estimator.alpha == 0 or not isinstance(estimator.precompute, bool):
            return "alpha is 0, or precompute is a matrix"
        return unsupported(estimator, selection=("cyclic",), copy_X=(True,))

    def models(self, data: FastPathData, x: Array, estimators: Sequence[Any]) -> tuple[Array, dict[int, str]]:
        design = DesignMatrix(x, data.weights, estimators[0].fit_intercept, data.checkpoint)
        mean, roots = design.mean(data.y), np.sqrt(design.weights * design.rows / design.total)
        x, y = np.asfortranarray((x - design.centre) * roots[:, None]), (data.y - mean) * roots
        # Cyclic descent uses no random numbers, but would draw a seed from numpy's global stream.
        shared: dict[str, Any] = {"precompute": False, "check_input": False, "random_state": 0}
        if design.rows > design.columns:
            shared |= {"precompute": np.ascontiguousarray(x.T @ x), "Xy": x.T @ y}
        models = np.full((len(estimators), 1, design.columns + 1), mean)
        for model, estimator in zip(models, estimators, strict=True):
            data.checkpoint()
            own = {name: getattr(estimator, name) for name in ("l1_ratio", "positive", "tol", "max_iter")}
            model[0, :-1] = enet_path(x, y, alphas=[estimator.alpha], **shared, **own)[1][:, 0]
        if not np.isfinite(models).all():
            raise Declined("the descent overflows")
        return design.uncentred(models), {}


class _Logistic(_Linear):
    parameters = names(
        """C alpha class_weight dual fit_intercept intercept_scaling l1_ratio max_iter n_jobs penalty random_state
        solver tol verbose warm_start"""
    )

    def obstacle(self, estimator: Any) -> str | None:
        if getattr(estimator, "penalty", "l2") not in ("l2", "deprecated"):
            return f"penalty={estimator.penalty!r} is not accelerated"
        if estimator.C != "deprecated" and getattr(estimator, "alpha", 1.0) != 1.0:
            return "both C and alpha are set"
        if estimator.max_iter == 0:
            return "max_iter=0 is not accelerated"
        solvers, duals = ("lbfgs", "auto"), (False, "deprecated")
        return unsupported(estimator, solver=solvers, l1_ratio=(0, None), dual=duals, verbose=(0,))

    def path(self, estimator: Any) -> Hashable:
        return super().path(estimator), estimator.tol, estimator.max_iter

    def models(self, data: FastPathData, x: Array, estimators: Sequence[Any]) -> tuple[Array, dict[int, str]]:
        # numba is slow to import, and the others need none.
        from foldwise.solvers.linear.logistic import plain_lbfgs_path
        from foldwise.solvers.linear.packed import pack

        first = estimators[0]
        weights = _with_class_weight(data, first, data.weights)
        rows = pack(x, data.y, weights, first.fit_intercept)
        cs = np.array([_cost(estimator) for estimator in estimators], dtype=np.float64)
        outputs = 1 if data.n_classes == 2 else data.n_classes
        is_scaled = np.einsum("ij,ij->j", x, x).max() <= _SCALED_MEAN_SQUARE * len(x)
        steady, advice = (first.max_iter, "") if is_scaled else (_STEADY_STEPS_UNSCALED, "; scale X")
        if _precision(data) is np.float32:
            steady, advice = _STEADY_STEPS_FLOAT32, "; give float64"
        most = int(min(first.max_iter, steady))
        models, steps = plain_lbfgs_path(rows, outputs, cs, float(first.tol), most, data.checkpoint)
        capped = (steps == first.max_iter) & (steps <= _STEADY_STEPS)
        if capped.any():
            data.warn(f"lbfgs failed to converge after {most} iterations for C={cs[capped].max():g}. Raise max_iter.")
        reason = "L-BFGS converges so slowly that rounding shapes the model" + advice
        return models, dict.fromkeys(np.flatnonzero((steps >= most) & ~capped).tolist(), reason)


def _cost(estimator: Any) -> float:
    """LogisticRegression's C, which scikit-learn 1.10 replaces by its inverse, alpha."""
    if estimator.C != "deprecated":
        return float(estimator.C)
    return 1 / float(estimator.alpha) if estimator.alpha else np.inf


FAST_PATHS: dict[str, FastPath] = {
    "Ridge": _Ridge(),
    "RidgeClassifier": _Ridge(),
    "Lasso": _ElasticNet(),
    "ElasticNet": _ElasticNet(),
    "LogisticRegression": _Logistic(),
}
