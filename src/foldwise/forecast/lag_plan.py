"""Choosing which lags a forecast uses, from the history before every scored forecast's origin."""

from dataclasses import replace

import numpy as np

from foldwise.arrays import Array
from foldwise.dependence.correlation import within_levels
from foldwise.forecast.classical import SmoothingPlan
from foldwise.forecast.history import History
from foldwise.forecast.known import KnownColumn
from foldwise.forecast.lags import LagPlan
from foldwise.forecast.steps import Steps, own_season
from foldwise.tables.typing.clock import DAY
from foldwise.target import Target

_MOST_ENTRIES = 50_000
_REFITTED_ENTRIES = 3_000_000
_FEWEST_SEASONS = 6
_TRENDING = 0.25  # the share of a column's variance that lies between the quarters of its history


def plan_lags(
    history: History, target: Target, inputs: list[str], keys: tuple[str, ...], steps: Steps, until: float
) -> LagPlan:
    """Only the times of the entries after `until` have a say."""
    length = int(np.median(history.position[history.latest])) + 1
    entries, early = len(history.rows), _early(history, until)
    forms = {name: "series" if name in keys else _form(history, name, early) for name in inputs}
    forms[target.name] = "label" if target.classes else "level"
    return LagPlan(
        target=target.name,
        quantity=not target.classes,
        steps=steps,
        depth=int(np.clip(min(entries // 25, length // 4), 1, 6)),
        windows=tuple(window for window in (4, 12, 48) if 3 * window <= length and 12 * window <= entries),
        seasons=_seasons(history, target, steps, early),
        yearly=steps.dated and steps.seconds < 300 * DAY and bool(np.ptp(history.times) > 3 * 365 * DAY),
        forms=forms,
    )


def counts_time(history: History, name: str, until: float) -> bool:
    """Whether the column only rises in step with the time, as a decimal year does, and so tells nothing more."""
    if not history.table.values[name].dtype.is_numeric():
        return False
    early, values = _early(history, until), history.numbers(name)
    early = early[history.position[early] > 0]
    with np.errstate(all="ignore"):
        rates = (values[early] - values[early - 1]) / (history.times[early] - history.times[early - 1])
    return bool(len(rates) > 8 and rates.min() > 0 and rates.max() / 1.15 < rates.min())  # months differ in length


def with_known(plan: LagPlan, history: History, names: list[str], until: float) -> LagPlan:
    return replace(plan, known=tuple(KnownColumn.of(history, name, _early(history, until)) for name in names))


def with_smoothing(plan: LagPlan, history: History, horizon: int, until: float) -> LagPlan:
    """The plan with what the classical forecasts of a quantity need."""
    values, early = history.numbers(plan.target), _early(history, until)
    changes = np.abs(values - history.earlier(values, np.arange(len(values)), 1))[early]
    usual = float(np.median(changes[changes > 0])) if (changes > 0).any() else 1.0
    refits = int(np.clip(_REFITTED_ENTRIES // len(values), 8, 40))
    nonnegative = bool(values[history.times <= until].min() >= 0)
    smoothing = SmoothingPlan(_main_season(plan, history, early), horizon, refits, nonnegative)
    return replace(plan, smoothing=smoothing, usual_change=usual)


def _early(history: History, until: float) -> Array:
    return np.flatnonzero(history.times <= until)[:_MOST_ENTRIES]


def _on_own_scales(history: History, name: str, early: Array) -> Array:
    """The column over each series' mean early change, so that large series do not speak for all."""
    values = history.numbers(name)
    changes = np.abs(values[early] - history.earlier(values, early, 1))
    series, known, count = history.series[early], ~np.isnan(changes), history.series.max() + 1
    usual = np.bincount(series[known], changes[known], count) / np.maximum(np.bincount(series[known], None, count), 1)
    return values / np.where(usual > 0, usual, np.inf)[history.series]


def _main_season(plan: LagPlan, history: History, early: Array) -> int:
    """The shortest season, unless a longer one recurs often enough and its naive forecast does clearly better."""
    ticks, values = plan.steps.ticks(history.times), _on_own_scales(history, plan.target, early)
    best, *longer = sorted(plan.seasons.values()) or [1]
    for season in longer:
        one, other = (history.at_tick(ticks, early, ticks[early] - each) for each in (best, season))
        both = (one >= 0) & (other >= 0)
        errors = [np.abs(values[early] - values[each])[both].sum() for each in (one, other)]
        if errors[1] < 0.95 * errors[0] and _FEWEST_SEASONS * season <= np.ptp(ticks):
            best = season
    return best


def _form(history: History, name: str, early: Array) -> str:
    column = history.known(name)
    if not (column.ne_missing(column.shift()).to_numpy() & (history.position > 0))[early].any():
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
        own = own_season(_on_own_scales(history, target.name, early)[early], history.position[early])
        if own is not None and own not in seasons.values():
            seasons[f"{own} steps"] = own
    return seasons
