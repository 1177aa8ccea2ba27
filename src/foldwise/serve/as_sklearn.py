"""A trained model as a scikit-learn estimator."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from foldwise.arrays import Array
from foldwise.ensemble.refit import refitted
from foldwise.ensemble.training_data import PREPARATION_AXES, TrainingData
from foldwise.errors import InputError, some
from foldwise.options import PrepareOptions, ReadOptions
from foldwise.recipe.features import Features
from foldwise.serve.predictor import Predictor
from foldwise.splits.layout import Dependence
from foldwise.tables.conform import conform
from foldwise.tables.read import read_cells
from foldwise.target import Target


class _Estimator(BaseEstimator):
    """`fit` refits the chosen members on new rows; their parameters, blend and calibration stay as tuned."""

    def __init__(self, model: Predictor) -> None:
        self.model = model

    def __sklearn_clone__(self) -> Self:
        return type(self)(self.model)

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        members = self.model.ensemble.members
        return f"{type(self).__name__}({members[0].name if len(members) == 1 else 'blend'} for {self.model.target!r})"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        model = self.model
        weights = None if sample_weight is None else np.asarray(sample_weight, float)
        target = Target(model.target, self._coded(np.asarray(y)), model.classes, model.positive, weights)
        prepare = PrepareOptions(**{axis: model.settings.get(axis) for axis in PREPARATION_AXES})
        families = {member.name: member.family for member in model.ensemble.members}
        training_data = TrainingData(
            self._features(X), target, Dependence(), families, prepare, model.settings.get("seed", 0)
        )
        return self._serving(
            replace(model, ensemble=refitted(model.ensemble, training_data, np.arange(len(target.values))))
        )

    def _serving(self, model: Predictor) -> Self:
        self.model_ = model
        return self

    def _coded(self, y: Array) -> Array:
        return y.astype(float)

    def _features(self, X: Any) -> Features:
        cells = read_cells(
            X,
            ReadOptions(),
            expected={name: each for name, each in self.model.columns.items() if name != self.model.target},
        )
        return self.model.features(conform(cells, {name: self.model.columns[name] for name in self.model.inputs}))


class FoldwiseRegressor(RegressorMixin, _Estimator):
    def predict(self, X: Any) -> Array:
        return self.model_.ensemble.values(self._features(X))


class FoldwiseClassifier(ClassifierMixin, _Estimator):
    @property
    def classes_(self) -> Array:
        return np.sort(np.array(self.model_.classes))

    def _coded(self, y: Array) -> Array:
        codes = {str(label): code for code, label in enumerate(self.model.classes)}
        if strange := set(map(str, y)) - set(codes):
            raise InputError(f"The model has no class {some(sorted(strange))}. Use foldwise.train for new classes.")
        return np.array([codes[str(label)] for label in y], np.intp)

    def predict_proba(self, X: Any) -> Array:
        return self.model_.ensemble.values(self._features(X))[:, np.argsort(self.model_.classes)]

    def predict(self, X: Any) -> Array:
        model = self.model_
        return np.array(model.classes)[model.decided(model.ensemble.values(self._features(X)))]


def as_estimator(model: Predictor) -> BaseEstimator:
    return (FoldwiseClassifier if model.classes else FoldwiseRegressor)(model)._serving(model)
