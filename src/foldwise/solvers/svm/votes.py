"""One-vs-one voting."""

import numpy as np

from foldwise.arrays import Array
from foldwise.solvers.jit import kernel


@kernel()
def most_voted(values: Array, classes: int) -> Array:
    """The first class with the most votes (models, rows), from values (models, pairs, rows) that favour a pair's
    first class where they are positive."""
    models, _, rows = values.shape
    winners, votes = np.zeros((models, rows), np.intp), np.empty((classes, rows), np.int32)
    for model in range(models):
        votes[:], pair = 0, 0
        for first in range(classes):
            for second in range(first + 1, classes):
                for row in range(rows):
                    won = np.int32(values[model, pair, row] > 0)
                    votes[first, row] += won
                    votes[second, row] += 1 - won
                pair += 1
        for code in range(1, classes):
            for row in range(rows):
                winners[model, row] = code if votes[code, row] > votes[0, row] else winners[model, row]
                votes[0, row] = max(votes[0, row], votes[code, row])
    return winners
