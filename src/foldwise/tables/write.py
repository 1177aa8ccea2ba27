"""Writing tables."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import polars as pl

from foldwise.tables.cells import FileFormat


def write_table(frame: pl.DataFrame, path: Path, like: FileFormat | None = None) -> None:
    frame.write_csv(path)


def write_batches(frames: Iterable[pl.DataFrame], path: Any = None) -> None:
    pl.concat(frames).write_csv(path or sys.stdout)
