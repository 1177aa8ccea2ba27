"""A training set laid out for many passes, with columns that nearly always hold one value kept as their exceptions.

A one-hot column is such a column even after it has been scaled, when none of its cells is zero.
"""

from typing import NamedTuple

import numpy as np

from foldwise.arrays import Array
from foldwise.solvers.jit import kernel

_MOST_EXCEPTIONS = 0.06  # of a column's cells; one costs about as much as a dozen cells of a matrix product
_BLOCK_ROWS = 512


class PackedRows(NamedTuple):
    blocks: Array  # (blocks, dense columns and then one of ones, rows); the last is padded with rows of no weight
    y: Array  # (blocks, rows)
    weights: Array  # (blocks, rows)
    dense: Array  # which columns are in `blocks`
    usual: Array  # each sparse column's usual value, 0 for a dense one, and last 1 if there is an intercept
    ends: Array  # where each block's exceptions start, and where the last one's end
    cells: Array  # (exceptions, 2): the row within its block, and the column
    offsets: Array  # each exception less the usual value


def pack(x: Array, y: Array, weights: Array | None, intercept: bool) -> PackedRows:
    """`x` is C-ordered float64."""
    count = -(-len(x) // _BLOCK_ROWS)
    size = -(-len(x) // (8 * count)) * 8
    padded_y, padded_weights = np.zeros(count * size, np.intp), np.zeros(count * size)
    padded_y[: len(x)], padded_weights[: len(x)] = y, 1.0 if weights is None else weights
    some = np.sort(x[:: 1 + len(x) // 9], axis=0)
    usual = np.append(some[len(some) // 2], float(intercept))
    exceptions = _count_exceptions(x, usual)
    is_dense = exceptions > _MOST_EXCEPTIONS * len(x)
    dense, total = np.flatnonzero(is_dense), exceptions[~is_dense].sum()
    usual[dense] = 0.0
    blocks, ends = np.zeros((count, len(dense) + 1, size)), np.full(count + 1, total, np.intp)
    cells, offsets = np.empty((total, 2), np.uint32), np.empty(total)
    _fill(x, dense, np.flatnonzero(~is_dense), usual, blocks, ends, cells, offsets)
    shape = count, size
    return PackedRows(
        blocks, padded_y.reshape(shape), padded_weights.reshape(shape), dense, usual, ends, cells, offsets
    )


@kernel()
def _count_exceptions(x: Array, usual: Array) -> Array:
    counts = np.zeros(x.shape[1], np.intp)
    for i in range(len(x)):
        for j in range(x.shape[1]):
            counts[j] += x[i, j] != usual[j]
    return counts


@kernel()
def _fill(
    x: Array, dense: Array, sparse: Array, usual: Array, blocks: Array, ends: Array, cells: Array, offsets: Array
) -> None:
    used = 0
    for i in range(len(x)):
        block, row = divmod(i, blocks.shape[2])
        if row == 0:
            ends[block] = used
        blocks[block, -1, row] = 1.0
        for j in range(len(dense)):
            blocks[block, j, row] = x[i, dense[j]]
        for j in sparse:
            if x[i, j] != usual[j]:
                cells[used, 0], cells[used, 1], offsets[used] = row, j, x[i, j] - usual[j]
                used += 1
