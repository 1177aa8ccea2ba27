"""Working out each column's kind and format, and cleaning it."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import polars as pl

from foldwise.limits import MAX_CLASSES
from foldwise.tables.cells import Cells
from foldwise.tables.changes import cleaned, counted
from foldwise.tables.table import Column, Kind, Table
from foldwise.tables.texts import MARKERS, NO_NUMBER, fold, tally, tally_sample
from foldwise.tables.typing import dates, kinds, times
from foldwise.tables.typing.categories import case_matters, usual_spellings
from foldwise.tables.typing.columns import ColumnReader, Format, as_text, number_text
from foldwise.tables.typing.extremes import count_outliers, find_codes
from foldwise.tables.typing.numbers import EXACT_WHOLE, extremes, plain_numbers, split_number

Typed = tuple[Kind, Format, pl.Series]

_LONG = 100_000  # rows from which polars, which lets other threads run, does most of the work


def infer_table(cells: Cells, target: str | None = None) -> Table:
    reader = ColumnReader(cells)
    columns, names = cells.frame.get_columns(), cells.frame.columns
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        each = pool.map if cells.frame.height >= _LONG else map
        typed = dict(
            zip(names, each(lambda column: _infer(reader, column, column.name == target), columns), strict=True)
        )
    _clean_numbers(reader, typed, target)
    _join_times(reader, typed, target)
    if target is not None:
        _keep_labels(cells, *typed[target])
    return Table(
        pl.DataFrame([values for _, _, values in typed.values()]),
        {name: Column(kind, format, _unusable(values)) for name, (kind, format, values) in typed.items()},
        cells.row_numbers,
        len(cells.row_numbers),
        cells.name,
        (*cells.findings, *reader.changes.findings()),
    )


def _infer(reader: ColumnReader, cells: pl.Series, is_target: bool) -> Typed:
    options, dtype = reader.options, cells.dtype
    format: Format = {"target": True} if is_target else {}
    for key, texts in (("missing", options.missing), ("real", options.not_missing)):
        if texts:
            format[key] = list(map(str, texts))
    if reader.cells.format.is_nominal(cells.name) or isinstance(dtype, pl.Boolean | pl.Categorical | pl.Enum):
        return _category(reader, as_text(cells), format)
    if isinstance(dtype, pl.Date | pl.Datetime):
        return "date", format, reader.dates(cells, format)
    may_be_codes = dtype.is_integer() and extremes(cells)[1] >= EXACT_WHOLE
    if (dtype.is_numeric() and not may_be_codes) or dtype == pl.Duration:
        return "number", format, reader.numbers(cells, format)
    text = as_text(cells)
    if reader.trusts_points({}) and (values := plain_numbers(text)) is not None:
        return "number", format, reader.numbers(values, format)
    if (values := reader.simple_numbers(text, format)) is not None:
        if not reader.trusts_points(format):
            format |= {"decimal": ",", "marks": ","}
        return "number", format, reader.numbers(values, format)
    return _infer_from_text(reader, text, format)


def _infer_from_text(reader: ColumnReader, text: pl.Series, format: Format) -> Typed:
    is_target = "target" in format
    counts = tally(text) if is_target and text.n_unique() <= MAX_CLASSES else tally_sample(text)
    markers = reader.missing(format) | (NO_NUMBER if is_target and len(counts) <= 20 else MARKERS)
    filled = {cell: count for cell, count in counts.items() if fold(cell) not in markers}
    if numbers := kinds.numbers_among(filled, is_target=is_target):
        decimal = reader.decimal(text.name, numbers, filled, {})
        marks = "".join(mark for mark in ".," if any(mark in written.digits for written in numbers.values()))
        if marks not in ("", ".") or decimal == ",":
            format |= {"decimal": decimal, "marks": marks}
        if symbol := kinds.usual_symbol(numbers, filled):
            format["symbol"] = symbol
            reader.changes.note("symbols", text.name, _containing(text, symbol), repr(symbol))
        if all(len(written.decimals) == 2 for written in numbers.values()) and marks not in ("", decimal):
            reader.changes.note("grouped", text.name, _containing(text, marks[0]))
        return "number", format, reader.numbers(text, format)
    if kinds.are_dates(filled):
        if order := reader.date_order(text, {}):
            format |= {"order": order, "dotted": any(date.mark == "." for date in dates.short_dates(filled))}
        return "date", format, reader.dates(text, format)
    if kinds.are_times(filled):
        format["clock"] = True
        values = reader.numbers(text, format)
        reader.changes.note("clock", text.name, len(values) - values.null_count())
        return "number", format, values
    distinct = len(counts) if len(counts) < 100 else text.n_unique()
    if not is_target and kinds.is_free_text(counts, distinct, len(text) - text.null_count()):
        return "text", format, reader.texts(text, format)
    return _category(reader, text, format)


def _containing(text: pl.Series, part: str) -> int:
    return int(text.str.contains(part, literal=True).sum())


def _category(reader: ColumnReader, text: pl.Series, format: Format) -> Typed:
    counts = tally(text)
    filled = reader.filled(text.name, counts, format)
    if keep_case := case_matters(filled):
        format["keep_case"] = True
    spelling = usual_spellings(filled, keep_case=keep_case)
    format["levels"] = sorted(set(spelling.values()))
    return "category", format, reader.respell(text, counts, spelling)


def _clean_numbers(reader: ColumnReader, typed: dict[str, Typed], target: str | None) -> None:
    """Blank the codes for missing, find dates written as numbers, and report outliers."""
    numbers = {name: (values, *extremes(values)) for name, (kind, _, values) in typed.items() if kind == "number"}
    real = {written.value(".") for text in reader.options.not_missing if (written := split_number(str(text)))}
    own = {name: find_codes(*column) for name, column in numbers.items()}
    # A file has one convention, so a code that is plain in one column is believed in the others.
    shared = {code for codes in own.values() for code in codes if code < 0} - real
    for name, (values, low, high) in numbers.items():
        format = typed[name][1]
        codes = set(find_codes(values, low, high, shared) if low in shared.difference(own[name]) else own[name]) - real
        if name == target and codes and values.n_unique() <= 20:
            survey = sum(code > 0 for code in codes) > 1  # alone, 99 and -9 may well be classes
            codes = {code for code in codes if code < -9 or survey}
        if codes:
            values = reader.without(values, codes, "codes")
            low, high = extremes(values)
        if name != target and dates.counts_time(low, high) and kinds.is_named_as_date(name, low):
            moments = dates.dates_from_numbers(values)
            if moments.null_count() == values.null_count():
                reader.changes.note("counted", name, len(values) - values.null_count())
                typed[name] = "date", format, moments
                continue
        if low >= 0 and not real:
            format["unsigned"] = True
        if (low, high) == (0, 1):
            format["flag"] = True
        if codes := codes | (shared if low >= 0 else set()):
            format["codes"] = sorted(codes)
        count, farthest = count_outliers(values, low, high)
        reader.changes.note("outliers", name, count, f"as far as {farthest:.6g}")
        typed[name] = "number", format, values


def _join_times(reader: ColumnReader, typed: dict[str, Typed], target: str | None) -> None:
    places = {name: place for place, name in enumerate(typed)}
    days = [name for name, (kind, _, _) in typed.items() if kind == "date"]
    clocks = [name for name, (_, format, _) in typed.items() if format.get("clock") and name != target]
    for clock_name in clocks:
        beside = [name for name in days if len(days) == 1 or abs(places[name] - places[clock_name]) == 1]
        name = next((name for name in beside if kinds.is_time_of(name, clock_name)), None)
        if name is None or reader.is_dropped(clock_name):
            continue
        (_, format, midnights), clock = typed[name], typed[clock_name][2]
        if extremes(clock)[1] <= 24 and midnights.equals(midnights.dt.truncate("1d")):
            reader.changes.note("joined", name, len(midnights) - midnights.null_count(), repr(clock_name))
            typed[name] = "date", format | {"time_column": clock_name}, times.at_time(midnights, clock)


def _keep_labels(cells: Cells, kind: Kind, format: Format, values: pl.Series) -> None:
    """Save each of the target's values beside the label that the user wrote for it."""
    if kind == "date" or values.n_unique() > MAX_CLASSES + 1:
        return
    written = cells.frame[values.name]
    if not (written.dtype.is_integer() or written.dtype.is_float() or written.dtype == pl.Boolean):
        if kind != "number":
            return
        written = as_text(written).str.strip_chars()
    labels: dict[Any, Any] = {}
    pairs = pl.DataFrame({"value": values, "label": written}).drop_nulls().unique().rows()
    for value, label in sorted(pairs, key=lambda pair: (len(str(pair[1])), str(pair[1]))):
        labels.setdefault(value, label)  # of 1 and 1.0, the shorter
    if written.dtype == pl.String and cells.format.kind in ("csv", "excel", "arff", "libsvm"):
        labels = _as_numbers(labels)
    format["labels"] = sorted([value, label] for value, label in labels.items())


