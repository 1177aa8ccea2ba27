"""How long one path of the SVM takes, guessed from the table's shape alone."""

from foldwise.families.base import Params, Shape


def path_seconds(shape: Shape, path: Params, costs: list[float]) -> float:
    return 1e-3 + shape.rows**2 * 1e-9 * (len(costs) + shape.columns / 20)
