"""The rhythm of a series: how long a step is, which seasons it may have, and when its next values are due."""

from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Array
from foldwise.tables.typing.clock import DAY, HOUR, WEEK

_MONTH = 30.436875 * DAY
_LONGEST_OWN_SEASON = 60


@dataclass(frozen=True)
class Steps:
    length: float  # the usual step: months if `monthly`, otherwise in the units of the times
    dated: bool
    monthly: bool = False
    regular: bool = True  # whether times fall on a grid, gaps allowed
    open_days: tuple[int, ...] = ()  # the weekdays that have rows, Monday being 0; none means all
    open_hours: tuple[int, ...] = ()

    @classmethod
    def of(cls, times: Array, position: Array, dated: bool) -> "Steps":
        """`times` are in order within each series, and `position` counts from each series' start."""
        gaps = np.diff(times)[position[1:] > 0]
        usual = float(np.quantile(gaps, 0.5, method="lower"))
        regular = bool(np.mean(np.abs(gaps / usual - np.rint(gaps / usual)) < 0.05) >= 0.9)
        if not dated:
            return cls(usual, dated, regular=regular)
        months = round(usual / _MONTH)
        if months and np.mean(np.abs(gaps / _MONTH - np.rint(gaps / _MONTH)) < 0.15) >= 0.9:
            return cls(months, dated, monthly=True)
        span = np.ptp(times)
        days = np.unique(weekdays(times)) if usual <= DAY and span >= 3 * WEEK else ()
        hours = np.unique(times // HOUR % 24) if usual <= HOUR and span >= 3 * DAY else ()
        return cls(usual, dated, False, regular, tuple(map(int, days)), tuple(map(int, hours)))

    @property
    def seconds(self) -> float:
        return self.length * _MONTH if self.monthly else self.length

    def ticks(self, times: Array) -> Array:
        """Times in whole steps. Weekends and other gaps count, so that seasons stay aligned across them."""
        # The odd shift keeps times that fall on half steps clear of the rounding boundary.
        return np.floor((months_since_1970(times) if self.monthly else times) / self.length + 0.137).astype(np.int64)

    def seasons(self) -> dict[str, int]:
        """The calendar's cycles that are a whole number of steps, by name."""
        if not self.dated or not self.regular:
            return {}
        cycles = {"one year": 12} if self.monthly else {"one day": DAY, "one week": WEEK, "52 weeks": 52 * WEEK}
        whole = {name: span / self.length for name, span in cycles.items() if span % self.length == 0}
        return {name: int(count) for name, count in whole.items() if count >= 2 and (count <= 400 or "52" not in name)}

    def path(self, times: Array, steps: int) -> Array:
        """The (times, steps) times that follow each of these."""
        if self.monthly:
            return np.column_stack([_months_later(times, int(step * self.length)) for step in range(1, steps + 1)])
        if not self.open_days and not self.open_hours:
            return times[:, None] + np.arange(1, steps + 1) * self.length
        path = np.empty((len(times), steps))
        for step in range(steps):
            times = times + self.length
            for _ in range(7 * 24):
                if not (closed := self._closed(times)).any():
                    break
                times[closed] += self.length * max(1, (HOUR - times[closed] % HOUR).min() // self.length)
            path[:, step] = times
        return path

    def _closed(self, times: Array) -> Array:
        days, hours = self.open_days or range(7), self.open_hours or range(24)
        return ~np.isin(weekdays(times), days) | ~np.isin(times // HOUR % 24, hours)


def weekdays(times: Array) -> Array:
    return (times // DAY + 3) % 7


def months_since_1970(times: Array) -> Array:
    return times.astype("datetime64[s]").astype("datetime64[M]").astype(np.int64)


def month_starts(months: Array) -> Array:
    return months.astype(np.int64).astype("datetime64[M]").astype("datetime64[s]").astype(np.int64)


def _months_later(times: Array, count: int) -> Array:
    """The same day of a later month; a month's last day stays the last."""
    months = months_since_1970(times)
    start, end = month_starts(months), month_starts(months + 1)
    last_day = month_starts(months + count + 1) - DAY + times % DAY
    return np.where(end - times <= DAY, last_day, np.minimum(month_starts(months + count) + times - start, last_day))


def own_season(values: Array, position: Array) -> int | None:
    """A cycle that no calendar explains: the lag, in rows, at which the series' changes repeat best."""
    values = values / (np.abs(values).max() or 1)
    changes = np.where(position > 0, np.diff(values, prepend=values[:1]), np.nan)
    scores = {}
    for lag in range(2, min(_LONGEST_OWN_SEASON, int(position.max(initial=0)) // 2) + 1):
        later = np.flatnonzero(position > lag)
        change, repeat = changes[later], changes[later - lag]
        size = np.sqrt((change @ change) * (repeat @ repeat))
        if size and (score := change @ repeat / size) > max(0.3, 3.5 / np.sqrt(len(later))):
            scores[lag] = score
    # Multiples of a cycle score as well as it does, and a smooth series scores well at every short lag.
    peaks = {lag: score for lag, score in scores.items() if score >= max(scores.get(lag + d, 0) for d in (-1, 1))}
    return min((lag for lag, score in peaks.items() if score >= 0.85 * max(peaks.values())), default=None)
