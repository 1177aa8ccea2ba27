"""Number columns: filled, flagged where missing, and scaled."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, Self

import numpy as np

from foldwise.arrays import Array
from foldwise.errors import InputError
from foldwise.recipe import scaling as scalings
from foldwise.recipe.blocks import BLOCK_CELLS, blocks
from foldwise.recipe.encoder import Encoder, FitContext, FittedEncoder
from foldwise.recipe.features import Features
from foldwise.recipe.memo import fingerprint
from foldwise.recipe.scaling import Scaling, Spread
from foldwise.recipe.signal import Signal
from foldwise.recipe.state import require, require_numbers, require_positions, require_texts

LINE_TEST_ROWS = 20_000
LINE_TEST_TERMS = 200
CLEAR_T = 3.0


@dataclass(frozen=True)
class Numbers(Encoder):
    """Outputs: every column, then a flag for each of those that had gaps in training."""

    kind = "numbers"
    columns: list[str]
    scaling: Scaling
    fills: Array | None  # None keeps NaN
    flagged: Array

    @property
    def nbytes(self) -> int:
        return 1000 + 88 * len(self.columns)  # eleven numbers for each

    def sources(self) -> list[str]:
        return self.columns + [self.columns[column] for column in self.flagged]

    def names(self) -> list[str]:
        return self.columns + [f"{self.columns[column]} is missing" for column in self.flagged]

    def write(self, features: Features, out: Array) -> None:
        lines, count = features.lines_of(self.columns), len(self.columns)
        for rows in blocks(len(features), min(count, BLOCK_CELLS // 1024)):
            for columns in blocks(count, rows.stop - rows.start):
                values = features.values_at(lines[columns], rows)
                if self.fills is not None:
                    np.copyto(values, self.fills[columns, None], where=np.isnan(values))
                out[rows, columns] = self.scaling.part(columns).apply(values).T
            if len(self.flagged):
                out[rows, count:] = np.isnan(features.values_at(lines[self.flagged], rows)).T

    def to_state(self) -> dict[str, Any]:
        return super().to_state() | {"scaling": self.scaling.to_state()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return super().from_state(state | {"scaling": Scaling.from_state(state["scaling"])})

    def check(self) -> None:
        require_texts(self.columns)
        require(len(self.scaling.unit) == len(self.columns), "scales and columns differ in number")
        require_positions(self.flagged, len(self.columns))
        if self.fills is not None:
            require_numbers(self.fills, len(self.columns))


def fit_numbers(features: Features, setting: FitContext) -> list[FittedEncoder]:
    """Dates are numbers too, as points on the line of time."""
    columns = features.named("number", "date")
    if not columns:
        return []
    lines = features.lines_of(columns)
    key = fingerprint(lines, features.rows)
    if setting.form == "scaled":
        numbers, for_trees = _fit_scaled(features, columns, setting)
        features.fits.get(key, lambda: for_trees)
        return [FittedEncoder(numbers)]
    numbers = features.fits.get(key, lambda: _joined([_for_trees(*block) for block in _spreads(features, columns)]))
    if setting.form == "native":
        numbers = replace(numbers, fills=None, flagged=np.empty(0, np.intp))
    return [FittedEncoder(numbers)]


def _spreads(features: Features, columns: list[str]) -> Iterator[tuple[list[str], Spread]]:
    for part in blocks(len(columns), len(features)):
        yield columns[part], Spread(features.values_at(features.lines_of(columns[part])))


def _for_trees(columns: list[str], spread: Spread) -> Numbers:
    return Numbers(columns, scalings.tree_scaling(spread), spread.median, np.flatnonzero(spread.gappy))


def _joined(parts: list[Numbers]) -> Numbers:
    firsts = accumulate((len(part.columns) for part in parts), initial=0)
    return Numbers(
        [name for part in parts for name in part.columns],
        Scaling.joined([part.scaling for part in parts]),
        np.concatenate([part.fills for part in parts if part.fills is not None]),
        np.concatenate([part.flagged + first for part, first in zip(parts, firsts, strict=False)]),
    )


def _fit_scaled(features: Features, columns: list[str], setting: FitContext) -> tuple[Numbers, Numbers]:
    """The scaled encoder, and the forests' too: sorting the columns is most of the work of either."""
    signal = setting.signal
    for_quantity = signal is not None and not signal.target.n_classes
    for_trees, scaled, straight, tamed = [], [], [], []
    for names, spread in _spreads(features, columns):
        if setting.scale == "none":
            _refuse_huge(spread, names)
        if setting.scale:
            scaling, changed = scalings.chosen_scaling(spread, setting.scale), np.zeros_like(spread.gappy)
        else:
            scaling, changed = scalings.tamed_scaling(spread, keep_peaks=signal is None)
        may_stay_straight = for_quantity and len(columns) < LINE_TEST_TERMS and changed.any()
        straight.append(scalings.straight_scaling(spread) if may_stay_straight else scaling)
        for_trees.append(_for_trees(names, spread))
        scaled.append(scaling)
        tamed.append(changed)
    scaling, numbers = Scaling.joined(scaled), _joined(for_trees)
    if signal and for_quantity:
        lines = features.lines_of(columns)
        scaling = _keep_straight_lines(
            features, lines, scaling, Scaling.joined(straight), np.concatenate(tamed), signal
        )
    return replace(numbers, scaling=scaling), numbers


def _refuse_huge(spread: Spread, columns: list[str]) -> None:
    sizes = np.maximum(-spread.least, spread.most)
    if sizes.max() > scalings.UNSCALED_BOUND:
        raise InputError(
            f"Column {columns[sizes.argmax()]!r} holds numbers as large as {sizes.max():.0e}, which overflow when they "
            "are not scaled. Leave out --scale none."
        )


def _keep_straight_lines(
    features: Features, lines: Array, scaling: Scaling, straight: Scaling, tamed: Array, signal: Signal
) -> Scaling:
    """Undo the taming of columns that a quantity follows in a straight line, as a bill follows the amount used.

    One least-squares fit is offered both forms of those columns; the plain one must be clearly the more needed.
    """
    doubtful = np.flatnonzero(tamed)
    terms = len(lines) + len(doubtful)
    if not len(doubtful) or terms > min(LINE_TEST_TERMS, len(features) - 4):
        return scaling
    rows = slice(None, None, -(-len(features) // LINE_TEST_ROWS))
    values = features.values_at(lines, rows)
    design = np.vstack([straight.part(doubtful).apply(values[doubtful]), scaling.apply(values)])
    need = _t_statistics(np.nan_to_num(design), signal.responses[0, rows])
    plain_need, tamed_need = need[: len(doubtful)], need[len(doubtful) + doubtful]
    undone = np.zeros_like(tamed)
    undone[doubtful] = plain_need > np.maximum(CLEAR_T, 2 * tamed_need)
    return straight.where(undone, scaling)


def _t_statistics(design: Array, response: Array) -> Array:
    design = design - design.mean(axis=1, keepdims=True)
    response = response - response.mean()
    inverse = np.linalg.inv(design @ design.T + 1e-8 * len(response) * np.eye(len(design)))
    slopes = inverse @ (design @ response)
    noise = np.square(response - slopes @ design).sum() / (len(response) - len(design) - 1)
    return np.abs(slopes) / np.sqrt(max(noise, 1e-12) * np.diag(inverse))
