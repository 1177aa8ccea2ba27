"""The splits of `foldwise.train`, for `cv=` in scikit-learn."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar, Literal

import numpy as np
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import _safe_indexing, check_consistent_length

from foldwise.arrays import Array, Rows
from foldwise.errors import InputError
from foldwise.options import SplitOptions
from foldwise.splits.design import SplitDesign
from foldwise.splits.layout import Dependence, Split

_MOST_NUMBERED_CLASSES = 20


class _Splitter(BaseCrossValidator):
    __metadata_request__split: ClassVar = {"groups": True}

    @abstractmethod
    def _splits(self, x: Any, y: Any, groups: Any) -> list[Split]: ...

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Rows, Rows]]:
        """Yield (training rows, scored rows). Rows that share a value of `groups` are never on both sides."""
        check_consistent_length(X, y, groups)
        return ((split.train, split.test) for split in self._splits(X, y, groups))

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self._planned() if X is None else len(self._splits(X, y, groups))

    @abstractmethod
    def _planned(self) -> int: ...


class BalancedFolds(_Splitter):
    """Shuffled folds with a like mix of classes or quantities in each; `n_splits="loo"` leaves one out at a time."""

    def __init__(self, n_splits: int | Literal["loo"] = 5, *, repeats: int = 1, seed: int = 0) -> None:
        self.n_splits, self.repeats, self.seed = n_splits, repeats, seed

    def _splits(self, x: Any, y: Any, groups: Any) -> list[Split]:
        options = SplitOptions(folds=self.n_splits, repeats=self.repeats, seed=self.seed)
        design = SplitDesign(_labels(y), _dependence(None, groups), options)
        return design.verified(design.folds(np.arange(_length(x))), _length(x))

    def _planned(self) -> int:
        if self.n_splits == "loo":
            raise InputError("The number of leave-one-out splits depends on the rows. Pass X.")
        return self.n_splits * self.repeats


class ForwardFolds(_Splitter):
    """Folds that train only on the past.

    `time` is a column of X (its name or position) or a time for each row; by default the rows are in order.
    `gap` is a number of distinct times or a span such as "7d".
    """

    def __init__(self, n_splits: int = 5, *, time: Any = None, gap: int | str | None = None, seed: int = 0) -> None:
        self.n_splits, self.time, self.gap, self.seed = n_splits, time, gap, seed

    def _splits(self, x: Any, y: Any, groups: Any) -> list[Split]:
        times = np.arange(_length(x)) if self.time is None else _times(x, self.time)
        options = SplitOptions(folds=self.n_splits, gap=self.gap, seed=self.seed)
        design = SplitDesign(None, _dependence(times, groups), options)
        return design.verified(design.folds(np.arange(_length(x))), _length(x))

    def _planned(self) -> int:
        return self.n_splits


class Holdout(_Splitter):
    """One split: the rows that `test=` seals. With `time` (as for `ForwardFolds`) they are the latest ones."""

    def __init__(self, test: float = 0.2, *, time: Any = None, gap: int | str | None = None, seed: int = 0) -> None:
        self.test, self.time, self.gap, self.seed = test, time, gap, seed

    def _splits(self, x: Any, y: Any, groups: Any) -> list[Split]:
        dependence = _dependence(None if self.time is None else _times(x, self.time), groups)
        design = SplitDesign(_labels(y), dependence, SplitOptions(test=float(self.test), gap=self.gap, seed=self.seed))
        return design.verified([design.seal(np.arange(_length(x)))], _length(x))

    def _planned(self) -> int:
        return 1


def _length(x: Any) -> int:
    return x.shape[0] if hasattr(x, "shape") else len(x)


def _codes(values: Any) -> Array:
    array = np.asarray(values).ravel()
    return np.unique(array.astype(str) if array.dtype == object else array, return_inverse=True)[1]


def _labels(y: Any) -> Array | None:
    """Class codes, or quantities. Several targets at once are not stratified."""
    if y is None or np.prod(np.shape(y)[1:]) > 1:
        return None
    values, codes = np.asarray(y).ravel(), _codes(y)
    if values.dtype.kind in "iuf" and (codes.max() >= _MOST_NUMBERED_CLASSES or (values % 1).any()):
        return values.astype(float)
    return codes


def _times(x: Any, time: Any) -> Array:
    times = np.asarray(_safe_indexing(x, time, axis=1) if isinstance(time, str | int) else time)
    if times.shape != (_length(x),):
        raise InputError(
            f"`time` has {times.size:,} values for {_length(x):,} rows. "
            "To split subsets too, as nested validation does, give the name or position of a column of X."
        )
    return times


def _dependence(times: Array | None, groups: Any) -> Dependence:
    codes, group = (None, None) if groups is None else (_codes(groups), "groups")
    if times is None:
        return Dependence(codes, group=group)
    dated = times.dtype.kind not in "iuf"
    if dated:
        try:
            times = (times.astype("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")
        except ValueError as error:
            raise InputError(f"`time` must hold numbers, dates, or text with the year first: {error}.") from None
    return Dependence(codes, times.astype(float), group, "time", dated)
