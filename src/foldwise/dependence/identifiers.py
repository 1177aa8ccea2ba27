"""Columns that name or number the rows and describe nothing."""

import numpy as np
import polars as pl

from foldwise.arrays import Array, Rows
from foldwise.dependence.correlation import intraclass_correlation
from foldwise.dependence.sample import Sample, row_budget, shuffled, target_signals
from foldwise.tables.names import names_an_id, role, time_unit
from foldwise.tables.table import Table
from foldwise.target import Target

IDENTIFIER, ROW_NUMBER = "identifier", "row number"
_NEARLY_ALL = 0.9
_FEWEST_ROWS = 8
_MOST_UNNAMED = 4  # more columns than this that never repeat a number are ranks or counts


def find_identifiers(table: Table, target: Target | None, names: list[str], rows: Rows) -> dict[str, str]:
    """The reason for each such column, judged on `rows`: the table without its repeated rows, in file order."""
    names = [name for name in names if table.columns[name].kind != "date" and not table.columns[name].is_described]
    sample = Sample.of(table, names, shuffled(rows, row_budget(len(names), 2_000)))
    unique = (sample.distinct >= _NEARLY_ALL * sample.filled) & (
        sample.filled >= max(_FEWEST_ROWS, len(sample.rows) / 2)
    )
    texts = [names[at] for at in np.flatnonzero(unique & ~sample.numeric)]
    found = {name: IDENTIFIER for name in texts if _is_label(table.values[name].gather(rows).drop_nulls())}
    unnamed = {}
    for at in np.flatnonzero(sample.whole & (sample.distinct >= _FEWEST_ROWS)):
        name = names[at]
        named = names_an_id(name) or role(name) == "subject"
        if named or (unique[at] and role(name) != "quantity" and time_unit(name) is None):
            numbers = table.values[name].to_numpy()[rows]
            numbers, filled = numbers[~np.isnan(numbers)], rows[~np.isnan(numbers)]
            if named and (reason := _named_numbers(numbers)):
                found[name] = reason
            elif not named and (reason := _unnamed_numbers(numbers, target, filled, len(names))):
                unnamed[name] = reason
    if len(unnamed) > _MOST_UNNAMED:
        unnamed = {name: reason for name, reason in unnamed.items() if reason == ROW_NUMBER}
    return found | unnamed


def _is_label(texts: pl.Series) -> bool:
    """Whether the text hardly repeats and is not prose, whose words can be learned from."""
    if texts.n_unique() < _NEARLY_ALL * len(texts):
        return False
    texts = texts.gather_every(max(1, len(texts) // 1_000))
    wordy = texts.str.contains(r"\b\p{L}{2,}\b.*\s.*\b\p{L}{2,}\b|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{4}")
    numbered = texts.str.replace_all(r"\d+", "").n_unique() == 1  # "Sample number 17"
    return numbered or wordy.sum() < 0.25 * len(texts)


def _named_numbers(numbers: Array) -> str | None:
    steps = np.diff(numbers)
    if (steps == 1).mean() >= _NEARLY_ALL:  # also where files were joined and the count starts again
        return ROW_NUMBER
    return IDENTIFIER if len(np.unique(numbers)) >= _NEARLY_ALL * len(numbers) else None


def _unnamed_numbers(numbers: Array, target: Target | None, rows: Rows, columns: int) -> str | None:
    ordered = np.sort(numbers)
    gaps, steps = np.diff(ordered), np.diff(numbers)
    if (gaps == 0).mean() > 0.02:
        return None
    grid = gaps.min() == gaps.max() > 1
    if grid and target is not None and not target.classes and _informs(numbers, target, rows):
        return None  # settings such as 10, 20, 30
    handed_out = _too_close_never_to_meet(ordered, columns)
    if max((steps > 0).mean(), (steps < 0).mean()) >= 0.97:
        close = len(ordered) >= 20 and gaps.all() and (np.median(gaps) <= 10 or np.ptp(ordered) < 0.2 * ordered[0])
        return ROW_NUMBER if handed_out or close or _evenly_spread(ordered) else None
    long_code = ordered[0] >= 1e6 and len(f"{ordered[0]:.0f}") == len(f"{ordered[-1]:.0f}") and _evenly_spread(ordered)
    idle_code = long_code and target is not None and not _informs(numbers, target, rows)
    return IDENTIFIER if handed_out or idle_code else None


def _too_close_never_to_meet(ordered: Array, columns: int) -> bool:
    """Whether the numbers coincide less often than measurements that lie so close together would."""
    gaps = np.diff(ordered)
    reach = min(10, len(gaps))
    expected = (reach / np.maximum(ordered[reach:] - ordered[:-reach], reach)).mean() * len(ordered) / 2
    return bool(expected >= 6 + np.log(columns) + 5 * (gaps == 0).sum() or (gaps == 1).all())


def _informs(numbers: Array, target: Target, rows: Rows) -> bool:
    """Whether the target varies with the numbers. The test is lenient, so that in doubt a column stays."""
    order = np.argsort(numbers)[:: max(1, len(numbers) // 20_000)]
    fifths = np.arange(len(order)) * 5 // len(order)
    return bool((intraclass_correlation(target_signals(target, rows[order]), fifths).z_score > 1.65).any())


def _evenly_spread(ordered: Array) -> bool:
    """Whether Kolmogorov's test accepts a uniform spread, on enough rows to tell one from a bell or a long tail."""
    position = (ordered - ordered[0]) / (ordered[-1] - ordered[0])
    distance = np.abs(position - np.linspace(0, 1, len(ordered))).max()
    return len(ordered) >= 100 and bool(distance < 1.2 / np.sqrt(len(ordered)))
