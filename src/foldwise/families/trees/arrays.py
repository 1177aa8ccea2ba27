"""Decision trees as plain arrays: the saved form of both tree families, and their one evaluator."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields

import numpy as np

from foldwise.arrays import Array
from foldwise.errors import InputError
from foldwise.families.base import State

COLUMN, THRESHOLD, LEFT, RIGHT, RULE = range(5)
MISSING_RIGHT, MISSING_LEFT = -1, -2
PAIRS_PER_CALL = 4_000_000  # of a row and a tree, between checkpoints


@dataclass(frozen=True)
class Trees:
    """A row of `splits` holds a column, the bits of a float32 threshold, two children and a rule.

    A child or root is a later row of `splits`, or if negative the complement of a row of `leaves`. A value up to the
    threshold goes left, and the rule says where a missing one goes. A split on categories has NaN for a threshold,
    and for a rule the number of the bit set of the codes that go left.

    A leaf is as wide as the output, or it is one number and the trees take the outputs in turn.
    """

    splits: Array
    roots: Array
    leaves: Array
    set_bounds: Array = field(default_factory=lambda: np.zeros(1, np.int32))
    set_words: Array = field(default_factory=lambda: np.zeros(0, np.uint32))

    def to_state(self) -> State:
        return {part.name: getattr(self, part.name) for part in fields(self)}

    @classmethod
    def from_state(cls, state: State) -> "Trees":
        """Check types and shapes. Indices are checked as they are followed, which costs one row almost nothing."""
        layout = {
            "splits": (np.int32, 2),
            "roots": (np.int32, 1),
            "leaves": (np.float32, 2),
            "set_bounds": (np.int32, 1),
            "set_words": (np.uint32, 1),
        }
        for name, expected in layout.items():
            array = state.get(name)
            if not isinstance(array, np.ndarray) or (array.dtype, array.ndim) != expected:
                raise _damaged()
        if state["splits"].shape[1] != RULE + 1 or not state["roots"].size or not state["leaves"].size:
            raise _damaged()
        return cls(*(np.ascontiguousarray(state[name]) for name in layout))

    def add_to(self, sums: Array, x: Array, checkpoint: Callable[[], None] = lambda: None) -> None:
        """Add every tree's leaf for each row of `x` to that row of `sums`, a float64 (rows, outputs) array."""
        x = np.ascontiguousarray(x, np.float32)
        step = max(256, PAIRS_PER_CALL // max(1, len(self.roots)))
        for start in range(0, len(x) if len(self.roots) else 0, step):
            checkpoint()
            add_with_numba(self, sums[start : start + step], x[start : start + step])

    def sharing_pure_leaves(self) -> "Trees":
        """The same trees, with one stored leaf for all those that are certain of the same class."""
        width = self.leaves.shape[1]
        pure = (self.leaves.max(axis=1) == 1) & (np.count_nonzero(self.leaves, axis=1) == 1)
        moved = np.where(pure, self.leaves.argmax(axis=1), width - 1 + np.cumsum(~pure)).astype(np.int32)
        splits, roots = self.splits.copy(), self.roots.copy()
        for children in (splits[:, LEFT:RULE], roots):
            children[children < 0] = ~moved[~children[children < 0]]
        return Trees(splits, roots, np.concatenate([np.eye(width, dtype=np.float32), self.leaves[~pure]]))


class _NumpyAllowance:
    """Loading numba takes as long as numpy needs for about a million pairs of a row and a tree, so a process starts
    with numpy and changes over when it has spent that."""

    left = 1_000_000

    @classmethod
    def covers(cls, pairs: int) -> bool:
        cls.left -= pairs + 2_000  # a call costs about this many
        return cls.left > 0 and "foldwise.solvers.trees.walk" not in sys.modules


def predict_sums(state: State, x: Array) -> Array:
    """The sum of a saved model's trees, in the shape of a raw output."""
    trees, outputs = Trees.from_state(state), state.get("outputs")
    n_trees, width = len(trees.roots), trees.leaves.shape[1]
    if not isinstance(outputs, int) or outputs < 1 or width not in (1, outputs) or n_trees * width % outputs:
        raise _damaged()
    sums = np.zeros((len(x), outputs))
    if len(x) and _NumpyAllowance.covers(len(x) * n_trees * width):
        add_with_numpy(trees, sums, np.asarray(x, np.float32))
    else:
        trees.add_to(sums, x)
    return as_raw(sums)


def as_raw(sums: Array) -> Array:
    return sums[:, 0].copy() if sums.shape[1] == 1 else sums.copy()


def shift_children(children: Array, splits_before: Array | int, leaves_before: Array | int) -> Array:
    """Renumber children or roots for trees that now come after others."""
    return np.where(children >= 0, children + splits_before, children - leaves_before).astype(np.int32)


def join(parts: Sequence[Trees]) -> Trees:
    """One ensemble from several that have no splits on categories."""
    splits, roots = [], []
    splits_before = leaves_before = 0
    for part in parts:
        splits.append(part.splits.copy())
        splits[-1][:, LEFT:RULE] = shift_children(part.splits[:, LEFT:RULE], splits_before, leaves_before)
        roots.append(shift_children(part.roots, splits_before, leaves_before))
        splits_before += len(part.splits)
        leaves_before += len(part.leaves)
    return Trees(np.concatenate(splits), np.concatenate(roots), np.concatenate([part.leaves for part in parts]))


def add_with_numba(trees: Trees, sums: Array, x: Array) -> None:
    from foldwise.solvers.trees.walk import add_leaves

    if not add_leaves(x, trees.splits, trees.roots, trees.leaves, trees.set_bounds, trees.set_words, sums):
        raise _damaged()


def add_with_numpy(trees: Trees, sums: Array, x: Array) -> None:
    """The same to the last bit, with all (tree, row) pairs taking each step together."""
    reached = np.repeat(trees.roots, len(x))
    moving = np.flatnonzero(reached >= 0)
    try:
        while moving.size:
            node = reached[moving]
            split = trees.splits[node]
            values = x[moving % len(x), split[:, COLUMN].view(np.uint32)]
            child = np.where(_goes_left(trees, split, values), split[:, LEFT], split[:, RIGHT])
            if ((child >= 0) & (child <= node)).any():
                raise _damaged()
            reached[moving] = child
            moving = moving[child >= 0]
        leaves = trees.leaves[~reached].reshape(len(trees.roots), len(x), -1)
    except IndexError:
        raise _damaged() from None
    terms = leaves.transpose(1, 0, 2).reshape(len(x), -1, sums.shape[1])
    # Unlike sum, cumsum adds in order.
    sums[:] = np.concatenate([sums[:, None], terms], axis=1).cumsum(axis=1)[:, -1]


def _goes_left(trees: Trees, split: Array, values: Array) -> Array:
    rule = split[:, RULE]
    left = (values <= split[:, THRESHOLD].view(np.float32)) | (np.isnan(values) & (rule == MISSING_LEFT))
    coded = np.flatnonzero((rule >= 0) & (values >= 0))
    if coded.size:
        low, high = trees.set_bounds[rule[coded]], trees.set_bounds[rule[coded] + 1]
        known = values[coded] < 32.0 * (high - low)
        coded, low = coded[known], low[known]
        codes = values[coded].astype(np.int64)
        left[coded] = trees.set_words[low + (codes >> 5)] >> (codes & 31) & 1
    return left


def _damaged() -> InputError:
    return InputError("The model's trees are damaged. Copy the model file again, or train a new one.")
