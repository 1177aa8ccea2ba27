"""Reading Parquet files and folders of them, so that a pandas frame's file gives what the frame itself does."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from foldwise.errors import InputError
from foldwise.tables.cells import FileFormat, Part
from foldwise.tables.sources.files import File, open_file
from foldwise.tables.sources.records import flat

_BATCH_CELLS = 4_000_000
_UNNAMED_INDEX = "__index_level_"
_ANY_ZONE = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR"
# For each frequency of a pandas period, the step and start of its count, and how pandas writes it.
_PERIODS = {"Y": ("y", 0, "%Y"), "A": ("y", 0, "%Y"), "Q": ("q", 0, "%YQ%q"), "M": ("mo", 0, "%Y-%m")}
_PERIODS |= {"W": ("w", -10, "%F"), "D": ("d", 0, "%F"), "h": ("h", 0, "%F %R"), "H": ("h", 0, "%F %R")}
_PERIODS |= {"min": ("m", 0, "%F %R"), "T": ("m", 0, "%F %R"), "s": ("s", 0, "%F %T"), "S": ("s", 0, "%F %T")}
_WEEK_ENDS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")


def parts_in(folder: Path) -> list[Path]:
    """The Parquet files in a folder and in its partitions, such as year=2024, without the writers' own records."""
    found = []
    for path in sorted(folder.iterdir(), key=lambda path: (len(path.name), path.name)):  # part-2 before part-10
        if path.name.startswith(("_", ".")):
            continue
        if path.is_dir():
            found += parts_in(path) if "=" in path.name or path.name.isdigit() else []
        elif path.is_file() and path.suffix.lower() in (".parquet", ".parq", ".pq", ""):
            with path.open("rb") as stream:
                found += [path] if path.suffix or stream.read(4) == b"PAR1" else []
    return found


def read_folder(folder: Path, paths: list[Path]) -> Iterator[Part]:
    """The rows of every part. A partition such as year=2024 gives its rows a column."""
    for path in paths:
        pairs = (unquote(name).partition("=") for name in path.relative_to(folder).parts[:-1])
        keys = {key: None if value == "__HIVE_DEFAULT_PARTITION__" else value for key, sign, value in pairs if sign}
        with open_file(str(path)) as file:
            for part in read_parquet(file):
                added = (pl.lit(value, pl.String).alias(key) for key, value in keys.items() if key not in part.frame)
                yield part._replace(frame=part.frame.with_columns(added))


