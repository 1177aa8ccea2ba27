"""`--known`: columns whose values at the time forecast for are known in advance."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.forecast.history import History

_MOST_LEVELS, _MOST_REGRESSORS = 4, 10


@dataclass(frozen=True)
class KnownColumn:
    name: str
    usual: float | None  # stands in for a blank number; None for categories
    levels: list[str | None]  # the categories that have a regressor: the commonest after the first
    may_be_blank: bool  # as where only holidays are named; otherwise a blank means that there is no plan

    @classmethod
    def of(cls, history: History, name: str, early: Array) -> "KnownColumn":
        column = history.table.values[name].gather(history.rows)
        blanks, column = column.null_count() > 0.02 * len(column), column.gather(early).alias("value")
        if column.dtype.is_numeric():
            numbers = column.drop_nulls().to_numpy()
            # A column that is blank or holds one number marks events, and its blanks mean none.
            return cls(name, float(np.median(numbers)) if len(np.unique(numbers)) > 1 else 0.0, [], blanks)
        counts = column.value_counts().sort("count", "value", descending=True)
        return cls(name, None, counts["value"].to_list()[1 : 1 + _MOST_LEVELS], blanks)


def regressors(known: tuple[KnownColumn, ...], values: pl.DataFrame, count: int) -> Array:
    """The (count, regressors) numbers for these values of the known columns."""
    lines = [values[each.name].fill_null(each.usual) for each in known if each.usual is not None]
    lines += [values[each.name].eq_missing(level) for each in known for level in each.levels]
    return np.array([line.to_numpy() for line in lines[:_MOST_REGRESSORS]], float).reshape(-1, count).T


def regressor_sources(known: tuple[KnownColumn, ...]) -> list[str]:
    """The column behind each regressor."""
    names = [each.name for each in known if each.usual is not None]
    return [*names, *(each.name for each in known for _ in each.levels)][:_MOST_REGRESSORS]
