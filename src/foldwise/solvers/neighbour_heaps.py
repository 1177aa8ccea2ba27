"""Nearest neighbours as scikit-learn finds them, to the last bit of each distance and in its choice among ties.

It offers known rows, in a fixed order, to a max-heap of the k nearest so far. Which of two tied rows stays depends on
the heap's history, and so on k. But any offer that a small heap accepts, a larger one accepts too. So the offers that
the largest heap would accept are recorded once, and replaying those few settles a tie for any smaller k.
"""

import math
from typing import Any

import numpy as np
from numba.core import cgutils
from numba.extending import intrinsic

from foldwise.arrays import Array, Rows
from foldwise.solvers.jit import kernel, subroutine

CHUNK = 256  # rows on each side of one matrix product; its shape can change the product's last bits
_TIED = 1e-12  # numbers this near, relative to their size, may differ only by rounding
_GROUP = 64  # distances that are ruled out together


def _count_zeros(typing: Any, bits: Any) -> Any:
    return bits(bits), lambda context, builder, _, values: builder.cttz(values[0], cgutils.false_bit)


_trailing_zeros: Any = intrinsic(_count_zeros)


@subroutine(inline="always")
def _push(heap: Array, found: Array, value: float, position: int) -> None:
    """Replace the largest, which the caller has seen to be above `value`."""
    at, size = np.uint64(0), np.uint64(len(heap))
    while True:
        child = at + at + np.uint64(1)
        if child >= size:
            break
        other = min(child + np.uint64(1), size - np.uint64(1))
        child += np.uint64(heap[other] > heap[child])
        if not value < heap[child]:
            break
        heap[at], found[at], at = heap[child], found[child], child
    heap[at], found[at] = value, position


@subroutine(inline="always")
def _offer(
    squares: Array, labels: Array, least: Array, found: Array, values: Array, positions: Array, used: int
) -> int:
    """The length of the record after adding those `squares` that enter `least`, the sorted least so far."""
    last, one = np.uint64(len(least) - 1), np.uint64(1)
    for first in range(0, len(squares), _GROUP):
        start, largest, nearer = np.uint64(first), least[last], np.uint64(0)
        for j in range(np.uint64(min(_GROUP, len(squares) - first))):
            nearer |= np.uint64(squares[start + j] < largest) << j
        while nearer:
            k = start + _trailing_zeros(nearer)
            nearer &= nearer - one
            value, at = squares[k], last
            if value < least[last]:
                while at and least[at - one] > value:
                    least[at], found[at] = least[at - one], found[at - one]
                    at -= one
                least[at], found[at], values[used], positions[used] = value, labels[k], value, labels[k]
                used += 1
    return used


@subroutine()
def _with_room(values: Array, positions: Array, needed: int) -> tuple[Array, Array]:
    if needed <= len(values):
        return values, positions
    more_values, more_positions = np.empty(2 * needed), np.empty(2 * needed, np.intp)
    for j in range(len(values)):
        more_values[j], more_positions[j] = values[j], positions[j]
    return more_values, more_positions


