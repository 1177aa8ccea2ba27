"""Number columns: filled, flagged where missing, and scaled."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from foldwise.arrays import Array
from foldwise.errors import InputError
from foldwise.recipe import scaling as scalings
from foldwise.recipe.blocks import BLOCK_CELLS, blocks
from foldwise.recipe.encoder import Encoder, FitContext, FittedEncoder
from foldwise.recipe.features import Features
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
    parts = []
    for part in blocks(len(columns), len(features)):
        spread = Spread(features.values_at(lines[part]))
        if setting.form == "scaled" and setting.scale == "none":
            _refuse_huge(spread, columns[part])
        parts.append((*_scale(spread, setting), spread.median, spread.gappy))
    scaling = Scaling.joined([part[0] for part in parts])
    tamed, medians, gappy = (np.concatenate(arrays) for arrays in list(zip(*parts, strict=True))[1:])
    if tamed.any() and setting.signal and not setting.signal.target.n_classes:
        scaling = _keep_straight_lines(features, lines, scaling, tamed, setting.signal)
    if setting.form == "native":
        return [FittedEncoder(Numbers(columns, scaling, None, np.empty(0, np.intp)))]
    return [FittedEncoder(Numbers(columns, scaling, medians, np.flatnonzero(gappy)))]


def _scale(spread: Spread, setting: FitContext) -> tuple[Scaling, Array]:
    """The scaling, and which columns it makes nonlinear."""
    if setting.form == "scaled" and setting.scale is None:
        return scalings.tamed_scaling(spread, keep_peaks=setting.signal is None)
    if setting.form == "scaled" and setting.scale:
        return scalings.chosen_scaling(spread, setting.scale), np.zeros_like(spread.gappy)
    return scalings.tree_scaling(spread), np.zeros_like(spread.gappy)


def _refuse_huge(spread: Spread, columns: list[str]) -> None:
    sizes = np.maximum(-spread.least, spread.most)
    if sizes.max() > scalings.UNSCALED_BOUND:
        raise InputError(
            f"Column {columns[sizes.argmax()]!r} holds numbers as large as {sizes.max():.0e}, which overflow when they "
            "are not scaled. Leave out --scale none."
        )


def _keep_straight_lines(features: Features, lines: Array, scaling: Scaling, tamed: Array, signal: Signal) -> Scaling:
    """Undo the taming of columns that a quantity follows in a straight line, as a bill follows the amount used.

    One least-squares fit is offered both forms of those columns; the plain one must be clearly the more needed.
    """
    doubtful = np.flatnonzero(tamed)
    terms = len(lines) + len(doubtful)
    if terms > min(LINE_TEST_TERMS, len(features) - 4):
        return scaling
    spreads = (Spread(features.values_at(lines[part])) for part in blocks(len(lines), len(features)))
    straight = Scaling.joined([scalings.straight_scaling(spread) for spread in spreads])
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
