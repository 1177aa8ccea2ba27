"""Which SVMs to try by default, how to widen that, and how long they take."""

import math
from collections.abc import Sequence

from foldwise.families.base import Effort, Params, Shape


def default_grid(shape: Shape, effort: Effort) -> list[Params]:
    unit = 2.0 ** -round(math.log2(shape.spread or 1.0))
    return [{"C": cost, "gamma": unit * factor} for factor in (0.5, 0.125, 2.0) for cost in (0.25, 1.0, 4.0, 16.0)]


def beyond(best: Params, tried: Sequence[Params]) -> list[Params]:
    return []


def path_seconds(shape: Shape, path: Params, costs: Sequence[float]) -> float:
    return 1e-3 + shape.rows**2 * 1e-9 * (len(costs) + shape.columns / 20)
