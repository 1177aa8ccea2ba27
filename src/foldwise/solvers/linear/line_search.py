"""The end of a Newton step: whether it is the last, and how much of it to take."""

from collections.abc import Callable
from typing import TypeVar

from foldwise.arrays import Array

Extra = TypeVar("Extra")

MAX_STEPS = 100
_MAX_HALVINGS = 30
_DECREASE = 1e-4  # the least share of the promised gain that a step must deliver


def is_last_step(promised: float, value: float, total: float, near: float) -> bool:
    """True if the promised gain is within `near` of the objective's size, for rows of `total` weight.

    An objective that leaves out a constant, as Tweedie's does, can be negative.
    """
    return bool(promised <= near * (abs(value) + 1e-4 * total))


def backtrack(
    objective: Callable[[Array], tuple[float, Extra]], start: Array, step: Array, value: float, promised: float
) -> tuple[Array, float, Extra] | None:
    """The first point that meets Armijo's condition as the step is halved, with what `objective` gave there."""
    for halvings in range(_MAX_HALVINGS):
        size = 0.5**halvings
        reached, extra = objective(point := start + size * step)
        if reached <= value - _DECREASE * size * promised:
            return point, reached, extra
    return None
