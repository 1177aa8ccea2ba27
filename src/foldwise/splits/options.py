"""The options of `split`."""

from dataclasses import dataclass
from typing import Literal

from foldwise.options import ColumnOptions, ReadOptions, SplitOptions


@dataclass(kw_only=True)
class PartitionOptions(ReadOptions, ColumnOptions, SplitOptions):
    task: Literal["classification", "regression"] | None = None
    """Whether the target holds classes or quantities. Inferred by default."""
    weight: str | None = None
    """A column of row weights, which is no input."""
