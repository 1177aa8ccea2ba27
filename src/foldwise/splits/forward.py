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
_TUNING_STARTS, _SCORING_STARTS = 0.3, 0.5
_WARM_UPS = 2  # splits before the first outer fold, which tune it
_OWN_INNER_FOLDS = 3
_KNOWN_GROUPS_HELD = 0.25  # of the groups that span a single cut, the share that is scored and not trained on


@dataclass(frozen=True)
class Forward:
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
        return self._chain(rows, folds, 0, rng)[1]

    def tuning(self, rows: Rows, folds: int | None, rng: np.random.Generator) -> list[Split]:
        """Inner splits of one training set."""
        return self.folds(rows, folds or max(1, min(_OWN_INNER_FOLDS, self._room(rows))), rng)

    def nested(
        self, rows: Rows, folds: int | str | None, inner_folds: int | None, rng: np.random.Generator
    ) -> tuple[list[Split], list[list[Split]], list[Split]]:
        """The outer splits, the inner splits of each, and the splits that choose the final model."""
        spare = self._room(rows) - int(folds or DEFAULT_FOLDS)
        warm_ups, outer = self._chain(rows, folds, inner_folds or int(np.clip(spare, 1, _WARM_UPS)), rng)
        if self.groups is not None:
            return outer, [self.tuning(split.train, inner_folds, rng) for split in outer], outer
        # Earlier splits tune later ones, so the inner level adds only the warm-ups' training sets.
        chain, most = warm_ups + outer, inner_folds or DEFAULT_FOLDS
        inner = [_within(chain[: len(warm_ups) + at], split.train)[-most:] for at, split in enumerate(outer)]
        inner = [found or self.tuning(split.train, None, rng) for found, split in zip(inner, outer, strict=True)]
        return outer, inner, outer

    def _chain(
        self, rows: Rows, folds: int | str | None, warm_ups: int, rng: np.random.Generator
    ) -> tuple[list[Split], list[Split]]:
        count = int(folds or np.clip(self._room(rows) - warm_ups, 1, DEFAULT_FOLDS))
        require_affordable(count, len(rows))
        early = np.linspace(_TUNING_STARTS, _SCORING_STARTS, warm_ups, endpoint=False)
        late = np.linspace(_SCORING_STARTS, 1, count, endpoint=False)
        cuts = self._cuts(rows, np.append(early, late), "These folds need")
        chain = [self._between(rows, start, end) for start, end in pairwise([*cuts, np.inf])]
        outer = self._take_turns(chain[warm_ups:], rng)
        return [split for split in chain[:warm_ups] if len(split.train)], outer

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

    def _cuts(self, rows: Rows, shares: Array, purpose: str) -> Array:
        """For each share, a time that has about that share of the rows before it. No two are the same."""
        distinct, counts = self._distinct(rows)
        first, steps = self._first_cut(distinct), np.arange(len(shares))
        if len(distinct) < first + len(shares):
            beyond = " once the gap is left out" if first > 1 else ""
            raise InputError(
                f"{purpose} at least {len(shares) + 1} distinct times in {self.time!r}, but there are "
                f"{max(len(distinct) - first + 1, 0):,}{beyond}. {self._remedy()}"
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
