"""Keeping text in a CSV file from being run as a formula: a leading apostrophe, which reading removes again."""

import re

import polars as pl

_GUARDED = r"^'('*\s*[-=+@\t\r])"
_RISKY = r"^'*\s*[-=+@\t\r]"
_HARMLESS = r"^\s*$|^\s*[-+]$|^\s*[-+][$€£¥]?[0-9.,' ]+([eE][-+]?[0-9]+)? ?[%$€£¥]?\s*$"


def guard(frame: pl.DataFrame) -> pl.DataFrame:
    frame = frame.with_columns(_guarded([cells for cells in frame.get_columns() if cells.dtype == pl.String]))
    frame.columns = [
        f"'{name}" if re.match(_RISKY, name) and not re.match(_HARMLESS, name) else name for name in frame.columns
    ]
    return frame


def _guarded(columns: list[pl.Series]) -> list[pl.Series]:
    """Those of the columns that need it, guarded. They are searched as one, since each search has a fixed cost."""
    if not columns:
        return []
    cells, rows = pl.concat(columns, rechunk=True).alias("cells"), len(columns[0])
    places = (~cells.cast(pl.Float64, strict=False).is_finite()).fill_null(True).arg_true()  # numbers are harmless
    places = places.filter(cells.gather(places).str.contains(_RISKY))
    places = places.filter(~cells.gather(places).str.contains(_HARMLESS))
    if places.is_empty():
        return []
    cells = cells.scatter(places, "'" + cells.gather(places))
    return [cells.slice(at * rows, rows).alias(columns[at].name) for at in (places // rows).unique()]


def unguard(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(pl.col(pl.String).str.replace(_GUARDED, "${1}"))


def unguard_name(name: str) -> str:
    return re.sub(_GUARDED, r"\1", name)