def _as_numbers(labels: dict[float, str]) -> dict[float, Any]:
    """A text file's labels as numbers, if that leaves every spelling as it is, and otherwise as they are."""
    if all(label == number_text(value) and value.is_integer() and "e" not in label for value, label in labels.items()):
        return {value: int(label) for value, label in labels.items()}
    return (
        {value: value for value in labels} if all(label == repr(value) for value, label in labels.items()) else labels
    )


def _unusable(values: pl.Series) -> str | None:
    """The reason that a column is of no use, or None. One value beside many blanks is a tick box, not a constant."""
    missing, filled = values.null_count(), len(values) - values.null_count()
    if not filled:
        return "empty"
    is_tick_box = min(missing, filled) >= max(3, min(0.02 * len(values), 20))
    return "constant" if not is_tick_box and values.min() == values.max() else None


def without_unlabelled(table: Table, target: str) -> Table:
    """The rows that have a target. A target is never filled in."""
    values = table.values[target]
    if not (absent := values.null_count()):
        return table
    kept = table.take(values.is_not_null().arg_true().to_numpy().astype("intp"))
    finding = cleaned(f"Left out {counted(absent, 'row')} with no value of the target {target!r}.", target)
    return replace(kept, findings=(*table.findings, finding))


def with_usability(table: Table) -> Table:
    """The table with its constant and empty columns judged again, after rows were left out."""
    judged = zip(table.columns.items(), table.values.get_columns(), strict=True)
    return replace(
        table, columns={name: replace(column, unusable=_unusable(values)) for (name, column), values in judged}
    )
