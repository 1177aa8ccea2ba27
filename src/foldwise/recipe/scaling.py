"""How each number column is scaled, worked out for a block of columns at once."""

from dataclasses import dataclass, replace

import numpy as np

from foldwise.arrays import Array
from foldwise.recipe.state import Step, require, require_numbers

BOUND = 1e15  # no scaled number is larger, so that sums of squares fit float32
TREE_BOUND = 1e30
UNSCALED_BOUND = 1e150
TAIL = 0.025  # the share at each end that lies outside a column's core
FENCE = 1.5  # core widths beyond the core at which outliers begin: about 8 standard deviations of a bell curve
REACH = 10.0  # training ranges beyond the training range at which a value is taken for an error
SKEWED, MOST_SKEW = 0.6, 4.0
MOST_DEVIATIONS = 6.0


@dataclass(frozen=True)
class Scaling(Step):
    """For each column: u = (x - origin) / unit; its signed log1p if `bent`; held to [low, high] if it lies more than
    `reach` outside them; then u * gain + shift."""

    origin: Array
    unit: Array
    bent: Array  # 1 or 0
    low: Array
    high: Array
    reach: Array
    gain: Array
    shift: Array

    @classmethod
    def linear(cls, origin: Array, unit: Array, bound: float = BOUND) -> "Scaling":
        zeros, ones = np.zeros(len(unit)), np.ones(len(unit))
        return cls(origin, np.where(unit > 0, unit, 1.0), zeros, -bound * ones, bound * ones, zeros, ones, zeros)

    @classmethod
    def joined(cls, parts: list["Scaling"]) -> "Scaling":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def part(self, columns: slice | Array) -> "Scaling":
        return Scaling(*(array[columns] for array in vars(self).values()))

    def where(self, chosen: Array, other: "Scaling") -> "Scaling":
        """This scaling for the chosen columns, and the other for the rest."""
        return Scaling(*np.where(chosen, list(self.to_state().values()), list(other.to_state().values())))

    def apply(self, values: Array) -> Array:
        """Scale (columns, rows) in place. NaN stays NaN."""
        with np.errstate(over="ignore"):
            if self.origin.any() or (self.unit != 1).any():  # trees seldom need either
                values -= self.origin[:, None]
                values /= self.unit[:, None]
        if (bent := np.flatnonzero(self.bent)).size:
            tails = values[bent]
            values[bent] = np.copysign(np.log1p(np.abs(tails)), tails)
        wild = (values < (self.low - self.reach)[:, None]) | (values > (self.high + self.reach)[:, None])
        if wild.any():
            columns, rows = np.divmod(np.flatnonzero(wild), values.shape[1])
            values[columns, rows] = np.clip(values[columns, rows], self.low[columns], self.high[columns])
        if self.shift.any() or (self.gain != 1).any():
            values *= self.gain[:, None]
            values += self.shift[:, None]
        return values

    def check(self) -> None:
        for array in self.to_state().values():
            require_numbers(array, len(self.unit))
        require((self.unit > 0).all(), "a scale is not positive")


class Spread:
    """A block of columns, each sorted in place with its missing cells last. An empty column counts as zeros."""

    def __init__(self, values: Array) -> None:
        values.sort(axis=1)
        self.gappy = np.isnan(values[:, -1])
        values[np.isnan(values[:, 0])] = 0.0
        self.values = values
        self.last = np.full(len(values), values.shape[1] - 1)
        self.last[self.gappy] -= np.isnan(values[self.gappy]).sum(axis=1)
        self._lines = np.arange(len(values))
        self.least, self.most, self.median = values[:, 0], self.at(self.last), self.quantile(0.5)
        self.constant = self.most - self.least <= 1e-15 * np.abs(self.median)  # but for rounding

    def at(self, positions: Array) -> Array:
        return self.values[self._lines, positions]

    def quantile(self, share: float) -> Array:
        position = share * self.last
        below = position.astype(np.intp)
        lower = self.at(below)
        return lower + (position - below) * (self.at(np.minimum(below + 1, self.last)) - lower)

    def core(self) -> tuple[Array, Array]:
        """The range without its tails, or the whole range where little but one value would be left."""
        tail = np.where(self.last >= 9, np.ceil(TAIL * self.last), 0).astype(np.intp)
        low, high = self.at(tail), self.at(self.last - tail)
        return np.where(high > low, low, self.least), np.where(high > low, high, self.most)

    def moments(self, values: Array) -> tuple[Array, Array]:
        """The mean and standard deviation of these columns after some change. Overwrites `values`."""
        mean = self.mean(values)
        values -= mean[:, None]
        return mean, np.sqrt(self.mean(np.square(values, out=values)))

    def mean(self, values: Array) -> Array:
        return (np.nansum if self.gappy.any() else np.sum)(values, axis=1) / (self.last + 1)


