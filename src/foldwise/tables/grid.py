"""Finding the table in a grid of text: below titles, above footers, and with or without a header."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise

import polars as pl

from foldwise.findings import Finding
from foldwise.tables import dates
from foldwise.tables.cells import column_names
from foldwise.tables.changes import brief, cleaned, counted
from foldwise.tables.numbers import KNOWN_SYMBOL, split_number, symbol_fits
from foldwise.tables.texts import MARKERS, fold, fold_name

Row = list[str]  # cells without padding; a blank one is ""

HEAD_ROWS = 300
_FOOT_ROWS = 30
_RULE = re.compile(r":?[-=+]{3,}:?")
_UNIT = re.compile(r"\(.*\)|\[.*\]|\S{1,5}/\S{1,5}|units?|[msgKVAW]")
_TOTAL = re.compile(r"((grand|sub|overall)[ -]?)?(totals?|sum|summe|gesamt|average|mean)( [\w ()]{1,20})?:?", re.I)
_NOTE = re.compile(r"#|//|```|\*|©|\x1a|\(\d+ rows?|(sources?|notes?|generated|exported|end of|copyright)\b|.*:$", re.I)
_NUMBERED = re.compile(r"column_\d+")


def _is_value(cell: str) -> bool:
    written = split_number(cell)
    return bool(written and symbol_fits(written.symbol, "")) or dates.is_date(cell) or dates.hours(cell) is not None


def _filled(row: Row) -> int:
    return len(row) - row.count("")


def _extent(row: Row) -> int:
    return next((len(row) - place for place, cell in enumerate(reversed(row)) if cell), 0)


class Body:
    """What the data rows of a grid look like, judged by some columns at each end."""

    def __init__(self, rows: list[Row], width: int) -> None:
        rows = [row for row in rows if any(row)]
        lower = rows[len(rows) // 2 :]
        self.width = width
        self.places = sorted({*range(min(width, 30)), *range(max(width - 10, 0), width)})
        self.seen = {place: Counter(row[place] for row in rows if place < len(row)) for place in self.places}
        self.valued = {place for place in self.places if self._holds_values(lower[-40:], place)}
        fills = sorted(min(_filled(row), width) for row in lower)
        self.usual_fill, self.full = fills[len(fills) // 2], fills[len(fills) * 4 // 5]
        self.copies = Counter(map(self._key, rows))

    @staticmethod
    def _holds_values(rows: list[Row], place: int) -> bool:
        cells = [row[place] for row in rows if place < len(row) and fold(row[place]) not in MARKERS]
        return 2 * sum(map(_is_value, cells)) > len(cells)

    def _judged(self, row: Row) -> list[tuple[int, str]]:
        return [(place, row[place]) for place in self.places if place < len(row) and row[place]]

    def _key(self, row: Row) -> tuple[tuple[int, str], ...]:
        return tuple(self._judged(row))

    def values_and_words(self, row: Row) -> tuple[int, int]:
        """In the columns of numbers and dates, how many of the row's cells fit and how many are other words."""
        cells = [cell for place, cell in self._judged(row) if place in self.valued and fold(cell) not in MARKERS]
        values = sum(map(_is_value, cells))
        return values, len(cells) - values

    def recurring(self, row: Row) -> int:
        """How many of the row's cells occur again in their column, other than in a copy of the row."""
        copies = self.copies[self._key(row)]
        return sum(self.seen[place][cell] > copies for place, cell in self._judged(row))

    def is_data(self, row: Row) -> bool:
        values, words = self.values_and_words(row)
        if words:
            return values > 0 and any(
                self.seen[place][cell] > 1 for place, cell in self._judged(row) if not _is_value(cell)
            )
        if not values and self.width == 1:
            return self.copies[self._key(row)] > 1
        # Among words, a name is the one cell that does not recur in a column whose values do.
        repetitive = [
            place for place, _ in self._judged(row) if 2 * len(self.seen[place]) <= self.seen[place].total() + 1
        ]
        lone = sum(self.seen[place][row[place]] <= self.copies[self._key(row)] for place in repetitive)
        return values > 0 or self.recurring(row) > lone

    def is_units(self, row: Row) -> bool:
        cells = [cell for _, cell in self._judged(row)]
        values, words = self.values_and_words(row)
        units = sum(bool(_UNIT.fullmatch(cell) or KNOWN_SYMBOL.fullmatch(cell)) for cell in cells)
        if cells and all(_RULE.fullmatch(cell) for cell in cells):
            return True
        return not values and words > 0 and not self.recurring(row) and (units > 0 or words >= 3)

    def is_footer(self, row: Row) -> bool:
        cells = self._judged(row)
        if not cells or self.width == 1:
            return not any(row)
        place, first = cells[0]
        values, _ = self.values_and_words(row)
        if _TOTAL.fullmatch(first) and self.seen[place][first] <= 1:
            others = [cell for at, cell in cells[1:] if at not in self.valued and fold(cell) not in MARKERS]
            return not others and (" " not in first or first.lower().endswith(("total", ":")) or place in self.valued)
        if first.endswith(":") and _filled(row) <= 2 and not any(cell.endswith(":") for cell in self.usual(place)):
            return True
        is_note = bool(_NOTE.match(first)) and not any(map(_NOTE.match, self.usual(place)))
        if values or self.recurring(row) or (_filled(row) > max(1, self.usual_fill / 2) and not is_note):
            return False
        wordy = first.count(" ") > 1 + max((cell.count(" ") for cell in self.usual(place)), default=0)
        misfit = place in self.valued and fold(first) not in MARKERS
        return misfit or wordy or is_note

    def usual(self, place: int) -> list[str]:
        """Some of the column's cells, from where neither a title nor a footer can be."""
        cells = list(self.seen[place])
        return cells[len(cells) // 3 : max(2 * len(cells) // 3, 1)]


@dataclass
class Layout:
    written: Row  # the header as written; all blank if there is none
    start: int  # the first data row
    body: Body
    left_out: list[str]  # words for the rows that are not data
    blank_rows: int = 0
    repeated_headers: int = 0

    @property
    def names(self) -> list[str]:
        return column_names(self.written)

    def data_rows(self, frame: pl.DataFrame, *, last: bool) -> pl.DataFrame:
        """The frame without blank rows, comments, repeats of the header and, at the end of the grid, a footer."""
        frame = self._without_gaps(frame)
        if last:
            size, topmost = 0, []
            for place in range(frame.height - 1, max(frame.height - _FOOT_ROWS, 0), -1):
                row = ["" if cell is None else str(cell).strip() for cell in frame.row(place)]
                if not self.body.is_footer(row):
                    break
                size, topmost = size + 1, row
            if size:
                self.left_out.append(f"{counted(size, 'row')} below the table ({_quote(topmost)})")
                frame = frame.head(-size)
        return frame

    def _without_gaps(self, frame: pl.DataFrame) -> pl.DataFrame:
        first = frame.to_series(0)
        if first.dtype != pl.String and not first.null_count():
            return frame
        if not first.null_count() and str(first.min()) >= "$" and not (first == self.written[0]).any():
            return frame  # no cell is blank, padded or a comment
        first = first.cast(pl.String).fill_null("").str.strip_chars()
        void = first == ""
        if frame.width > 1 and not any(cell.startswith("#") for cell in self.body.usual(0)):
            void |= first.str.starts_with("#")
        heads = (first == self.written[0]) & (frame.width > 1 and any(self.written))
        if not len(suspects := (void | heads).arg_true()):
            return frame
        void, heads = void.gather(suspects), heads.gather(suspects)
        others = frame[suspects, 1:].select(pl.all().cast(pl.String).fill_null("").str.strip_chars())
        for column, name in zip(others, self.written[1:], strict=False):
            void, heads = void & (column == ""), heads & (column == name)
        self.blank_rows += int(void.sum())
        self.repeated_headers += int(heads.sum())
        return frame.filter(pl.repeat(True, len(first), eager=True).scatter(suspects.filter(void | heads), False))

    def findings(self) -> tuple[Finding, ...]:
        parts = list(self.left_out)
        if self.repeated_headers:
            parts.append(f"{counted(self.repeated_headers, 'repeat')} of the header")
        if self.blank_rows:
            parts.append(counted(self.blank_rows, "empty or comment row"))
        return (cleaned(f"Left out what is not data: {', '.join(parts)}."),) if parts else ()


def _quote(row: Row) -> str:
    return repr(brief(next(cell for cell in row if cell)))


def find_layout(rows: list[Row], width: int, expected: Collection[str], header: bool | None) -> Layout:
    """Lay out a grid from its first rows, of which at least one has a cell. `expected` names settle doubts."""
    body = Body(rows, width)
    place = _named_row(rows, expected) if header is not False else None
    if place is None:
        place = _first_full_row(rows, body)
        if header is None:
            header = _is_header(rows, place, body, expected)
        if not header and (above := _sparse_header(rows, place, body)) is not None:
            place, header = above, True
    else:
        header = True
    if not header:
        while place and any(rows[place - 1]) and not body.is_footer(rows[place - 1]) and body.is_data(rows[place - 1]):
            place -= 1
        return Layout([""] * width, place, body, _titles(rows[:place]))
    left_out, start = _titles(rows[:place]), place + 1
    while start < min(place + 3, len(rows) - 1) and body.is_units(rows[start]):
        left_out.append(f"a row of units or remarks under the header ({_quote(rows[start])})")
        start += 1
    return Layout(_header(rows, place, body), start, body, left_out)


def _titles(rows: list[Row]) -> list[str]:
    titles = [row for row in rows if any(row)]
    return [f"{counted(len(titles), 'row')} above the table ({_quote(titles[0])})"] if titles else []


def _named_row(rows: list[Row], expected: Collection[str]) -> int | None:
    """The row that has most of a saved model's column names."""
    names = set(map(fold_name, expected))
    if len(names) < 2:
        return None
    for place, row in enumerate(rows[: 5 + 50_000 // len(names)]):
        if 2 * len(row) > len(names) and 2 * len(names.intersection(map(fold_name, row))) > len(names):
            return place
    return None


def _first_full_row(rows: list[Row], body: Body) -> int:
    """The header, or else a data row: the first row as wide as the table that is no note or heading of groups."""
    filled = [place for place, row in enumerate(rows) if any(row)]
    for place, following in pairwise(filled):
        row, below = rows[place], rows[following]
        # A table with row names has none for that column.
        if _filled(row) < body.full - (body.full > 2 and not body.is_data(row) and body.is_data(below)):
            continue
        if body.is_data(row) and not row[0].endswith(":"):
            return place
        heads_better = _filled(below) >= body.full and not body.is_data(below) and body.values_and_words(below)[1] > 0
        is_note = _NOTE.match(row[0]) or following > place + 1 or _extent(row) > _extent(below)
        if heads_better and (is_note or len(set(below) - {""}) > len(set(row) - {""})) and not _only_units(below):
            continue
        is_remark = row[0].startswith("# ") or (row[0].endswith(":") and _filled(row) <= 2)
        if is_remark and not body.is_data(below) and not _only_units(below):
            continue
        if not (row[0].endswith(":") and below[0].endswith(":")):
            return place
    return filled[0] if _filled(rows[filled[0]]) >= _filled(rows[filled[-1]]) else filled[-1]


def _only_units(row: Row) -> bool:
    return all(_UNIT.fullmatch(cell) or KNOWN_SYMBOL.fullmatch(cell) for cell in row if cell)


def _is_header(rows: list[Row], place: int, body: Body, expected: Collection[str]) -> bool:
    row = rows[place]
    if set(expected).intersection(row):
        return True
    if expected and all(map(_NUMBERED.fullmatch, expected)) and not any(body.values_and_words(row)):
        return False
    if not body.is_data(row):
        return True
    below = next((other for other in rows[place + 1 :] if any(other)), None)
    return below is not None and _is_series(row) and not _is_series(below) and len(set(row)) == len(row)


def _is_series(row: Row) -> bool:
    """Whether the row counts up as names of columns do: 0, 1, 2, or years, wavelengths or dates."""
    if sum(map(dates.is_date, row[-12:])) >= 6:
        return True
    numbers = [written.value(".") for cell in row[:200] if (written := split_number(cell))]
    steps = {after - before for before, after in pairwise(numbers)}
    if not steps or min(steps) <= 0:
        return False
    years = numbers[0] >= 1900 and numbers[-1] <= 2100 and steps <= {1, 5, 10}
    return years or len(numbers) >= 12 or (steps == {1} and len(numbers) >= (3 if numbers[0] == 0 else 6))


def _sparse_header(rows: list[Row], place: int, body: Body) -> int | None:
    """A header with blank names, above the first full row."""
    for above in range(place - 1, max(place - 50, -1), -1):
        row = rows[above]
        if _filled(row) >= max(2, body.full / 2) and body.values_and_words(row)[1] and not body.is_data(row):
            return None if _NOTE.match(row[0]) else above
    return None


def _header(rows: list[Row], place: int, body: Body) -> Row:
    names, below = list(rows[place]), rows[place + 1 : place + 20]
    one_short = len(names) == body.width - 1 and all(_extent(row) == body.width for row in below if any(row))
    if one_short and _start_with_names([row[0] for row in below if any(row)]):
        names.insert(0, "")  # R writes no name for the column of row names
    names += [""] * (body.width - len(names))
    if len(names) > 1 and names[0].startswith("# ") and not names[0].startswith("# of "):
        names[0] = names[0][2:]  # numpy writes the header as a comment
    if not place or _filled(rows[place - 1]) < 2 or body.is_data(rows[place - 1]):
        return names
    # Under a row of group names, a name that is repeated or blank takes its group's.
    groups, times, group = rows[place - 1] + [""] * len(names), Counter(names), ""
    for at, name in enumerate(names):
        group = groups[at] or group
        names[at] = groups[at] if not name else f"{group} {name}".strip() if times[name] > 1 else name
    return names


def _start_with_names(cells: list[str]) -> bool:
    return len(set(cells)) == len(cells) > 1 and all(cell.isdigit() or not _is_value(cell) for cell in cells)
