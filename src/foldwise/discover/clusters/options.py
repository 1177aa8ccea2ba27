"""The options of `cluster`."""

from dataclasses import dataclass
from typing import Literal

from foldwise.options import ColumnOptions, ReadOptions


@dataclass(kw_only=True)
class GroupingOptions:
    k: int | None = None
    """The number of clusters. Chosen by silhouette and stability by default."""
    max_k: int | None = None
    """The most clusters to try. By default 10, and up to 25 while more keep doing better."""
    label: str | None = None
    """A column of known labels. It is not used to cluster; agreement with it is reported."""
    scale: Literal["standard", "minmax", "unit", "max", "robust", "none"] | None = None
    """How numbers are scaled: minmax is [-1, 1], unit is [0, 1]. By default skew is tamed, then standard."""
    pca: int | None = None
    """Cluster on this many principal components."""
    seed: int = 0
    """The seed of every random choice."""


@dataclass(kw_only=True)
class ClusterOptions(ReadOptions, ColumnOptions, GroupingOptions):
    pass
