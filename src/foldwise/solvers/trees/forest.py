"""Growing random forests (Breiman, 2001) and extra trees (Geurts, Ernst and Wehenkel, 2006) on binned columns.

A split maximises sum_k left_k^2 / left_weight + right_k^2 / right_weight, which is squared error for quantities and
Gini impurity for classes. Trees grow level by level from one random stream, so a shallower tree is exactly the top
of a deeper one.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from foldwise.arrays import Array
from foldwise.solvers.jit import kernel, subroutine

BINS = 256
COUNT, WEIGHT, SUMS = 0, 1, 2  # the slots of a total, or of a bin of a histogram
CONSTANT, REFUSED = -2.0, -1.0  # in place of a gain
_signed: Any = np.int64  # numba's int() leaves an unsigned number unsigned
# These kernels allocate nothing, and counting references to their slices would take as long as the arithmetic.
INNER: dict[str, Any] = {"_nrt": False, "forceinline": True, "error_model": "numpy", "fastmath": {"reassoc", "nsz"}}


class TreeBuffers(NamedTuple):
    stream: Array  # the random state
    columns: Array  # in the order that they are tried
    drawn: Array  # each row's weight in this tree
    rows: Array  # of this tree, each node's together
    slots: Array  # these four are of the node's rows
    weights: Array
    amounts: Array
    codes: Array
    slot_of: Array  # each output
    total: Array
    left: Array
    histogram: Array
    seen: Array  # a bit for each bin that is not empty


def workspace(rows: int, columns: int, outputs: int) -> TreeBuffers:
    return TreeBuffers(
        stream=np.empty(1, np.uint64),
        columns=np.empty(columns, np.uint32),
        drawn=np.empty(rows),
        rows=np.empty(rows, np.uint32),
        slots=np.empty(rows, np.uint32),
        weights=np.empty(rows),
        amounts=np.empty(rows),
        codes=np.empty(rows, np.uint8),
        slot_of=np.empty(outputs, np.uint32),
        total=np.empty(SUMS + outputs),
        left=np.empty(SUMS + outputs),
        histogram=np.zeros((BINS, SUMS + outputs)),
        seen=np.zeros(BINS // 64, np.uint64),
    )


@kernel()
def bin_columns(columns: Array, ordered: Array, codes: Array, lowest: Array, highest: Array) -> None:
    """Fill each column's bin codes and each bin's range. `ordered` is a sorted sample of each column."""
    tops = np.empty(BINS, np.float32)
    size = ordered.shape[1]
    for column in range(len(ordered)):
        sample = ordered[column]
        distinct = 1
        for i in range(1, size):
            distinct += sample[i] != sample[i - 1]
        tops[:] = np.inf
        used = start = 0
        for i in range(1, size):
            if sample[i] != sample[i - 1]:
                free = BINS - used
                if free > 1 and (distinct <= free or (i - start) * free >= size - start):
                    tops[used] = sample[i - 1]
                    used, start = used + 1, i
                distinct -= 1
        lowest[column], highest[column] = np.inf, -np.inf
        for row in range(columns.shape[1]):
            value, code, step = columns[column, row], 0, BINS // 2
            while step:
                code += step * (value > tops[code + step - 1])
                step //= 2
            codes[column, row] = code
            lowest[column, code] = min(lowest[column, code], value)
            highest[column, code] = max(highest[column, code], value)


@subroutine(inline="always")
def _uniform(stream: Array) -> float:
    """The next number in [0, 1) of a SplitMix64 stream."""
    stream[0] += np.uint64(0x9E3779B97F4A7C15)
    z = (stream[0] ^ stream[0] >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.int64((z ^ z >> np.uint64(31)) >> np.uint64(11)) * 2.0**-53


@subroutine(**INNER)
def _load_node(
    rows: Array, outputs: Array, amounts: Array, weights: Array, work: TreeBuffers, mean: Array
) -> tuple[int, bool]:
    """Copy a node's rows side by side and add them up. Only the outputs that they touch get a slot.

    Returns the number of slots, and whether there is anything to split.
    """
    used, weight, pure = SUMS, 0.0, True
    for k in range(len(mean)):
        work.slot_of[k] = 0
    for i in range(len(rows)):
        row = rows[i]
        if not work.slot_of[outputs[row]]:
            work.slot_of[outputs[row]], work.total[used] = used, 0.0
            used += 1
        work.slots[i] = work.slot_of[outputs[row]]
        work.weights[i], work.amounts[i] = weights[row], weights[row] * amounts[row]
        work.total[work.slots[i]] += work.amounts[i]
        weight += weights[row]
        pure &= amounts[row] == amounts[rows[0]]
    work.total[COUNT], work.total[WEIGHT] = len(rows), weight
    for k in range(len(mean)):
        mean[k] = work.total[work.slot_of[k]] / weight if work.slot_of[k] else 0.0
    return used, used > SUMS + 1 or not pure


@subroutine(inline="always")
def _gain(count: float, weight: float, single: float, left: Array, total: Array, used: int, min_leaf: int) -> float:
    """The gain of one cut. With one slot, `single` is the left sum, which then stays in a register."""
    rest = total[WEIGHT] - weight
    if count < min_leaf or total[COUNT] - count < min_leaf or rest <= 0:
        return REFUSED
    on_left, on_right = single**2, (total[SUMS] - single) ** 2
    if used > SUMS + 1:
        on_left = on_right = 0.0
        for k in range(SUMS, used):
            on_left += left[k] ** 2
            on_right += (total[k] - left[k]) ** 2
    return (on_left * rest + on_right * weight) / (weight * rest)


@subroutine(**INNER)
def _best_cut(codes: Array, rows: Array, work: TreeBuffers, used: int, min_leaf: int) -> tuple[float, int, int]:
    """The best gain, with the bins on each side of that cut. Empty bins are never visited, so small nodes are cheap."""
    histogram, left, seen = work.histogram, work.left, work.seen
    for i in range(len(rows)):
        code = np.uint64(codes[rows[i]])
        histogram[code, COUNT] += 1.0
        histogram[code, WEIGHT] += work.weights[i]
        histogram[code, work.slots[i]] += work.amounts[i]
        seen[code >> np.uint64(6)] |= np.uint64(1) << (code & np.uint64(63))
    for k in range(SUMS, used):
        left[k] = 0.0
    best, below, above, previous = CONSTANT, 0, 0, 0
    count = weight = single = 0.0
    for word in range(len(seen)):
        bits, seen[word] = seen[word], 0
        while bits:
            code = np.uint64(64 * word) + trailing_zeros(bits)  # type: ignore[call-arg]
            bits &= bits - np.uint64(1)
            gain = _gain(count, weight, single, left, work.total, used, min_leaf) if count else CONSTANT
            if gain > best:
                best, below, above = gain, previous, _signed(code)
            count += histogram[code, COUNT]
            weight += histogram[code, WEIGHT]
            single += histogram[code, SUMS]
            if used > SUMS + 1:
                for k in range(SUMS, used):
                    left[k] += histogram[code, k]
                    histogram[code, k] = 0.0
            histogram[code, COUNT] = histogram[code, WEIGHT] = histogram[code, SUMS] = 0.0
            previous = _signed(code)
    return best, below, above


@subroutine(**INNER)
def _random_cut(
    codes: Array, lowest: Array, rows: Array, work: TreeBuffers, used: int, min_leaf: int, position: float
) -> tuple[float, int, float]:
    """The gain, last left bin and value of the cut at `position` between the node's least and greatest value."""
    low, high = BINS, 0
    for i in range(len(rows)):
        code = work.codes[i] = codes[rows[i]]
        low, high = min(low, _signed(code)), max(high, _signed(code))
    if low == high:
        return CONSTANT, 0, 0.0
    cut = (1 - position) * lowest[low] + position * lowest[high]
    below, step = 0, BINS // 2
    while step:
        below += step * (lowest[np.uint64(below + step)] <= cut)
        step //= 2
    below = max(low, min(below, high - 1))
    count = weight = single = 0.0
    for i in range(len(rows)):
        inside = np.float64(work.codes[i] <= below)
        count += inside
        weight += inside * work.weights[i]
        single += inside * work.amounts[i]
    if used > SUMS + 1:
        for k in range(SUMS, used):
            work.left[k] = 0.0
        for i in range(len(rows)):
            work.left[work.slots[i]] += (work.codes[i] <= below) * work.amounts[i]
    return _gain(count, weight, single, work.left, work.total, used, min_leaf), below, cut


