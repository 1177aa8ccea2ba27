"""The classical forecasts of a quantity, and how far off they tend to be, all as known at each origin."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from foldwise.arrays import Array
from foldwise.forecast.history import History
from foldwise.forecast.scales import running_mean

_DISTANCES = 4  # ahead, at which the size of errors is measured
_MEMORY, _PRIOR_ERRORS = 24, 4
_WITH_DISTANCE, _WITH_LEVEL = 0.35, 0.7  # the powers by which errors tend to grow


@dataclass(frozen=True)
class SmoothingPlan:
    season: int  # in ticks; 1 for none
    horizon: int
    refits: int  # see foldwise.solvers.smoothing
    nonnegative: bool  # whether the values are amounts, whose errors grow with them


@dataclass(frozen=True)
class Targets:
    """What some forecasts are for."""

    origins: Array  # the latest entry that each may know
    ahead: Array  # steps from there
    ticks: Array
    known: Array  # (forecasts, regressors) of --known columns at the time forecast for


@dataclass(frozen=True)
class ClassicalForecasts:
    smoothing: Array
    theta: Array
    trend: Array  # the parts of `smoothing`
    season: Array
    planned: Array  # (forecasts, regressors)
    scale: Array  # the expected size of its error
    bias: Array  # its recent mean error one step ahead, in such sizes


def classical_forecasts(
    plan: SmoothingPlan, history: History, values: Array, ticks: Array, known: Array, naive: Array, wanted: Targets
) -> ClassicalForecasts:
    """`known` holds each entry's regressors, and `naive` the naive forecast's MAE up to it."""
    from foldwise.solvers.smoothing import smoothed

    # The size of errors is measured a few distances ahead, on forecasts of the series' own past.
    distances = np.unique(np.geomspace(1, plan.horizon, _DISTANCES).round().astype(int))
    # Those from origins with less history than the distance tell nothing of later ones.
    pasts = [np.flatnonzero(history.position >= 2 * distance - 1) for distance in distances]
    trials = [
        Targets(entries - distance, np.full(len(entries), distance), ticks[entries], known[entries])
        for distance, entries in zip(distances, pasts, strict=True)
    ]
    every = Targets(*map(np.concatenate, zip(*(vars(each).values() for each in [*trials, wanted]), strict=True)))
    slopes, centres = _regression(history, values, known, plan.season)
    adjusted = values - ((known - centres) * slopes).sum(axis=1)
    asked = np.column_stack([every.origins, every.ahead, every.ticks])
    found = smoothed(adjusted, ticks, history.latest + 1, plan.season, plan.horizon, plan.refits, asked)
    planned = (every.known - centres[every.origins]) * slopes[every.origins]
    found[:, :2] += planned.sum(axis=1, keepdims=True)

    *tried, own = np.split(found, np.cumsum([len(entries) for entries in pasts]))
    level = running_mean(history, np.abs(values), max(plan.season, 6))[0] + naive / 2

    def size(forecasts: Array, origins: Array) -> Array:
        """What errors are in proportion to."""
        return ((np.abs(forecasts) + level[origins]) / 2) ** (_WITH_LEVEL * plan.nonnegative)

    errors = np.full((len(distances), len(values)), np.nan)
    for line, entries, trial, forecasts in zip(errors, pasts, trials, tried, strict=True):
        line[entries] = (values[entries] - forecasts[:, 0]) / size(forecasts[:, 0], trial.origins)
    usual = _usual_errors(history, errors, distances, naive / size(level, np.arange(len(level))), plan.season)
    place = np.interp(np.log(wanted.ahead), np.log(distances), np.arange(len(distances)))
    shares = np.maximum(1 - np.abs(place - np.arange(len(distances))[:, None]), 0)
    smoothing, theta, trend, season = own.T
    scale = size(smoothing, wanted.origins) * (shares * usual[:, wanted.origins]).sum(axis=0)
    bias = running_mean(history, errors[0] / usual[0], 8)[0][wanted.origins]
    return ClassicalForecasts(smoothing, theta, trend, season, planned[-len(own) :], scale, bias)


def _usual_errors(history: History, errors: Array, distances: Array, guess: Array, season: int) -> Array:
    """The recent mean of each distance's absolute errors. Where a young series has few, nearer ones speak for them."""
    usual = np.empty_like(errors)
    for at, distance in enumerate(distances):
        mean = running_mean(history, np.abs(errors[at]), max(_MEMORY, 2 * season, 3 * distance))[0]
        count = np.maximum(history.position - 2 * distance + 2, 0)
        prior = _PRIOR_ERRORS * np.sqrt(distance)  # errors further ahead overlap, and so tell less each
        guess = usual[at - 1] * (distance / distances[at - 1]) ** _WITH_DISTANCE if at else guess
        usual[at] = (count * mean + prior * guess) / (count + prior)
    return usual


def _regression(history: History, values: Array, known: Array, season: int) -> tuple[Array, Array]:
    """The regressors' slopes and means so far in each series. Slopes come from changes, so trends do not enter."""
    slopes, centres = np.zeros_like(known), np.zeros_like(known)
    if not known.shape[1]:
        return slopes, centres
    for start, end in pairwise([0, *history.latest + 1]):
        x, y = known[start:end], values[start:end]
        centres[start:end] = x.cumsum(axis=0) / np.arange(1, len(x) + 1)[:, None]
        before = np.maximum(np.arange(len(x)) - np.where(np.arange(len(x)) < season, 1, season), 0)
        dx, dy = x - x[before], y - y[before]
        squares, products = (dx[:, :, None] * dx[:, None]).cumsum(axis=0), (dx * dy[:, None]).cumsum(axis=0)
        # A ridge worth half of one change of each regressor.
        ridge = (dx**2).cumsum(axis=0) / np.maximum((dx != 0).cumsum(axis=0), 1) / 2
        squares += np.where(ridge > 0, ridge, 1)[:, :, None] * np.eye(x.shape[1])
        slopes[start:end] = np.linalg.solve(squares, products[..., None])[..., 0]
    return slopes, centres
