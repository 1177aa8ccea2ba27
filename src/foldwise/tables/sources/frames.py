"""Tables in memory: polars, pandas, numpy, and plain Python rows or columns."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from foldwise.errors import InputError
from foldwise.tables.cells import FileFormat, Part, check_size, column_names
from foldwise.tables.texts import FEW

_DTYPES: list[tuple[set[type], Any]] = [
    ({str}, pl.String),
    ({bytes}, pl.Binary),
    ({bool}, pl.Boolean),
    ({int}, pl.Int64),
    ({int, float, Decimal}, pl.Float64),
    ({date}, pl.Date),
    ({datetime}, pl.Datetime("us")),
    ({time}, pl.Time),
    ({timedelta}, pl.Duration("us")),
]


def column_of(name: str, values: Sequence[Any]) -> pl.Series:
    """A column of Python objects: typed if they have one type, and otherwise their text."""
    kinds = set(map(type, values)) - {type(None)}
    if not kinds <= {str} and not kinds <= {int, float}:
        values = [_simple(value) for value in values]
        kinds = set(map(type, values)) - {type(None)}
    dtype = next((dtype for allowed, dtype in _DTYPES if kinds <= allowed), None)
    if dtype == pl.Float64:
        return pl.Series(name, [value if value is None else float(value) for value in values], dtype)
    if dtype == pl.Datetime and (zones := {_zone_name(value) for value in values if value}) != {""}:
        # polars holds only named zones. Other offsets are kept in the text.
        dtype = pl.Datetime("us", zones.pop()) if len(zones) == 1 and all(zones) else None
        values = [value and value.astimezone(UTC) for value in values] if dtype else values
    if dtype is None or (dtype == pl.Int64 and any(value and abs(value) >= 2**63 for value in values)):
        return pl.Series(name, [_text(value) for value in values], pl.String)
    return pl.Series(name, values, dtype)


def _simple(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = (value.astype("datetime64[us]") if isinstance(value, np.datetime64) else value).item()
    if type(value).__name__ in ("NAType", "NaTType") or (isinstance(value, float) and value != value):
        return None
    if isinstance(value, datetime):
        return datetime.combine(value.date(), value.timetz())
    if isinstance(value, timedelta):
        return timedelta(value.days, value.seconds, value.microseconds)
    if isinstance(value, memoryview):
        return bytes(value)
    if isinstance(value, Decimal) and value.is_finite() and value.as_tuple().exponent == 0:
        return int(value)
    return value


def _zone_name(moment: datetime) -> str | None:
    """The name of the moment's zone: empty if it has no zone, and None if that has no name."""
    if moment.tzinfo is None:
        return ""
    name = getattr(moment.tzinfo, "key", None) or getattr(moment.tzinfo, "zone", None)
    return name if name and "/" in name else "UTC" if moment.tzinfo.utcoffset(None) == timedelta(0) else None


def _text(value: Any) -> str | None:
    if isinstance(value, list | dict):
        return json.dumps(value, default=str)
    return None if value is None else value.hex() if isinstance(value, bytes) else str(value)


def _is_pandas(source: Any) -> bool:
    return "pandas" in sys.modules and isinstance(
        source, sys.modules["pandas"].DataFrame | sys.modules["pandas"].Series
    )


def read_frame(source: Any) -> Part:
    format = FileFormat("frame")
    if isinstance(source, pl.LazyFrame):
        source = source.collect()
    if isinstance(source, pl.DataFrame):
        frame = source.clone()
        frame.columns = column_names(source.columns)
        return Part(frame, format)
    if _is_pandas(source):
        return _from_pandas(source if source.ndim == 2 else source.to_frame().T)
    if isinstance(source, Mapping):
        if not any(isinstance(value, list | tuple) or getattr(value, "ndim", 0) for value in source.values()):
            source = {name: [value] for name, value in source.items()}  # one row
        return Part(_from_columns(list(source), list(source.values())), format)
    if isinstance(source, list | tuple) and source and all(isinstance(row, Mapping) for row in source):
        keys = list(dict.fromkeys(key for row in source for key in row))
        return Part(_from_columns(keys, [[row.get(key) for row in source] for key in keys]), format)
    if hasattr(source, "__arrow_c_stream__"):
        return read_frame(pl.DataFrame(source))
    return _from_array(source)


