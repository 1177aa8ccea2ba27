"""How long one path of the SVM takes, guessed from the table's shape. The constants were fitted to real tables."""

import math

from foldwise.families.base import Params, Shape
from foldwise.families.svm.params import MOST_FEATURE_CELLS

_ROWS_THAT_FIT = 14_000  # about where the kernel matrix outgrows the usual memory, and rows are computed again


def path_seconds(shape: Shape, path: Params, costs: list[float]) -> float:
    rivals = max(shape.n_classes - 1, 1)
    if path["landmarks"]:
        return _approximate(shape, min(path["landmarks"], shape.rows), len(costs), rivals)
    kernel = 1.0 + shape.columns / 60 * min(max(shape.rows / _ROWS_THAT_FIT, 1) ** 2, 1 + len(costs) / 2)
    solving = 0.1 * len(costs) + _hardness(shape, path, costs[-1]) / math.sqrt(rivals)
    pairs = rivals * (rivals + 1) / 2
    small = 2e-4 + 4e-6 * pairs * len(costs) + 1e-7 * shape.rows * (8 + len(costs) * (2 + 0.4 * rivals))
    return small + 1e-9 * shape.rows**2 * (kernel + solving) + 1e-8 * shape.rows * shape.columns


def _hardness(shape: Shape, path: Params, cost: float) -> float:
    """The cost of the free coefficients, which grow in number with C and as the kernel narrows."""
    if path["kernel"] == "linear":
        return 0.0
    narrowness = 1.0 if isinstance(path["gamma"], str) else min(path["gamma"] * shape.spread, 2.0)
    flexibility = cost * narrowness**1.5
    hardness = 0.4 * math.sqrt(min(flexibility, 100)) if shape.n_classes else 0.8 * math.sqrt(min(flexibility, 1000))
    return hardness * math.sqrt(max(shape.rows / 5000, 1))


def _approximate(shape: Shape, landmarks: int, steps: int, rivals: int) -> float:
    fitted = min(shape.rows, MOST_FEATURE_CELLS // landmarks)
    kernel = (fitted + shape.rows / 2) * (4e-9 + 5e-11 * shape.columns)
    return 4e-10 * landmarks**3 + landmarks * (kernel + fitted * (2.5e-11 * landmarks + 1e-8 * steps * rivals**0.5))
