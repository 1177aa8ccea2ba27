"""`foldwise.split`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from foldwise.api.signatures import Call, function_of
from foldwise.arrays import Rows
from foldwise.keywords import part_of
from foldwise.options import OutputOptions, TrainOptions
from foldwise.splits.options import PartitionOptions
from foldwise.tables.cells import Cells, column_names
from foldwise.threads import single_threaded_libraries
from foldwise.training.partition import Partition, partition


@dataclass
class SplitCall(Call, PartitionOptions, OutputOptions):
    data: Any
    target: str | None = None
    """The column to predict, which is balanced across the parts."""


@function_of(SplitCall)
def split(call: SplitCall) -> Any:
    """The parts that `train` would split a table into, with subjects together and time in order. No cell is changed.

    `ratios=(60, 20, 20)`, the default, gives `train, validation, test`; two ratios, or `test=0.2` or `test_from=`
    alone, give `train, test`. `folds=5` gives a list of `(train, validation)` pairs. Rows sealed on top of ratios or
    folds come last, as in `folds, test = split(table, folds=5, test=0.2)`.

    A frame gives frames of its own kind, and a path gives polars frames. With `out`, files are written too.
    """
    made = partition_for(call)
    data = _without(call.data, call.drop)
    frames = {name: _rows_of(data, made.cells, rows) for name, rows in made.parts.items()}
    in_folds = [frames.pop(name) for name in made.parts if "/" in name]
    pairs = list(zip(in_folds[::2], in_folds[1::2], strict=True))
    if pairs:
        return (pairs, *frames.values()) if frames else pairs
    return tuple(frames.values())


def partition_for(call: SplitCall) -> Partition:
    target = None if call.target is None else str(call.target)
    with single_threaded_libraries():
        return partition(call.data, target, part_of(call, TrainOptions), call.out, call.overwrite)


def _without(data: Any, dropped: list[str]) -> Any:
    if not dropped or (not isinstance(data, pl.DataFrame | np.ndarray) and not hasattr(data, "iloc")):
        return data
    names = column_names([str(name) for name in data.columns] if hasattr(data, "columns") else [""] * data.shape[1])
    kept = [at for at, name in enumerate(names) if name not in dropped]
    return getattr(data, "iloc", data)[:, kept]


def _rows_of(data: Any, cells: Cells, rows: Rows) -> Any:
    """Taken from the user's own frame where there is one, so that its index and types are kept."""
    positions = cells.row_numbers[rows] - 1
    if hasattr(data, "iloc"):
        return data.iloc[positions]
    return data[positions] if isinstance(data, pl.DataFrame | np.ndarray) else cells.frame[rows]