@subroutine(**INNER)
def _find_split(
    codes: Array,
    lowest: Array,
    highest: Array,
    rows: Array,
    work: TreeBuffers,
    used: int,
    extra: bool,
    n_tried: int,
    min_leaf: int,
) -> tuple[int, int, np.float32]:
    """The best of `n_tried` random columns, or more while all are constant: column or -1, last left bin, threshold."""
    best, best_column, best_bin, threshold = CONSTANT, -1, 0, np.float32(0)
    for tried in range(len(codes)):
        if tried >= n_tried and best > CONSTANT:
            break
        pick = tried + int(_uniform(work.stream) * (len(codes) - tried))
        column = work.columns[pick]
        work.columns[pick], work.columns[tried] = work.columns[tried], column
        if extra:
            position = _uniform(work.stream)
            gain, below, cut = _random_cut(codes[column], lowest[column], rows, work, used, min_leaf, position)
            above = below + 1
        else:
            gain, below, above = _best_cut(codes[column], rows, work, used, min_leaf)
            cut = 0.5 * highest[column, below] + 0.5 * lowest[column, above]
        if gain > best:
            best, best_column, best_bin, threshold = gain, _signed(column), below, np.float32(cut)
            if not highest[column, below] <= threshold < lowest[column, above]:
                threshold = highest[column, below]
    return best_column if best >= 0 else -1, best_bin, threshold