def _from_array(source: Any) -> Part:
    if hasattr(source, "toarray"):
        check_size(*source.shape)
        source = source.toarray()
    array = source if isinstance(source, np.ndarray) else np.array(source, dtype=object)
    if array.dtype.names:
        return Part(_from_columns(array.dtype.names, [array[name] for name in array.dtype.names]), FileFormat("frame"))
    if array.ndim != 2:
        raise InputError(
            f"Cannot read a table from this {type(source).__name__}. Pass a path, a pandas or polars frame, or an "
            "array with a row for each case."
        )
    check_size(*array.shape)
    return Part(_from_columns([""] * array.shape[1], list(np.asarray(array).T)), FileFormat("frame", header=False))


def _from_columns(names: Sequence[Any], columns: Sequence[Any]) -> pl.DataFrame:
    written = [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in names]
    series = [_series(name, values) for name, values in zip(column_names(written), columns, strict=True)]
    if uneven := [column for column in series if len(column) != len(series[0])]:
        raise InputError(
            f"Column {uneven[0].name!r} has {len(uneven[0]):,} values and {series[0].name!r} has {len(series[0]):,}. "
            "Give every column a value for each row."
        )
    return pl.DataFrame(series)


def _series(name: str, values: Any) -> pl.Series:
    if isinstance(values, pl.Series):
        return values.alias(name)
    if isinstance(getattr(values, "dtype", None), np.dtype):
        array = np.asarray(values)
        if array.ndim == 1 and array.dtype.kind in "biufmM":
            wide = {"f": "float64", "m": "timedelta64[us]", "M": "datetime64[us]"}.get(array.dtype.kind)
            return pl.Series(name, array.astype(wide or array.dtype.newbyteorder("="), copy=False), nan_to_null=True)
        return column_of(name, array.astype(str).tolist() if array.dtype.kind == "S" else array.tolist())
    if _is_arrow_text(values) and len(values) > FEW:
        return pl.Series(name, values.array.__arrow_array__(), pl.String)
    if hasattr(values, "to_numpy"):  # one of pandas' own types
        return column_of(name, values.to_numpy(dtype=object, na_value=None).tolist())
    return column_of(name, list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values])


def _is_arrow_text(values: Any) -> bool:
    dtype = getattr(values, "dtype", None)
    return getattr(dtype, "storage", None) == "pyarrow" and getattr(dtype, "type", None) is str


def _index_names(source: Any) -> list[str | None]:
    """For each level of a pandas index, its name as a column, or None if it only labels the rows."""
    names = list(source.index.names)
    if names == [None] and (source.index.dtype.kind == "M" or source.index.dtype.name.startswith("period")):
        names = ["index"]
    return [None if name is None or name in source.columns else str(name) for name in names]


def _from_pandas(source: Any) -> Part:
    check_size(*source.shape)
    levels = [(name, source.index.get_level_values(at)) for at, name in enumerate(_index_names(source)) if name]
    names, columns = zip(*levels, *source.items(), strict=True) if levels or source.shape[1] else ((), ())
    frame = _from_columns(names, columns)
    nominal = (name for name, column in zip(frame.columns, columns, strict=True) if column.dtype == "category")
    return Part(frame, FileFormat("frame", stated={name: {"kind": "category"} for name in nominal}))


def like(frame: pl.DataFrame, source: Any) -> Any:
    """The frame as the kind that the user gave. A pandas frame with as many rows gets its index and types back."""
    if not _is_pandas(source):
        return frame
    pandas = sys.modules["pandas"]
    if source.ndim != 2 or len(source) != frame.height:
        return pandas.DataFrame({column.name: column.to_numpy() for column in frame})
    given = _from_pandas(source).frame.get_columns()
    in_index = set(_index_names(source))
    originals = dict(zip((column.name for column in given[::-1]), list(source.items())[::-1], strict=False))
    unchanged = {column.name for column in given if column.name in frame.columns and column.equals(frame[column.name])}
    columns = {}
    for column in frame:
        if column.name in unchanged and column.name in originals:
            label, values = originals[column.name]
            columns[label] = values.array
        elif column.name not in in_index:
            columns[column.name] = column.to_numpy()
    return pandas.DataFrame(columns, index=source.index)
