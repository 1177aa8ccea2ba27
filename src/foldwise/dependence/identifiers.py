"""Columns that name or number the rows and describe nothing."""

import numpy as np
import polars as pl

from foldwise.arrays import Array, Rows
from foldwise.dependence.sample import random_sample
from foldwise.tables.names import names_an_id, role, time_unit
from foldwise.tables.table import Table
from foldwise.target import Target

_WORD = r"\b[\p{L}\p{M}]{2,}\b"  # the vowels of Indian scripts are marks
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
IDENTIFIER, ROW_NUMBER = "identifier", "row number"
_NEARLY_ALL, _FEWEST_ROWS = 0.9, 8
_WORD, _UNSPACED = r"\b[\p{L}\p{M}]{2,}\b", r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_MOST_UNNAMED = 4  # more columns than this that never repeat a number are ranks or counts


def find_identifiers(table: Table, target: Target | None, names: list[str], rows: Rows) -> dict[str, str]:
    """The reason for each such column, judged on `rows`: the table without its repeated rows, in file order."""
    names = [name for name in names if table.columns[name].kind != "date" and not table.columns[name].is_described]
    sample, unnamed = random_sample(table, names, rows, 1_000), {}
    unique = (sample.distinct >= _NEARLY_ALL * sample.filled) & (2 * sample.filled >= len(sample.rows))
    texts = sample.named(unique & ~sample.numeric & (sample.filled >= _FEWEST_ROWS))
    found = {name: IDENTIFIER for name in texts if _is_label(table.values[name].gather(rows).drop_nulls())}
    for at in np.flatnonzero(sample.whole & (sample.distinct >= _FEWEST_ROWS)):
        name, numbers = names[at], table.values[names[at]].gather(rows).drop_nulls()
        if names_an_id(name) or role(name) == "subject":
            counts = (np.diff(numbers) == 1).mean() >= _NEARLY_ALL  # also where files were joined
            if counts or numbers.n_unique() >= _NEARLY_ALL * len(numbers):
                found[name] = ROW_NUMBER if counts else IDENTIFIER
        elif unique[at] and role(name) != "quantity" and time_unit(name) is None:
            unnamed[name] = _unnamed_numbers(numbers.to_numpy(), target, len(names))
    few = sum(map(bool, unnamed.values())) <= _MOST_UNNAMED
    return found | {name: reason for name, reason in unnamed.items() if reason and (few or reason == ROW_NUMBER)}


def _is_label(texts: pl.Series) -> bool:
    """Whether the text hardly repeats and is not prose, whose words can be learned from."""
    some = texts.gather_every(max(1, len(texts) // 1_000))
    wordy = some.str.contains(rf"{_WORD}.*\s.*{_WORD}|{_UNSPACED}{{4}}")
    numbered = some.str.replace_all(r"\d+", "").n_unique() == 1  # "Sample number 17"
    return (numbered or wordy.sum() < 0.25 * len(some)) and texts.n_unique() >= _NEARLY_ALL * len(texts)


def _unnamed_numbers(numbers: Array, target: Target | None, columns: int) -> str | None:
    ordered = np.sort(numbers)
    gaps, steps = np.diff(ordered), np.diff(numbers)
    settings = gaps.min() == gaps.max() > 1 and target is not None and not target.classes  # such as 10, 20, 30
    if settings or (gaps == 0).mean() > 0.02:
        return None
    # Measurements that lie so close together would coincide about this often. Numbers that are handed out never do.
    reach = min(10, len(gaps))
    expected = (reach / np.maximum(ordered[reach:] - ordered[:-reach], reach)).mean() * len(ordered) / 2
    handed_out = expected >= 6 + np.log(columns) + 5 * (gaps == 0).sum() or (gaps == 1).all()
    if max((steps > 0).mean(), (steps < 0).mean()) < 0.97:
        return IDENTIFIER if handed_out else None
    close = len(ordered) >= 20 and gaps.all() and (np.median(gaps) <= 10 or np.ptp(ordered) < 0.2 * ordered[0])
    # Kolmogorov's test of a uniform spread, on enough rows to tell one from a bell or a long tail.
    distance = np.abs((ordered - ordered[0]) / np.ptp(ordered) - np.linspace(0, 1, len(ordered))).max()
    return ROW_NUMBER if handed_out or close or (len(ordered) >= 100 and distance**2 * len(ordered) < 1.44) else None
