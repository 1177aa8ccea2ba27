"""Working out how a text file separates and quotes its cells, and splitting lines by that."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

from foldwise.errors import InputError
from foldwise.limits import MAX_CELL_LENGTH, MAX_COLUMNS
from foldwise.tables.cells import check_size
from foldwise.tables.typing.numbers import split_number

SEPARATORS = "\t;|,"  # the rarer in ordinary text, the earlier: ties go to the first
_HOLDS_CELLS = re.compile(r"[\t;|]|,(?! )|\d\s+[-\d].*\d\s+[-\d]")
_DECIMAL_COMMA = re.compile(r"\s*-?\d+(,\d+)?\s*")

csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_LENGTH))


@dataclass(frozen=True)
class Dialect:
    separator: str = ","  # a space stands for any run of blanks
    quote: str = '"'
    padded_quotes: bool = False  # a space may come between a separator and a quote
    width: int = 1
    ragged: bool = False  # lists of items, such as one basket a line

    def split(self, lines: list[str]) -> Iterator[tuple[list[str], int]]:
        """Each row, with the number of lines read so far. A line whose quotes make no sense is taken by itself."""
        if self.separator == " ":
            lines = [line.replace("\t", " ").strip() + "\n" for line in lines]
        done = wasted = 0
        while done < len(lines):
            start = done
            reader = self._reader((lines[place] for place in range(start, len(lines))), strict=True)
            try:
                for row in reader:
                    done = start + reader.line_num
                    yield row, done
            except csv.Error:
                wasted += start + reader.line_num - done
                if wasted > 20 * len(lines):
                    raise InputError(
                        f"Quotes do not pair up in many lines, such as {lines[done].strip()[:60]!r}. Save the file "
                        "again as CSV, or remove the quotes."
                    ) from None
                done += 1
                yield self._split_loosely(lines[done - 1].rstrip("\r\n")), done

    def _split_loosely(self, line: str) -> list[str]:
        escape = "\\" if f"\\{self.quote}" in line else None
        try:
            row = next(self._reader([line + "\n"], escapechar=escape), [""])
        except csv.Error:
            return line.split(self.separator)
        return line.split(self.separator) if row and row[-1].endswith("\n") else row

    def _reader(self, lines: Iterable[str], **options: Any) -> Any:
        padded = self.padded_quotes or self.separator == " "
        return csv.reader(lines, delimiter=self.separator, quotechar=self.quote, skipinitialspace=padded, **options)


def find_dialect(lines: list[str], separator: str | None = None) -> Dialect:
    """The dialect under which these first lines make the most regular table, with this separator if one is given."""
    stated = re.match(r'"?sep=([^\w\s"\']|\t)', lines[0], re.IGNORECASE)
    lines = lines[bool(stated) :]
    lines = [line for line in lines if not line.startswith("#")] or lines
    text = "".join(lines)
    if separator is not None:
        return _score(lines, _quoting(text, len(lines), separator))[1]
    separators = stated[1] if stated else [mark for mark in SEPARATORS if mark in text]
    if not stated and lines and "," not in lines[0] and all(map(_DECIMAL_COMMA.fullmatch, lines[1:])):
        separators = []  # one column of numbers with decimal commas
    scored = [_score(lines, _quoting(text, len(lines), mark)) for mark in separators]
    score, dialect = max(scored, key=lambda pair: pair[0], default=(0.0, Dialect("\t" if "," in text else ",")))
    if score < 0.9 and not stated and max((line.count(" ") for line in lines), default=0) <= 20 * MAX_COLUMNS:
        spaced_score, spaced = _score(lines, Dialect(" "))
        if spaced_score > score:
            return spaced
    return dialect


def _quoting(text: str, lines: int, separator: str) -> Dialect:
    mark = re.escape(separator)
    single = '"' not in text and len(re.findall(rf"(?:^|{mark}) ?'[^'\n]*'(?=\r?$|{mark})", text, re.M)) >= lines
    quote = "'" if single else '"'
    return Dialect(separator, quote, f"{separator} {quote}" in text)


def _score(lines: list[str], dialect: Dialect) -> tuple[float, Dialect]:
    for line in lines:
        if dialect.quote not in line and dialect.separator != " ":
            check_size(0, line.count(dialect.separator) + 1)
    rows = [row for row, _ in dialect.split(lines) if any(map(str.strip, row))]
    if not rows:
        return 0.0, dialect
    widths = Counter(map(len, rows))
    width = max(widths, key=lambda size: (widths[size] * min(size, 8), size))
    regular = widths[width] / len(rows)
    cells = [cell for row in rows[-20:] for cell in row[:20] if cell.strip()]
    numbers = [split_number(cell) is not None for cell in cells]
    numeric = sum(numbers) / max(len(cells), 1)
    # Cells that hold another separator count against this one, but less if the first row has none: it names them.
    holding = sum(
        not number and bool(_HOLDS_CELLS.search(cell[:200])) for cell, number in zip(cells, numbers, strict=True)
    )
    named = len(rows[0]) == width and not any(_HOLDS_CELLS.search(cell[:200]) for cell in rows[0][:20])
    unsplit = holding / max(len(cells), 1) / (5 if named and dialect.separator != " " else 2)
    if dialect.separator == " ":  # words in one column are not a table, unless numbers or perfect order say so
        is_table = width > 1 and regular > 0.5 and (numeric >= 0.5 or (regular == 1 and width > 2))
        is_table = is_table and (len(rows[0]) > 1 or width > 2)
        return regular * (1 - unsplit) if is_table else 0.0, replace(dialect, width=width)
    if len(rows) >= 5 and _are_lists(rows):
        return 0.5, replace(dialect, width=max(widths), ragged=True)
    if width == 1:
        return 0.01, dialect
    return regular * (1 - unsplit), replace(dialect, width=width)


def _are_lists(rows: list[list[str]]) -> bool:
    """True if the rows are baskets: of many lengths, with no header, and with any item at any place."""
    lengths = Counter(sum(1 for cell in row if cell) for row in rows)
    if len(lengths) < 3 or max(lengths.values()) > 0.7 * len(rows):
        return False
    if any(not before and after for row in rows for before, after in pairwise(row)):
        return False
    later = {cell.strip() for row in rows[1:] for cell in row}
    first = [cell.strip() for cell in rows[0] if cell]
    if len(first) == max(lengths) and 3 * sum(cell in later for cell in first) <= len(first):
        return False  # a header, over rows that leave their last cells off
    if sum(len(set(row) - {""}) < len(row) - row.count("") for row in rows) > 0.3 * len(rows):
        return False  # measures repeat within a row, and items seldom do
    leading = {row[0].strip() for row in rows}
    moving = leading.intersection(cell.strip() for row in rows for cell in row[1:])
    return 5 * len(moving) >= len(leading)
