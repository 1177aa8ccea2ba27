"""`foldwise.Classifier` and `foldwise.Regressor`: all of `train` as a scikit-learn estimator."""

import inspect
from dataclasses import MISSING, fields
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, column_or_1d, validate_data

from foldwise.api.run import Run
from foldwise.api.train import train
from foldwise.arrays import Array
from foldwise.errors import InputError, unknown
from foldwise.options import TrainOptions
from foldwise.tables.table import Table
from foldwise.tables.typing.labels import encode_labels

# A repeatable option's empty list would be shared between estimators, so None stands for it.
_DEFAULTS = {each.name: None if each.default is MISSING else each.default for each in fields(TrainOptions)}
_NOT_ONE_FOR_EACH_ROW = ("where", "horizon", "task")

if TYPE_CHECKING:
    _Options = TrainOptions
else:

    class _Options:
        def __init__(self, **options: Any) -> None:
            for name in options.keys() - _DEFAULTS.keys():
                raise unknown("option", name, _DEFAULTS)
            vars(self).update(_DEFAULTS | options)

        # scikit-learn finds an estimator's parameters in this signature.
        __init__.__signature__ = inspect.Signature(
            [inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)]
            + [
                inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=each)
                for name, each in _DEFAULTS.items()
            ]
        )


class _Trainer(_Options, BaseEstimator):
    """After `fit`, `run_` is the Run, with its result and report."""

    run_: Run

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _train(self, x: Any, y: Array, task: str) -> None:
        options = self.get_params(deep=False)
        if given := [name for name in _NOT_ONE_FOR_EACH_ROW if options[name] is not None]:
            raise InputError(f"An estimator cannot take `{given[0]}`. Use foldwise.train.")
        table, target = self._rows(x, fitting=True), "target"
        check_consistent_length(table, y)
        while target in table.columns:
            target += "_"
        labelled = table.assign(**{target: y}) if hasattr(table, "assign") else table.with_columns(_series(target, y))
        try:
            self.run_ = train(labelled, target, **options | {"task": task})
        except InputError as error:  # in the words that scikit-learn's tools look for
            raise InputError(f"{error} (n_samples={len(y)}, n_features={self.n_features_in_})") from None

    def _predictions(self, x: Any) -> dict[str, Array]:
        check_is_fitted(self)
        rows = self._rows(x, fitting=False)
        predicted = self.run_.predict(rows)
        columns = {name: predicted[name].to_numpy() for name in predicted.columns[rows.shape[1] :]}
        if self.by and any(cell is None or cell != cell for cell in columns["prediction"]):
            raise InputError(
                f"Some rows have a {self.by!r} that no model was trained for. Leave them out, or fit again."
            )
        return columns

    def _rows(self, x: Any, fitting: bool) -> Any:
        """A frame with named columns as it is, and anything else as a polars frame with the columns of `fit`."""
        is_named = hasattr(x, "columns") and all(isinstance(name, str) for name in x.columns)
        if not is_named:
            x = check_array(x, dtype=None, ensure_all_finite=False, estimator=self)
        validate_data(self, x, reset=fitting, skip_check_array=True)
        names = list(getattr(self, "feature_names_in_", [f"column_{at}" for at in range(1, x.shape[1] + 1)]))
        if is_named and list(x.columns) == names:
            return x
        return pl.DataFrame([_series(name, cells) for name, cells in zip(names, np.asarray(x).T, strict=True)])


class Regressor(RegressorMixin, _Trainer):
    """Cleans, splits, tunes and fits in `fit(X, y)`, as `foldwise.train` does, whose options it takes."""

    def fit(self, X: Any, y: Any) -> Self:
        self._train(X, check_array(_flat(y), ensure_2d=False, dtype=np.float64, input_name="y"), "regression")
        return self

    def predict(self, X: Any) -> Array:
        return self._predictions(X)["prediction"]


class Classifier(ClassifierMixin, _Trainer):
    """Cleans, splits, tunes and fits in `fit(X, y)`, as `foldwise.train` does, whose options it takes."""

    def fit(self, X: Any, y: Any) -> Self:
        y = check_array(_flat(y), ensure_2d=False, dtype=None, input_name="y")
        check_classification_targets(y)
        self._train(X, y, "classification")
        self.classes_ = np.unique(y)
        # Training reads labels as it reads a file's, so it may join two spellings, or write 1.0 as 1.
        model, labels = self.run_.contents.supervised, _series("label", self.classes_)
        column = model.columns[model.target]
        cells = labels.cast(pl.Float64 if column.kind == "number" else pl.String)
        table = Table(cells.to_frame(), {"label": column}, np.arange(len(labels)), len(labels), "y")
        codes = encode_labels(table, "label", model.classes)
        self._place_of = {label: int(np.argmax(codes == code)) for code, label in enumerate(model.classes)}
        return self

    def predict(self, X: Any) -> Array:
        labels = self._predictions(X)["prediction"].tolist()
        return self.classes_[[self._place_of[label] for label in labels]]

    def predict_proba(self, X: Any) -> Array:
        columns = self._predictions(X)
        probabilities = np.zeros((len(columns["prediction"]), len(self.classes_)))
        for label, place in self._place_of.items():
            probabilities[:, place] = columns[f"probability_{label}"]
        return probabilities


def _flat(y: Any) -> Array:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    return column_or_1d(y, warn=True)


def _series(name: str, cells: Array) -> pl.Series:
    if cells.dtype != object:
        return pl.Series(name, cells)
    return pl.Series(name, [None if cell is None or cell != cell else str(cell) for cell in cells], pl.String)
