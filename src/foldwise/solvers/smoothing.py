"""Exponential smoothing and Theta forecasts from every origin of a series, each knowing only its own past.

A library fits again at each origin, which costs the square of a series' length. Here a grid of Holt-Winters smoothers
is fitted again only when the series has grown by a small share, and runs on in between. In place of one best smoother
the forecast is their mean, weighted by how well each did of late, both one step ahead and across the horizon.
"""

from itertools import pairwise, product

import numpy as np

from foldwise.arrays import Array
from foldwise.solvers.jit import kernel, subroutine

OUTPUTS = ("smoothing", "theta", "trend", "season")  # the last two are parts of the first
SPARSE = 0.25  # the share of zeros from which a series is judged by squared errors

_ALPHAS = (0.01, 0.06, 0.16, 0.33, 0.6, 0.97)
# The share of the long-run slope that is a constant drift, and the gain of a local slope beside it.
_TRENDS = ((0.0, 0.0), (0.5, 0.0), (1.0, 0.0), (1.0, 0.1), (0.5, 0.35))
_GAMMAS = (0.0, 0.25, 0.6)
_DAMPING = 0.9
_MEMORY = 48  # values, over which the weight of an error fades
# A smoother's log weight: its misfit times the sharpness, and a favour for a moving slope and for moving seasons.
_SHARPNESS, _DISTANT_SHARE, _BETA_FAVOUR, _GAMMA_FAVOUR = 22.0, 0.6, 1.0, 2.0
_ARITHMETIC = {"error_model": "numpy", "fastmath": {"contract", "arcp"}}


def smoothed(values: Array, ticks: Array, ends: Array, season: int, horizon: int, refits: int, wanted: Array) -> Array:
    """The (forecasts, OUTPUTS) for `wanted`, whose columns are the origin, the steps ahead and the tick forecast for.

    Series lie one after another, each in order of time, and stop before `ends`. `ticks` are times in whole steps.
    A series is fitted again when it has grown by one part in `refits`.
    """
    order = np.argsort(wanted[:, 0], kind="stable")
    wanted, found = wanted[order].astype(np.int64), np.zeros((len(wanted), len(OUTPUTS)))
    gammas, forms = (_GAMMAS, (0.0, 1.0)) if season > 1 else ((0.0,), (0.0,))
    grid = np.array([(a, *trend, g, form) for a, trend, g, form in product(_ALPHAS, _TRENDS, gammas, forms)]).T.copy()
    for start, end in pairwise([0, *ends]):
        first, last = np.searchsorted(wanted[:, 0], [start, end])
        own, y, at = wanted[first:last] - [start, 0, 0], np.array(values[start:end], float), np.array(ticks[start:end])
        found[order[first:last]] = _series(y, at, season, horizon, refits, grid, own)
    return found


@kernel()
def running_means(values: Array, position: Array, memory: float) -> tuple[Array, Array]:
    """Each series' exponentially weighted mean so far, passing over NaN, and the sum of the weights behind it."""
    means, counts = np.zeros(len(values)), np.zeros(len(values))
    mean = count = 0.0
    for at in range(len(values)):
        if position[at] == 0:
            mean = count = 0.0
        if not np.isnan(values[at]):
            count = count * (1 - 1 / memory) + 1
            mean += (values[at] - mean) / count
        means[at], counts[at] = mean, count
    return means, counts


