"""The final model's prediction intervals, and the coverage of the same procedure on the outer folds."""

from collections.abc import Mapping

import numpy as np

from foldwise.arrays import Array, Rows
from foldwise.ensemble.error_scale import Predicted
from foldwise.ensemble.prediction_intervals import PredictionIntervals, Residuals, fit_intervals
from foldwise.search.inner import InnerSearch, Selection
from foldwise.splits.layout import Layout, Split


def measured_intervals(
    searches: list[InnerSearch], refit_set: Mapping[InnerSearch, int], layout: Layout, selections: list[Selection]
) -> tuple[PredictionIntervals | None, float | None]:
    """The last search is the final model's. Classes have neither, and a forecast's intervals are its `bands`."""
    if searches[0].target.n_classes:
        return None, None
    inside = []
    for search, split, selection in zip(searches, layout.outer, selections, strict=False):
        data, bands = search.cache.data, selection.postprocessor.bands
        predicted = Predicted(
            data.features.take(split.test), *_predicted(search, selection, refit_set[search], split).T
        )
        if bands:
            low, high = bands.around(predicted.values)
        else:
            bounds = intervals_of(search, selection).around(predicted)
            low, high = bounds.low, bounds.high
        actual = data.target.take(split.test).learned
        inside.append((low <= actual) & (actual <= high))
    final = None if selections[-1].postprocessor.bands else intervals_of(searches[-1], selections[-1])
    return final, float(np.concatenate(inside).mean())


def intervals_of(search: InnerSearch, selection: Selection) -> PredictionIntervals:
    """Intervals for the selection, from the search's own rows and held-out predictions alone."""
    data, known = search.cache.data, search.known
    rows = np.concatenate([split.test for split in search.splits])
    parts = [_predicted(search, selection, *each) for each in zip(search.sets, search.splits, strict=True)]
    split = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    predicted = Predicted(data.features.take(rows), *np.concatenate(parts).T)
    held_out = Residuals(predicted, search.target.values, split, data.dependence.take(rows))
    held_out = held_out.take(_counted(rows, search.target.weights))
    return fit_intervals(held_out, data.features.take(known), data.target.values[known], search.target_range)


def _predicted(search: InnerSearch, selection: Selection, position: int, split: Split) -> Array:
    """(rows, 2) predictions and disagreements for the split's test rows, from the training set at this position."""
    outputs = [search.cache.outputs((path, position), split.test)[at] for path, at in selection.picks]
    return selection.postprocessor.with_disagreement(outputs)


def _counted(rows: Rows, weights: Array | None) -> Rows:
    """Each held-out row's first entry, leaving out rows of no weight unless there are no others."""
    first = np.unique(rows, return_index=True)[1]
    return first if weights is None or not weights[first].any() else first[weights[first] > 0]
