"""Keeping text in a CSV file from being run as a formula: a leading apostrophe, which reading removes again."""

import re

import polars as pl

_GUARDED = r"^'('*\s*[-=+@\t\r])"
_RISKY = r"^'*\s*[-=+@\t\r]"
_HARMLESS = r"^\s*$|^\s*[-+]$|^\s*[-+][$€£¥]?[0-9.,' ]+([eE][-+]?[0-9]+)? ?[%$€£¥]?\s*$"


def guard(frame: pl.DataFrame) -> pl.DataFrame:
    text = pl.col(pl.String)
    risky = text.str.contains(_RISKY) & ~text.str.contains(_HARMLESS)
    frame = frame.with_columns(pl.when(risky).then(text.str.replace("^", "'")).otherwise(text))
    frame.columns = [
        f"'{name}" if re.match(_RISKY, name) and not re.match(_HARMLESS, name) else name for name in frame.columns
    ]
    return frame


def unguard(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(pl.col(pl.String).str.replace(_GUARDED, "${1}"))


def unguard_name(name: str) -> str:
    return re.sub(_GUARDED, r"\1", name)
