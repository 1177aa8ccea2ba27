"""Reading and writing Weka's ARFF format."""

import re
from collections.abc import Collection, Iterator
from itertools import islice
from typing import IO

import polars as pl

from foldwise.errors import InputError
from foldwise.options import ReadOptions
from foldwise.tables.cells import FileFormat, Part, check_size, column_names
from foldwise.tables.changes import brief, cleaned
from foldwise.tables.sources.files import File
from foldwise.tables.table import Format
from foldwise.tables.typing.columns import as_text

_QUOTED = r"""'(?:\\.|[^'\\])*+'|"(?:\\.|[^"\\])*+\""""
_CELL = re.compile(rf"""((?:{_QUOTED}|[^,])*+),""")
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.IGNORECASE)
_SPACED_CELL = re.compile(rf"{_QUOTED}|[^,\s]+")
_BEFORE_COMMENT = re.compile(rf"""(?:{_QUOTED}|[^%]|(?<![\s'"}}])%(?! ?[^\W\d]))*+""")  # 31% is a cell
_WEIGHT = re.compile(r"(?<=[,\s])\{\s*([\d.]+(?:[eE][-+]?\d+)?)\s*\}$")
# The fields of a Java date pattern, longest first.
_DATE_FIELDS = {"yyyy": "%Y", "yy": "%y", "y": "%Y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "DDD": "%j"}
_DATE_FIELDS |= {"dd": "%d", "d": "%d", "HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M", "m": "%M", "ss": "%S"}
_DATE_FIELDS |= {"s": "%S", ".SSS": "%.f", "EEEE": "%A", "EEE": "%a", "a": "%p", "XXX": "%#z", "X": "%#z", "Z": "%#z"}
_DATE_FIELD = re.compile("|".join(["'[^']*'", *map(re.escape, _DATE_FIELDS)]))
WEIGHT = "instance_weight"
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_BATCH_CELLS = 500_000


def is_arff(start: str) -> bool:
    lines = (line.strip().lower() for line in start.splitlines())
    return next((line for line in lines if line and not line.startswith("%")), "").startswith("@relation")


def read_arff(file: File, options: ReadOptions, expected: Collection[str]) -> Iterator[Part]:
    lines = _lines(file, options)
    declared = _attributes(file.name, lines)
    stated = {name: _stated(kind) for name, kind in declared.items()}
    # A sparse row leaves out zeros and first levels.
    unsaid = [_cells(kind[1:-1])[0] if kind.startswith("{") else "0" for kind in declared.values()]
    weighted = WEIGHT not in declared and (WEIGHT in expected or _has_weights(file, options))
    format = FileFormat("arff", ".arff" + file.packing, declared=declared, stated=stated)
    schema = dict.fromkeys([*declared, *[WEIGHT] * weighted], pl.String)
    stated |= {WEIGHT: {"weight": True}} if weighted else {}
    message = f"The weights in braces are the column {WEIGHT!r}. It weighs the rows, unless --weight names another."
    findings = (cleaned(message, WEIGHT),) if weighted and WEIGHT not in expected else ()
    yield Part(pl.DataFrame(schema=schema), format, findings)
    while batch := list(islice(lines, _BATCH_CELLS // len(declared))):
        rows = []
        for number, line in batch:
            weight = _WEIGHT.search(line) if line[-1] == "}" else None
            row = _row(file.name, number, line[: weight.start()].rstrip(", \t") if weight else line, unsaid)
            rows.append([*row, weight[1] if weight else "1"] if weighted else row)
        yield Part(pl.DataFrame(rows, schema, orient="row"), format)


def _lines(file: File, options: ReadOptions) -> Iterator[tuple[int, str]]:
    """The numbered lines that hold anything, without their comments."""
    every = (line.decode().strip() for block in file.blocks(options.encoding) for line in block.splitlines())
    for number, line in enumerate(every, 1):
        if "%" in line:
            line = "" if line[0] == "%" else _BEFORE_COMMENT.findall(line)[0].rstrip()
        if line:
            yield number, line


def _has_weights(file: File, options: ReadOptions) -> bool:
    place = file.stream.tell()
    found = any(re.search(rb"\{\s*[\d.eE+-]+\s*\}", block) for block in file.blocks(options.encoding))
    found = found and any(line[0] != "@" and _WEIGHT.search(line) for _, line in _lines(file, options))
    file.stream.seek(place)
    return found


def _stated(kind: str) -> Format:
    """The format for an attribute's type."""
    if kind.startswith("{"):
        return {"kind": "category"}
    if not (dated := re.fullmatch(r"(?i)date\s+(.+)", kind)):
        return {}
    layout = _DATE_FIELD.sub(lambda field: _DATE_FIELDS.get(field[0], field[0].strip("'")), _value(dated[1]) or "")
    order = "".join(re.findall(r"%([dmy])", layout.replace("%Y", "%y")))
    if "%y" not in layout.lower():  # a time of day, or a day of no year
        return {}
    return {"kind": "date", "layout": layout} | ({"order": order} if order in ("dmy", "mdy", "ymd") else {})


def _attributes(name: str, lines: Iterator[tuple[int, str]]) -> dict[str, str]:
    names: list[str] = []
    kinds: list[str] = []
    for number, line in lines:
        if line.lower().startswith("@data") and names:
            return dict(zip(column_names(names), kinds, strict=True))
        if match := _ATTRIBUTE.fullmatch(line):
            names.append(_value(match[1]) or "")
            kinds.append(match[2][: match[2].rfind("}") + 1] or match[2])
            check_size(0, len(names))
        elif not line.lower().startswith(("@relation", "@input", "@output")):
            raise InputError(f"Line {number:,} of {name}, {brief(line)!r}, is not an ARFF attribute. Correct it.")
    raise InputError(f"{name} has no @data line, so it is not a complete ARFF file. Save it again.")


def _value(cell: str) -> str | None:
    cell = cell.strip()
    if len(cell) > 1 and cell[0] == cell[-1] and cell[0] in "'\"":
        return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), cell[1:-1])
    return None if cell == "?" else cell


def _split(line: str) -> list[str]:
    return _CELL.findall(line + ",") if "'" in line or '"' in line else line.split(",")


def _cells(line: str) -> list[str | None]:
    return [_value(cell) for cell in _split(line)]


def _row(name: str, number: int, line: str, unsaid: list[str | None]) -> list[str | None]:
    if not line.startswith("{"):
        row = _cells(line)
        if len(row) == len(unsaid) or (len(row) == len(unsaid) + 1 and row[-1] == ""):
            return row[: len(unsaid)]
        if len(row := [_value(cell) for cell in _SPACED_CELL.findall(line)]) == len(unsaid):  # tabs or spaces
            return row
    else:
        pairs = [re.fullmatch(r"(\d{1,9})\s+(.*)", cell.strip()) for cell in _split(line[1:-1]) if cell.strip()]
        given = {int(pair[1]): _value(pair[2]) for pair in pairs if pair and int(pair[1]) < len(unsaid)}
        if len(given) == len(pairs) and line.endswith("}"):
            return [given.get(place, default) for place, default in enumerate(unsaid)]
    raise InputError(
        f"Line {number:,} of {name}, {brief(line)!r}, does not have a value for each of the {len(unsaid)} attributes. "
        "Correct it, writing ? for a missing value."
    )


def write_arff(frame: pl.DataFrame, stream: IO[bytes], declared: dict[str, str]) -> None:
    lines, cells = ["@relation data"], []
    for column in frame:
        if declared and column.name == WEIGHT not in declared:
            cells.append(("{" + as_text(column) + "}").alias(WEIGHT))
            continue
        kind = declared.get(column.name, "numeric" if column.dtype.is_numeric() else "string")
        lines.append(f"@attribute {_quoted(pl.Series([column.name]))[0]} {kind}")
        cells.append(_quoted(as_text(column)).alias(column.name))
    stream.write("\n".join([*lines, "@data", ""]).encode())
    stream.write(pl.DataFrame(cells).write_csv(include_header=False, null_value="?", quote_style="never").encode())


def _quoted(text: pl.Series) -> pl.Series:
    escaped = text.str.replace_many(["\\", "'", "\n", "\r", "\t"], ["\\\\", "\\'", "\\n", "\\r", "\\t"])
    return text.zip_with(text.str.contains(r"^[\w.+-]+$").fill_null(True), "'" + escaped + "'")
