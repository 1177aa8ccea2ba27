"""Local times for moments that come with an offset from UTC.

A column's zone is a name such as America/New_York, a fixed offset in minutes, or None where rows come from many zones.
"""

import zoneinfo
from datetime import UTC, timedelta
from typing import NamedTuple

import polars as pl

from foldwise.tables.table import Format

_SUMMER_TIME = 60  # minutes
_AREAS = ("America", "Europe", "Australia", "Asia", "Africa", "Pacific", "Atlantic")


class Moments(NamedTuple):
    values: pl.Series  # in UTC where a cell has an offset, and otherwise as written
    offsets: pl.Series | None = None  # minutes ahead of UTC; null where a cell has none


def moments_of(cells: pl.Series) -> Moments:
    """The moments of a column of dates or datetimes."""
    if not (isinstance(cells.dtype, pl.Datetime) and cells.dtype.time_zone):
        return Moments(cells.cast(pl.Datetime("us")))
    utc = cells.dt.convert_time_zone("UTC").dt.replace_time_zone(None).cast(pl.Datetime("us"))
    return Moments(utc, _offsets_in(cells.dtype.time_zone, utc))


def zone_format(moments: Moments, named: str | None, *, steady: bool) -> Format:
    """The zone that the offsets show. `steady` asks for times that never repeat or skip an hour, as a forecast does."""
    assert moments.offsets is not None
    rows = pl.DataFrame({"utc": moments.values, "offset": moments.offsets}).drop_nulls().sort("utc")
    if rows.is_empty():
        return {}
    offsets = rows["offset"]
    if steady and (rows["utc"] + _span(offsets)).dt.time().n_unique() > 1:
        return {"zone": offsets[-1], "steady": True, "named": named or _zone_that_fits(rows)}
    if named and named.startswith(_AREAS):
        return {"zone": named}
    local = offsets.filter(offsets != 0) if (offsets != 0).mean() >= 0.2 else offsets  # type: ignore[operator]
    usual = local.mode().sort()[0]
    if ((local - usual).abs() <= _SUMMER_TIME).mean() < 0.8:
        return {"zone": None}
    near = rows.filter((offsets - usual).abs() <= _SUMMER_TIME)
    return {"zone": _zone_that_fits(near) or _zone_that_fits(near.filter(pl.col("offset") != 0)) or usual}


def _zone_that_fits(rows: pl.DataFrame) -> str | None:
    """The first named zone whose summer time gives these offsets, judged where they change."""
    offsets = rows["offset"]
    if offsets.n_unique() != 2:
        return None
    turns = rows.filter(offsets.ne_missing(offsets.shift(1)) | offsets.ne_missing(offsets.shift(-1))).tail(40)
    checks = [(utc.replace(tzinfo=UTC), timedelta(minutes=offset)) for utc, offset in turns.rows()]
    names = sorted(zoneinfo.available_timezones())
    for name in (name for area in _AREAS for name in names if name.startswith(area)):
        if all(utc.astimezone(zoneinfo.ZoneInfo(name)).utcoffset() == offset for utc, offset in checks):
            return name
    return None


def local_times(moments: Moments, format: Format) -> tuple[pl.Series, int]:
    """The times on the clock of the column's zone, and how many cells were written in another zone."""
    utc, offsets, zone = *moments, format.get("zone")
    assert offsets is not None
    if zone is None:
        return utc + _span(offsets.fill_null(0)), 0
    usual = _offsets_in(zone, utc) if isinstance(zone, str) else offsets * 0 + zone
    if zone != 0 and not format.get("steady"):  # an hour's difference is the same place in another season
        usual = offsets.zip_with(((offsets - usual).abs() <= _SUMMER_TIME) & (offsets != 0), usual)
    usual = usual + offsets * 0  # a time with no offset is local already
    return utc + _span(usual.fill_null(0)), int((usual != offsets).sum())


def _offsets_in(zone: str, utc: pl.Series) -> pl.Series:
    local = utc.dt.replace_time_zone("UTC").dt.convert_time_zone(zone).dt.replace_time_zone(None)
    return (local - utc).dt.total_minutes()


def _span(minutes: pl.Series) -> pl.Series:
    return (minutes * 60_000_000).cast(pl.Duration("us"))