@subroutine(**INNER)
def _partition(codes: Array, last_left: int, rows: Array, spare: Array) -> int:
    n_left = n_right = np.uint64(0)
    for i in range(len(rows)):
        row = rows[i]
        rows[n_left] = spare[n_right] = row
        n_left += np.uint64(codes[row] <= last_left)
        n_right += np.uint64(codes[row] > last_left)
    for j in range(n_right):
        rows[n_left + np.uint64(j)] = spare[j]
    return _signed(n_left)


@kernel(**INNER)
def grow_trees(
    codes: Array,
    lowest: Array,
    highest: Array,
    outputs: Array,
    amounts: Array,
    weights: Array,
    seeds: Array,
    draws: int,
    extra: bool,
    n_tried: int,
    min_leaf: int,
    max_depth: int,
    work: TreeBuffers,
    nodes: Array,
    thresholds: Array,
    means: Array,
    roots: Array,
) -> int:
    """Grow a tree for each seed, and return the number of nodes.

    Row i adds amounts[i] to output outputs[i]. Each tree draws `draws` rows with replacement, or takes all if 0.
    A node is (column or -1 for a leaf, left child, depth, start and stop of its rows). The right child is the next.
    """
    n_columns, n_rows = codes.shape
    n_nodes = 0
    for tree in range(len(seeds)):
        work.stream[0] = seeds[tree]
        for column in range(n_columns):
            work.columns[column] = column
        for row in range(n_rows):
            work.drawn[row] = 0.0 if draws else 1.0
        for _ in range(draws):
            work.drawn[int(_uniform(work.stream) * n_rows)] += 1.0
        size = 0
        for row in range(n_rows):
            work.rows[size] = row
            size += work.drawn[row] > 0
            work.drawn[row] *= weights[row]
        roots[tree] = n_nodes
        nodes[n_nodes, 2], nodes[n_nodes, 3], nodes[n_nodes, 4] = 0, 0, size
        node, n_nodes = n_nodes, n_nodes + 1
        while node < n_nodes:
            depth, start, stop = nodes[node, 2], nodes[node, 3], nodes[node, 4]
            rows, chosen = work.rows[start:stop], -1
            used, mixed = _load_node(rows, outputs, amounts, work.drawn, work, means[node])
            if mixed and len(rows) >= 2 * min_leaf and depth < max_depth:
                chosen, last_left, thresholds[node] = _find_split(
                    codes, lowest, highest, rows, work, used, extra, n_tried, min_leaf
                )
                if chosen >= 0:
                    middle = start + _partition(codes[chosen], last_left, rows, work.slots)
                    left, right, n_nodes = n_nodes, n_nodes + 1, n_nodes + 2
                    nodes[node, 1] = left
                    nodes[left, 2], nodes[left, 3], nodes[left, 4] = depth + 1, start, middle
                    nodes[right, 2], nodes[right, 3], nodes[right, 4] = depth + 1, middle, stop
            nodes[node, 0] = chosen
            node += 1
    return n_nodes
