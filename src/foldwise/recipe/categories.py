"""Category columns: one-hot or codes for the common levels, and target encoding where there are many."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from foldwise.arrays import Array
from foldwise.recipe.blocks import blocks
from foldwise.recipe.encoder import Encoder, FitContext, FittedEncoder
from foldwise.recipe.features import Features
from foldwise.recipe.signal import Signal
from foldwise.recipe.state import require, require_numbers, require_positions, require_texts

MOST_LEVELS = 40  # of one column that get an output or a code of their own
FEWEST_LEVELS = 4
ONE_HOT_CELLS = 100_000_000  # past this, fewer levels get an output of their own
REPEATED_TEXT = 0.8  # a text column with fewer distinct values than this share of its rows is a category as well
EFFECT_SIZE = 2.0  # makes a strong target encoding weigh about as much in distances as a standardised number


@dataclass(frozen=True)
class LevelEncoder(Encoder):
    """Knows the levels of its training set by their text, so that it works on any table's features."""

    columns: list[str]
    levels: list[str | None]
    owners: Array  # each level's position in `columns`

    @classmethod
    def of(cls, features: Features, columns: list[str], codes: Array, owners: Array, *others: Any) -> Self:
        """The encoder of these levels of the features. On rows of the same table it need not look their texts up."""
        encoder = cls(columns, features.levels.texts[codes].tolist(), owners, *others)
        encoder._codes[features.levels.numbering] = codes
        return encoder

    @cached_property
    def _codes(self) -> dict[object, Array]:
        return {}

    @cached_property
    def _positions(self) -> dict[tuple[int, str | None], int]:
        return {key: position for position, key in enumerate(zip(self.owners.tolist(), self.levels, strict=True))}

    def match(self, features: Features) -> Array:
        """For each level of the features, its position among these levels, or -1."""
        matched = np.full(len(features.levels.owners), -1)
        if (codes := self._codes.get(features.levels.numbering)) is not None:
            matched[codes] = np.arange(len(codes))
            return matched
        columns = np.full(len(features.codes), -1)
        columns[features.lines_of(self.columns)] = np.arange(len(self.columns))
        owners = columns[features.levels.owners]
        ours = np.flatnonzero(owners >= 0)
        keys = zip(owners[ours].tolist(), features.levels.texts[ours].tolist(), strict=True)
        matched[ours] = [self._positions.get(key, -1) for key in keys]
        return matched

    def check(self) -> None:
        require_texts(self.columns)
        require_texts(self.levels, or_none=True)
        require_positions(self.owners, len(self.columns))
        require(len(self.owners) == len(self.levels), "levels and their columns differ in number")


@dataclass(frozen=True)
class OneHotEncoder(LevelEncoder):
    """Outputs: each common level, then for each pooled column one that its rare and unseen levels share."""

    kind = "one_hot"
    pooled: Array

    def sources(self) -> list[str]:
        return [self.columns[owner] for owner in (*self.owners.tolist(), *self.pooled.tolist())]

    def names(self) -> list[str]:
        endings = [" is missing" if level is None else f" = {level}" for level in self.levels]
        endings += [" is rare"] * len(self.pooled)
        return [source + ending for source, ending in zip(self.sources(), endings, strict=True)]

    def write(self, features: Features, out: Array) -> None:
        lines = features.lines_of(self.columns)
        pools = np.full(len(features.codes), -1)
        pools[lines[self.pooled]] = len(self.levels) + np.arange(len(self.pooled))
        matched = self.match(features)
        outputs = np.where(matched >= 0, matched, pools[features.levels.owners])
        for rows in blocks(len(features), len(lines)):
            hot = outputs[features.codes_at(lines, rows)]
            known = hot >= 0
            out[rows][np.nonzero(known)[1], hot[known]] = 1.0

    def check(self) -> None:
        super().check()
        require_positions(self.pooled, len(self.columns))


@dataclass(frozen=True)
class OrdinalEncoder(LevelEncoder):
    """One output for each column. Other levels are NaN where the codes are names, and -1 where they are an order."""

    kind = "codes"
    codes: Array
    ordered: bool

    def sources(self) -> list[str]:
        return self.columns

    def names(self) -> list[str]:
        return self.columns

    def categorical(self) -> list[int]:
        return [] if self.ordered else list(range(len(self.columns)))

    def write(self, features: Features, out: Array) -> None:
        lines = features.lines_of(self.columns)
        codes = np.append(self.codes, -1.0 if self.ordered else np.nan)[self.match(features)]
        for rows in blocks(len(features), len(lines)):
            out[rows] = codes[features.codes_at(lines, rows)].T

    def check(self) -> None:
        super().check()
        require_numbers(self.codes, len(self.levels))


@dataclass(frozen=True)
class TargetEncoder(LevelEncoder):
    """Target encoding of one column. An unseen level has no effect."""

    kind = "effects"
    effects: Array  # (responses, levels)

    def sources(self) -> list[str]:
        return self.columns * len(self.effects)

    def names(self) -> list[str]:
        return [f"{source} effect {number}" for number, source in enumerate(self.sources(), 1)]

    def write(self, features: Features, out: Array) -> None:
        positions = self.match(features)[features.codes_of(self.columns[0])]
        out[:] = np.pad(self.effects, ((0, 0), (0, 1)))[:, positions].T

    def check(self) -> None:
        super().check()
        require(len(self.columns) == 1, "a target encoding is not of one column")
        require_numbers(self.effects, len(self.effects), len(self.levels))


