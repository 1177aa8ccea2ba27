"""Naming a source."""

from os import PathLike
from typing import Any


def describe(source: Any) -> str:
    return str(source) if isinstance(source, str | PathLike) else "data frame"
