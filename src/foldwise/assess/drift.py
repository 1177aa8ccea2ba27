"""Whether rows are unlike those a model was trained on, judged from a small summary that is saved with it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import log, sqrt
from statistics import NormalDist
from typing import Any

import numpy as np
import polars as pl

from foldwise.arrays import Array, Rows
from foldwise.assess.columns import blank_shares, levels, numbers, of_kind, quantiles, sample
from foldwise.assess.wording import percent
from foldwise.errors import some
from foldwise.findings import Finding
from foldwise.tables.table import Table

_CUTS = (0, 0.1, 0.25, 0.5, 0.75, 0.9, 1)
_MEDIAN = _CUTS.index(0.5)
_MOST_LEVELS = 20
_FEWEST_OF_A_LEVEL = 5  # a rarer value could point to a person
_WORTH_TELLING = 0.15  # the share of rows that must have moved, or of its median that an amount must have
_FALSE_ALARMS = 0.01  # for a whole table
_FALSE_SIZE_ALARMS = 0.002  # the part of that which the rank test may spend; the other bounds are cautious
_DESCRIBED = 3
_RARE = "a rare or new value"

Summary = dict[str, Any]
Shift = tuple[float, str, str]  # the share of rows that moved, the column, and a description


def summarise(table: Table, columns: Sequence[str], rows: Rows | None = None) -> Summary:
    """Plain JSON: each column's share of blanks, and a few quantiles or its commonest levels. It holds no row."""
    rows = _sampled(table, rows, len(columns))
    numeric, categories = of_kind(table, columns, "number"), of_kind(table, columns, "category")
    values = numbers(table, numeric, rows)
    cuts = np.nan_to_num(quantiles(values, _CUTS))
    common = {
        name: {
            level: round(count / len(rows), 4) for level, count in found[:_MOST_LEVELS] if count >= _FEWEST_OF_A_LEVEL
        }
        for name, found in _level_counts(table, categories, rows).items()
    }
    return {
        "rows": len(rows),
        "blank": dict(zip(columns, blank_shares(table, columns, rows).round(4).tolist(), strict=True)),
        "numbers": {"columns": numeric, "cuts": cuts.tolist(), "below": _below(values, cuts).round(4).tolist()},
        "levels": common,
    }


def drifted(summary: Summary, table: Table, independent: float = np.inf) -> list[Finding]:
    """A `drift` warning naming the columns that have clearly moved; nothing if none has."""
    shifts = shifted_columns(summary, table, independent=independent)
    if not shifts:
        return []
    message = f"These rows are unlike the training rows: {describe(shifts)}. Predictions may be less accurate than "
    message += "the model's estimate; check how the data was collected, or retrain on recent rows."
    return [Finding("drift", "warning", message, tuple(name for _, name, _ in shifts))]


def describe(shifts: list[Shift]) -> str:
    rest = [name for _, name, _ in shifts[_DESCRIBED:]]
    return "; ".join([text for _, _, text in shifts[:_DESCRIBED]] + ([f"also {some(rest, 5)}"] if rest else []))


def shifted_columns(
    summary: Summary, table: Table, rows: Rows | None = None, independent: float = np.inf
) -> list[Shift]:
    """The columns that moved, furthest first. `independent` is the number of groups, where rows come in groups."""
    names = [name for name in summary["blank"] if name in table.columns]
    rows = _sampled(table, rows, len(names))
    if not (names and len(rows)):
        return []
    # The Dvoretzky-Kiefer-Wolfowitz bound on a difference of shares, spread over all the columns.
    variance = (1 / min(len(rows), independent) + 1 / summary["rows"]) / 2
    limit = max(_WORTH_TELLING, sqrt(variance * log(2 * len(names) / _FALSE_ALARMS)))
    measured = _NumberShares.of(summary, table, rows)
    found = [
        *_blank_shifts(summary, table, names, rows, limit),
        *_number_shifts(measured, limit),
        *_size_shifts(measured, variance, len(names)),
        *_level_shifts(summary, table, rows, variance, limit),
    ]
    furthest: dict[str, Shift] = {}
    for shift in sorted(found, key=lambda shift: -round(shift[0], 3)):
        furthest.setdefault(shift[1], shift)
    return list(furthest.values())


def _sampled(table: Table, rows: Rows | None, columns: int) -> Rows:
    return sample(len(table), columns) if rows is None else rows[sample(len(rows), columns)]


def _below(values: Array, cuts: Array) -> Array:
    """The share of present cells under the first cut, which is the minimum, and up to each of the others."""
    counts = [(values < cuts[:, :1]).sum(axis=1)]
    counts += [(values <= cuts[:, at, None]).sum(axis=1) for at in range(1, len(_CUTS))]
    return np.column_stack(counts) / np.maximum((~np.isnan(values)).sum(axis=1, keepdims=True), 1)