@kernel(**_ARITHMETIC)
def _series(y: Array, ticks: Array, season: int, horizon: int, refits: int, grid: Array, wanted: Array) -> Array:
    found = np.zeros((len(wanted), 4))
    known, at, window = 1, 0, max(400, 10 * season)
    while at < len(wanted):
        until = known + max(1, min(known, window) // refits)
        if wanted[at, 0] + 1 < until:
            start = max(0, known - window)
            state, seasons, weights, size = _fit(y[start:known], ticks[start:known], season, horizon, grid)
            seen = known
            while at < len(wanted) and wanted[at, 0] + 1 < until:
                while seen <= wanted[at, 0]:
                    size = max(size, abs(y[seen]) / (season + 3))
                    _update(state, seasons[ticks[seen] % season], grid, y[seen], size, 0.0, 0.0)
                    seen += 1
                ahead = min(wanted[at, 1], seen - start)  # no trend is carried further than it was seen
                _forecast(state, seasons[wanted[at, 2] % season], grid, weights, ahead, found[at])
                at += 1
        known = until
    return found


# A state has a column for each smoother, and these rows. The losses are one step and further ahead.
_LEVEL, _DRIFT, _SLOPE, _NEAR, _DISTANT = range(5)
_ALPHA, _SHARE, _BETA, _GAMMA, _RELATIVE = range(5)  # the grid's rows; a relative season multiplies the level


@subroutine(**_ARITHMETIC)
def _fit(y: Array, ticks: Array, season: int, horizon: int, grid: Array) -> tuple[Array, Array, Array, float]:
    """The smoothers' states and seasons after `y`, their weights in the two forecasts, and the size of late values."""
    n, usual, size, zeros, nonnegative = len(y), 0.0, 0.0, 0, True
    for t in range(n):
        usual, zeros, nonnegative = usual + abs(y[t]) / n, zeros + (y[t] == 0), nonnegative and y[t] >= 0
        if t < season + 3:
            size += abs(y[t]) / min(n, season + 3)
    state, seasons = _start(y, ticks, season, grid)
    far, keep = max(1, min(horizon, n // 4)), 1 - 1 / max(_MEMORY, 4 * season)
    age = keep ** float(n)
    level, drift, slope, distant = state[_LEVEL], state[_DRIFT], state[_SLOPE], state[_DISTANT]
    relative = grid[_RELATIVE]
    sparse = usual > 0 and zeros >= SPARSE * n  # where absolute errors would favour a forecast of zero
    for t in range(n):
        size, age = size + (abs(y[t]) - size) / (season + 3), age / keep
        weight = age / (0.9 * size + 0.1 * usual) if nonnegative and usual > 0 else age
        absolute, squared = (0.0, 0.0) if t == 0 else (0.0, age / usual) if sparse else (weight, 0.0)
        _update(state, seasons[ticks[t] % season], grid, y[t], size, absolute, squared)
        lead = far - int(0.9 * far * ((n - t) * 0.618034 % 1))  # every distance in turn
        if t + lead < n:
            later, value, reach = seasons[ticks[t + lead] % season], y[t + lead], _damped(lead)
            for g in range(len(level)):
                expected = level[g] + lead * drift[g] + reach * slope[g]
                error = abs(value - expected - later[g] * (relative[g] * expected + 1 - relative[g]))
                distant[g] += error * (absolute + squared * error)
    return state, seasons, _weights(state, grid, n, far, nonnegative, 0.5 if sparse else 1.0), size


@subroutine(**_ARITHMETIC)
def _start(y: Array, ticks: Array, season: int, grid: Array) -> tuple[Array, Array]:
    """The states and seasons before the first value, from a classical decomposition of all of them."""
    n, count = len(y), grid.shape[1]
    state, seasons, adjusted = np.zeros((5, count)), np.zeros((season, count)), np.zeros(n)
    means = _centred_means(y, ticks, season)
    for relative in range(2):
        effects, slope = _seasonal_effects(y, ticks, season, means, relative), 0.0
        for t in range(n):
            effect = effects[ticks[t] % season]
            adjusted[t] = y[t] / max(1 + effect, 0.05) if relative else y[t] - effect
            slope += (adjusted[t] - adjusted[0]) * (t - (n - 1) / 2) * 12 / (n * (n * n - 1.0)) if n > 3 else 0.0
        if n > 3:  # the line between the ends is the better drift for a random walk
            slope = (slope + (adjusted[-1] + adjusted[-2] - adjusted[1] - adjusted[0]) / (2 * n - 4)) / 2
        for g in range(count):
            if grid[_RELATIVE, g] == relative:
                drift, level, weight, total = grid[_SHARE, g] * slope, 0.0, 1.0, 0.0
                for t in range(min(n, 40)):  # smoothed backwards
                    level += weight * (adjusted[t] - drift * (t + 1))
                    total, weight = total + weight, weight * (1 - grid[_ALPHA, g])
                state[_LEVEL, g], state[_DRIFT, g] = level / total, drift
                for slot in range(season):
                    seasons[slot, g] = effects[slot]
    return state, seasons


@subroutine(**_ARITHMETIC)
def _centred_means(y: Array, ticks: Array, season: int) -> Array:
    """The mean over one season around each value; NaN near the ends."""
    sums, means = np.zeros(len(y) + 1), np.zeros(len(y))
    for t in range(len(y)):
        sums[t + 1], means[t] = sums[t] + y[t], np.nan
    low, high, half = 0, 0, season // 2
    for t in range(len(y)):
        if ticks[0] + half <= ticks[t] <= ticks[-1] - half:
            while ticks[low] < ticks[t] - half:
                low += 1
            while high < len(y) and ticks[high] <= ticks[t] + half:
                high += 1
            total, count = sums[high] - sums[low], float(high - low)
            for edge in (low, high - 1):
                if 2 * abs(ticks[edge] - ticks[t]) == season:
                    total, count = total - y[edge] / 2, count - 0.5
            means[t] = total / count
    return means


@subroutine(**_ARITHMETIC)
def _seasonal_effects(y: Array, ticks: Array, season: int, means: Array, relative: int) -> Array:
    """Each slot's mean departure from the centred mean, shrunk by the share of it that noise explains."""
    sums, counts, squares, total = np.zeros(season), np.zeros(season), 0.0, 0
    for t in range(len(y)):
        if not np.isnan(means[t]) and (means[t] > 0 or not relative):
            departure = y[t] / means[t] - 1 if relative else y[t] - means[t]
            sums[ticks[t] % season] += departure
            counts[ticks[t] % season] += 1
            squares, total = squares + departure * departure, total + 1
    between, slots, kept = 0.0, 0, 0.0
    for slot in range(season):
        if counts[slot]:
            between, slots = between + sums[slot] * sums[slot] / counts[slot], slots + 1
    if slots > 1 and total > slots + 1 and 0 < between < np.inf:
        kept = max(0.0, 1 - (squares - between) / (total - slots) / (between / (slots - 1)))
    for slot in range(season):
        sums[slot] *= kept / max(counts[slot], 1.0)
    return sums


@subroutine(**_ARITHMETIC)
def _update(state: Array, now: Array, grid: Array, value: float, size: float, absolute: float, squared: float) -> None:
    """Take in one value, whose slot has the seasonal effects `now`, and add its error to the loss with two weights."""
    level, drift, slope, near = state[_LEVEL], state[_DRIFT], state[_SLOPE], state[_NEAR]
    alpha, beta, gamma, relative = grid[_ALPHA], grid[_BETA], grid[_GAMMA], grid[_RELATIVE]
    for g in range(len(level)):
        expected = level[g] + drift[g] + _DAMPING * slope[g]
        unit = relative[g] * expected + 1 - relative[g]
        error = value - expected - now[g] * unit
        near[g] += abs(error) * (absolute + squared * abs(error))
        change = alpha[g] * error / max(1 + relative[g] * now[g], 0.2)
        level[g], slope[g] = expected + change, _DAMPING * slope[g] + beta[g] * change
        now[g] += gamma[g] * (1 - alpha[g]) * error / max(unit, relative[g] * 0.2 * size + 1e-300)


@subroutine(**_ARITHMETIC)
def _weights(state: Array, grid: Array, n: int, far: int, nonnegative: bool, power: float) -> Array:
    """Like Akaike weights, tempered. Theta is the smoothers with half the slope as drift and fixed seasons."""
    count = grid.shape[1]
    scores, weights = np.zeros(count), np.zeros((2, count))
    for g in range(count):
        misfit = (1 - _DISTANT_SHARE) * np.log(state[_NEAR, g] + 1e-300)
        misfit += _DISTANT_SHARE * np.log(state[_DISTANT, g] + 1e-300) / far**0.25 if n > 8 else 0.0
        scores[g] = _BETA_FAVOUR * (grid[_BETA, g] > 0) + _GAMMA_FAVOUR * (grid[_GAMMA, g] > 0)
        scores[g] -= _SHARPNESS * power * misfit
    for method in range(2):
        best, total = -np.inf, 0.0
        for g in range(count):
            theta = grid[_SHARE, g] == 0.5 and grid[_BETA, g] == 0 and grid[_GAMMA, g] == 0
            if (theta or method == 0) and (nonnegative or not grid[_RELATIVE, g]) and scores[g] > -np.inf:
                weights[method, g], best = 1.0, max(best, scores[g])
        for g in range(count):
            if weights[method, g]:
                weights[method, g] = np.exp(scores[g] - best)
                total += weights[method, g]
        for g in range(count):
            weights[method, g] /= total
    return weights


@subroutine(**_ARITHMETIC)
def _forecast(state: Array, later: Array, grid: Array, weights: Array, ahead: int, out: Array) -> None:
    reach = _damped(ahead)
    smoothing = theta = trends = seasonal = 0.0
    for g in range(len(later)):
        trend = ahead * state[_DRIFT, g] + reach * state[_SLOPE, g]
        expected = state[_LEVEL, g] + trend
        effect = later[g] * expected if grid[_RELATIVE, g] else later[g]
        if weights[0, g] > 1e-12:
            smoothing += weights[0, g] * (expected + effect)
            trends, seasonal = trends + weights[0, g] * trend, seasonal + weights[0, g] * effect
        if weights[1, g] > 1e-12:
            theta += weights[1, g] * (expected + effect)
    out[0], out[1], out[2], out[3] = smoothing, theta, trends, seasonal


@subroutine(**_ARITHMETIC)
def _damped(steps: int) -> float:
    """How far a damped slope of 1 carries in so many steps."""
    return _DAMPING * (1 - _DAMPING ** float(steps)) / (1 - _DAMPING)
