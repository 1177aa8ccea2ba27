"""Growing random forests (Breiman, 2001) and extra trees (Geurts, Ernst and Wehenkel, 2006) on binned columns.

A split maximises sum_k left_k^2 / left_weight + right_k^2 / right_weight, which is squared error for quantities and
Gini impurity for classes. Trees grow level by level from one random stream, so a shallower tree is exactly the top
of a deeper one.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from foldwise.arrays import Array
from foldwise.solvers.jit import kernel

BINS = 256
COUNT, WEIGHT, SUMS = 0, 1, 2  # the columns of a histogram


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


@kernel(inline="always")
def _uniform(stream: Array) -> float:
    """The next number in [0, 1) of a SplitMix64 stream."""
    stream[0] += np.uint64(0x9E3779B97F4A7C15)
    z = (stream[0] ^ stream[0] >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.int64((z ^ z >> np.uint64(31)) >> np.uint64(11)) * 2.0**-53


@kernel(inline="always")
def _fill_histogram(codes: Array, rows: Array, terms: Array, slots: Array, histogram: Array, filled: Array) -> int:
    """Add up the rows by bin, and list the bins that got any, in order. Small nodes then cost little."""
    seen0 = seen1 = seen2 = seen3 = np.uint64(0)
    for i in range(len(rows)):
        code = np.uint64(codes[rows[i]])
        histogram[code, COUNT] += 1.0
        histogram[code, WEIGHT] += terms[i, 0]
        histogram[code, slots[i]] += terms[i, 1]
        bit, word = np.uint64(1) << (code & np.uint64(63)), code >> np.uint64(6)
        seen0 |= bit * np.uint64(word == 0)
        seen1 |= bit * np.uint64(word == 1)
        seen2 |= bit * np.uint64(word == 2)
        seen3 |= bit * np.uint64(word == 3)
    n_filled = base = 0
    for seen in (seen0, seen1, seen2, seen3):
        while seen:
            filled[n_filled] = base + np.int64(trailing_zeros(seen))
            n_filled += 1
            seen &= seen - np.uint64(1)
        base += 64
    return n_filled


@kernel(inline="always", error_model="numpy")
def _best_cut(
    histogram: Array, filled: Array, first: int, last: int, total: Array, left: Array, used: int, min_leaf: int
) -> tuple[float, int]:
    """The best gain of a cut after filled[first], ..., filled[last], and its position."""
    best, best_position = -1.0, 0
    count = weight = single = 0.0
    for k in range(SUMS, used):
        left[k] = 0.0
    for position in range(last + 1):
        code = filled[position]
        count += histogram[code, COUNT]
        weight += histogram[code, WEIGHT]
        if used == SUMS + 1:
            single += histogram[code, SUMS]
            on_left, on_right = single**2, (total[SUMS] - single) ** 2
        else:
            on_left = on_right = 0.0
            for k in range(SUMS, used):
                left[k] += histogram[code, k]
                on_left += left[k] ** 2
                on_right += (total[k] - left[k]) ** 2
        if position >= first and count >= min_leaf and total[COUNT] - count >= min_leaf:
            rest = total[WEIGHT] - weight
            gain = (on_left * rest + on_right * weight) / (weight * rest)
            if gain > best and rest > 0:
                best, best_position = gain, position
    return best, best_position


@kernel(error_model="numpy")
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
    nodes: Array,
    means: Array,
    roots: Array,
) -> int:
    """Grow a tree for each seed, and return how many rows of `nodes` and `means` were filled.

    Row i adds amounts[i] to output outputs[i]. Each tree draws `draws` rows with replacement, or takes all if 0.
    A node is (column or -1 for a leaf, float32 bits of the threshold, left child, depth); the right child is next.
    """
    n_columns, n_rows = codes.shape
    width = means.shape[1]
    thresholds = nodes.view(np.float32)
    spans = np.empty((len(nodes), 2), np.int64)
    stream = np.empty(1, np.uint64)
    columns = np.empty(n_columns, np.uint32)
    drawn = np.empty(n_rows)
    rows, spare, slots = np.empty(n_rows, np.uint32), np.empty(n_rows, np.uint32), np.empty(n_rows, np.uint32)
    terms = np.empty((n_rows, 2))
    histogram, filled = np.zeros((BINS, SUMS + width)), np.empty(BINS, np.uint32)
    total, left = np.empty(SUMS + width), np.empty(SUMS + width)
    slot_of = np.empty(width, np.uint32)
    n_nodes = 0
    for tree in range(len(seeds)):
        stream[0] = seeds[tree]
        for column in range(n_columns):
            columns[column] = column
        drawn[:] = 0.0 if draws else 1.0
        for _ in range(draws):
            drawn[int(_uniform(stream) * n_rows)] += 1.0
        size = 0
        for row in range(n_rows):
            drawn[row] *= weights[row]
            rows[size] = row
            size += drawn[row] > 0
        roots[tree] = n_nodes
        spans[n_nodes, 0], spans[n_nodes, 1], nodes[n_nodes, 3] = 0, size, 0
        node, n_nodes = n_nodes - 1, n_nodes + 1
        while node + 1 < n_nodes:
            node += 1
            start, stop = spans[node, 0], spans[node, 1]
            own = rows[start:stop]

            # Only the classes present in this node get a column of the histogram.
            used, weight, pure = SUMS, 0.0, True
            for k in range(width):
                slot_of[k] = 0
            for i in range(len(own)):
                row = own[i]
                if not slot_of[outputs[row]]:
                    slot_of[outputs[row]], total[used] = used, 0.0
                    used += 1
                slots[i], terms[i, 0], terms[i, 1] = slot_of[outputs[row]], drawn[row], drawn[row] * amounts[row]
                total[slots[i]] += terms[i, 1]
                weight += drawn[row]
                pure &= amounts[row] == amounts[own[0]]
            total[COUNT], total[WEIGHT] = len(own), weight
            for k in range(width):
                means[node, k] = total[slot_of[k]] / weight if slot_of[k] else 0.0
            nodes[node, 0] = -1
            if (pure and used == SUMS + 1) or len(own) < 2 * min_leaf or nodes[node, 3] >= max_depth:
                continue

            best, best_code, varied = -1.0, 0, False
            for tried in range(n_columns):
                if tried >= n_tried and varied:
                    break
                pick = tried + int(_uniform(stream) * (n_columns - tried))
                column = columns[pick]
                columns[pick], columns[tried] = columns[tried], column
                n_filled = _fill_histogram(codes[column], own, terms, slots, histogram, filled)
                if n_filled > 1:
                    varied = True
                    first, last, cut = 0, n_filled - 2, 0.0
                    if extra:
                        low, high = np.float64(lowest[column, filled[0]]), highest[column, filled[n_filled - 1]]
                        cut = low + _uniform(stream) * (high - low)
                        while first < last and lowest[column, filled[first + 1]] <= cut:
                            first += 1
                        last = first
                    gain, position = _best_cut(histogram, filled, first, last, total, left, used, min_leaf)
                    if gain > best:
                        best, best_code = gain, filled[position]
                        below, above = highest[column, best_code], lowest[column, filled[position + 1]]
                        threshold = np.float32(cut if extra else 0.5 * below + 0.5 * above)
                        nodes[node, 0] = column
                        thresholds[node, 1] = threshold if below <= threshold < above else below
                for k in range(used):
                    for position in range(n_filled):
                        histogram[filled[position], k] = 0.0
            if best < 0:
                continue

            n_left = n_right = 0
            chosen = codes[nodes[node, 0]]
            for i in range(len(own)):
                row = own[i]
                own[n_left] = spare[n_right] = row
                n_left += chosen[row] <= best_code
                n_right += chosen[row] > best_code
            for i in range(n_right):
                own[n_left + i] = spare[i]
            nodes[node, 2] = n_nodes
            nodes[n_nodes, 3] = nodes[n_nodes + 1, 3] = nodes[node, 3] + 1
            spans[n_nodes, 0], spans[n_nodes, 1] = start, start + n_left
            spans[n_nodes + 1, 0], spans[n_nodes + 1, 1] = start + n_left, stop
            n_nodes += 2
    return n_nodes
