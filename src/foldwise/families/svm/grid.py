"""Which SVMs to try by default, and how to widen a grid whose best candidate is on its edge."""

import math
from collections.abc import Sequence

from foldwise.families.base import Effort, Params, Shape
from foldwise.families.svm.params import DEFAULTS, cost_of, path_of

# Gamma, in units of 1 / spread, with its values of C. Good models lie along a diagonal: wide kernels want a large C.
_PATHS: dict[Effort, dict[float, tuple[float, ...]]] = {
    "quick": {1 / 2: (1, 4, 16), 1 / 8: (4, 16, 64)},
    "normal": {1 / 2: (0.25, 1, 4, 16, 64), 2: (0.25, 1, 4, 16), 1 / 8: (1, 4, 16, 64, 256), 1 / 32: (4, 16, 64, 256)},
    "thorough": {
        gamma: tuple(2.0**power for power in range(least, least + 9))
        for gamma, least in [(1 / 2, -1), (2, -3), (1 / 8, 0), (1, -2), (1 / 4, -1), (4, -3), (1 / 32, 2), (8, -4)]
    },
}
_MOST_EXACT_ROWS: dict[Effort, int] = {"quick": 10_000, "normal": 20_000, "thorough": 40_000}
_LANDMARKS: dict[Effort, int] = {"quick": 250, "normal": 500, "thorough": 1000}
_MOST_LANDMARK_COST = 16.0  # beyond it coordinate descent is slow, and so many rows seldom need it
_LIMITS = {"C": (2.0**-8, 2.0**12), "gamma": (1e-12, 1e12)}
_LEAST_EPSILON = 0.01


def default_grid(shape: Shape, effort: Effort) -> list[Params]:
    unit = 2.0 ** -round(math.log2(shape.spread or 1.0))
    exact = shape.rows <= _MOST_EXACT_ROWS[effort]
    common: Params = {} if shape.n_classes else {"epsilon": DEFAULTS["epsilon"]}
    common |= {} if exact else {"landmarks": _LANDMARKS[effort]}
    return [
        {"C": float(cost), "gamma": unit * factor} | common
        for factor, costs in _PATHS[effort].items()
        for cost in costs
        if exact or cost <= _MOST_LANDMARK_COST
    ]


def beyond(best: Params, tried: Sequence[Params]) -> list[Params]:
    cost = cost_of(best)
    costs = _values("C", best, tried)
    further = [best | {"C": value} for value in _past("C", cost, costs)]
    if further and further[0]["C"] > cost:
        if best.get("landmarks"):
            further = []
        elif best.get("epsilon", 0) / 4 >= _LEAST_EPSILON:  # quantities that want a large C have little noise
            further += [params | {"epsilon": best["epsilon"] / 4} for params in (best, further[0])]
    near = [value for value in costs if cost / 4 <= value <= cost * 4]
    gamma = path_of(best).get("gamma")
    if isinstance(gamma, int | float):
        for value in _past("gamma", gamma, _values("gamma", best, tried)):
            further += [best | {"gamma": value, "C": each} for each in near]
    return further


def _values(name: str, best: Params, tried: Sequence[Params]) -> list[float]:
    """The numbers tried for one parameter by candidates that differ from `best` only in it and in C."""
    rest = path_of(best) | {name: None}
    alike = [DEFAULTS | params for params in [best, *tried] if path_of(params) | {name: None} == rest]
    return sorted({params[name] for params in alike if not isinstance(params[name], str)})


def _past(name: str, value: float, values: list[float]) -> list[float]:
    """The value one step further out, if `value` is an end of several and that is within limits."""
    if len(values) < 2 or values[0] < value < values[-1]:
        return []
    further = value * value / (values[1] if value == values[0] else values[-2])
    least, most = _LIMITS[name]
    return [further] if least <= further <= most else []
