"""A column named like a pattern behaves as any other."""

import polars as pl
import pytest

from foldwise.options import ReadOptions
from foldwise.tables.literal_names import column
from foldwise.tables.read import read_table

METHODS = ["abs", "arg_sort", "diff", "drop_nulls", "is_null", "mode", "rank", "rle_id", "sort", "unique"]


@pytest.mark.parametrize("name", ["^GSPC US$", "^(unclosed$", "*"])
def test_series_methods_work_and_patterns_still_match(name):
    values = read_table({name: [3.5, None, 1.5, 1.5], "plain": [3.5, None, 1.5, 1.5]}, ReadOptions()).values
    for method in METHODS:
        marked, plain = (pl.Series(getattr(values[each], method)()) for each in (name, "plain"))
        assert marked.sort().to_list() == plain.sort().to_list()
    assert (values[name] > 2).arg_true().to_list() == [0]
    assert values.select(column(name)).columns == [name]
    assert values.select(pl.col("^pl.*$")).columns == ["plain"]
