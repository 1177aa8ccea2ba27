"""Any scikit-learn estimator as a family: the plain loop, one fit for each candidate.

The raw output is the prediction, or a logit for each class.
"""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import sklearn
from sklearn.base import clone, is_classifier
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from foldwise.arrays import Array
from foldwise.errors import InputError, unknown
from foldwise.families.base import Effort, Family, Params, Shape, State, TrainingSet
from foldwise.families.estimator import boosters
from foldwise.families.estimator.state import dumped, estimator_of, state_of

_LEAST_PROBABILITY = 1e-15
_TRIAL_ROWS = 40


class EstimatorFamily(Family):
    """One that only predicts from a saved state needs no `estimator`."""

    form = "scaled"
    user_grid = own_target = True

    def __init__(self, name: str, estimator: Any, grid: Any) -> None:
        self.name, self.estimator = name, estimator
        self._objects: dict[tuple[str, str], Any] = {}  # candidates are JSON, so other values go by a name
        try:
            settings = {} if estimator is None else estimator.get_params()
            self._grid = [self._named(params) for params in ParameterGrid(grid)]
        except (AttributeError, TypeError, ValueError) as error:
            raise InputError(f"{name} needs to be a scikit-learn estimator with a grid of lists: {error}") from None
        self.defaults = self._named(settings)
        for params in self._grid if estimator is not None else ():
            self._configured(params)

    def grid(self, shape: Shape, effort: Effort) -> list[Params]:
        self.check({}, shape.n_classes)
        return list(self._grid)

    def check(self, params: Params, n_classes: int) -> None:
        if is_classifier(self.estimator) != bool(n_classes):
            wanted = "classes, so give a classifier" if n_classes else "a quantity, so give a regressor"
            raise InputError(f"{self.name} does not suit the target. That is {wanted}, or change the task.")

    def simplicity(self, params: Params) -> tuple[float, ...]:
        """Nothing says which is simpler, so ties go to the earlier in the grid."""
        return (self._grid.index(params) if params in self._grid else len(self._grid),)

    def path(self, params: Params) -> Params:
        return params

    def seconds(self, shape: Shape, candidates: Sequence[Params]) -> float:
        return len(candidates) * super().seconds(shape, candidates)

    def predict_grid(self, train: TrainingSet, x: Array, candidates: Sequence[Params]) -> Iterator[tuple[int, Array]]:
        for position, params in enumerate(candidates):
            train.checkpoint()
            yield position, _raw(self._fitted(train, params), x)

    def fit(self, train: TrainingSet, params: Params) -> State:
        estimator = self._fitted(train, params)
        state = state_of(estimator)
        with suppress(Exception):  # it may refuse made-up rows
            state["check"] = {"release": sklearn.__version__, "raw": _raw(estimator, _made_up(train.x.shape[1]))}
        return state

    def predict(self, state: State, x: Array) -> Array:
        estimator, check = estimator_of(state), state.get("check")
        if check and check["release"] != sklearn.__version__:
            found = _raw(estimator, _made_up(x.shape[1]))
            if found.shape != check["raw"].shape or not np.allclose(found, check["raw"], 1e-4, 1e-6, equal_nan=True):
                raise InputError(
                    f"This model's {type(estimator).__name__} was saved with scikit-learn {check['release']}, and "
                    f"would predict differently with {sklearn.__version__}. Install that release, or train anew."
                )
        return _raw(estimator, x)

    def require_storable(self) -> None:
        """Much of an estimator exists only after a fit, so each kind of candidate is tried on a few made-up rows."""
        x = _made_up(4)
        n_classes = 2 if is_classifier(self.estimator) else 0
        trial = TrainingSet(x, np.arange(len(x)) % 2 if n_classes else x.sum(axis=1), n_classes)
        kinds = {repr([value for value in params.values() if isinstance(value, str)]): params for params in self._grid}
        for params in kinds.values():
            estimator = self._configured(params)
            dumped(estimator)
            with suppress(Exception), warnings.catch_warnings(action="ignore"):  # it may need the real columns
                estimator = self._fitted(trial, params)
            dumped(estimator)

    def _named(self, params: dict[str, Any]) -> Params:
        return {key: self._plain(key, value) for key, value in params.items()}

    def _plain(self, key: str, value: Any) -> Any:
        value = value.item() if isinstance(value, np.generic) else value
        if value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
            return value
        name = " ".join(getattr(value, "__name__", repr(value)).split())
        while self._objects.setdefault((key, name), value) is not value:
            name += "'"
        return name

    def _configured(self, params: Params) -> Any:
        given = {key: self._objects.get((key, str(value)), value) for key, value in params.items()}
        try:
            return clone(self.estimator).set_params(**clone(given, safe=False))
        except ValueError:
            stranger = next((key for key in params if key not in self.defaults), None)
            if stranger is None:
                raise
            raise unknown(f"{self.name} parameter", stranger, self.defaults) from None

    def _fitted(self, train: TrainingSet, params: Params) -> Any:
        estimator = self._configured(params)
        for key, value in estimator.get_params().items():
            if key.rpartition("__")[2] == "random_state" and value is None:
                estimator.set_params(**{key: train.seed % 2**31})
            elif key.rpartition("__")[2] == "n_jobs" and value is not None:
                estimator.set_params(**{key: 1})
        for part in (estimator, *estimator.get_params().values()):
            boosters.make_quiet(part)
        weighting = {}
        if train.weights is not None:
            if name := weight_parameter(estimator):
                weighting[name] = train.weights
            else:
                train.warn(f"{self.name} takes no row weights, so it was fitted without them. Its scores use them.")
        # Copies, because an estimator may overwrite its input, which other jobs share.
        return estimator.fit(train.x.copy(), train.y.copy(), **weighting)


def weight_parameter(estimator: Any) -> str | None:
    """The fit parameter that takes row weights to the estimator, or to a pipeline's last step."""
    prefix = ""
    while isinstance(estimator, Pipeline):
        prefix, estimator = f"{prefix}{estimator.steps[-1][0]}__", estimator.steps[-1][1]
    return f"{prefix}sample_weight" if has_fit_parameter(estimator, "sample_weight") else None


def _made_up(columns: int) -> Array:
    """Rows of numbers from 0 to 1 that are the same everywhere, and say nothing of the user's data."""
    return (np.arange(_TRIAL_ROWS * columns) ** 2 % 997 / 997).reshape(_TRIAL_ROWS, columns).astype(np.float32)


def _raw(estimator: Any, x: Array) -> Array:
    x = x.copy()
    if not is_classifier(estimator):
        return np.asarray(estimator.predict(x), dtype=np.float64).reshape(len(x))
    if hasattr(estimator, "predict_proba"):
        return np.log(np.maximum(estimator.predict_proba(x), _LEAST_PROBABILITY, dtype=np.float64))
    if hasattr(estimator, "decision_function"):
        decisions = np.asarray(estimator.decision_function(x), dtype=np.float64)
        return np.column_stack([-decisions, decisions]) / 2 if decisions.ndim == 1 else decisions
    return np.eye(len(estimator.classes_))[estimator.predict(x)]
