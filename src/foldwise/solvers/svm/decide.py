"""Decision values of a whole path of SVMs, from one computation of the kernel."""

from typing import NamedTuple

from foldwise.arrays import Array
from foldwise.solvers.svm.compile import ZERO, entry, helper, inlined, pointers
from foldwise.solvers.svm.kernel import BATCH, Kernel, add_rows, fill_rows
from foldwise.solvers.svm.simd import SIMD_WIDTH, load, repeat, store


class Decisions(NamedTuple):
    """Successive steps of a path (see path.SolutionPath), and room for their decision values."""

    steps: int
    scales: Array
    changes: Array
    intercepts: Array
    classes: int
    bounds: Array  # where each class's points start, and where the last one's end
    width: int
    sums: Array  # (pairs, width): the latest step's values, without intercepts
    out: Array  # (steps, pairs, width)
    values: Array  # room for a batch of kernel rows
    starts: Array
    factors: Array


@helper
def pair_number(first: int, second: int, classes: int) -> int:
    return first * (2 * classes - first - 1) // 2 + second - first - 1


@inlined
def _add_class(kernel: Kernel, path: Decisions, own: int, first: int, last: int) -> None:
    """Add what the changes to one class's coefficients do to the decision values."""
    classes, changes, width = path.classes, path.changes, last - first
    points, lines, point = path.bounds[classes], path.steps * (classes - 1), path.bounds[own]
    while point < path.bounds[own + 1]:
        count = ZERO
        while count < BATCH and point < path.bounds[own + 1]:  # gather points that are ever support vectors
            kernel.wanted[count], kernel.places[count] = point, count * width
            for line in range(lines):
                if changes[line * points + point] != 0:
                    count += 1
                    break
            point += 1
        fill_rows(kernel, count, points + first, points + last, path.values, ZERO)
        for line in range(lines):
            step, rival, used = line // (classes - 1), line % (classes - 1), ZERO
            for k in range(count):
                factor = changes[line * points + kernel.wanted[k]]
                path.starts[used], path.factors[used] = k * width, factor
                used += factor != 0
            pair = pair_number(min(rival, own), own if rival < own else rival + 1, classes)
            at = (step * classes * (classes - 1) // 2 + pair) * path.width + first
            add_rows(path.out, at, width, path.values, path.starts, path.factors, used)


@entry
def decide(given: Kernel, decisions: Decisions, first: int, last: int) -> None:
    """Fill in the decision values of the points first..last among those to predict."""
    kernel, path = pointers(given), pointers(decisions)
    pairs = path.classes * (path.classes - 1) // 2
    for line in range(path.steps * pairs):
        for t in range(first, last, SIMD_WIDTH):
            store(path.out, line * path.width + t, repeat(0.0))
    for own in range(path.classes):
        _add_class(kernel, path, own, first, last)
    for line in range(path.steps * pairs):
        at, before = line * path.width, line % pairs * path.width
        for t in range(first, last, SIMD_WIDTH):
            sums = load(path.sums, before + t) * path.scales[line] + load(path.out, at + t)
            store(path.sums, before + t, sums)
            store(path.out, at + t, sums + path.intercepts[line])
