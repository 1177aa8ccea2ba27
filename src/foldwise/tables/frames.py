"""Frames in memory."""

from typing import Any

import polars as pl


def like(frame: pl.DataFrame, source: Any) -> Any:
    return frame.to_pandas() if type(source).__module__.startswith("pandas") else frame