def read_parquet(file: File) -> Iterator[Part]:
    try:
        with _any_zone():
            source: Any = file.path or file.whole()
            pandas = json.loads(pl.read_parquet_metadata(source).get("pandas", "{}"))
            scan, empty = _scan(source, file.name)
            rows, done = scan.select(pl.len()).collect().item(), 0
            nominal = (each["field_name"] for each in pandas.get("columns", ()) if each["pandas_type"] == "categorical")
            format = FileFormat("parquet", ".parquet")
            format = replace(format, stated={name: {"kind": "category"} for name in nominal})
            yield Part(_as_pandas_had_it(empty, pandas, 0), format, rows=rows)
            for frame in scan.collect_batches(chunk_size=max(_BATCH_CELLS // max(empty.width, 1), 1000)):
                yield Part(_as_pandas_had_it(frame, pandas, done), format)
                done += frame.height
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, json.JSONDecodeError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"Cannot read {file.name} as Parquet ({reason}). Save or copy it again.") from None


@contextmanager
def _any_zone() -> Iterator[None]:
    """Let polars load a column whose zone is an offset, such as +05:30, which it has no name for."""
    was_set = _ANY_ZONE in os.environ
    os.environ.setdefault(_ANY_ZONE, "1")
    try:
        yield
    finally:
        if not was_set:
            os.environ.pop(_ANY_ZONE, None)


def _scan(source: Any, name: str) -> tuple[pl.LazyFrame, pl.DataFrame]:
    """The file's rows to come, and none of them."""
    try:
        scan = pl.scan_parquet(source, glob=False, hive_partitioning=False)
        empty = scan.clear().collect()
        if all(getattr(dtype, "precision", 0) <= 38 for dtype in empty.dtypes):
            return scan, empty
    except pl.exceptions.InvalidOperationError as error:
        if "precision" not in str(error):
            raise
    try:  # decimals that are too long for polars
        import pyarrow.parquet
    except ImportError:
        raise InputError(f"{name} has decimals of over 38 digits. To read them, run: pip install pyarrow") from None
    table = pyarrow.parquet.read_table(pyarrow.BufferReader(source) if isinstance(source, bytes) else source)
    fields = (
        field.with_type(pyarrow.string()) if pyarrow.types.is_decimal256(field.type) else field
        for field in table.schema
    )
    frame = pl.DataFrame(table.cast(pyarrow.schema(fields)))
    return frame.lazy(), frame.clear()


def _as_pandas_had_it(frame: pl.DataFrame, pandas: dict[str, Any], done: int) -> pl.DataFrame:
    """Plain columns, led by the index where it has a name or holds times. `done` rows came before these."""
    columns = {column.name: column for column in frame.get_columns()}
    levels, index = pandas.get("index_columns", [f"{_UNNAMED_INDEX}0__"]), []
    for level in levels:
        if isinstance(level, dict):  # a range, which is not stored
            numbers = level["start"] + level["step"] * pl.int_range(done, done + frame.height, eager=True)
            index += [numbers.alias(str(level["name"]))] if level["name"] not in (None, *columns) else []
        elif level in columns and not level.startswith(_UNNAMED_INDEX):
            index.append(columns.pop(level))
        elif level in columns:
            labels = columns.pop(level)
            is_time = labels.dtype in (pl.Datetime, pl.Date) or _extension(labels) == "pandas.period"
            index += [labels.alias("index")] if is_time and len(levels) == 1 and "index" not in columns else []
    return flat(pl.DataFrame([_plain(column) for column in (*index, *columns.values())]))


def _extension(column: pl.Series) -> str | None:
    return column.dtype.ext_name() if isinstance(column.dtype, pl.BaseExtension) else None


def _plain(column: pl.Series) -> pl.Series:
    """The column in a type that polars can work on: text for periods, intervals and times in a zone like +05:30."""
    dtype = column.dtype
    if isinstance(dtype, pl.Datetime) and (zone := dtype.time_zone) and zone[0] in "+-":
        minutes = int(zone[0] + "1") * (60 * int(zone[1:3]) + int(zone[-2:]))
        local = column.to_physical().cast(pl.Datetime(dtype.time_unit)).dt.offset_by(f"{minutes}m")
        return local.dt.to_string(f"%F %T%.f{zone}")
    if not isinstance(dtype, pl.BaseExtension):
        return column
    stored, kind = column.ext.storage(), dtype.ext_name()
    details = json.loads(dtype.ext_metadata() or "{}") if kind.startswith("pandas.") else {}
    if kind == "pandas.interval":
        left, right = (end.cast(pl.String) for end in stored.struct.unnest())
        opening = "[" if details["closed"] in ("left", "both") else "("
        closing = "]" if details["closed"] in ("right", "both") else ")"
        return (opening + left + ", " + right + closing).alias(column.name)
    unit, _, anchor = details.get("freq", "").lstrip("0123456789").partition("-")
    if kind != "pandas.period" or unit not in _PERIODS:
        return stored
    step, first_day, layout = _PERIODS[unit]
    start = pl.datetime(1970, 1, 1) + pl.duration(days=first_day + (_WEEK_ENDS.index(anchor) if unit == "W" else 0))
    written = start.dt.offset_by(pl.first().cast(pl.String) + step).dt.to_string(layout)
    return stored.to_frame().select(written.alias(column.name)).to_series()
