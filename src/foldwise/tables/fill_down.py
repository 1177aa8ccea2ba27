"""Labels that are written once for a block of rows, as in a pivot table or a sheet with its cells unmerged."""

import math
from collections.abc import Mapping

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.tables.names import names_an_id, role

_LEADING = 3  # columns, among which the outermost label is, unless it is named as a subject or id
_SEARCHED = 100
_EVIDENCE = 4.0  # log odds against blanks that fall at random
_REGULARITY = 4  # the shape of the negative binomial for the lengths of blocks; 1 would be the geometric


def find_blocks(frame: pl.DataFrame) -> dict[str, str]:
    """For each column to fill down, the column whose labels start its blocks."""
    leading = frame.columns[: min(_LEADING, frame.width - 1)]
    named = [name for name in frame.columns[len(leading) : _SEARCHED] if leading and role(name) in ("subject", "id")]
    key = next(filter(_labels_blocks, (_with_nulls(frame[name]) for name in (*leading, *named))), None)
    if key is None:
        return {}
    blocks, starts, nested = {key.name: key.name}, {key.name: key.is_not_null()}, True
    for column in map(_with_nulls, frame.get_columns()[frame.get_column_index(key.name) + 1 :]):
        written = column.is_not_null()
        # Written only where a block starts, it describes the block.
        outer = next((name for name, start in starts.items() if _describes(written, start)), None)
        if outer is not None:
            blocks[column.name] = outer
        elif nested := nested and not (starts[key.name] & ~written).any() and _labels_blocks(column, starts[key.name]):
            blocks[column.name], starts[column.name] = column.name, written
    return blocks


def _with_nulls(column: pl.Series) -> pl.Series:
    """The column with null for empty text, which is how a file that quotes every cell has its blanks."""
    return column.set(column == "", None) if column.dtype == pl.String and "" in column.head(100) else column


def _describes(written: pl.Series, start: pl.Series) -> bool:
    return not (written & ~start).any() and 5 * written.sum() >= 4 * start.sum()


def _labels_blocks(column: pl.Series, outer: pl.Series | None = None) -> bool:
    """True if the cells are labels, each unlike the last, and their places are more orderly than chance makes them."""
    if 4 * column.null_count() < len(column) or column[0] is None or column.dtype.is_nested():
        return False
    labels, starts = column.drop_nulls(), column.is_not_null().arg_true().to_numpy().astype(int)
    if len(labels) < 2 or labels.dtype in (pl.Boolean, pl.Object, pl.Binary):
        return False
    text = labels.cast(pl.String)
    changes = text.ne_missing(text.shift(1))
    if (changes if outer is None else changes | outer.gather(starts)).mean() < 0.95:  # type: ignore[operator]
        return False
    if outer is None and text.n_unique() < 0.8 * len(text) and len(column) < 3 * len(text):
        return False  # labels that recur are believed only over longer blocks
    numbers = text.cast(pl.Float64, strict=False).to_numpy()
    if not np.isnan(numbers).all():  # a measure taken every few rows is no label
        steps = np.diff(numbers)
        if (numbers % 1 != 0).any() or not (names_an_id(column.name) or (steps > 0).all() or (steps == 1).mean() > 0.5):
            return False
    elif text.str.len_chars().mean() > 50:  # type: ignore[operator]
        return False
    serial = text.str.extract(r"(\d{1,15})(?:\.0)?$").cast(pl.Int64).diff() == 1
    counts_up = len(labels) >= 5 and serial.sum() >= 0.9 * (len(labels) - 1)
    return counts_up or _log_odds(np.diff(starts, append=len(column)) - 1) > _EVIDENCE


def _log_odds(blanks: Array) -> float:
    """How much likelier these runs of blanks are below labels than among cells that are blank at random."""
    mean = float(blanks.mean())

    def likelihood(shape: int) -> float:
        ways = sum(np.log1p(blanks / step).sum() for step in range(1, shape))
        return ways + len(blanks) * (shape * math.log(shape / (shape + mean)) + mean * math.log(mean / (shape + mean)))

    return likelihood(_REGULARITY) - likelihood(1) + math.log(1 + mean)  # by chance, the first cell might be blank


def filled_down(frame: pl.DataFrame, blocks: Mapping[str, str], above: pl.DataFrame | None = None) -> pl.DataFrame:
    """The frame with each block's labels on all of its rows. `above` is the row before it, already filled."""
    blocks = {name: key for name, key in blocks.items() if name in frame.columns and key in frame.columns}
    filled = []
    for name, key in blocks.items():
        if not (starts := _with_nulls(frame[key]).is_not_null()).all():
            column = _with_nulls(frame[name])
            first = pl.int_range(frame.height, eager=True).set(~starts, None).forward_fill()
            label = column.gather(first)
            if above is not None and above[name][0] is not None:
                earlier = above[name].new_from_index(0, first.null_count())
                label = pl.concat([earlier.to_frame(), label[len(earlier) :].to_frame()], how="vertical_relaxed")[name]
            filled.append(column.cast(label.dtype).fill_null(label))
    return frame.with_columns(filled)