def _level_counts(table: Table, names: Sequence[str], rows: Rows) -> dict[str, list[tuple[str, int]]]:
    counts = levels(table, names, rows).drop_nulls().group_by("column", "level").agg(pl.len())
    found = defaultdict(list)
    for column, level, count in counts.sort("column", "len", "level", descending=[False, True, False]).iter_rows():
        found[names[column]].append((level, count))
    return found


def _blank_shifts(summary: Summary, table: Table, names: list[str], rows: Rows, limit: float) -> Iterator[Shift]:
    for name, now in zip(names, blank_shares(table, names, rows), strict=True):
        before = summary["blank"][name]
        if abs(now - before) > limit:
            yield abs(now - before), name, _told(name, "blank", now, before)


@dataclass(frozen=True)
class _NumberShares:
    """The number columns against their saved cuts. Arrays have a line for each column."""

    names: list[str]
    values: Array
    cuts: Array
    now: Array  # the share of cells below each cut
    before: Array
    present: Array  # the share of cells that have a value, in training or now, whichever is less

    @classmethod
    def of(cls, summary: Summary, table: Table, rows: Rows) -> "_NumberShares":
        saved = summary["numbers"]
        kept = [at for at, name in enumerate(saved["columns"]) if name in table.columns]
        names = [saved["columns"][at] for at in kept]
        cuts, before = (np.reshape(saved[part], (-1, len(_CUTS)))[kept] for part in ("cuts", "below"))
        values = numbers(table, names, rows)
        present = np.minimum((~np.isnan(values)).mean(axis=1), [1 - summary["blank"][name] for name in names])
        return cls(names, values, cuts, _below(values, cuts), before, present)


def _size_shifts(measured: _NumberShares, variance: float, columns: int) -> Iterator[Shift]:
    """Positive amounts that have grown or shrunk. Where they vary widely, few rows cross any one cut by that."""
    names, values, cuts, now, before, present = vars(measured).values()
    inner = slice(1, -1)
    shares = before[:, inner]
    # A rank test: under no change, the shares at two cuts have the covariance of a Brownian bridge.
    bridge = np.minimum(shares[:, :, None], shares[:, None]) - shares[:, :, None] * shares[:, None]
    error = np.sqrt(2 * variance * bridge.mean(axis=(1, 2)) / np.maximum(present, 1e-12))
    moved = (shares - now[:, inner]).mean(axis=1)
    beyond_chance = np.abs(moved) > NormalDist().inv_cdf(1 - _FALSE_SIZE_ALARMS / 2 / columns) * error
    for at in np.flatnonzero(beyond_chance & (present > 0) & (cuts[:, 0] >= 0) & (cuts[:, _MEDIAN] > 0)):
        was, median = cuts[at, _MEDIAN], float(np.nanmedian(values[at]))
        varied = len(np.unique(cuts[at])) == len(_CUTS)  # the median of a few values moves in jumps
        if varied and np.sign(moved[at]) * (median - was) > _WORTH_TELLING * min(median, was):
            yield abs(moved[at]), names[at], f"the median of {names[at]!r} is {median:.4g}, against {was:.4g}"


def _number_shifts(measured: _NumberShares, limit: float) -> Iterator[Shift]:
    names, _, cuts, now, before, present = vars(measured).values()
    # Weighed by the share of cells present, so that a few stray cells in a blank column raise no alarm.
    moved = np.abs(now - before) * np.sqrt(present)[:, None]
    for at in np.flatnonzero(moved.max(axis=1) > limit):
        cut = moved[at].argmax()
        side, shares = "at most" if cut else "below", np.array([now[at, cut], before[at, cut]])
        if shares[0] < shares[1]:
            side, shares = "above", 1 - shares
        yield moved[at, cut], names[at], _told(names[at], f"{side} {cuts[at, cut]:.6g}", *shares)


def _told(name: str, state: str, now: float, before: float) -> str:
    return f"{name!r} is {state} in {percent(now)} of rows, against {percent(before)}"


def _level_shifts(summary: Summary, table: Table, rows: Rows, variance: float, limit: float) -> Iterator[Shift]:
    names = [name for name in summary["levels"] if name in table.columns]
    for name, counts in _level_counts(table, names, rows).items():
        saved, now = summary["levels"][name], {level: count / len(rows) for level, count in counts}
        pairs = {repr(level): (now.get(level, 0.0), before) for level, before in saved.items()}
        other = sum(share for level, share in now.items() if level not in saved)
        pairs[_RARE] = (other, max(1 - summary["blank"][name] - sum(saved.values()), 0))
        changes = {label: abs(share - before) for label, (share, before) in pairs.items()}
        label, moved = max(changes, key=changes.__getitem__), sum(changes.values()) / 2
        # Many small changes count together, against a bound that allows for every subset of the levels.
        # The rare values are such a subset, and were picked for being rare in training.
        if (label != _RARE and changes[label] > limit) or moved > sqrt(limit**2 + variance * len(pairs) * log(2)):
            yield moved, name, _told(name, label, *pairs[label])
