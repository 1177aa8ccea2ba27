"""Working out each column's kind and format, and cleaning it."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import polars as pl

from foldwise.errors import InputError, some
from foldwise.limits import MAX_CLASSES
from foldwise.tables.cells import Cells
from foldwise.tables.changes import brief, cleaned, counted
from foldwise.tables.names import names_an_id
from foldwise.tables.overrides import separator_of
from foldwise.tables.table import EDITION, Column, Format, Kind, Table
from foldwise.tables.texts import MARKERS, NO_NUMBER, fold, tally, tally_sample
from foldwise.tables.typing import dates, kinds, times
from foldwise.tables.typing.answers import find_answers
from foldwise.tables.typing.categories import case_matters, usual_spellings
from foldwise.tables.typing.columns import ColumnReader, as_text
from foldwise.tables.typing.date_columns import date_order, read_dates
from foldwise.tables.typing.extremes import count_outliers, find_codes
from foldwise.tables.typing.number_columns import (
    decimal_mark,
    read_numbers,
    simple_numbers,
    trusts_points,
    without_codes,
)
from foldwise.tables.typing.numbers import EXACT_WHOLE, WrittenNumber, extremes, plain_numbers, split_number
from foldwise.tables.typing.percents import share_below_one
from foldwise.tables.typing.quantities import Style
from foldwise.tables.typing.target_format import NO_LABEL_WORDS, keep_labels, unlabelled_format

Typed = tuple[Kind, Format, pl.Series]
Counts = Mapping[str, int]

_LONG = 100_000  # rows from which polars, which lets other threads run, does most of the work


def infer_table(cells: Cells, target: str | None = None) -> Table:
    reader = ColumnReader(cells)
    inputs = [column for column in cells.frame.get_columns() if column.name != target]
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        each = pool.map if cells.frame.height >= _LONG else map
        found = {typed[2].name: typed for typed in each(lambda column: _infer(reader, column, False), inputs)}
    if target is not None:  # last, since the other columns show how the file writes a missing value
        found[target] = _infer(reader, cells.frame[target], True)
    typed = {name: found[name] for name in cells.frame.columns}
    _clean_numbers(reader, typed, target)
    _join_times(reader, typed, target)
    if target is not None:
        keep_labels(cells, *typed[target])
    return Table(
        pl.DataFrame([values for _, _, values in typed.values()]),
        {
            name: Column(kind, format, _unusable(values, format, fresh=True))
            for name, (kind, format, values) in typed.items()
        },
        cells.row_numbers,
        len(cells.row_numbers),
        cells.name,
        (*cells.findings, *reader.changes.findings()),
        (reader.changes,),
    )


def _given_format(reader: ColumnReader, name: str, is_target: bool) -> Format:
    """What the user and the source have said about the column."""
    stated, overrides = reader.stated(name), reader.overrides
    format: Format = {"edition": EDITION}
    if is_target or stated or reader.overrides.any:
        format |= {key: stated[key] for key in ("block", "coded", "order", "weight") if key in stated}
        given = {
            "target": is_target,
            "given": name in overrides.kinds,
            "missing": [*overrides.missing(name), *stated.get("missing", ())],
            "real": overrides.real(name),
            "separator": separator_of(reader.options),
            "symbol": "%" if "percent" in stated else "",
        }
        format |= {key: value for key, value in given.items() if value}
    return format


def _infer(reader: ColumnReader, cells: pl.Series, is_target: bool) -> Typed:
    format, dtype = _given_format(reader, cells.name, is_target), cells.dtype
    kind = reader.overrides.kinds.get(cells.name) or reader.stated(cells.name).get("kind")
    if kind is None and isinstance(dtype, pl.Float64):
        return "number", format, read_numbers(reader, cells, format)
    if kind == "category" or (kind == "text" and is_target):
        return _category(reader, as_text(cells), format)
    if kind is None and isinstance(dtype, pl.Boolean | pl.Categorical | pl.Enum):
        return _category(reader, as_text(cells), format)
    if kind == "text":
        return _text(reader, as_text(cells), format, tally_sample(as_text(cells)))
    if kind == "date" or (kind is None and isinstance(dtype, pl.Date | pl.Datetime)):
        return _checked(_date(reader, cells, format), cells)
    if dtype == pl.Duration:
        return "number", format | {"seconds": True, "full": 1, "bare": 1 / 3600}, read_numbers(reader, cells, format)
    may_be_codes = kind is None and dtype.is_integer() and extremes(cells)[1] >= EXACT_WHOLE
    if (dtype.is_numeric() and not may_be_codes) or dtype == pl.Boolean:
        return "number", format, read_numbers(reader, cells, format)
    text = as_text(cells)
    if (trusts_points(reader, {}) or _are_whole(reader, text)) and (values := plain_numbers(text)) is not None:
        return "number", format, read_numbers(reader, values, format)
    if (values := simple_numbers(reader, text, format)) is not None:
        if not trusts_points(reader, format):
            format |= {"decimal": ",", "marks": ","}
        return "number", format, read_numbers(reader, values, format)
    return _checked(_infer_from_text(reader, text, format), cells)


def _are_whole(reader: ColumnReader, text: pl.Series) -> bool:
    """True if the cells are whole numbers, in a file that shows no decimal commas for later ones to have."""
    decimal = reader.options.decimal or reader.cells.format.decimal
    return decimal != "," and text.cast(pl.Int64, strict=False).null_count() == text.null_count()


def _checked(typed: Typed, cells: pl.Series) -> Typed:
    kind, format, values = typed
    if format.get("given") and values.null_count() == len(values) > cells.null_count():
        raise InputError(
            f"--kind says that {cells.name!r} holds {kind}s, but none of its cells reads as one, such as "
            f"{brief(as_text(cells).drop_nulls()[0])!r}. Give another kind, or leave the option out."
        )
    return typed


def _infer_from_text(reader: ColumnReader, text: pl.Series, format: Format) -> Typed:
    """The first kind that most cells fit. A format that was "given" here is that of a number."""
    is_target, given = "target" in format, "given" in format
    counts = tally(text) if is_target and text.n_unique() <= MAX_CLASSES else tally_sample(text)
    may_be_labels = is_target and not given and getattr(reader.options, "task", None) != "regression"
    markers = reader.missing(text.name, format) | (NO_NUMBER if may_be_labels and len(counts) <= 20 else MARKERS)
    filled = {cell: count for cell, count in counts.items() if fold(cell) not in markers}
    if (as_times := kinds.are_times(filled)).holds:
        return _clock(reader, text, format | times.clock_format(filled))
    if not given and (as_dates := kinds.are_dates(filled)).holds:
        return _date(reader, text, format)
    numbers, style = kinds.numbers_among(filled)
    if given or (as_numbers := kinds.are_numbers(numbers, filled, may_be_labels=may_be_labels)).holds:
        return _number(reader, text, format, numbers, filled, style)
    if not is_target and (listed := find_answers(filled)):
        return _text(reader, text, format, filled, listed)
    verdict = next((each for each in (as_numbers, as_dates, as_times) if each.obstacles), None)
    if verdict and not names_an_id(text.name):  # an identifier's values are quoted nowhere
        cells = verdict.obstacles
        count = int(text.is_in(list(cells)).sum())
        detail = verdict.code if verdict.code in ("leading zeros", "many digits") else some(map(brief, cells), 3)
        reader.changes.note("digits" if verdict.code else "words", text.name, count, detail)
    distinct = len(counts) if len(counts) < 100 else int(text.approx_n_unique())  # type: ignore[arg-type]
    if len(counts) >= 100 and distinct < 0.7 * len(text):  # near the line, the estimate will not do
        distinct = text.n_unique()
    if not is_target and kinds.is_free_text(counts, distinct, len(text) - text.null_count()):
        return "text", format, reader.texts(text, format)
    return _category(reader, text, format)


def _number(
    reader: ColumnReader,
    text: pl.Series,
    format: Format,
    numbers: Mapping[str, WrittenNumber],
    counts: Counts,
    style: Style,
) -> Typed:
    decimal = decimal_mark(reader, text.name, numbers, counts, {})
    marks = "".join(mark for mark in ".," if any(mark in written.digits for written in numbers.values()))
    if marks not in ("", ".") or decimal == ",":
        format |= {"decimal": decimal, "marks": marks}
    if style.multiples is not None:
        format["multiples"] = style.multiples
    if style.symbol:
        format["symbol"] = style.symbol
        reader.changes.note("symbols", text.name, _containing(text, style.symbol), repr(style.symbol))
    if all(len(written.decimals) == 2 for written in numbers.values()) and marks not in ("", decimal):
        reader.changes.note("grouped", text.name, _containing(text, marks[0]))
    return "number", format, read_numbers(reader, text, format)


def _containing(text: pl.Series, part: str) -> int:
    return int(text.str.contains(part, literal=True).sum())


def _date(reader: ColumnReader, cells: pl.Series, format: Format) -> Typed:
    cells = cells if isinstance(cells.dtype, pl.Date | pl.Datetime) else as_text(cells)
    undeclared = cells.dtype == pl.String and "layout" not in reader.stated(cells.name)
    if undeclared and (order := date_order(reader, cells, {})):
        format |= {"order": order, "dotted": any(date.mark == "." for date in dates.short_dates(tally_sample(cells)))}
    return "date", format, read_dates(reader, cells, format)


def _clock(reader: ColumnReader, text: pl.Series, format: Format) -> Typed:
    values = read_numbers(reader, text, format)
    reader.changes.note("clock", text.name, len(values) - values.null_count())
    if format.get("pair", 1) != 1:
        reader.changes.note("minutes", text.name, int(text.str.contains(r"^[^:]*:[^:]*$").sum()))
    return "number", format, values


def _text(
    reader: ColumnReader, text: pl.Series, format: Format, counts: Counts, listed: tuple[str, list[str]] | None = None
) -> Typed:
    if listed := listed or find_answers(counts):
        format |= {"between": listed[0], "answers": listed[1]}
        reader.changes.note("answers", text.name, len(text) - text.null_count(), counted(len(listed[1]), "answer"))
    return "text", format, reader.texts(text, format)


def _category(reader: ColumnReader, text: pl.Series, format: Format) -> Typed:
    counts = tally(text)
    if "target" in format:
        format |= unlabelled_format(reader, text.name, counts)
    filled = reader.filled(text.name, counts, format)
    if "target" in format:
        kept = {cell: count for cell, count in filled.items() if fold(cell) in (*NO_LABEL_WORDS, "none")}
        reader.changes.note_cells("kept", text.name, kept)
    if keep_case := case_matters(filled):
        format["keep_case"] = True
    spelling = usual_spellings(filled, keep_case=keep_case)
    format["levels"] = sorted(set(spelling.values()))
    return "category", format, reader.respell(text, counts, spelling)


def _clean_numbers(reader: ColumnReader, typed: dict[str, Typed], target: str | None) -> None:
    """Blank the codes for missing, find dates written as numbers, and report outliers."""
    numbers = {name: (values, *extremes(values)) for name, (kind, _, values) in typed.items() if kind == "number"}
    own = {name: find_codes(*column) for name, column in numbers.items()}
    # A file has one convention, so a code that is plain in one column is believed in the others.
    shared = {code for codes in own.values() for code in codes if code < 0}
    for name, (values, low, high) in numbers.items():
        format = typed[name][1]
        real = {written.value(".") for text in format.get("real", ()) if (written := split_number(text))}
        codes = set(find_codes(values, low, high, shared) if low in shared.difference(own[name]) else own[name]) - real
        if name == target and codes and values.n_unique() <= 20:
            survey = sum(code > 0 for code in codes) > 1  # alone, 99 and -9 may well be classes
            codes = {code for code in codes if code < -9 or survey}
        if codes:
            values = without_codes(reader, values, codes, "codes")
            low, high = extremes(values)
        if (
            name != target
            and "given" not in format
            and dates.counts_time(low, high)
            and kinds.is_named_as_date(name, low)
        ):
            moments = dates.dates_from_numbers(values)
            if moments.null_count() == values.null_count():
                reader.changes.note("counted", name, len(values) - values.null_count())
                typed[name] = "date", format, moments
                continue
        if low >= 0 and not real:
            format["unsigned"] = True
        if (low, high) == (0, 1):
            format["flag"] = True
        if codes := codes | (shared - real if low >= 0 else set()):
            format["codes"] = sorted(codes)
        if format.get("symbol") == "%":
            format["small"] = share_below_one(values.to_numpy())
        if low <= high and name not in reader.dropped:
            format.setdefault("span", [low, high])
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
        if name is None or clock_name in reader.dropped:
            continue
        (_, format, midnights), clock = typed[name], typed[clock_name][2]
        if extremes(clock)[1] <= 24 and midnights.equals(midnights.dt.truncate("1d")):
            reader.changes.note("joined", name, len(midnights) - midnights.null_count(), repr(clock_name))
            typed[name] = "date", format | {"time_column": clock_name}, times.at_time(midnights, clock)


def _unusable(values: pl.Series, format: Format, *, fresh: bool = False) -> str | None:
    """The reason that a column is of no use, or None. One value beside many blanks is a tick box, not a constant."""
    if "weight" in format:
        return "weight"
    if fresh and "span" in format and format["span"][0] < format["span"][1] and "clock" not in format:
        return None  # the usual case, which spares a wide table two passes over each column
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
        table,
        columns={name: replace(column, unusable=_unusable(values, column.format)) for (name, column), values in judged},
    )
