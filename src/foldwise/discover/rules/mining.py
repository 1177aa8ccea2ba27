"""From baskets to rules: search one part, confirm on the other, and count on all."""

from contextlib import suppress
from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from foldwise.arrays import Array
from foldwise.discover.rules.baskets.baskets import Baskets
from foldwise.discover.rules.chance import discoveries, p_values
from foldwise.discover.rules.itemsets import Index, Lattice, TooMany, frequent_sets, require_few_items
from foldwise.discover.rules.options import MiningOptions
from foldwise.discover.rules.result import RuleCounts, RuleThresholds
from foldwise.errors import InputError
from foldwise.limits import MAX_RULE_ITEMS

SUPPORTS = (0.2, 0.1, 0.05, 0.02, 0.01, 0.005, 0.002, 0.001, 0.0005)
CONFIDENCES = (0.8, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1)
ENOUGH_SETS = 5_000  # the support is lowered until the search finds this many
ENOUGH_RULES = 100  # the confidence is lowered until this many remain
FEWEST_BASKETS = 10  # behind a rule, when the support is chosen: fewer could never be confirmed
SEARCHED_BASKETS = 50_000  # more only where the support is so low that they would show a rule too seldom
SLACK = 0.8  # the search takes this share of each threshold, so as not to lose rules that its part understates
PROMISING = 0.05  # the p-value in the search that makes a rule worth testing
FALSE_SHARE = 0.05


@dataclass(frozen=True)
class Batch:
    """Rules of one length."""

    conditions: Array
    outcomes: Array
    hits: Array  # baskets that hold the whole rule
    covered: Array  # baskets that hold its `if` items

    def __len__(self) -> int:
        return len(self.outcomes)

    def only(self, kept: Array) -> "Batch":
        return Batch(self.conditions[kept], self.outcomes[kept], self.hits[kept], self.covered[kept])

    def counted_also_in(self, index: Index) -> "Batch":
        hits = self.hits + index.count(np.column_stack([self.conditions, self.outcomes]))
        return replace(self, hits=hits, covered=self.covered + index.count(self.conditions))

    @property
    def confidence(self) -> Array:
        return self.hits / self.covered


@dataclass(frozen=True)
class Mined:
    batches: list[Batch]  # counted on all baskets; items are positions in `Baskets.names`
    thresholds: RuleThresholds
    counts: RuleCounts


def mine(baskets: Baskets, options: MiningOptions, wanted: Array) -> Mined:
    """The rules that meet the thresholds. `wanted` marks the items that may follow `then`."""
    slack = SLACK if options.confirm else 1.0
    supports = [options.min_support] if options.min_support else _supports(baskets, options.confirm)
    try:
        items = np.flatnonzero(baskets.item_counts >= _fewest(supports[-1], baskets.count))
        require_few_items(len(items))
        searched = _searched(baskets.count, supports[-1], options)
        index = baskets.index(searched, items)
        support, length, lattice = _search(index, supports, slack, options)
    except TooMany as error:
        remedy = "Raise --min-support, or lower --max-length." + " --feature names fewer columns." * bool(
            baskets.owners
        )
        raise InputError(f"The search is too large: {error}. {remedy}") from None
    confidences = [options.min_confidence] if options.min_confidence is not None else CONFIDENCES
    batches, candidates = _rules(lattice, slack * confidences[-1], wanted[items], options.redundant)
    distinct, held_out = _total(batches), baskets.index(~searched, items) if options.confirm else None
    passed = _confirmed(batches, index, held_out) if held_out else [np.ones(len(batch), bool) for batch in batches]
    counted = [batch.counted_also_in(held_out) if held_out else batch for batch in batches]
    counted = [replace(batch, conditions=items[batch.conditions], outcomes=items[batch.outcomes]) for batch in counted]
    strong = [_strong(batch, baskets, support, options.min_lift or 0.0) for batch in counted]

    def meeting(confidence: float, masks: list[Array]) -> list[Batch]:
        return [batch.only(mask & (batch.confidence >= confidence)) for batch, mask in zip(counted, masks, strict=True)]

    sound = [first & second for first, second in zip(strong, passed, strict=True)]
    confidence = next((each for each in confidences if _total(meeting(each, sound)) >= ENOUGH_RULES), confidences[-1])
    found, met = meeting(confidence, sound), _total(meeting(confidence, strong))
    counts = RuleCounts(
        searched_baskets=index.baskets,
        held_out_baskets=baskets.count - index.baskets,
        candidates=candidates,
        redundant=candidates - distinct,
        below_thresholds=distinct - met,
        unconfirmed=met - _total(found),
        found=_total(found),
    )
    return Mined(found, RuleThresholds(support, confidence, options.min_lift, length), counts)


