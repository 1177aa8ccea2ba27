"""Telling repeated subjects, whose new values will be strangers, from inputs whose new values will be like the old.

A key matters only if a model that has not seen a level errs alike on all its rows. Any useful category does that, so
the key must also show that its rows were not drawn one by one: they were collected to a plan, other columns
recognise them, or the levels are so many and so small that the table cannot hold them all.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from foldwise.arrays import Array
from foldwise.dependence.correlation import IntraclassCorrelation, evenly_filled, intraclass_correlation, level_sums
from foldwise.dependence.keys import FEWEST_LEVELS, Key, effective_count
from foldwise.dependence.probe import Optimism, Probe, ProbeData
from foldwise.dependence.sample import residuals, standard_ranks
from foldwise.tables.names import role as named_as

_SOME, _MANY = 15, 50  # levels
_ROUGH = 0.4  # below this, neighbouring numbers have like effects, as those of a quantity do
_ALIKE = 0.2  # intraclass correlation
_MOST_MEASURED = 4
_RANGE = r"^\D?[\d.]+ ?(-|–|,|to) ?[1-9][\d.]*\D*$"  # 25-34, (25,34] or 5 to 9 years


class KeyRole(IntEnum):
    INPUT = 0
    RECURRING = 1  # its values will come again, as shops do: an input, with the score for new values beside
    DOUBTFUL = 2  # governs the split, and stays an input
    SUBJECT = 3  # governs the split, and is no input


@dataclass(frozen=True)
class KeyStatistics:
    """What the data says about one key. Each part is measured when it is first needed."""

    key: Key
    data: ProbeData

    @cached_property
    def sizes(self) -> Array:
        named = self.data.rows[self.key.values.is_not_null().to_numpy()[self.data.rows]]
        return np.unique(self.key.codes[named], return_counts=True)[1]

    @cached_property
    def probe(self) -> Probe:
        return self.data.probe_by(self.key.codes)

    @cached_property
    def levels(self) -> Array:
        return self.key.codes[self.probe.sample.rows]

    @cached_property
    def labels(self) -> list[str]:
        """The key's column, and any other spelling of it."""
        return [self.key.column, *self.key.other_labels(self.data.table, self.probe.sample)]

    @cached_property
    def optimism(self) -> Optimism:
        """What the other columns let a model recall of a level."""
        return self.probe.blocked(self.key.codes, self.labels)

    @cached_property
    def _others(self) -> IntraclassCorrelation:
        """Of the other columns, less what the target explains of them."""
        ranks = self.probe.sample.ranks[~np.isin(self.probe.sample.names, self.labels)]
        plain = intraclass_correlation(ranks, self.levels)
        beside = intraclass_correlation(residuals(ranks, self.probe.outcome), self.levels)
        share = np.where(plain.share > 0.99, 1, np.minimum(plain.share, beside.share))
        return IntraclassCorrelation(share, plain.z_score, plain.roughness)

    @property
    def resemblance(self) -> float:
        """The mean intraclass correlation of the columns that vary within a level."""
        shares = (self._others.share * (self._others.z_score >= 3))[self._others.share < 1]
        return float(shares.sum() / max(len(shares), 2))

    @property
    def recognisable(self) -> bool:
        """Whether a model recalls the levels from their rows' resemblance, with no need of the key."""
        return self.resemblance >= _ALIKE and self.optimism.exceeds(0.05)

    @cached_property
    def occasions(self) -> int:
        """The number of values of a column that each level goes through once, as visits are; 0 if none does."""
        sample, sizes = self.probe.sample, np.bincount(self.levels)
        for at in np.flatnonzero((sample.distinct > 1) & (sample.distinct < len(sample.rows) / 2)):
            _, codes, counts = np.unique(sample.matrix[at], return_inverse=True, return_counts=True)
            values = effective_count(counts)
            by_chance = (sizes - values * (1 - (1 - 1 / values) ** sizes)).sum()
            cells = np.unique(self.levels * len(counts) + codes, return_counts=True)[1]
            twice = self.coded and len(cells) >= 30 and (cells == 2).mean() >= 0.9  # as of the left and right side
            if twice or (by_chance >= 8 and len(codes) - len(cells) <= 0.1 * by_chance):
                return len(counts)
        return 0

    @cached_property
    def planned(self) -> bool:
        """Whether the rows were collected to a plan: as many for each level, or one for each occasion."""
        return evenly_filled(self.sizes) or self.occasions > 0

    @cached_property
    def _numbers(self) -> Array:
        values = self.key.values.drop_nulls()
        return values.unique().sort().to_numpy() if values.dtype.is_numeric() else np.empty(0)

    @cached_property
    def coded(self) -> bool:
        """Whether the values look handed out: text with digits but no range, numbers counted from 1, or long ones."""
        if not len(numbers := self._numbers):
            texts = self.key.values.drop_nulls().head(500)
            return (texts.str.contains(r"\d") & ~texts.str.contains(_RANGE)).sum() >= 0.8 * len(texts)
        if np.median(np.diff(numbers)) <= 2:
            return bool(numbers[0] in (0, 1) or numbers[0] >= 100)
        return bool(numbers[-1] >= 1_000 and (numbers % 5 == 0).mean() < 0.4)

    @property
    def scattered(self) -> bool:
        """Whether the values are numbers with wide gaps between them."""
        return len(self._numbers) > 0 and np.ptp(self._numbers) > 20 * len(self._numbers)

    def _is_quantity(self, effect: IntraclassCorrelation) -> bool:
        """Whether the key's numbers say something by their size, so that a new one can be interpolated."""
        if not len(self._numbers):
            return False
        # Labels are often handed out in the order of treatment or outcome, which makes them look smooth.
        units = self.planned and self.coded and len(self.sizes) >= max(_MANY / 2, 2 * self.sizes.mean())
        if units or (named_as(self.key.column) in ("subject", "id") and (self.planned or len(self.sizes) >= _SOME)):
            return False
        # The shorter side of a grid is more often the visits, which have to be rougher to pass for subjects.
        least = (
            2 * _ROUGH
            if len(self.sizes) < min(self.occasions, self.sizes.mean()) and self.occasions >= _SOME
            else _ROUGH
        )
        if effect.z_score.max() >= 2 and effect.roughness[effect.z_score.argmax()] < least - 1 / len(self.sizes):
            return True
        if self.planned:
            return False
        # Neighbouring values of a quantity are about as common as each other.
        counts = standard_ranks(self.sizes[None, :].astype(float))[0]
        if counts[1:] @ counts[:-1] > max(2.5 * np.sqrt(len(counts)), 0.25 * len(counts)):
            return True
        if self.coded and np.median(np.diff(self._numbers)) <= 2 and np.ptp(self._numbers) < 2 * len(counts):
            return False
        sums, sizes = level_sums(np.vstack([self.probe.outcome, self.probe.features(self.labels)]), self.levels)
        halves = intraclass_correlation(sums / sizes, np.arange(len(sizes)) * 2 // len(sizes))
        return bool(halves.clear(0.15).any()) or (effect.share.max() < 0.15 and not self._alike)

    @cached_property
    def plausible(self) -> bool:
        """Whether the key is worth measuring, by tests that fit no trees."""
        target, sizes = self.data.target, self.sizes
        if effective_count(sizes) < FEWEST_LEVELS - 0.5 or len(sizes) > 0.9 * sizes.sum():
            return False
        if target is not None and len(sizes) <= target.n_classes:
            return False
        effect = intraclass_correlation(self.probe.unexplained(self.labels), self.levels)
        plain = intraclass_correlation(self.probe.outcome, self.levels)
        matters = effect.clear(0.02, 2 if self.planned else 3).any() or plain.clear(0.1, 3).any()
        matters |= self.resemblance >= _ALIKE and (self.planned or self.coded)  # a speaker shifts inputs, not vowels
        return (matters or self._evident or (self.coded and self.occasions > 0)) and not self._is_quantity(
            effect if effect.z_score.max() >= 2 else plain
        )

    @property
    def _alike(self) -> bool:
        """Whether a level's rows resemble each other, or share an attribute that is no mere transform of the key."""
        arbitrary = (self._others.roughness > _ROUGH / 4) | (not len(self._numbers))
        return self.resemblance >= _ALIKE or bool((self._others.clear(0.99) & arbitrary).any())

    @property
    def _evident(self) -> bool:
        """Whether there are many small planned sets of like rows, so that keeping them whole costs nothing."""
        many = len(self.sizes) >= max(2 * FEWEST_LEVELS, self.sizes.mean())
        return many and self.planned and self._alike and not self.scattered

    @cached_property
    def role(self) -> KeyRole:
        count, named = effective_count(self.sizes), named_as(self.key.column)
        effect = intraclass_correlation(self.optimism.residuals, self.levels)
        recognised = self.optimism.exceeds(0.05)
        matters = effect.clear(0.03, 2.5 if self.planned else 4).any() or self.recognisable
        if not (matters or self._evident) or (self.planned and self._is_quantity(effect)):
            return KeyRole.INPUT
        alike, strong = self.resemblance >= _ALIKE, effect.share.max() >= 0.2
        if self.key.partial:  # it is no input, so keeping its rows together costs nothing
            return KeyRole.SUBJECT if count >= _SOME or alike else KeyRole.INPUT
        if self.occasions or (self.planned and count >= _SOME and (self.coded or alike)):
            found = KeyRole.SUBJECT if self.coded or count >= _SOME or alike else KeyRole.DOUBTFUL
        elif count >= _SOME and ((recognised and self.coded) or (alike and (recognised or self.coded or strong))):
            found = KeyRole.SUBJECT if self.coded or not len(self._numbers) else KeyRole.DOUBTFUL
        elif count >= _MANY and effect.share.max() >= 0.1:
            found = KeyRole.DOUBTFUL
        else:  # a few large batches, or an ordinary category
            labelled = self.coded or (not len(self._numbers) and (self.planned or count >= 10))
            batches = labelled and alike and self.optimism.exceeds(0.2)
            batches |= self.coded and self.planned and count > FEWEST_LEVELS and strong
            found = KeyRole.DOUBTFUL if batches or (recognised and count >= 2 * _SOME) else KeyRole.INPUT
        # What the values leave open, the name settles.
        if (named == "subject" and (found or self.planned or count >= _SOME)) or (named == "id" and found):
            return KeyRole.SUBJECT
        if named in ("category", "time") and found:
            return KeyRole.DOUBTFUL if found == KeyRole.SUBJECT and self.planned else KeyRole.RECURRING
        return found


def likeliest_subjects(keys: list[Key], data: ProbeData) -> KeyStatistics | None:
    """The finest key with the strongest role, or a coarser one that it nests in, as sessions do in people."""
    measured = [each for key in keys if (each := KeyStatistics(key, data)).plausible]
    measured.sort(
        key=lambda each: (not each.planned, -len(each.sizes), not each.coded, each.scattered, each.key.partial)
    )
    best = None
    for each in measured[:_MOST_MEASURED]:
        if best is not None and best.role == KeyRole.SUBJECT:
            best = each if _encloses(each, best) and each.role == KeyRole.SUBJECT else best
        elif each.role > (best.role if best else KeyRole.INPUT):
            best = each
    return best


def _encloses(coarse: KeyStatistics, fine: KeyStatistics) -> bool:
    """Whether the fine levels nest in the coarse ones, and those of one coarse level are alike too."""
    outer, levels = coarse.key.codes[fine.probe.sample.rows], fine.levels
    first = np.unique(levels, return_index=True)[1]
    if (
        not coarse.coded
        or len(coarse.sizes) < _SOME
        or len(np.unique(levels * (outer.max() + 1) + outer)) > 1.02 * len(first)
    ):
        return False
    sums, sizes = level_sums(fine.probe.unexplained([*fine.labels, *coarse.labels]), levels)
    return bool(intraclass_correlation(sums / sizes, outer[first]).clear(0.2).any())
