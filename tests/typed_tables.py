"""Typed tables made directly from arrays, for tests that do not need the reader."""

import numpy as np
import polars as pl

from foldwise.recipe.features import Features
from foldwise.tables.table import Column, Table


def typed_table(text=(), **columns):
    frame = pl.DataFrame(columns).with_columns(pl.selectors.numeric().cast(pl.Float64).fill_nan(None))

    def kind(name, dtype):
        if dtype == pl.String:
            return "text" if name in text else "category"
        return "number" if dtype == pl.Float64 else "date"

    kinds = {name: Column(kind(name, dtype)) for name, dtype in frame.schema.items()}
    return Table(frame, kinds, np.arange(1, len(frame) + 1), len(frame), "test")


def features_of(text=(), **columns):
    return Features.from_table(typed_table(text, **columns), list(columns))
