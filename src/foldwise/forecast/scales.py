"""A series' own scale, as known at each of its entries."""

import numpy as np

from foldwise.arrays import Array
from foldwise.forecast.history import History

_FEWEST_ERRORS = 4


def running_mean(history: History, values: Array, memory: float = np.inf) -> tuple[Array, Array]:
    """The series' mean so far, and about how many values it rests on. Weights fade over `memory` entries."""
    from foldwise.solvers.smoothing import running_means

    means, counts = running_means(np.array(values, float), history.position, float(memory))
    return means, counts


def naive_errors(history: History, values: Array, earlier: Array, otherwise: float) -> Array:
    """(entries, 2): the MAE and RMSE so far of forecasting each value by the one at `earlier`, which is -1 for none.

    Errors count from the series' first change, as a product's do from its launch. Until there are a few, the changes
    from one entry to the next stand in, and before those a tenth of the value or, for zero, `otherwise`.
    """
    entries = np.arange(len(values))
    guess = np.where(values != 0, np.abs(values) / 10, otherwise)
    found = np.column_stack([guess, guess])
    for before in (history.earlier(values, entries, 1), np.where(earlier >= 0, values[earlier], np.nan)):
        errors = np.abs(values - before) / otherwise  # so that their squares stay finite
        errors[running_mean(history, errors)[0] == 0] = np.nan
        (mean, count), (square, _) = running_mean(history, errors), running_mean(history, errors**2)
        own, enough = otherwise * np.column_stack([mean, np.sqrt(square)]), count[:, None] >= _FEWEST_ERRORS
        found = np.where(enough, own, np.maximum(own, found))
    return found
