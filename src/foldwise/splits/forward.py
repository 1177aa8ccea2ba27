"""Splits that go forward in time: a model only ever trains on the past of the rows that score it."""

from dataclasses import dataclass
from itertools import pairwise
from math import ceil

import numpy as np

from foldwise.arrays import Array, Rows
from foldwise.errors import InputError
from foldwise.splits.layout import Split
from foldwise.splits.request import DEFAULT_FOLDS, Gap
from foldwise.splits.shuffled import require_affordable

# Shares of the rows, oldest first. Outer folds score the later half, so that their models resemble the final one.
_SCORING_STARTS = 0.5
_WARM_UPS, _WARM_UPS_START = 2, 0.6  # the splits of the first outer fold's training rows
_OWN_INNER_FOLDS = 3
_KNOWN_GROUPS_HELD = 0.25  # of the groups that span a single cut, the share that is scored and not trained on


@dataclass(frozen=True)
class ForwardSplitter:
    """Rows with no time are in no split. With `groups`, scored rows also come from groups that training lacks."""

    times: Array
    gap: Gap
    groups: Array | None
    time: str | None  # for messages
    group: str | None

    def parts(self, rows: Rows, shares: Array, rng: np.random.Generator) -> list[Rows]:
        parts: list[Rows] = []
        for cut in reversed(self._cuts(rows, np.cumsum(shares)[:-1], f"{len(shares)} parts need")):
            split = self.at(rows, cut, rng)
            rows, parts = split.train, [split.test, *parts]
        return [rows, *parts]

    def at(self, rows: Rows, cut: float, rng: np.random.Generator) -> Split:
        return self._checked(self._apart(self._between(rows, cut, np.inf), _KNOWN_GROUPS_HELD, rng))

    def folds(self, rows: Rows, folds: int | str | None, rng: np.random.Generator) -> list[Split]:
        return self._take_turns(self._chain(rows, self._fold_cuts(rows, folds)), rng)

    def tuning(self, rows: Rows, folds: int | None, rng: np.random.Generator) -> list[Split]:
        """Inner splits of one training set."""
        count = folds or int(np.clip(self._room(rows), 1, _OWN_INNER_FOLDS))
        cuts = self._cuts(rows, np.linspace(_SCORING_STARTS, 1, count, endpoint=False), "Inner folds need")
        return self._take_turns(self._chain(rows, cuts), rng)

    def nested(
        self, rows: Rows, folds: int | str | None, inner_folds: int | None, rng: np.random.Generator
    ) -> tuple[list[Split], list[list[Split]], list[Split]]:
        """The outer splits, the inner splits of each, and the splits that choose the final model."""
        outer = self.folds(rows, folds, rng)
        if self.groups is not None:
            return outer, [self.tuning(split.train, inner_folds, rng) for split in outer], outer
        # Earlier splits tune later ones, so the inner level adds only the first fold's own training sets.
        first = outer[0].train
        count = inner_folds or int(np.clip(self._room(first), 1, _WARM_UPS))
        cuts = self._cuts(first, np.linspace(_WARM_UPS_START, 1, count, endpoint=False), "Inner folds need")
        chain, most = self._chain(first, cuts) + outer, inner_folds or DEFAULT_FOLDS
        return outer, [_within(chain[: count + at], split.train)[-most:] for at, split in enumerate(outer)], outer

    def _fold_cuts(self, rows: Rows, folds: int | str | None) -> Array:
        kept_for_tuning = self._first_cut(self._distinct(rows)[0])
        count = int(folds or np.clip(self._room(rows) - kept_for_tuning, 1, DEFAULT_FOLDS))
        require_affordable(count, len(rows))
        shares = np.linspace(_SCORING_STARTS, 1, count, endpoint=False)
        return self._cuts(rows, shares, f"{count} folds need" if folds else "Validation needs", kept_for_tuning)

    def _chain(self, rows: Rows, cuts: Array) -> list[Split]:
        return [self._between(rows, start, end) for start, end in pairwise([*cuts, np.inf])]

    def _distinct(self, rows: Rows) -> tuple[Array, Array]:
        times = self.times[rows]
        return np.unique(times[~np.isnan(times)], return_counts=True)

    def _first_cut(self, distinct: Array) -> int:
        """The position of the earliest time that has a past beyond the gap."""
        beyond = np.searchsorted(distinct, distinct[:1] + self.gap.seconds, side="right").max(initial=1)
        return max(int(beyond), self.gap.steps + 1)

    def _room(self, rows: Rows) -> int:
        distinct, _ = self._distinct(rows)
        return len(distinct) - self._first_cut(distinct)

    def _cuts(self, rows: Rows, shares: Array, purpose: str, reserved: int = 0) -> Array:
        """For each share, a time with about that share of the rows before it, past `reserved` further times."""
        distinct, counts = self._distinct(rows)
        first, steps = self._first_cut(distinct) + reserved, np.arange(len(shares))
        if len(distinct) < first + len(shares):
            gapped = "" if self.gap == Gap() else " with this gap"
            raise InputError(
                f"{purpose} at least {first + len(shares):,} distinct times in {self.time!r}{gapped}, "
                f"but there are {len(distinct):,}. {self._remedy()}"
            )
        nearest = np.searchsorted(np.cumsum(counts) - counts / 2, shares * counts.sum())
        spread = np.maximum.accumulate(np.maximum(nearest - steps, first))
        return distinct[np.minimum(spread, len(distinct) - len(shares)) + steps]

    def _between(self, rows: Rows, start: float, end: float) -> Split:
        times = self.times[rows]
        past = times < start - self.gap.seconds
        if self.gap.steps:
            earlier = np.unique(times[times < start])
            past &= times < earlier[-self.gap.steps :].min(initial=start)
        return Split(rows[past], rows[(times >= start) & (times < end)])

    def _take_turns(self, splits: list[Split], rng: np.random.Generator) -> list[Split]:
        """Score each group in one split at most, and keep it out of that split's training rows."""
        if self.groups is None:
            return [self._checked(split) for split in splits]
        scored = np.empty(0, self.groups.dtype)
        turns = []
        for position, split in enumerate(splits):
            waiting = Split(split.train, split.test[~np.isin(self.groups[split.test], scored)])
            turn = self._apart(waiting, 1 / (len(splits) - position), rng)
            if len(turn.train) and len(turn.test):
                scored = np.union1d(scored, self.groups[turn.test])
                turns.append(turn)
        return turns or [self._checked(turn)]

    def _apart(self, split: Split, share: float, rng: np.random.Generator) -> Split:
        """Score all new groups, and a share of those on both sides, which then leave the training rows."""
        if self.groups is None:
            return split
        before, after = self.groups[split.train], self.groups[split.test]
        known = rng.permutation(np.intersect1d(before, after))
        held = min(ceil(share * len(known)), len(np.unique(before)) // 2)
        return Split(split.train[~np.isin(before, known[:held])], split.test[~np.isin(after, known[held:])])

    def _checked(self, split: Split) -> Split:
        if len(split.train) and len(split.test):
            return split
        also = "" if self.groups is None else f" with the groups in {self.group!r} kept apart"
        lacking = "score" if len(split.train) else "train on"
        raise InputError(f"Going forward in time by {self.time!r}{also} leaves no rows to {lacking}. {self._remedy()}")

    def _remedy(self) -> str:
        shorter = ", a shorter --gap or --horizon" if self.gap != Gap() else ""
        ungrouped = "" if self.groups is None else ", --group none"
        return f"Use fewer --folds{shorter}{ungrouped}, or --time none."


def _within(splits: list[Split], rows: Rows) -> list[Split]:
    """The splits with their scored rows cut down to `rows`; a gap takes the latest of them away."""
    trimmed = [Split(split.train, split.test[np.isin(split.test, rows, kind="table")]) for split in splits]
    return [split for split in trimmed if len(split.test)]
