"""Which arriving rows were sent before, and which only happen to equal a stored row.

Equal rows are one row where chance cannot explain them. With an id or fine measurements that holds for any single row.
Where rows repeat naturally, as in a survey, it takes more: a stretch in the same order, a whole earlier sending, or far
more equal rows than the stored ones have among themselves.
"""

from collections.abc import Iterator

import numpy as np

from foldwise.arrays import Array, Rows
from foldwise.assess.rowhash import copy_numbers, repeats_are_natural

_CHANCE = 1e-4  # what is less likely than this is taken to be no coincidence
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def find_resent(stored: Array, arriving: Array, batches: Array) -> Rows:
    """For each arriving row, the stored row that it repeats, or -1. No stored row is matched twice.

    `stored` and `arriving` have two hashes for each row, one of each half of the columns. `batches` says which
    sending each stored row came with.
    """
    halves = np.concatenate([stored, arriving])
    _, first, codes = np.unique(halves[:, 0] * _MULTIPLIER + halves[:, 1], return_index=True, return_inverse=True)
    old, new = codes[: len(stored)], codes[len(stored) :]
    counts = np.bincount(old, minlength=len(first))
    claimed, in_stretch = np.ones(len(old), bool), np.zeros(len(new), bool)
    if counts[new].any() and (chance := _chance_of_a_twin(halves[first], old)):
        offered = np.bincount(new, minlength=len(first))
        shares = (either := np.maximum(counts, offered)) / either.sum()  # counting a row that both have once
        claimed, in_stretch = _stretches(old, new, float(shares @ shares))
        if _contains(offered, old, shares):
            claimed[:] = True
        for sending in _sendings(batches):
            free = np.maximum(offered - np.bincount(old[claimed], minlength=len(first)), 0)
            if free.any() and _contains(free, old[sending[~claimed[sending]]], shares):
                claimed[sending] = True
        rest = _paired(old, new, claimed, in_stretch) < 0
        claimed[_excess(_paired(old, new[rest], ~claimed, in_stretch[rest]), counts[old], chance)] = True
    return _paired(old, new, claimed, in_stretch)


def _chance_of_a_twin(distinct: Array, old: Array) -> float:
    """How likely a new row is to equal a stored one. `distinct` holds the hashes of each different row."""
    pairs = len(distinct) * (len(distinct) - 1)
    sizes = [np.unique(half, return_counts=True)[1].astype(float) for half in distinct.T]
    agreeing = [float(each @ (each - 1)) / max(pairs, 1) for each in sizes]
    if min(agreeing) == 0 and len(distinct) >= 20 and not repeats_are_natural(old):
        return 0.0  # half of the columns are enough to tell all the rows apart
    counts = np.bincount(old)
    twins = int(counts[counts > 1].sum())
    # An upper bound for the share of stored rows that have a twin. They come in pairs, hence the wide margin.
    return min(1.0, max((twins + 4 * np.sqrt(twins) + 4) / len(old), len(old) * agreeing[0] * agreeing[1]))


def _excess(places: Rows, sizes: Array, chance: float) -> Rows:
    """Of the stored rows at these `places`, as many as chance does not explain, the rarest first.

    `sizes` says how many stored rows are like each one. A place of -1 is a new row with no equal.
    """
    matched = places[places >= 0]
    if not len(matched):
        return matched
    from scipy.special import bdtrc  # slow to import, and most new rows match none

    if bdtrc(len(matched) - 1, len(places), chance) >= _CHANCE:
        return matched[:0]
    twins = (sizes > 1).mean()
    by_chance = round((len(places) - len(matched)) * twins / (1 - twins))
    return matched[np.argsort(sizes[matched], kind="stable")][: max(len(matched) - by_chance, 0)]


def _stretches(old: Array, new: Array, agreement: float) -> tuple[Array, Array]:
    """Which stored and which arriving rows lie in a stretch that both have. Two rows are equal with `agreement`."""
    claimed, in_stretch = np.zeros(len(old), bool), np.zeros(len(new), bool)
    if agreement >= 1:
        return claimed, in_stretch
    # Twice the length at which no stretch of stored rows repeats, so that sorted tables need long ones.
    length = 1
    while length < len(old) and len(np.unique(windows := _windows(old, length))) < len(windows):
        length += max(1, length // 2)
    shortest = max(length, int(np.log(_CHANCE) / np.log(agreement)) + 1)
    length = max(2 * length, int(np.log(_CHANCE / len(old) / len(new)) / np.log(agreement)) + 1)
    if length <= min(len(old), len(new)):
        ours, theirs = _windows(old, length), _windows(new, length)
        claimed, in_stretch = (
            np.convolve(np.isin(one, other), np.ones(length)) > 0 for one, other in ((ours, theirs), (theirs, ours))
        )
    # A shorter overlap counts where it is the end of the stored rows, since few places were tried.
    for size in range(min(length, len(old), len(new)), shortest - 1, -1):
        for place in (slice(size), slice(-size, None)):
            if np.array_equal(old[-size:], new[place]) and not in_stretch[place].any():
                claimed[-size:] = in_stretch[place] = True
                return claimed, in_stretch
    return claimed, in_stretch


def _windows(codes: Array, length: int) -> Array:
    """A number for each stretch of this many rows, the same for stretches that are the same."""
    hashes, covered = codes.astype(np.uint64), 1
    while covered < length:
        step = min(covered, length - covered)
        left = hashes[:-step] * _MULTIPLIER
        hashes, covered = (left ^ (left >> np.uint64(29))) * _MULTIPLIER + hashes[step:], covered + step
    return hashes


def _sendings(batches: Array) -> Iterator[Rows]:
    """The rows of each sending, the largest first."""
    order = np.argsort(batches, kind="stable")
    yield from sorted(np.split(order, np.flatnonzero(np.diff(batches[order])) + 1), key=len, reverse=True)


def _contains(offered: Array, wanted: Array, shares: Array) -> bool:
    """True if the rows counted in `offered` are far likelier to be the `wanted` ones and new ones than all new.

    New rows are multinomial by `shares`. Chance makes such a likelihood ratio exceed r at most once in r times.
    """
    codes, needed = np.unique(wanted, return_counts=True)
    if not len(wanted) or ((had := offered[codes]) < needed).any():
        return False
    from scipy.special import gammaln

    size = offered.sum()
    by_code = gammaln(had + 1) - gammaln(had - needed + 1) - needed * np.log(shares[codes])
    return bool(by_code.sum() - gammaln(size + 1) + gammaln(size - len(wanted) + 1) > -np.log(_CHANCE))


def _paired(old: Array, new: Array, claimed: Array, preferred: Array) -> Rows:
    """For each new row an equal, claimed old one, while there is any left, or -1. `preferred` rows are served first."""
    candidates = np.flatnonzero(claimed)
    candidates = candidates[np.argsort(old[candidates], kind="stable")]
    order = np.argsort(~preferred, kind="stable")
    start, end = (np.searchsorted(old[candidates], new[order], side) for side in ("left", "right"))
    at, places = start + copy_numbers(new[order]), np.full(len(new), -1)
    places[order[at < end]] = candidates[at[at < end]]
    return places
