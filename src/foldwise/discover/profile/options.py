"""The options of `explore`, in a module that is quick to import."""

from dataclasses import dataclass
from typing import Any, Literal

from foldwise.options import ReadOptions


@dataclass(kw_only=True)
class ExploreOptions(ReadOptions):
    task: Literal["classification", "regression"] | None = None
    """Whether the target holds classes or quantities. Inferred by default."""
    positive: Any = None
    """The target's label whose share is shown, when there are two."""
