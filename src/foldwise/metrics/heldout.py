"""Predictions for rows that the model had not seen."""

from dataclasses import dataclass, replace

import numpy as np

from foldwise.arrays import Array, Rows
from foldwise.target import Target


@dataclass(frozen=True)
class HeldOut:
    """One entry for each scored row; with repeated folds a row appears once in each repeat."""

    rows: Rows
    fold: Array  # position of the split that scored the entry
    target: Target  # the actual values and weights of these entries
    predicted: Array  # quantities, or class codes at the decision threshold
    probabilities: Array | None = None  # (entries, classes)

    def take(self, entries: Rows) -> "HeldOut":
        return replace(
            self,
            rows=self.rows[entries],
            fold=self.fold[entries],
            target=self.target.take(entries),
            predicted=self.predicted[entries],
            probabilities=None if self.probabilities is None else self.probabilities[entries],
        )

    @property
    def outputs(self) -> Array:
        """The probabilities where there are any, and otherwise the predictions."""
        return self.predicted if self.probabilities is None else self.probabilities

    def entries_by_fold(self) -> list[Rows]:
        order = np.argsort(self.fold, kind="stable")
        return np.split(order, np.flatnonzero(np.diff(self.fold[order])) + 1)
