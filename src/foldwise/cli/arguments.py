"""Arguments that several commands share."""

import time
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

from foldwise.options import (
    ColumnOptions,
    GoalOptions,
    PrepareOptions,
    ReadOptions,
    ResourceOptions,
    SearchOptions,
    SplitOptions,
)

STARTED = time.time() - 0.1  # a time limit covers the interpreter's own start too

Data = Annotated[
    str,
    Parameter(help="A file, `-` for standard input, a database URL, or sample:NAME.", allow_leading_hyphen=True),
]
ModelPath = Annotated[str, Parameter(help="A run folder, or its model file.")]
RunPath = Annotated[str, Parameter(help="A run folder.")]
AsJson = Annotated[bool, Parameter(name="--json", negative=(), help="Print only the result, as JSON.")]
Overwrite = Annotated[bool, Parameter(negative=(), help="Replace what is at --out.")]


# As typed: options that take richer values in Python are text here. None has a default value, so that `retrain`
# can tell `--seed 0` from silence.


@dataclass(kw_only=True)
class _Goal(GoalOptions):
    threshold: str | None = None
    """The cut-off on the positive label's probability, or a goal for it: recall=0.8, precision=0.9, specificity=0.9."""
    metric: str | None = None
    """What tuning optimises: roc_auc for two classes, log_loss for more, rmse for quantities, mase for forecasts."""
    positive: str | None = None
    """The label that counts as positive, when there are two."""


@dataclass(kw_only=True)
class _Split(SplitOptions):
    folds: int | Literal["loo"] | None = None
    """Outer folds, 5 by default; `loo` leaves one row or group out at a time."""
    ratios: str | None = None
    """One split in place of folds: train/validation/test shares such as 60/20/20."""
    test: str | None = None
    """Rows sealed until the model is fixed: a fraction, or a second file."""
    repeats: int | None = None  # type: ignore[assignment]
    """Repeat the cross-validation with new folds."""
    seed: int | None = None  # type: ignore[assignment]
    """The seed of every random choice; 0 by default."""


@dataclass(kw_only=True)
class _SearchArguments(SearchOptions):
    models: str | None = None
    """Families to try, from linear,knn,svm,kernel,forest,boost,mlp. By default, a short portfolio of them."""
    grid: list[str] = field(default_factory=list)
    """Values to try for a parameter, as in svm.C=1,10,100. Repeatable."""
    blend: bool | None = None  # type: ignore[assignment]
    """Blend the candidates, in place of taking the best one, which is the default."""
    one_se: bool | None = None  # type: ignore[assignment]
    """Choose the simplest candidate within one standard error of the best."""


@dataclass(kw_only=True)
class _Resources(ResourceOptions):
    scheduler: str | None = None
    """The address of a Dask scheduler to run the fits on."""


def _under(heading: str) -> Parameter:
    return Parameter(name="*", group=Group.create_ordered(heading))


@dataclass(kw_only=True)
class TrainArguments:
    goal: Annotated[_Goal | None, _under("What to learn")] = None
    columns: Annotated[ColumnOptions | None, _under("Which columns")] = None
    reading: Annotated[ReadOptions | None, _under("How to read")] = None
    split: Annotated[_Split | None, _under("How to split")] = None
    prepare: Annotated[PrepareOptions | None, _under("How to prepare")] = None
    search: Annotated[_SearchArguments | None, _under("What to try")] = None
    resources: Annotated[_Resources | None, _under("Resources")] = None


def given(options: Any) -> dict[str, Any]:
    """The options that are not at their defaults."""
    if options is None:
        return {}
    if isinstance(options, TrainArguments):
        return {name: value for part in vars(options).values() for name, value in given(part).items()}
    defaults = type(options)()
    return {name: value for name, value in vars(options).items() if value != getattr(defaults, name)}