@dataclass(frozen=True)
class LevelCounts:
    """The levels that occur in a training set, in the features' order."""

    codes: Array
    owners: Array
    counts: Array

    @classmethod
    def of(cls, features: Features, columns: list[str]) -> "LevelCounts":
        lines, total = features.lines_of(columns), len(features.levels.owners)
        counts = np.zeros(total, np.intp)
        for part in blocks(len(lines), len(features), max(2**20, total)):
            counts += np.bincount(features.codes_at(lines[part]).ravel(), minlength=total)
        positions = np.zeros(len(features.codes), np.intp)
        positions[lines] = np.arange(len(lines))
        codes = np.flatnonzero(counts)
        return cls(codes, positions[features.levels.owners[codes]], counts[codes])

    def part(self, chosen: Array) -> "LevelCounts":
        return LevelCounts(self.codes[chosen], self.owners[chosen], self.counts[chosen])

    def ranks(self, keys: Array) -> Array:
        """Each level's place within its column when sorted by these keys."""
        order = np.lexsort((keys, self.owners))
        ranks = np.empty(len(order), np.intp)
        ranks[order] = np.arange(len(order)) - np.searchsorted(self.owners[order], self.owners[order])
        return ranks


def fit_categories(features: Features, setting: FitContext) -> list[FittedEncoder]:
    columns = [name for name in features.named("category", "text") if _is_category(features, name)]
    if not columns:
        return []
    seen = LevelCounts.of(features, columns)
    distinct = np.bincount(seen.owners, minlength=len(columns))
    most = _most_levels(distinct, len(features)) if setting.form == "scaled" else MOST_LEVELS
    # In a column of few levels, even a scarce one may matter; among many, scarce ones are mostly noise.
    fewest_rows = np.where(distinct > MOST_LEVELS, 10, 2)[seen.owners]
    common = seen.part((seen.counts >= fewest_rows) & (seen.ranks(-seen.counts) < most))
    if setting.form == "scaled":
        pooled = np.flatnonzero(np.bincount(common.owners, minlength=len(columns)) < distinct)
        fitted = [FittedEncoder(OneHotEncoder.of(features, columns, common.codes, common.owners, pooled))]
    else:
        fitted = [FittedEncoder(_fit_codes(features, columns, common, setting))]
    if setting.signal:
        fitted += [_fit_effects(features, columns[many], setting.signal) for many in np.flatnonzero(distinct > most)]
    return fitted


def _is_category(features: Features, name: str) -> bool:
    if features.kinds[name] == "category":
        return True
    return int(np.count_nonzero(np.bincount(features.codes_of(name)))) < REPEATED_TEXT * len(features)


def _most_levels(distinct: Array, rows: int) -> int:
    fitting = (
        m for m in range(MOST_LEVELS, FEWEST_LEVELS, -1) if np.minimum(distinct, m).sum() * rows <= ONE_HOT_CELLS
    )
    return next(fitting, FEWEST_LEVELS)


def _fit_codes(features: Features, columns: list[str], common: LevelCounts, setting: FitContext) -> OrdinalEncoder:
    """Levels with like targets become neighbours, so that one cut can part them.

    With many classes, the "ordinal" form goes by the commonest class, and the "native" form leaves them unordered.
    """
    signal = setting.signal
    ordered = setting.form == "ordinal" or (signal is not None and len(signal.responses) == 1)
    if not ordered:
        common = common.part(np.not_equal(features.levels.texts[common.codes], None))  # type: ignore[call-overload]
    if ordered and signal:
        means = _mean_responses(features, columns, signal)[common.codes]
        # Other levels get -1, which this puts between the levels below the mean and those above it.
        codes = common.ranks(means) - np.bincount(common.owners, means < 0)[common.owners] - 0.5
    else:
        codes = common.ranks(-common.counts).astype(float)
    return OrdinalEncoder.of(features, columns, common.codes, common.owners, codes, ordered)


def _mean_responses(features: Features, columns: list[str], signal: Signal) -> Array:
    lines, total = features.lines_of(columns), len(features.levels.owners)
    means = np.zeros(total)
    for part in blocks(len(lines), len(features), max(2**20, total)):
        codes = features.codes_at(lines[part])
        lines_of_rows = (signal.weights, signal.weights * signal.responses[0])
        sizes, sums = (np.bincount(codes.ravel(), np.tile(line, len(codes)), total) for line in lines_of_rows)
        means += sums / (sizes + 1)
    return means


def _fit_effects(features: Features, name: str, signal: Signal) -> FittedEncoder:
    codes, items = np.unique(features.codes_of(name), return_inverse=True)
    effects, crossed = signal.encode(items, len(codes))
    encoder = TargetEncoder.of(features, [name], codes, np.zeros(len(codes), np.intp), EFFECT_SIZE * effects)
    return FittedEncoder(encoder, EFFECT_SIZE * crossed)
