"""Reading the files of SPSS, Stata and SAS, with their value labels and declared missing values."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import polars as pl

from foldwise.errors import InputError, some
from foldwise.options import GoalOptions, ReadOptions
from foldwise.tables.cells import FileFormat, Part, check_size, column_names, saved_columns
from foldwise.tables.changes import cleaned
from foldwise.tables.overrides import Overrides
from foldwise.tables.sources.files import File
from foldwise.tables.table import Format
from foldwise.tables.texts import fold, tally, translate
from foldwise.tables.typing.columns import as_text, number_text
from foldwise.tables.typing.numbers import EXACT_WHOLE, extremes

# How each format begins, under the name of its reader.
_MAGIC = {
    "sav": rb"\$FL[23]",
    "por": rb"(?s).{0,200}ASCII SPSS PORT FILE",
    "dta": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "sas7bdat": rb"\0{12}\xc2\xea\x81\x60",
    "xport": rb"HEADER RECORD\*{7}LIB",
}
_WIDEST_RANGE = 100  # of missing codes that are saved one by one, for later files that declare none


def package_of(start: bytes) -> str | None:
    return next((name for name, magic in _MAGIC.items() if re.match(magic, start)), None)


def read_statistics(file: File, options: ReadOptions, expected: Collection[str]) -> Iterator[Part]:
    frame, labels, declared = _load(file, options)
    frame.columns = column_names(frame.columns)
    kinds = {name: column.kind for name, column in saved_columns(expected).items()}
    if not kinds and isinstance(options, GoalOptions) and options.task == "regression" and len(expected) == 1:
        kinds = dict.fromkeys(expected, "number")
    kinds = Overrides(options, frame.columns).kinds | kinds
    columns, stated = [], dict[str, Format]()
    for column in map(_tidied, frame):
        coded, name = labels.get(column.name, {}), column.name
        stated[name] = {"missing": declared[name]} if name in declared else {}
        if coded and (kinds.get(name) or _kind_by_labels(column, coded)) in ("category", "text"):
            text = as_text(column)
            column = translate(text, {cell: coded.get(fold(cell), cell) for cell in tally(text)}, pl.String)
            stated[name] |= {"kind": kinds.get(name, "category"), "coded": coded}
        columns.append(column)
    findings = []
    if named := [name for name in stated if "coded" in stated[name]]:
        message = f"Codes were read as their value labels in {some(named)}. --kind COLUMN=number keeps the codes."
        findings.append(cleaned(message, *named))
    if declared:
        findings.append(cleaned(f"The values that the file declares missing are so, in {some(declared)}.", *declared))
    yield Part(pl.DataFrame(columns), FileFormat("frame", stated=stated), tuple(findings))


def _load(file: File, options: ReadOptions) -> tuple[pl.DataFrame, dict[str, dict[str, str]], dict[str, list[str]]]:
    """The rows with declared missing values blank; each column's label for each code; and those missing values."""
    import pyreadstat

    package = package_of(file.start(1000))
    settings: dict[str, Any] = {"output_format": "polars"} | (
        {} if package == "por" else {"encoding": options.encoding}
    )

    def read(**more: Any) -> Any:
        file.stream.seek(0)
        return getattr(pyreadstat, f"read_{package}")(file.stream, **settings, **more)

    try:
        _, meta = read(metadataonly=True, **({"user_missing": True} if package == "sav" else {}))
        check_size(meta.number_rows or 0, meta.number_columns)
        sets, frame = meta.value_labels, read()[0]
        if package == "sas7bdat":  # SAS keeps the labels in a catalogue beside the data
            beside = [Path(file.name).with_suffix(".sas7bcat"), Path(file.name).with_name("formats.sas7bcat")]
            if catalogue := next(filter(Path.is_file, beside), None):
                sets = pyreadstat.read_sas7bcat(catalogue, **settings)[1].value_labels
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OverflowError) as error:
        raise InputError(
            f"Cannot read {file.name} as a file of SPSS, Stata or SAS ({error}). Save or copy it again."
        ) from None
    # 5.1 in single precision is 5.1, as it is in the same table saved as text.
    singles = (frame[name] for name, stored in meta.readstat_variable_types.items() if stored == "float")
    frame = frame.with_columns(column.cast(pl.Float32).cast(pl.String).cast(pl.Float64) for column in singles)
    labels = {
        name: {fold(_code(code)): label for code, label in sets.get(key, {}).items() if label.strip()}
        for name, key in meta.variable_to_label.items()
    }
    declared = {
        name: [code for each in ranges for code in _codes(**each)] for name, ranges in meta.missing_ranges.items()
    }
    for name, codes in declared.items():
        codes += [labels[name][fold(code)] for code in codes if fold(code) in labels.get(name, ())]
    return frame, labels, declared


def _code(value: Any) -> str:
    return value if isinstance(value, str) else number_text(float(value))


def _codes(lo: Any, hi: Any) -> list[str]:
    if lo == hi:
        return [_code(lo)]
    return list(map(str, range(int(lo), int(hi) + 1))) if hi - lo <= _WIDEST_RANGE and lo % 1 == 0 else []


def _tidied(column: pl.Series) -> pl.Series:
    """These formats have no empty text and, mostly, no whole numbers."""
    if column.dtype == pl.String:
        return column.set(column == "", None)
    if column.dtype.is_float():
        column = column.fill_nan(None)
        if (column == column.floor()).all() and max(map(abs, extremes(column))) < EXACT_WHOLE:
            return column.cast(pl.Int64)
    return column


def _kind_by_labels(column: pl.Series, coded: dict[str, str]) -> str:
    """A category if nearly every value has a label. A scale that has words only at its ends is a number."""
    if column.n_unique() > 2 * len(coded) + 1:
        return "number"
    values = as_text(column).drop_nulls().unique().to_list()
    worded = sum(not coded.get(fold(value), "0").strip().isdigit() for value in values)
    return "category" if values and worded >= 0.75 * len(values) else "number"
