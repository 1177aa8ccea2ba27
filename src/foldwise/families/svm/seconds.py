"""How long one path of the SVM takes, guessed from the table's shape."""

import math

from foldwise.families.base import Params, Shape
from foldwise.families.svm.params import MOST_FEATURE_CELLS
from foldwise.families.timings import TIMINGS

_T = TIMINGS["svm"]
_ROWS_THAT_FIT = 14_000  # about where the kernel matrix outgrows the usual memory, and rows are computed again


def path_seconds(shape: Shape, path: Params, costs: list[float]) -> float:
    rivals = max(shape.n_classes - 1, 1)
    if path["landmarks"]:
        return _approximate(shape, min(path["landmarks"], shape.rows), len(costs), rivals)
    passes = min(max(shape.rows / _ROWS_THAT_FIT, 1) ** 2, 1 + len(costs) / 2)
    kernel = _T["kernel"] + _T["product"] * shape.columns * passes
    solving = _T["cost"] * len(costs) + _hardness(shape, path, costs[-1]) / math.sqrt(rivals)
    pairs = rivals * (rivals + 1) / 2
    small = (
        _T["call"] + _T["pair"] * pairs * len(costs) + _T["row"] * shape.rows * (8 + len(costs) * (2 + 0.4 * rivals))
    )
    return small + shape.rows**2 * (kernel + solving) + _T["cell"] * shape.rows * shape.columns


def _hardness(shape: Shape, path: Params, cost: float) -> float:
    """The cost of the free coefficients, which grow in number with C and as the kernel narrows."""
    if path["kernel"] == "linear":
        return 0.0
    narrowness = 1.0 if isinstance(path["gamma"], str) else min(path["gamma"] * shape.spread, 2.0)
    flexibility = cost * narrowness**1.5
    unit, most = (_T["classification"], 100) if shape.n_classes else (_T["regression"], 1000)
    return unit * math.sqrt(min(flexibility, most) * max(shape.rows / 5000, 1))


def _approximate(shape: Shape, landmarks: int, steps: int, rivals: int) -> float:
    fitted = min(shape.rows, MOST_FEATURE_CELLS // landmarks)
    kernel = (fitted + shape.rows / 2) * (_T["landmark_kernel"] + _T["landmark_product"] * shape.columns)
    return _T["decomposition"] * landmarks**3 + landmarks * (
        kernel + fitted * (_T["whitening"] * landmarks + _T["descent"] * steps * rivals**0.5)
    )
