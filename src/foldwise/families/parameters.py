"""What several families do alike with their parameters."""

import math
from collections.abc import Sequence
from numbers import Real

import numpy as np

from foldwise.arrays import Array
from foldwise.errors import InputError
from foldwise.families.base import Family, Params, TrainingSet


def require(name: str, value: object, holds: bool, wanted: str) -> None:
    if not holds:
        raise InputError(f"{name} must be {wanted}, but it is {value!r}.")


def require_number(
    name: str, value: object, *, least: float | None = None, above: float | None = None, most: float | None = None
) -> None:
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    require(name, value, math.isfinite(number), "a number")
    require(name, value, least is None or number >= least, f"at least {least}")
    require(name, value, above is None or number > above, f"above {above}")
    require(name, value, most is None or number <= most, f"at most {most}")


def check_class_weight(name: str, class_weight: object, n_classes: int) -> None:
    if class_weight is not None:
        require(name, class_weight, n_classes > 0, "left out, as the target is a quantity")
        require(name, class_weight, class_weight == "balanced", "balanced or none")


def row_weights(train: TrainingSet, class_weight: str | None) -> Array | None:
    """The rows' weights, scaled where `class_weight` is "balanced" so that every class weighs the same."""
    if class_weight is None:
        return train.weights
    totals = np.bincount(train.y, train.weights, train.n_classes)
    factors = totals.sum() / (train.n_classes * np.where(totals > 0, totals, 1))
    return factors[train.y] if train.weights is None else factors[train.y] * train.weights


def by_path(family: Family, candidates: Sequence[Params]) -> list[list[int]]:
    """The positions of the candidates that share each fit, in order of first appearance."""
    paths: dict[str, list[int]] = {}
    for position, params in enumerate(candidates):
        paths.setdefault(repr(sorted(family.path(params).items())), []).append(position)
    return list(paths.values())
