"""What a search is asked to do, and what comes back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
from sklearn.utils.multiclass import type_of_target

from foldwise.arrays import Array, Rows
from foldwise.sklearn_api import private
from foldwise.sklearn_api.fast_path import Declined
from foldwise.sklearn_api.scoring import Scoring

# One candidate's result on one set of scored rows, with the keys that scikit-learn's `_fit_and_score` gives.
Cell: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class EvaluationPath:
    """How a candidate was evaluated, and why."""

    name: Literal["shared work", "shared steps", "ordinary"]
    reason: str


@dataclass(frozen=True, eq=False)
class SplitWork:
    """One training set, the candidates to fit on it, and each set of rows to score them on."""

    train: Rows
    tests: Sequence[Rows]
    candidates: Sequence[int]
    keep: bool = False  # whether cells hold `predicted` and, where there are any, `probabilities` or `decisions`


@dataclass(frozen=True)
class SearchRequest:
    estimator: Any
    x: Any
    y: Any
    scoring: Scoring
    fit_params: dict[str, Any] = field(default_factory=dict)
    score_params: dict[str, Any] = field(default_factory=dict)
    train_scores: bool = False

    def params_at(self, params: dict[str, Any], rows: Rows) -> dict[str, Any]:
        return dict(private.index_params(self.x, params, rows)) if params else {}

    @cached_property
    def labels(self) -> tuple[Array, Array]:
        """The sorted classes, and each row's position among them."""
        y = np.asarray(self.y)
        if y.ndim != 1 or (y.dtype.kind not in "biuU" and type_of_target(y) not in ("binary", "multiclass")):
            raise Declined("y is not one flat column of class labels")
        classes, codes = np.unique(y, return_inverse=True)
        return classes, codes

    @cached_property
    def quantities(self) -> Array:
        y = np.asarray(self.y)
        if y.dtype.kind not in "fiu" or y.ndim not in (1, 2) or y.shape[1:] == (1,) or not np.isfinite(y).all():
            raise Declined("y is not a flat column, or several columns, of finite numbers")
        return y.astype(np.float64, copy=False)
