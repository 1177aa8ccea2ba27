"""Splits of rows that have no order in time."""

from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Array, Rows
from foldwise.errors import InputError
from foldwise.limits import MAX_SPLIT_ROWS
from foldwise.splits.assignment import StratifiedAssignment
from foldwise.splits.inner import MOST_SHARED_FOLDS, can_share, other_folds
from foldwise.splits.layout import Split
from foldwise.splits.request import DEFAULT_FOLDS


@dataclass(frozen=True)
class ShuffledSplitter:
    assignment: StratifiedAssignment
    group: str | None  # for messages

    def parts(self, rows: Rows, shares: Array, rng: np.random.Generator) -> list[Rows]:
        self._require(rows, len(shares), f"{len(shares)} parts need", "")
        return self.assignment.parts(rows, shares, rng)

    def folds(self, rows: Rows, folds: int | str | None, rng: np.random.Generator) -> list[Split]:
        return _splits(rows, self._assign(rows, folds, rng))

    def nested(
        self, rows: Rows, folds: int | str | None, inner_folds: int | None, rng: np.random.Generator
    ) -> tuple[list[Split], list[list[Split]], list[Split]]:
        """The outer splits, the inner splits of each, and the splits that choose the final model."""
        self._require(rows, 3, "Tuning and scoring on separate rows need", "")
        fold = self._assign(rows, folds, rng)
        outer = _splits(rows, fold)
        many = folds == "loo" or len(outer) > MOST_SHARED_FOLDS
        block = _blocks(fold, self.assignment, rows, rng) if many else fold
        final = _splits(rows, block) if many else outer
        if inner_folds is not None or not can_share(len(final)):
            return outer, [self.tuning(split.train, inner_folds, rng) for split in outer], final
        others = other_folds([split.test for split in final])
        return outer, [others[block[np.searchsorted(rows, split.test[0])]] for split in outer], final

    def tuning(self, rows: Rows, folds: int | None, rng: np.random.Generator) -> list[Split]:
        """Inner splits of one training set."""
        self._require(rows, folds or 2, "Inner folds of a training set need", "lower --inner-folds, raise --folds")
        return self.folds(rows, folds, rng)

    def _assign(self, rows: Rows, folds: int | str | None, rng: np.random.Generator) -> Array:
        units = self.assignment.count(rows)
        count = max(2, units if folds == "loo" else int(folds or min(DEFAULT_FOLDS, units)))
        self._require(rows, count, f"{count:,} folds need", "lower --folds" if count > 2 else "")
        require_affordable(count, len(rows))
        return self.assignment.units(rows) if folds == "loo" else self.assignment.folds(rows, count, rng)

    def _require(self, rows: Rows, least: int, purpose: str, remedy: str) -> None:
        count = self.assignment.count(rows)
        if count >= least:
            return
        units = "rows" if self.assignment.groups is None else "distinct rows"
        last = "add rows"
        if self.group is not None:
            units, last = f"groups in {self.group!r}", "ignore the groups with --group none"
        advice = f"{remedy} or {last}" if remedy else last
        raise InputError(f"{purpose} at least {least:,} {units}, but there are {count:,}. Please {advice}.")


def require_affordable(splits: int, rows: int) -> None:
    if splits * rows > MAX_SPLIT_ROWS:
        raise InputError(
            f"{splits:,} splits of {rows:,} rows are too many: the limit for this table is "
            f"{MAX_SPLIT_ROWS // rows:,}. Lower --folds or --repeats; with this many rows 5 folds are as good."
        )


def _splits(rows: Rows, fold: Array) -> list[Split]:
    return [Split(rows[fold != position], rows[fold == position]) for position in range(fold.max() + 1)]


def _blocks(fold: Array, assignment: StratifiedAssignment, rows: Rows, rng: np.random.Generator) -> Array:
    """Gather many small folds into a few blocks, so that the folds of a block can share their inner splits."""
    labels = None if assignment.labels is None else assignment.labels[rows]
    return StratifiedAssignment(labels, fold).folds(np.arange(len(rows)), min(DEFAULT_FOLDS, fold.max() + 1), rng)
