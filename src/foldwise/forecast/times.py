"""The times forecast for, written as the table wrote its own."""

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.tables.table import Column
from foldwise.tables.typing.clock import DAY


def written_times(name: str, times: Array, column: Column, daily: bool) -> pl.Series:
    """Dates or datetimes for these seconds on the column's own clock, in its zone if it has one."""
    moments = pl.Series(name, np.rint(times * 1e6).astype(np.int64)).cast(pl.Datetime("us"))
    zone = column.format.get("zone")
    if zone is None:
        return moments.dt.date() if daily and not (times % DAY).any() else moments
    if isinstance(zone, str):
        local = moments.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
        skipped = moments.dt.offset_by("1h").dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
        return local.fill_null(skipped)
    hours, minutes = divmod(abs(zone), 60)
    if not (named := column.format.get("named")):
        if minutes:  # polars has no such fixed zone
            return moments.dt.to_string(f"%Y-%m-%dT%H:%M:%S{'-' if zone < 0 else '+'}{hours:02}:{minutes:02}")
        named = f"Etc/GMT{-zone // 60:+}" if zone else "UTC"
    return moments.dt.offset_by(f"{-zone}m").dt.replace_time_zone("UTC").dt.convert_time_zone(named)
