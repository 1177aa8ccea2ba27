"""Sending rows down trees. `foldwise.families.trees.arrays.Trees` describes the arrays."""

import numpy as np

from foldwise.arrays import Array
from foldwise.solvers.jit import kernel

BLOCK = 256  # rows that go down a tree side by side, so that their memory reads overlap


@kernel()
def add_leaves(
    x: Array, splits: Array, roots: Array, leaves: Array, set_bounds: Array, set_words: Array, out: Array
) -> bool:
    """Add each tree's leaf to `out`, in the order of the trees. False if an index is out of place."""
    thresholds = splits.view(np.float32)
    width = leaves.shape[1]
    n_splits, n_columns = np.uint32(len(splits)), np.uint32(x.shape[1])
    reached = np.empty(BLOCK, np.int32)
    moving = np.empty(BLOCK, np.uint32)
    for start in range(0, len(x), BLOCK):
        block = x[start : start + BLOCK]
        sums = out[start : start + BLOCK]
        first_output = 0
        for root in roots:
            for i in range(len(block)):
                reached[i] = root
                moving[i] = i
            n_moving = np.uint64(len(block) if root >= 0 else 0)
            while n_moving:
                kept = np.uint64(0)
                for position in range(n_moving):
                    row = moving[position]
                    node = np.uint32(reached[row])
                    if node >= n_splits or np.uint32(splits[node, 0]) >= n_columns:
                        return False
                    value, threshold = block[row, np.uint32(splits[node, 0])], thresholds[node, 1]
                    right = np.uint64(value > threshold)
                    if np.isnan(value) | np.isnan(threshold):
                        rule = splits[node, 4]
                        if rule < 0:
                            right = np.uint64(rule == -1)
                        else:
                            if rule + 1 >= len(set_bounds):
                                return False
                            low, high = set_bounds[rule], set_bounds[rule + 1]
                            if low < 0 or high > len(set_words):
                                return False
                            right = np.uint64(1)
                            if 0 <= value < 32.0 * (high - low):
                                code = np.int64(value)
                                right = np.uint64(1 - (set_words[np.uint64(low + (code >> 5))] >> (code & 31) & 1))
                    child = splits[node, np.uint64(2) + right]
                    if np.uint32(child) <= node:
                        return False
                    reached[row] = child
                    moving[kept] = row
                    kept += np.uint64(child >= 0)
                n_moving = kept
            for i in range(len(block)):
                leaf = np.uint32(~reached[i])
                if leaf >= len(leaves):
                    return False
                if width == 1:
                    sums[i, first_output] += leaves[leaf, 0]
                else:
                    for k in range(width):
                        sums[i, k] += leaves[leaf, k]
            first_output = (first_output + width) % out.shape[1]
    return True
