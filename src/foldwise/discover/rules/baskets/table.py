"""An ordinary table as baskets: each row holds one item for each of its columns."""

import numpy as np

from foldwise.arrays import Array
from foldwise.discover.inputs import Inputs
from foldwise.discover.rules.baskets.baskets import Baskets
from foldwise.errors import InputError
from foldwise.findings import Finding
from foldwise.limits import MAX_RULE_ITEMS
from foldwise.recipe.features import Features
from foldwise.tables.table import Table

FEW_VALUES = 6  # a number with no more keeps each of them
YES, NO = {"1", "true", "yes", "y", "t", "x"}, {"0", "false", "no", "n", "f"}


def table_baskets(table: Table, inputs: Inputs, bins: int) -> Baskets:
    """A missing cell is no item."""
    if len(inputs.used) > MAX_RULE_ITEMS:
        raise InputError(
            f"Rules can use {MAX_RULE_ITEMS:,} columns, and there are {len(inputs.used):,}. Name some with --feature."
        )
    holders, items = [], []
    names: list[str] = []
    owners: list[str] = []
    features = Features.from_table(table, inputs.used)
    for name in inputs.used:
        codes, texts = (
            _levels(features, name) if features.kinds[name] in ("category", "text") else _ranges(features, name, bins)
        )
        rows = np.flatnonzero(codes >= 0)
        holders.append(rows.astype(np.int32))
        items.append((codes[rows] + len(names)).astype(np.int32))
        names += [f"{name} = {text}" for text in texts]
        owners += [name] * len(texts)
    findings = list(inputs.findings)
    pairs = np.concatenate(holders), np.concatenate(items)
    return Baskets(*pairs, names, len(table), "table", findings, owners, inputs.columns)


def _levels(features: Features, name: str) -> tuple[Array, list[str]]:
    span = features.levels.span(features.lines[name])
    texts = [text for text in features.levels.texts[span] if text is not None]
    codes = features.codes_of(name) - span.start
    return np.where(codes < len(texts), codes, -1), texts


def _ranges(features: Features, name: str, bins: int) -> tuple[Array, list[str]]:
    """Ranges of about equal count, named by the least and the greatest value in them."""
    values = features.values[features.lines[name]]
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    ends = np.arange(len(distinct))
    if len(distinct) > max(bins, FEW_VALUES):
        ends = np.unique(np.searchsorted(counts.cumsum(), np.arange(1, bins + 1) * counts.sum() / bins))
        if len(ends) == 1:  # nearly all rows have the greatest value
            ends = np.array([ends[0] - 1, ends[0]])
    bounds = np.column_stack([distinct[np.append(0, ends[:-1] + 1)[: len(ends)]], distinct[ends]])
    texts = _dates(bounds) if features.kinds[name] == "date" else _numbers(bounds)
    codes = np.where(np.isnan(values), -1, np.searchsorted(bounds[:, 1], values))
    return codes, [low if low == high else f"{low} to {high}" for low, high in texts]


def _dates(bounds: Array) -> list[list[str]]:
    moments = bounds.astype(np.int64).astype("datetime64[s]")
    return np.datetime_as_string(moments, "s" if (bounds % 86_400).any() else "D").tolist()


def _numbers(bounds: Array) -> list[list[str]]:
    """With just enough digits to keep the bounds apart."""
    distinct = np.unique(bounds)
    digits = next(digits for digits in range(6, 18) if len({f"{end:.{digits}g}" for end in distinct}) == len(distinct))
    return [
        [f"{end:.0f}" if 1e5 < abs(end) < 1e15 and end % 1 == 0 else f"{end:.{digits}g}" for end in pair]
        for pair in bounds
    ]


def ticked_baskets(table: Table, inputs: Inputs) -> Baskets | None:
    """A table of only yes-or-no columns, mostly no, has a column for each item. A no is then not an item."""
    features = Features.from_table(table, inputs.used)
    spelled = [None if text is None else text.lower() for text in features.levels.texts]
    numbers_tick = np.isin(np.nan_to_num(features.values), (0, 1)).all()
    if not numbers_tick or not set(spelled) <= {None, *YES, *NO}:
        return None
    ticks = np.vstack([features.values == 1, np.array([text in YES for text in spelled], bool)[features.codes]])
    if ticks.mean() > 0.5:
        return None
    names = features.named("number", "date") + features.named("category", "text")
    items, holders = np.nonzero(ticks)
    message = (
        "Every column is a yes or a no, so each was read as an item that a row has or lacks. "
        "For rules about the noes too, add --layout table."
    )
    findings = [Finding("layout", "info", message), *inputs.findings]
    return Baskets(holders, items, names, len(table), "baskets", findings, [], inputs.columns)
