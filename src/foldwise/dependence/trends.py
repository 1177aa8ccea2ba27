"""Whether the target, or its relation to the other columns, depends on time."""

from collections.abc import Iterator
from statistics import NormalDist

import numpy as np

from foldwise.arrays import Array, Rows
from foldwise.dependence.likeness import level_sums, likeness, within_levels
from foldwise.dependence.sample import Sample, shuffled, spread, target_signals, unexplained
from foldwise.tables.table import Table
from foldwise.tables.typing.clock import DAY, HOUR
from foldwise.target import Target

_MOST_ROWS, _STRETCH, _MOST_COLUMNS = 12_000, 40, 60
_FALSE_ALARMS = 0.002  # for each kind of evidence, on a table where time carries nothing
_SMALLEST_SHARE = 0.004


def time_effect(
    table: Table,
    target: Target | None,
    columns: list[str],
    rows: Rows,
    times: Array,
    *,
    dated: bool,
    subjects: Array | None,
    series: Array | None,
) -> str | None:
    """What depends on time, in words for a message; None if nothing does."""
    rows = _stretches(rows[~np.isnan(times[rows])], times)
    features = Sample.of(table, spread(columns, _MOST_COLUMNS), rows).ranks
    for words, signals in _signals(features, target, rows):
        if subjects is not None:
            varies = _varies_beside_subjects(signals, times[rows], dated, subjects[rows])
        else:
            varies = _varies(signals, list(_periods(times[rows], dated, shortest=2)))
            varies = varies or (series is not None and _varies_within_series(signals, times[rows], series[rows]))
        if varies:
            return words
    return None


def _stretches(rows: Rows, times: Array) -> Rows:
    """Rows in time order, ties at random. Of a long table, short stretches from all over, which keeps neighbours."""
    rows = shuffled(rows, len(rows))
    rows = rows[np.argsort(times[rows], kind="stable")]
    if len(rows) <= _MOST_ROWS:
        return rows
    starts = np.linspace(0, len(rows) - _STRETCH, _MOST_ROWS // _STRETCH).astype(np.intp)
    return rows[(starts[:, None] + np.arange(_STRETCH)).ravel()]


def _signals(features: Array, target: Target | None, rows: Rows) -> Iterator[tuple[str, Array]]:
    if target is None:
        yield "the other columns change over time", features
        return
    outcome = target_signals(target, rows)
    left = unexplained(outcome, features)
    yield f"{target.name!r} changes over time", np.vstack([outcome, left])
    # A slope that drifts shows in a column times the errors. A leak leaves no errors, so the target serves as well.
    slopes = [features * factor for factor in (*left[:2], outcome[0])]
    yield f"the way {target.name!r} follows the other columns changes over time", np.vstack(slopes)


def _periods(times: Array, dated: bool, shortest: int) -> Iterator[Array]:
    """Ways to put rows together by time: in blocks from long to short, and by the calendar's cycles."""
    position = np.arange(len(times))
    blocks = 2
    while len(times) / blocks > 2 * shortest:
        yield position * blocks // len(times)
        blocks = blocks * 3 - 2 if blocks < 10 else blocks * 5
    yield position // shortest
    if dated:
        months = times.astype("datetime64[s]").astype("datetime64[M]").astype(np.int64)
        yield from (cycle for cycle in (times // DAY % 7, times // HOUR % 24, months % 12) if np.ptp(cycle))


def _varies(signals: Array, periods: list[Array]) -> bool:
    if not len(signals):
        return False
    surprise = -NormalDist().inv_cdf(_FALSE_ALARMS / (len(signals) * len(periods)))
    return any(likeness(signals, period).clear(_SMALLEST_SHARE, surprise).any() for period in periods)


def _varies_beside_subjects(signals: Array, times: Array, dated: bool, subjects: Array) -> bool:
    """One subject's rows are alike and often close in time. So compare within subjects, then one with another."""
    long_periods = list(_periods(times, dated, shortest=max(2, len(times) // 24)))
    if _varies(within_levels(signals, subjects), [*long_periods, times]):
        return True
    order = np.linspace(0, 1, len(times))
    sums, sizes = level_sums(np.vstack([order, signals]), subjects)
    means = (sums / sizes)[:, np.argsort(sums[0] / sizes, kind="stable")]
    one_after_another = means[0].std() > 0.5 * order.std()
    return one_after_another and _varies(means[1:], list(_periods(means[0], dated=False, shortest=2)))


def _varies_within_series(signals: Array, times: Array, series: Array) -> bool:
    """The differences between series hide a trend, and series that each wander their own way cancel out."""
    quarters = np.arange(len(series)) * 4 // len(series)
    return _varies(within_levels(signals, series), [times, quarters, series * 4 + quarters])