@kernel()
def offer_all(
    known: Array,
    asked: Array,
    threads: int,
    least: Array,
    found: Array,
    spans: Array,
    values: Array,
    positions: Array,
    used: int,
) -> tuple[Array, Array, int]:
    """The record (values, positions, length) after a brute-force search, with each row's part of it in `spans`.

    Each of `threads` searches a run of the known rows. Its least squared distances, sorted, go to `least` (asked,
    threads, k), which starts as infinity, and their positions to `found`.
    """
    chunks, labels = -(-len(known) // CHUNK), np.arange(len(known))
    lengths, squares = np.empty(len(known)), np.empty(CHUNK)
    for j in range(len(known)):
        lengths[j] = np.dot(known[j], known[j])
    products = np.empty((chunks, min(CHUNK, len(asked)) * CHUNK))
    for start in range(0, len(asked), CHUNK):
        block = asked[start : start + CHUNK]
        for chunk in range(chunks):
            part = known[chunk * CHUNK : (chunk + 1) * CHUNK]
            np.dot(block, part.T, products[chunk, : len(block) * len(part)].reshape(len(block), len(part)))
        for i in range(len(block)):
            values, positions = _with_room(values, positions, used + len(known))
            own, chunk = np.dot(block[i], block[i]), 0
            for thread in range(threads):
                spans[start + i, thread, 0], best, kept = used, least[start + i, thread], found[start + i, thread]
                for _ in range(chunks // threads + (thread < chunks % threads)):
                    others = lengths[chunk * CHUNK : (chunk + 1) * CHUNK]
                    middle = products[chunk, i * len(others) :]
                    for j in range(len(others)):
                        squares[j] = max(own - 2 * middle[j] + others[j], 0.0)
                    used = _offer(squares[: len(others)], labels[chunk * CHUNK :], best, kept, values, positions, used)
                    chunk += 1
                spans[start + i, thread, 1] = used
    return values, positions, used


@subroutine(inline="always")
def _least_square(bounds: Array, node: int, point: Array) -> float:
    """The squared distance to a node's box."""
    total = 0.0
    for f in range(len(point)):
        gap = max(bounds[0, node, f] - point[f], point[f] - bounds[1, node, f], 0.0)
        total += gap * gap
    return total


@kernel()
def offer_from_tree(
    columns: Array,
    order: Array,
    nodes: Array,
    bounds: Array,
    asked: Array,
    least: Array,
    found: Array,
    spans: Array,
    values: Array,
    positions: Array,
    used: int,
) -> tuple[Array, Array, int]:
    """The same after a depth-first search of a k-d tree, nearer child first.

    `columns` holds the known rows transposed and in the tree's `order`. A node is its start, its end, and 1 if a leaf.
    """
    squares, waiting, gaps = np.empty(len(order)), np.empty(128, np.intp), np.empty(128)
    for i in range(len(asked)):
        values, positions = _with_room(values, positions, used + len(order))
        point, best, kept, depth = asked[i], least[i, 0], found[i, 0], 1
        spans[i, 0, 0], waiting[0], gaps[0] = used, 0, 0.0
        while depth:
            depth -= 1
            node = waiting[depth]
            if gaps[depth] > best[-1]:
                continue
            if nodes[node, 2]:
                first, size = np.uint64(nodes[node, 0]), np.uint64(nodes[node, 1] - nodes[node, 0])
                for j in range(size):
                    squares[j] = 0.0
                for f in range(len(point)):
                    for j in range(size):
                        gap = point[f] - columns[f, first + j]
                        squares[j] += gap * gap
                used = _offer(squares[:size], order[first:], best, kept, values, positions, used)
                continue
            left, right = _least_square(bounds, 2 * node + 1, point), _least_square(bounds, 2 * node + 2, point)
            waiting[depth], gaps[depth] = 2 * node + 1 + (left <= right), max(left, right)
            waiting[depth + 1], gaps[depth + 1] = 2 * node + 2 - (left <= right), min(left, right)
            depth += 2
        spans[i, 0, 1] = used
    return values, positions, used


@kernel()
def replay(values: Array, positions: Array, spans: Array, rows: Rows, nearest: Array) -> None:
    """Where the last of the `nearest` (rows, k) to these rows are tied, replace them by those that the heaps keep."""
    k, threads = nearest.shape[1], spans.shape[1]
    heaps, found = np.empty((threads + 1, k)), np.zeros((threads + 1, k), np.intp)
    merged, kept = heaps[-1 if threads > 1 else 0], found[-1 if threads > 1 else 0]
    for i in range(len(rows)):
        heaps[:] = np.inf
        for thread in range(threads):
            heap, own = heaps[thread], found[thread]
            for j in range(spans[rows[i], thread, 0], spans[rows[i], thread, 1]):
                if values[j] < heap[0]:
                    _push(heap, own, values[j], positions[j])
            for j in range(k if threads > 1 else 0):
                if heap[j] < merged[0]:
                    _push(merged, kept, heap[j], own[j])
        end = k
        for j in range(k):
            if merged[j] == merged[0]:
                end -= 1
                nearest[i, end] = kept[j]


@kernel()
def mark_ties(distances: Array, found: Array, values: Array, complete: bool) -> Array:
    """For each row and k, whether a tie runs past the k-th neighbour and holds, or may hold, different values."""
    tied, count = np.zeros(distances.shape, np.bool_), distances.shape[1]
    for i in range(len(distances)):
        start, mixed = 0, False
        for j in range(1, count + 1):
            if j < count and distances[i, j - 1] >= (1 - _TIED) * distances[i, j]:
                mixed |= values[found[i, j]] != values[found[i, j - 1]]
                continue
            for inside in range(start, j - 1):
                tied[i, inside] = mixed or (j == count and not complete)
            start, mixed = j, False
    return tied


@kernel(error_model="numpy")
def add_votes(distances: Array, found: Array, values: Array, classes: bool, ks: Array, rows: Rows, sums: Array) -> None:
    """Set sums[place of k, 0 for uniform or 1 for inverse distance, row] for these rows and rising `ks`.

    A sum is each class's weight, or the weighted values and then their weight. Exact matches, if any, vote alone.
    """
    running = np.empty((2, sums.shape[3]))
    for i in range(len(rows)):
        running[:], done, has_exact = 0.0, 0, distances[i, 0] == 0
        for place in range(len(ks)):
            for j in range(done, ks[place]):
                value = values[found[i, j]]
                weight = 1.0 * (distances[i, j] == 0) if has_exact else 1 / distances[i, j]
                slot = int(value) if classes else 1
                running[0, slot] += 1.0
                running[1, slot] += weight
                if not classes:
                    running[0, 0] += value
                    running[1, 0] += value * weight
            done = ks[place]
            for slot in range(running.shape[1]):
                sums[place, 0, rows[i], slot], sums[place, 1, rows[i], slot] = running[0, slot], running[1, slot]


@kernel()
def winners(votes: Array) -> tuple[Array, Array]:
    """The first class with the most votes (candidates, rows), and for each candidate whether rounding decided any."""
    best, is_close = np.zeros(votes.shape[:2], np.intp), np.zeros(len(votes), np.bool_)
    for candidate in range(len(votes)):
        for i in range(votes.shape[1]):
            top, second = votes[candidate, i, 0], 0.0
            for code in range(1, votes.shape[2]):
                own = votes[candidate, i, code]
                if own > top:
                    best[candidate, i] = code
                top, second = max(top, own), max(second, min(top, own))
            # Whole numbers are counts of exact matches, or sums of ones, and have no rounding.
            is_close[candidate] |= top - second <= _TIED * top and not top == second == math.floor(top)
    return best, is_close