def chosen_scaling(spread: Spread, choice: str) -> Scaling:
    """The textbook scalings, exactly."""
    zeros, width = np.zeros(len(spread.last)), spread.most - spread.least
    if choice == "none":
        return Scaling.linear(zeros, zeros, UNSCALED_BOUND)
    if choice == "max":
        return Scaling.linear(zeros, np.maximum(-spread.least, spread.most))
    if choice == "robust":
        return Scaling.linear(spread.median, spread.quantile(0.75) - spread.quantile(0.25))
    unit = Scaling.linear(spread.least, width)
    if choice == "standard":
        mean, deviation = spread.moments(unit.apply(spread.values.copy()))
        return Scaling.linear(spread.least + mean * width, np.where(spread.constant, 0.0, deviation * width))
    varies = (width > 0).astype(float)  # svm-scale leaves a constant column out
    return replace(unit, gain=2 * varies, shift=-varies) if choice == "minmax" else replace(unit, gain=varies)


def tree_scaling(spread: Spread) -> Scaling:
    """Numbers as they are, unless float32 would lose their size or the differences between them."""
    low, high = spread.core()
    width = high - low
    origin = np.where(np.abs(spread.median) / 16 > width, spread.median, 0.0)
    return Scaling.linear(origin, np.where((width < 1e-2) | (width > 1e12), width, 1.0), TREE_BOUND)


def straight_scaling(spread: Spread) -> Scaling:
    """Standard scaling, but for values absurdly far from the training range."""
    ones = np.ones(len(spread.last))
    unit = Scaling.linear(spread.least, spread.most - spread.least)
    return _standardised(spread, replace(unit, low=0 * ones, high=ones, reach=REACH * ones))


def tamed_scaling(spread: Spread, keep_peaks: bool) -> tuple[Scaling, Array]:
    """Skewed columns on a log scale and outliers held at a fence, then standardised; and which needed either.

    With `keep_peaks`, a column that is skewed only because its peaks differ in size is not put on a log scale, which
    would draw them together.
    """
    low, high = spread.core()
    skew = _skew(spread, low, high)
    bent = np.abs(skew) > SKEWED + 2 * np.sqrt(6 / (spread.last + 1))
    for line in np.flatnonzero(bent & keep_peaks):
        bent[line] = not _has_valley(spread.values[line], low[line], high[line])
    origin = np.where(bent & (skew < 0), high, low)
    softness = 1 / np.clip(np.abs(skew), SKEWED, MOST_SKEW) ** 2  # the more skew, the nearer to a plain log
    unit = np.where(bent, softness * _typical_step(spread, origin, skew > 0), high - low)
    shape = replace(Scaling.linear(origin, unit), bent=bent.astype(float))
    least, low, high, most = shape.apply(np.column_stack([spread.least, low, high, spread.most])).T
    floor, ceiling = np.maximum(least, low - FENCE * (high - low)), np.minimum(most, high + FENCE * (high - low))
    fenced = (floor > least) | (ceiling < most)
    reach = np.where(fenced, 0.0, np.where(bent, FENCE, REACH) * (ceiling - floor))
    return _standardised(spread, replace(shape, low=floor, high=ceiling, reach=reach)), bent | fenced


def _skew(spread: Spread, low: Array, high: Array) -> Array:
    """The skewness with the tails pulled in, so that a few outliers do not count."""
    values = np.clip(spread.values, low[:, None], high[:, None])
    values -= low[:, None]
    values /= np.where(high > low, high - low, 1.0)[:, None]
    values -= spread.mean(values)[:, None]
    squares = values * values
    return spread.mean(squares * values) / np.maximum(spread.mean(squares), 1e-30) ** 1.5


def one_peak_outline(counts: Array) -> Array:
    """The lowest outline with a single peak that covers a histogram."""
    return np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])


def _has_valley(values: Array, low: float, high: float) -> bool:
    core = values[(values >= low) & (values <= high)]
    counts = np.histogram((core - low) / (high - low), bins=min(15, len(np.unique(core))))[0]
    filled = one_peak_outline(counts) - counts
    return bool(filled.sum() > 0.02 * len(core) + np.sqrt(len(core)))


def _typical_step(spread: Spread, origin: Array, upwards: Array) -> Array:
    """The median distance from the origin of the values on its long side; a heap of zeros does not count."""
    above = (spread.values > origin[:, None]).sum(axis=1)
    below = (spread.values < origin[:, None]).sum(axis=1)
    return np.abs(spread.at(np.where(upwards, spread.last - above // 2, below // 2)) - origin)


def _standardised(spread: Spread, shape: Scaling) -> Scaling:
    mean, deviation = spread.moments(shape.apply(spread.values.copy()))
    # A column that is nearly always the same would otherwise throw its few other rows far from all the rest.
    deviation = np.maximum(deviation, np.maximum(shape.high - mean, mean - shape.low) / MOST_DEVIATIONS)
    gain = 1 / np.where(spread.constant | (deviation == 0), np.inf, deviation)
    return replace(shape, gain=gain, shift=-mean * gain)
