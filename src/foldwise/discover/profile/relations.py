"""How a sample's columns relate to each other and to the target."""

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.assess.chart_data.relations import LEVELS, Coded, correlation_ratio, cramers_v
from foldwise.assess.chart_data.summaries import FEWEST_ROWS_SHOWN, Json, moments, plain
from foldwise.discover.profile.result import Association
from foldwise.target import Target

MOST_PAIRED, MOST_PAIRED_CATEGORIES = 500, 50
MOST_MAPPED, MOST_PAIRS = 20, 12
MOST_BANDS, MOST_CLASSES = 12, 6
_FEWEST_SHARED = 8  # rows in which both columns have a value


def associations(names: list[str], coded: Coded) -> tuple[list[Association], Json]:
    """The strongest pairs, and chart data of the most related columns. Only pairs of numbers have a sign."""
    categories = np.flatnonzero(~coded.numeric)[:MOST_PAIRED_CATEGORIES]
    numbers = np.flatnonzero(coded.numeric)[: MOST_PAIRED - len(categories)]
    paired = np.concatenate([numbers, categories])
    if len(paired) < 2:
        return [], {"map": None, "compared": 0}
    matrix = _matrix(coded.ranks[numbers], coded.codes[categories])
    np.fill_diagonal(matrix, 0)
    strength = np.abs(matrix)
    first, second = np.triu_indices(len(paired), 1)
    strongest = np.argsort(-strength[first, second], kind="stable")[:MOST_PAIRS]
    measures = ("Spearman correlation", "correlation ratio", "Cramér's V")
    pairs = [
        Association(
            [names[paired[a]], names[paired[b]]],
            plain(matrix[a, b], 4),
            measures[(a >= len(numbers)) + (b >= len(numbers))],
        )
        for a, b in zip(first[strongest].tolist(), second[strongest].tolist(), strict=True)
        if strength[a, b] > 0
    ]
    mapped = _neighbourly(strength, np.argsort(-strength.max(axis=1), kind="stable")[:MOST_MAPPED].tolist())
    np.fill_diagonal(matrix, np.nan)
    heat_map = {"columns": [names[paired[at]] for at in mapped], "values": plain(matrix[np.ix_(mapped, mapped)], 3)}
    return pairs, {"map": heat_map, "compared": len(paired)}


def _matrix(ranks: Array, codes: Array) -> Array:
    mixed = np.array([correlation_ratio(codes, values) for values in ranks]).reshape(len(ranks), len(codes))
    between_levels = np.array([cramers_v(codes, other) for other in codes]).reshape(len(codes), len(codes))
    return np.block([[_correlations(ranks), mixed], [mixed.T, between_levels]])


def _correlations(ranks: Array) -> Array:
    """Each pair's correlation over the rows where both have a value."""
    present, values = np.isfinite(ranks).astype(float), np.nan_to_num(ranks - 0.5)
    if present.all():
        shared, sums = np.full((1, 1), ranks.shape[1]), np.zeros((1, 1))
        squares = np.square(values).sum(axis=1, keepdims=True)
    else:
        shared, sums, squares = present @ present.T, values @ present.T, np.square(values) @ present.T
    with np.errstate(invalid="ignore", divide="ignore"):
        spread = squares - sums**2 / shared
        correlations = (values @ values.T - sums * sums.T / shared) / np.sqrt(spread * spread.T)
    return np.where((shared >= _FEWEST_SHARED) & (spread > 1e-9) & (spread.T > 1e-9), correlations.clip(-1, 1), 0)


def _neighbourly(strength: Array, columns: list[int]) -> list[int]:
    """An order in which related columns stand together."""
    order, left = columns[:1], columns[1:]
    while left:
        order.append(left.pop(int(strength[np.ix_(order[-2:], left)].sum(axis=0).argmax())))
    return order


def target_by_band(column: pl.Series, codes: Array, target: Target) -> Json:
    """The target's mean, or its classes' shares, for each level of a category or each band of a number."""
    rows = np.bincount(codes, minlength=LEVELS)
    large = [code for code in np.flatnonzero(rows >= FEWEST_ROWS_SHOWN).tolist() if code != LEVELS - 2]
    shown = large if len(large) <= MOST_BANDS else sorted(sorted(large, key=lambda code: -rows[code])[:MOST_BANDS])
    if target.classes:
        commonest = np.argsort(-np.bincount(target.values), kind="stable")[:MOST_CLASSES]
        classes = sorted(commonest.tolist()) if target.positive is None else [target.positive]
        amounts = {str(target.classes[code]): target.values == code for code in classes}
    else:
        amounts = {target.name: target.values}
    return {
        "bands": [_band(column.filter(codes == code)) for code in shown],
        "rows": rows[shown].tolist(),
        "means": {
            name: plain(np.bincount(codes, values, LEVELS)[shown] / rows[shown]) for name, values in amounts.items()
        },
    }


def _band(cells: pl.Series) -> list[str | float]:
    """Its level, or its least and greatest value, or nothing for the missing cells."""
    if cells.null_count():
        return []
    if cells.dtype == pl.String:
        return [cells[0][:200]]
    dated = cells.dtype == pl.Datetime
    values = (cells.dt.epoch("s") if dated else cells).to_numpy()
    return list(dict.fromkeys(moments([values.min(), values.max()], dated)))