def lift(batch: Batch, baskets: Baskets) -> Array:
    return batch.hits * baskets.count / (batch.covered * baskets.item_counts[batch.outcomes])


def _strong(batch: Batch, baskets: Baskets, support: float, least_lift: float) -> Array:
    return (batch.hits >= _fewest(support, baskets.count)) & (lift(batch, baskets) >= least_lift)


def _total(batches: list[Batch]) -> int:
    return sum(map(len, batches))


def _fewest(support: float, baskets: int) -> int:
    return max(1, ceil(support * baskets - 1e-9))  # 0.07 * 100 is just above 7


def _supports(baskets: Baskets, confirm: bool) -> list[float]:
    def usable(support: float) -> bool:
        fewest = support * baskets.count
        return fewest >= (FEWEST_BASKETS if confirm else 2) and (baskets.item_counts >= fewest).sum() <= MAX_RULE_ITEMS

    return [support for support in SUPPORTS if usable(support)] or [SUPPORTS[0]]


def _searched(count: int, support: float, options: MiningOptions) -> Array:
    if not options.confirm:
        return np.ones(count, bool)
    size = min(count // 2, max(SEARCHED_BASKETS, ceil(25 / support)))
    return np.random.default_rng(options.seed).permutation(count) < size


def _search(index: Index, supports: list[float], slack: float, options: MiningOptions) -> tuple[float, int, Lattice]:
    """The support, the length and the frequent sets. The support is lowered until there is enough to choose from.

    Where even the highest gives too much, as in a table of mostly zeros, the rules are shortened.
    """

    def sets(support: float, length: int) -> Lattice:
        return frequent_sets(index, _fewest(slack * support, index.baskets), length)

    support, length = supports[0], options.max_length
    while True:
        try:
            lattice = sets(support, length)
            break
        except TooMany:
            if options.min_support or length == 2:
                raise
            length -= 1
    with suppress(TooMany):
        for lower in supports[1:]:
            if lattice.combinations < ENOUGH_SETS:
                support, lattice = lower, sets(lower, length)
    return support, length, lattice


def _rules(lattice: Lattice, confidence: float, wanted: Array, redundant: bool) -> tuple[list[Batch], int]:
    """The rules that are confident enough and not redundant, and how many there were with the redundant ones.

    A rule is redundant when one with some of its `if` items, or none of them, is at least as confident.
    """
    batches, candidates = [], 0
    best = (lattice.levels[1].counts / lattice.levels[0].counts)[:, None]  # for each set and `then` item in it
    for shorter, level in zip(lattice.levels[1:], lattice.levels[2:], strict=False):
        length = level.itemsets.shape[1]
        others = np.array([np.delete(np.arange(length), place) for place in range(length)])
        subsets = np.column_stack([lattice.find(level.itemsets[:, places]) for places in others])
        own = level.counts[:, None] / shorter.counts[subsets]
        rivals = np.column_stack(
            [best[subsets[:, places], then - (places < then)].max(axis=1) for then, places in enumerate(others)]
        )
        strong = (own >= confidence) & wanted[level.itemsets]
        sets, then = np.nonzero(strong if redundant else strong & (own > rivals))
        conditions, covered = level.itemsets[sets[:, None], others[then]], shorter.counts[subsets[sets, then]]
        batches.append(Batch(conditions, level.itemsets[sets, then], level.counts[sets], covered))
        best, candidates = np.maximum(own, rivals), candidates + int(strong.sum())
    return batches, candidates


def _confirmed(batches: list[Batch], searched: Index, held_out: Index) -> list[Array]:
    """Which rules of each batch hold beyond chance.

    The held-out baskets have had no say in which rules are tested, so only those tests need correcting for.
    """
    tested = [p_values(searched, batch.conditions, batch.outcomes, PROMISING) <= PROMISING for batch in batches]
    p = [
        p_values(held_out, batch.conditions[mask], batch.outcomes[mask], FALSE_SHARE)
        for batch, mask in zip(batches, tested, strict=True)
    ]
    passed = np.concatenate([np.empty(0, bool), *tested])
    passed[passed.copy()] = discoveries(np.concatenate([np.empty(0), *p]), FALSE_SHARE)
    return np.split(passed, np.cumsum([len(batch) for batch in batches], 0, int))[:-1]
