"""Stratified assignment of rows, or whole groups, to parts of given shares."""

from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Array, Rows

_PLACED_ONE_BY_ONE = 1_000  # the largest groups; the rest are too small for their order to matter
_MOST_BANDS = 10
_MOSTLY_SINGLE, _FEWEST_FOLLOWED = 0.7, 4  # with more copies or fewer rows a part, parts need balancing as groups


@dataclass(frozen=True)
class StratifiedAssignment:
    """Assigns rows to parts with a like mix of `labels`, which are integer class codes or float quantities."""

    labels: Array | None = None
    groups: Array | None = None
    copies: bool = False  # whether the groups are only sets of copies

    @property
    def has_classes(self) -> bool:
        return self.labels is not None and self.labels.dtype.kind != "f"

    def units(self, rows: Rows) -> Array:
        """Each row's unit, numbered from 0: its group, or else the row itself."""
        return np.arange(len(rows)) if self.groups is None else _by_appearance(self.groups[rows])

    def count(self, rows: Rows) -> int:
        if self.groups is None or len(rows) == 0:
            return len(rows)
        return 1 + int(np.count_nonzero(np.diff(np.sort(self.groups[rows]))))

    def assign(self, rows: Rows, shares: Array, rng: np.random.Generator) -> Array:
        """The part that each of `rows` falls in. No part is empty, given as many units as parts."""
        labels = np.zeros(len(rows), np.intp) if self.labels is None else self.labels[rows]
        if self.has_classes:
            labels = _by_appearance(labels)
        units = self.units(rows)
        n_units = units.max() + 1
        if n_units == len(rows):
            return _assign_rows(labels, shares, rng)
        if self.copies and n_units >= _MOSTLY_SINGLE * len(rows) and n_units >= _FEWEST_FOLLOWED * len(shares):
            # Which rows are copies changes with the inputs. So each copy follows its first row, and no other row moves.
            part = _assign_rows(labels, shares, rng)[np.unique(units, return_index=True)[1]][units]
            if np.bincount(part, minlength=len(shares)).all():
                return part
        if labels.dtype.kind == "f":
            labels = _bands(labels, int(np.clip(n_units // len(shares), 1, _MOST_BANDS)))
        return _assign_groups(units, np.unique(labels, return_inverse=True)[1], shares, rng)[units]

    def folds(self, rows: Rows, count: int, rng: np.random.Generator) -> Array:
        return self.assign(rows, np.full(count, 1 / count), rng)

    def parts(self, rows: Rows, shares: Array, rng: np.random.Generator) -> list[Rows]:
        """Parts of which the first trains. It gets some of every class, since no model can learn an absent one."""
        part = self.assign(rows, shares, rng)
        if self.labels is not None and self.has_classes:
            labels, units = self.labels[rows], self.units(rows)
            for absent in np.setdiff1d(labels, labels[part == 0]):
                moved = units == units[np.argmax(labels == absent)]
                if (part[~moved] == part[moved][0]).any():
                    part[moved] = 0
        return [rows[part == position] for position in range(len(shares))]


def _by_appearance(codes: Array) -> Array:
    """The codes renumbered from 0 in order of first appearance, so that folds do not depend on spelling."""
    distinct, inverse = np.unique(codes, return_inverse=True)
    first = np.full(len(distinct), len(codes))
    np.minimum.at(first, inverse, np.arange(len(codes)))
    return np.argsort(np.argsort(first))[inverse]


def _sizes(total: int, shares: Array) -> Array:
    sizes = np.maximum(np.floor(shares * total + 1e-9).astype(np.intp), 1)
    while (spare := total - sizes.sum()) < 0:
        sizes[sizes.argmax()] -= 1
    sizes[np.argsort(sizes - shares * total, kind="stable")[:spare]] += 1
    return sizes


def _assign_rows(labels: Array, shares: Array, rng: np.random.Generator) -> Array:
    """Each row's part. Rows are sorted by label and assigned in turn, so that every range of labels is shared."""
    shuffled = rng.permutation(len(labels))
    order = shuffled[np.argsort(labels[shuffled], kind="stable")]
    sizes = _sizes(len(labels), shares)
    # Quantities have no ties for the shuffle to break, so each round is handed out in a random order.
    within = rng.random(len(labels)) if labels.dtype.kind == "f" else 0.5
    turns = (np.concatenate([np.arange(size) for size in sizes]) + within) / np.repeat(sizes, sizes)
    part = np.empty(len(labels), np.intp)
    part[order] = np.repeat(np.arange(len(sizes)), sizes)[np.argsort(turns, kind="stable")]
    return part


def _bands(values: Array, count: int) -> Array:
    return np.searchsorted(np.quantile(values, np.arange(1, count) / count, method="lower"), values)


def _assign_groups(units: Array, strata: Array, shares: Array, rng: np.random.Generator) -> Array:
    """Each group's part. Large groups go first, where they unbalance least; small ones then fill what is short."""
    sizes, totals = np.bincount(units), np.bincount(strata)
    # The jitter gives other folds for another seed, even when no two groups have the same size.
    order = np.argsort(-sizes * rng.uniform(1, 1.5, len(sizes)), kind="stable")
    large, small = order[:_PLACED_ONE_BY_ONE], rng.permutation(order[_PLACED_ONE_BY_ONE:])
    place = np.argsort(order)[units]
    early = place < len(large)
    mix = np.bincount(place[early] * len(totals) + strata[early], minlength=len(large) * len(totals))
    part = np.empty(len(sizes), np.intp)
    part[large], held = _place_large(mix.reshape(len(large), -1), totals, shares)

    stratum = np.empty(len(sizes), np.intp)
    stratum[units] = strata
    of_small = stratum[small]
    for code in np.unique(of_small):
        members = small[of_small == code]
        short = np.maximum(shares * totals[code] - held[:, code], 1e-9)
        along = ((np.cumsum(sizes[members]) - sizes[members] / 2) / sizes[members].sum() + rng.random()) % 1
        part[members] = np.searchsorted(np.cumsum(short)[:-1] / short.sum(), along)
    return part


def _place_large(mix: Array, totals: Array, shares: Array) -> tuple[Array, Array]:
    """Each group's part and what each part holds, greedily nearest in chi-squared to a fair share of every stratum."""
    mix, totals = np.column_stack([mix, mix.sum(axis=1)]), np.append(totals, totals.sum())
    held = np.zeros((len(shares), len(totals)))
    part = np.empty(len(mix), np.intp)
    for position, counts in enumerate(mix):
        cost = (2 * held + counts) @ (counts / totals) / shares
        empty = held[:, -1] == 0
        if empty.sum() >= len(mix) - position:
            cost[~empty] = np.inf
        part[position] = cost.argmin()
        held[part[position]] += counts
    return part, held
