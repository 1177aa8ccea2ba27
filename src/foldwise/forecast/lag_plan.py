"""Choosing which lags a forecast uses, from the earlier half of its history: the half that is never scored."""

import numpy as np

from foldwise.arrays import Array
from foldwise.dependence.correlation import within_levels
from foldwise.forecast.history import History
from foldwise.forecast.lags import LagPlan
from foldwise.forecast.steps import Steps, own_season
from foldwise.tables.typing.clock import DAY
from foldwise.target import Target

_MOST_ENTRIES = 50_000
_TRENDING = 0.25  # the share of a column's variance that lies between the quarters of its history


def plan_lags(history: History, target: Target, inputs: list[str], keys: tuple[str, ...], dated: bool) -> LagPlan:
    steps = Steps.of(history.times, history.position, dated)
    length = int(np.median(history.position[history.latest])) + 1
    entries = len(history.rows)
    early = np.flatnonzero(history.times <= np.median(history.times))[:_MOST_ENTRIES]
    forms = {name: "series" if name in keys else _form(history, name, early) for name in inputs}
    forms[target.name] = "label" if target.classes else _numeric_form(history, history.numbers(target.name), early)
    return LagPlan(
        target=target.name,
        quantity=not target.classes,
        steps=steps,
        depth=int(np.clip(min(entries // 25, length // 4), 1, 6)),
        windows=tuple(window for window in (4, 12, 48) if 3 * window <= length and 12 * window <= entries),
        seasons=_seasons(history, target, steps, early),
        yearly=dated and steps.seconds < 300 * DAY and bool(np.ptp(history.times) > 3 * 365 * DAY),
        forms=forms,
    )


def _form(history: History, name: str, early: Array) -> str:
    column = history.known(name)
    if not (column.ne_missing(column.shift()).to_numpy() & (history.position > 0)).any():
        return "fixed"
    return _numeric_form(history, column.to_numpy(), early) if column.dtype.is_numeric() else "label"


def _numeric_form(history: History, values: Array, early: Array) -> str:
    early = early[~np.isnan(values[early])]
    if len(early) < 8 or len(np.unique(values[early])) <= 2:
        return "level"
    series, position = history.series[early], history.position[early]
    lengths = np.zeros(series.max() + 1, np.intp)
    lengths[series] = position + 1
    scaled = values[None, early] / np.abs(values[early]).max()
    overall = within_levels(scaled, series).var()
    within_quarters = within_levels(scaled, series * 4 + position * 4 // lengths[series]).var()
    if within_quarters >= (1 - _TRENDING) * overall:
        return "level"
    return "growth" if (values[early] > 0).all() else "trend"


def _seasons(history: History, target: Target, steps: Steps, early: Array) -> dict[str, int]:
    gaps = np.diff(steps.ticks(history.times))[history.position[1:] > 0]
    span = gaps.sum() / len(history.latest)
    seasons = {name: length for name, length in steps.seasons().items() if 2 * length <= span}
    if not target.classes and (gaps == 1).mean() >= 0.9:
        own = own_season(history.numbers(target.name)[early], history.position[early])
        if own is not None and own not in seasons.values():
            seasons[f"{own} steps"] = own
    return seasons
