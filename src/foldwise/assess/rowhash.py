"""A number for each row's contents that is the same on every machine and in every version, so it can be saved."""

from collections.abc import Iterable, Sequence
from hashlib import blake2b

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.tables.table import Table

_CELLS_AT_ONCE = 1_000_000
_MISSING = np.uint64(0x7FF8_0000_0000_0001)  # the bits of a NaN, so of no number


def row_hashes(table: Table, columns: Sequence[str]) -> Array:
    """One uint64 a row, from its typed values and the columns' names. The order of the columns does not matter."""
    hashes = np.zeros(len(table), np.uint64)
    step = max(1, _CELLS_AT_ONCE // max(len(table), 1))
    for kinds, bits in ((("number",), _number_bits), (("date",), _date_bits), (("category", "text"), text_hashes)):
        names = [name for name in columns if table.columns[name].kind in kinds]
        for start in range(0, len(names), step):
            some = names[start : start + step]
            cells = pl.concat([table.values.get_column(name) for name in some], rechunk=True)
            salted = bits(cells).reshape(len(some), -1) ^ _digests(some)[:, None]
            hashes += _mixed(salted).sum(axis=0, dtype=np.uint64)
    return hashes


def copy_numbers(codes: Array) -> Array:
    """For each hash or code, how many equal ones come before it."""
    return pl.DataFrame({"code": codes}).select(pl.int_range(pl.len()).over("code")).to_series().to_numpy()


def repeats_are_natural(codes: Array) -> bool:
    """Whether equal rows are so common, going by their hashes or codes, that they are no sign of copying."""
    return len(np.unique(codes)) < len(codes) / 2


def repeats_are_ordinary(repeats: int, rows: int, known: Array) -> bool:
    """Whether no more of `rows` new rows repeat `known` ones, given as hashes or codes, than those repeat each other.

    The share of known rows that have a twin is the Good-Turing estimate of the chance that a new row has one.
    """
    sizes = np.unique(known, return_counts=True)[1]
    share = sizes[sizes > 1].sum() / len(known)
    error = np.sqrt(share * (1 - share) * (1 / rows + 2 / len(known)))  # twins come in pairs
    return bool(repeats / rows <= share + 3 * error)


def _number_bits(cells: pl.Series) -> Array:
    values = cells.cast(pl.Float64).to_numpy() + 0.0  # adding 0 turns -0 into 0
    return np.where(np.isnan(values), _MISSING, values.view(np.uint64))


def _date_bits(cells: pl.Series) -> Array:
    return cells.dt.epoch("us").fill_null(int(_MISSING)).to_numpy().view(np.uint64)


def text_hashes(cells: pl.Series) -> Array:
    distinct = cells.drop_nulls().unique()
    digests = pl.Series(_digests(distinct.to_list()))
    return cells.replace_strict(distinct, digests, default=int(_MISSING), return_dtype=pl.UInt64).to_numpy()


def _digests(texts: Iterable[str]) -> Array:
    return np.frombuffer(b"".join(blake2b(text.encode(), digest_size=8).digest() for text in texts), "<u8")


def _mixed(bits: Array) -> Array:
    """SplitMix64's finaliser: every bit of the input reaches every bit of the output."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    return bits ^ (bits >> np.uint64(31))
