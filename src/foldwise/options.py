"""Options, declared once: each field is a command option, a Python keyword and a key of a `--config` file."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol, runtime_checkable


@runtime_checkable
class Splitter(Protocol):
    """A scikit-learn cross-validator."""

    def split(self, X: Any, y: Any, groups: Any, /) -> Any: ...

    def get_n_splits(self) -> int: ...


@dataclass(kw_only=True)
class ReadOptions:
    sheet: str | None = None
    """The sheet of an Excel file."""
    table: str | None = None
    """The table of a database."""
    query: str | None = None
    """A SELECT statement to run on a database."""
    where: str | None = None
    """Keep only the rows that meet this SQL condition."""
    missing: list[str] = field(default_factory=list)
    """A further text that stands for a missing cell; as COL=VALUE, in that column only. Repeatable."""
    kind: list[str] = field(default_factory=list)
    """Say what a column is, as COL=number, COL=category, COL=date or COL=text. Repeatable."""
    separator: str | None = None
    """The character between the cells of a text file, or `tab` or `space`. Found from the data by default."""
    fill_down: bool = True
    """Copy a label that is written once for a block of rows to the rest of the block."""
    encoding: str | None = None
    """The text encoding, such as cp1251, if it is not UTF-8, UTF-16 or Windows-1252."""
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    """How to read dates such as 01/02/2024."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, where 1,234 or 1.234 could be read either way."""
    header: bool | None = None
    """Whether the table has a row of column names. Found from the data by default."""
    not_missing: list[str] = field(default_factory=list)
    """A value, such as 999, that is real although it looks like a code for missing; or COL=VALUE. Repeatable."""


@dataclass(kw_only=True)
class ColumnOptions:
    feature: list[str] = field(default_factory=list)
    """Use only this column as an input. Repeatable."""
    drop: list[str] = field(default_factory=list)
    """Leave this column out. Repeatable."""
    keep: list[str] = field(default_factory=list)
    """Use this column although it looks like an identifier or a leak. Repeatable."""


@dataclass(kw_only=True)
class SplitOptions:
    group: str | None = None
    """The column of subjects whose rows must stay together, or `none`. Found from the data by default."""
    time: str | None = None
    """The column that orders the rows in time, `row` for file order, or `none`. Found from the data by default."""
    gap: int | str | None = None
    """Time left out between training and scored rows: a number of steps, or a span such as 7d."""
    folds: int | Literal["loo"] | Splitter | None = None
    """Outer folds, 5 by default; `loo` leaves one row or group out at a time; or a scikit-learn splitter."""
    inner_folds: int | None = None
    """Inner folds. By default they are the other outer folds."""
    repeats: int = 1
    """Repeat the cross-validation with new folds."""
    ratios: str | tuple[float, ...] | None = None
    """One split in place of folds: train/validation/test shares such as 60/20/20."""
    test: Any = None
    """Rows sealed until the model is fixed: a fraction, or a second table."""
    test_from: str | None = None
    """Seal the rows from this date on."""
    seed: int = 0
    """The seed of every random choice."""


@dataclass(kw_only=True)
class PrepareOptions:
    scale: Literal["standard", "minmax", "unit", "max", "robust", "none"] | None = None
    """How numbers are scaled: minmax is [-1, 1], unit is [0, 1]. By default skew is tamed, then standard."""
    select: int | None = None
    """Keep this many features, chosen inside each training set."""
    pca: int | None = None
    """Reduce the features to this many principal components."""
    cluster_features: int | None = None
    """Add the distances to this many k-means centres."""


@dataclass(kw_only=True)
class GoalOptions:
    task: Literal["classification", "regression"] | None = None
    """Inferred from the target by default."""
    metric: Any = None
    """What tuning optimises: roc_auc for two classes, log_loss for more, rmse for quantities, mase for forecasts."""
    positive: Any = None
    """The label that counts as positive, when there are two."""
    threshold: float | str | None = None
    """The cut-off on the positive label's probability, or a goal for it: recall=0.8, precision=0.9, specificity=0.9."""
    miss_cost: float | None = None
    """Set the cut-off as if a missed positive cost this many false alarms."""
    weight: str | None = None
    """A column of row weights, for fitting and scoring."""
    horizon: int | str | None = None
    """Forecast the target this many steps ahead, or for each step of a range such as 1-12."""
    known: list[str] = field(default_factory=list)
    """A column whose future values are known, given to `predict` in rows with a blank target. Repeatable."""
    sum_by: Literal["hour", "day", "week", "month", "quarter", "year"] | None = None
    """Sum transactions into periods to forecast, with zeros for empty ones. --group names the series."""
    by: str | None = None
    """Train a separate model for each value of this column."""


@dataclass(kw_only=True)
class SearchOptions:
    models: Any = None
    """Families to try, from linear,knn,svm,kernel,forest,boost,mlp. By default, a short portfolio of them."""
    grid: Any = None
    """Values to try for a parameter, as in svm.C=1,10,100. Repeatable."""
    search: Literal["grid", "random", "race"] | None = None
    """Try every candidate, a random sample, or drop hopeless ones early (the default with --models)."""
    effort: Literal["quick", "normal", "thorough"] | None = None
    """How much to try: normal by default, or what fits the time limit."""
    blend: bool = True
    """Blend the candidates, in place of taking the best one."""
    one_se: bool = False
    """Choose the simplest candidate within one standard error of the best."""


@dataclass(kw_only=True)
class ResourceOptions:
    time_limit: float | str | None = None
    """Finish within this time, such as 90s, 10m or 2h."""
    jobs: int | None = None
    """Cores to use. All by default."""
    memory: int | str | None = None
    """Memory to stay within, such as 8GB."""
    scheduler: Any = None
    """The address of a Dask scheduler to run the fits on."""


@dataclass(kw_only=True)
class TrainOptions(
    ResourceOptions, SearchOptions, PrepareOptions, SplitOptions, ColumnOptions, ReadOptions, GoalOptions
):
    pass


@dataclass(kw_only=True)
class OutputOptions:
    out: str | Path | None = None
    """Where to write the output."""
    overwrite: bool = False
    """Replace what is at `out`."""
