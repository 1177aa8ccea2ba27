"""Fitted steps as plain data, and the checks that data passes on its way back from a file."""

from dataclasses import fields
from typing import Any, Self

import numpy as np

from foldwise.arrays import Array


class Step:
    """A dataclass of JSON values and numeric arrays."""

    def to_state(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}  # type: ignore[arg-type]

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        step = cls(**state)
        step.check()
        return step

    def check(self) -> None:
        """Raise ValueError unless the fields fit together."""
        raise NotImplementedError


def require(condition: object, what: str) -> None:
    if not condition:
        raise ValueError(what)


def require_texts(texts: object, *, or_none: bool = False) -> None:
    allowed = (str, type(None)) if or_none else (str,)
    require(isinstance(texts, list) and all(isinstance(text, allowed) for text in texts), "a name is not text")


def require_numbers(array: Array, *shape: int) -> None:
    require(isinstance(array, np.ndarray) and array.dtype.kind == "f", "an array does not hold numbers")
    require(array.shape == shape, "an array has the wrong shape")
    require(np.isfinite(array).all(), "a number is not finite")


def require_positions(array: Array, count: int, *, lowest: int = 0) -> None:
    require(isinstance(array, np.ndarray) and array.dtype.kind == "i" and array.ndim == 1, "positions are not integers")
    require(((array >= lowest) & (array < count)).all(), "a position is out of range")
