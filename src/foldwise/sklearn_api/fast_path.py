"""What a fast path is: a way to get many estimators' predictions from shared work, without fitting each."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from numbers import Number
from typing import Any, TypeAlias, TypeVar

import joblib
import numpy as np
from scipy.sparse import issparse
from sklearn.base import clone
from sklearn.utils import check_array

from foldwise.arrays import Array
from foldwise.families.base import TrainingSet

Item = TypeVar("Item")
# What "predict", "predict_proba" or "decision_function" would return, but with classes as positions in `classes`.
# A fast path gives those of several candidates at once, stacked along a first axis.
Answer: TypeAlias = dict[str, Array]
# The positions of some candidates, with their answers or the reason for declining them.
Answered: TypeAlias = tuple[list[int], Answer | str]
# Estimators that come from one shared fit, by their positions among all candidates.
CandidatePath: TypeAlias = dict[int, Any]

_MOST_DENSIFIED_CELLS = 2**24
# The module here whose FAST_PATHS, by class name, serve each library package.
_HOMES = {
    "sklearn.svm.": "svm",
    "sklearn.neighbors.": "neighbours",
    "sklearn.linear_model.": "linear",
    "sklearn.ensemble._forest": "forests",
    "sklearn.ensemble.": "boosting",
    "lightgbm.": "boosting",
    "xgboost.": "boosting",
    "catboost.": "boosting",
}


class Declined(Exception):
    """This data cannot take the fast path. The message says why, as in "the input is sparse"."""


@dataclass(frozen=True)
class FastPathData:
    """One training set and the rows to predict, as the last step of the pipeline would get them. Read only."""

    x: Any  # an array, a data frame or a sparse matrix; not yet validated
    y: Array  # finite float64 quantities, or intp positions in `classes` with every one present
    classes: Array | None  # the sorted labels of this training set, two or more; None for regression
    weights: Array | None  # sample_weight: float64, finite and not negative
    asked: Any  # of the same kind as `x`
    batches: list[slice]  # of `asked`: the rows that scikit-learn would predict in one call
    methods: frozenset[str]  # what every answer must hold
    checkpoint: Callable[[], None]
    warn: Callable[[str], None]  # gives a ConvergenceWarning
    memory: int = 2**31  # bytes that one worker may take

    @property
    def n_classes(self) -> int:
        return 0 if self.classes is None else len(self.classes)

    def dense(self, dtype: Any = np.float64) -> tuple[Array, Array]:
        """`x` and `asked` as finite, C-ordered arrays."""
        return _dense(self.x, dtype), _dense(self.asked, dtype)

    def densified(self, least_density: float = 0.0) -> "FastPathData":
        """Sparse input made dense, if it is small and full enough. For estimators that treat both alike."""
        if not issparse(self.x):
            return self
        cells = (self.x.shape[0] + self.asked.shape[0]) * self.x.shape[1]
        if cells > _MOST_DENSIFIED_CELLS or self.x.nnz + self.asked.nnz < least_density * cells:
            return self
        return replace(self, x=self.x.toarray(), asked=self.asked.toarray())

    def fitted(self, estimator: Any, keywords: dict[str, Any] | None = None, **changes: Any) -> Any:
        """A copy of the estimator with `changes` to its parameters, fitted by its own code."""
        labels = self.y if self.classes is None else self.classes[self.y]
        model = clone(estimator).set_params(**changes)
        return model.fit(self.x, labels, sample_weight=self.weights, **keywords or {})

    def training_set(self, x: Array, weights: Array | None) -> TrainingSet:
        return TrainingSet(
            x, self.y, self.n_classes, weights, memory=self.memory, checkpoint=self.checkpoint, warn=self.warn
        )


class FastPath(ABC):
    """Shared work for one class. It gets unfitted estimators with valid parameters, and must not change them.

    Whatever it declines, or raises any other exception for, the estimator itself then fits.
    """

    parameters: frozenset[str]  # all that it knows; an estimator with any other is declined
    several_targets = False  # whether a regression's `y` may be (rows, targets)
    may_be_brief = False  # whether a whole grid on a small table can take a mere millisecond
    holds_gil = False  # whether it is mostly Python, so that it needs processes to use several cores

    @abstractmethod
    def obstacle(self, estimator: Any) -> str | None:
        """Why this candidate cannot be reproduced whatever the data, as in "kernel='sigmoid' is not accelerated"."""

    @abstractmethod
    def path(self, estimator: Any) -> Hashable:
        """Candidates that agree on this come from one shared fit, so they are never parted among workers."""

    @abstractmethod
    def answers(self, data: FastPathData, paths: Sequence[CandidatePath]) -> Iterator[Answered]:
        """Yield every candidate once, in any order, and as many at a time as are at hand."""

    def unknown_parameters(self, estimator: Any) -> set[str]:
        """Those that a later release added, or that the estimator only passes on. Even a default may matter."""
        return estimator.get_params(deep=False).keys() - self.parameters

    def alone(self, estimator: Any) -> str | None:
        """Why a candidate that shares its path with no other gains nothing, if that is so."""
        return None

    def ignores_seed(self, estimator: Any) -> bool:
        """Whether the estimator's own fit draws a seed that has no effect."""
        return False

    def threads(self, estimator: Any) -> int:
        """How many cores the estimator itself would use. The search then has at least that many workers."""
        return 1


def fast_path_for(estimator: Any) -> FastPath | None:
    """The fast path for exactly this class, if there is one. A subclass may behave differently."""
    return _fast_path_of(estimator.__class__)


@cache
def _fast_path_of(kind: Any) -> FastPath | None:
    for package, home in _HOMES.items():
        if kind.__module__.startswith(package):
            paths: dict[str, FastPath] = import_module(f"foldwise.sklearn_api.{home}").FAST_PATHS
            return paths.get(kind.__name__)
    return None


def unsupported(estimator: Any, **allowed: Sequence[Any]) -> str | None:
    """The obstacle, if a parameter that the estimator has holds none of the values allowed for it."""
    for name, values in allowed.items():
        if (value := getattr(estimator, name, values[0])) not in values:
            return f"{name}={value!r} is not accelerated"
    return None


def settings_of(estimator: Any, *left_out: str) -> Hashable:
    """A key that is equal for estimators whose other parameters are. Types count: max_features=1 is not 1.0."""
    return frozenset(
        (name, type(value), repr(value) if isinstance(value, str | Number | None) else joblib.hash(value))
        for name, value in estimator.get_params(deep=False).items()
        if name not in left_out
    )


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


def grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups: dict[Hashable, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def _dense(x: Any, dtype: Any) -> Array:
    if issparse(x):
        raise Declined("the input is sparse")
    if type(x) is np.ndarray and x.ndim == 2 and x.size and x.dtype == dtype and np.isfinite(x.sum()):
        return np.ascontiguousarray(x)  # check_array would take longer than a small ridge fit
    return check_array(x, dtype=dtype, order="C")
