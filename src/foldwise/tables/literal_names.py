"""Columns named like `^GSPC US$`, which polars takes for a pattern.

Nearly every method of a polars Series looks its own column up by name, and so fails on such a name. Once a table has
one, that look-up is made literal. It changes nothing for any other name, nor for patterns that a program passes to
`pl.col`. Code that selects a user's column from a frame uses `frame[name]` or `column(name)`.
"""

import sys
from collections.abc import Iterable
from typing import Any

import polars as pl
import polars.functions


def column(name: str) -> pl.Expr:
    """The expression for the column with exactly this name."""
    return pl.selectors.by_name(name).as_expr() if _is_pattern(name) else pl.col(name)


def allow_names(names: Iterable[str]) -> None:
    if any(map(_is_pattern, names)):
        for name, module in list(sys.modules.items()):
            if name.startswith("polars.series.") and getattr(module, "F", None) is polars.functions:
                module.F = _LiteralFunctions()  # type: ignore[attr-defined]


def _is_pattern(name: str) -> bool:
    return name == "*" or (name.startswith("^") and name.endswith("$"))


class _LiteralFunctions:
    col = staticmethod(column)

    @staticmethod
    def arg_where(condition: pl.Series, *, eager: bool) -> pl.Series:
        return condition.to_frame().select(pl.first().arg_true()).to_series()

    def __getattr__(self, name: str) -> Any:
        return getattr(polars.functions, name)
