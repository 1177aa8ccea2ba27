"""Finding the table in a grid of text: below titles, above footers, and with or without a header."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np
import polars as pl

from foldwise.arrays import Rows
from foldwise.errors import InputError
from foldwise.findings import Finding
from foldwise.tables.cells import TRANSPOSED, column_names, saved_columns
from foldwise.tables.changes import brief, cleaned, counted
from foldwise.tables.sources.body import NOTE, Body, Row, extent, filled, is_rule, is_value, only_units
from foldwise.tables.texts import fold_name
from foldwise.tables.typing import dates
from foldwise.tables.typing.numbers import split_number

HEAD_ROWS = 300
_FOOT_ROWS = 30
_NUMBERED = re.compile(r"column_\d+")


@dataclass
class GridLayout:
    written: Row  # the header as written; all blank if there is none
    start: int  # the first data row
    body: Body
    left_out: list[str]  # words for the rows that are not data
    blank_rows: int = 0
    repeated_headers: int = 0

    @property
    def names(self) -> list[str]:
        return column_names(self.written)

    def data_places(self, frame: pl.DataFrame, *, last: bool, spelled_out: pl.Series | None = None) -> range | Rows:
        """Where the data rows are: not blank rows, comments, repeats of the header or, at the grid's end, a footer.

        A blank row that is `spelled_out`, with all its separators, is data if any data follows it.
        """
        places, size, topmost = self._without_gaps(frame), 0, []
        for place in places[: max(len(places) - _FOOT_ROWS, 0) : -1] if last else ():
            row = ["" if cell is None else str(cell).strip() for cell in frame.row(int(place))]
            if not self.body.is_footer(row):
                break
            size, topmost = size + 1, row
        if size:
            self.left_out.append(f"{counted(size, 'row')} below the table ({_quote(topmost)})")
        places = places[: len(places) - size]
        if spelled_out is None or not len(places):
            return places
        blank = spelled_out.arg_true().to_numpy().astype(np.intp)
        blank = blank[blank < places[-1]] if last else blank
        self.blank_rows -= len(blank)
        return np.union1d(places, blank) if len(blank) else places

    def _without_gaps(self, frame: pl.DataFrame) -> range | Rows:
        first, every = frame.to_series(0), range(frame.height)
        if first.dtype != pl.String and not first.null_count():
            return every
        if not first.null_count() and str(first.min()) >= "$" and not (first == self.written[0]).any():
            return every  # no cell is blank, padded or a comment
        first = first.cast(pl.String).fill_null("").str.strip_chars()
        void = first == ""
        if frame.width > 1 and not any(cell.startswith("#") for cell in self.body.usual(0)):
            void |= first.str.contains(r"^#(\D|$)")
        heads = (first == self.written[0]) & (frame.width > 1 and any(self.written))
        if not len(suspects := (void | heads).arg_true()):
            return every
        void, heads = void.gather(suspects), heads.gather(suspects)
        others = frame[suspects, 1:].select(pl.all().cast(pl.String).fill_null("").str.strip_chars())
        for column, name in zip(others, self.written[1:], strict=False):
            void, heads = void & (column == ""), heads & (column == name)
        self.blank_rows += int(void.sum())
        self.repeated_headers += int(heads.sum())
        return np.delete(np.arange(frame.height), suspects.filter(void | heads).to_numpy())

    def findings(self) -> tuple[Finding, ...]:
        parts = list(self.left_out)
        if self.repeated_headers:
            parts.append(f"{counted(self.repeated_headers, 'repeat')} of the header")
        if self.blank_rows:
            parts.append(counted(self.blank_rows, "empty or comment row"))
        return (cleaned(f"Left out what is not data: {', '.join(parts)}."),) if parts else ()


def _quote(row: Row) -> str:
    return repr(brief(next(cell for cell in row if cell)))


def find_layout(rows: list[Row], width: int, expected: Collection[str], header: bool | None) -> GridLayout:
    """Lay out a grid from its first rows, of which at least one has a cell. `expected` names settle doubts."""
    body = Body(rows, width)
    place = _named_row(rows, expected) if header is not False else None
    if place is not None:  # a few later rows show less than the model knows
        body.expect(rows[place], saved_columns(expected))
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
        return GridLayout([""] * width, place, body, _titles(rows[:place]))
    block = _header_rows(rows, place, body, expected)
    if len(expected) == 1 and set(expected).isdisjoint(rows[place]):  # the target is named in another row
        complete = (at for at in block if len(set(rows[at]) - {""}) >= width and set(expected) & set(rows[at]))
        place = next(complete, place)
    names, below = _header(rows, place, block, body, expected), block[block.index(place) + 1 :]
    _refuse_transposed(names, [row[0] for row in rows[place:] if row], expected)
    left_out = _titles(rows[:place])
    if below:
        left_out.append(f"{counted(len(below), 'row')} of units or remarks under the header ({_quote(rows[below[0]])})")
    return GridLayout(names, block[-1] + 1, body, left_out)


def _header_rows(rows: list[Row], place: int, body: Body, expected: Collection[str]) -> list[int]:
    """The place of the row of names, between those of up to two rows of groups and three rows of descriptions."""
    block = [place]
    while block[0] > max(place - 2, 0) and _names_groups(rows[block[0] - 1], body):
        block.insert(0, block[0] - 1)
    for at in [at for at in range(place + 1, min(place + 8, len(rows) - 1)) if any(rows[at])][:3]:
        is_target = list(expected) == rows[at][:1] and filled(rows[at]) > len(set(rows[at]))  # of a transposed table
        if is_target or not body.describes(rows[at], [rows[above] for above in block]):
            break
        block.append(at)
    return block


def _names_groups(row: Row, body: Body) -> bool:
    """True if a row above the names could head groups of them. A group may be named by a number, such as a year."""
    return filled(row) > 1 and (not body.is_data(row) or (filled(row) < body.usual_fill and not body.recurring(row)))


def _refuse_transposed(names: Row, first_column: Row, expected: Collection[str]) -> None:
    """Such a table's first row is one of values, so its repeats would otherwise be refused for the wrong reason."""
    written = [name for name in names if name]
    found = [name for name in expected if name in first_column and name not in names[1:]]
    if found and len(written) - len(set(written)) > len(written) / 4 and len(set(first_column)) == len(first_column):
        raise InputError(f"There is no column {found[0]!r}. {TRANSPOSED}")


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
    places = [place for place, row in enumerate(rows) if any(row)]
    for place, following in pairwise(places):
        row, below = rows[place], rows[following]
        # A table with row names has none for that column.
        if filled(row) < body.full - (body.full > 2 and not body.is_data(row) and body.is_data(below)):
            continue
        if body.is_data(row) and not row[0].endswith(":"):
            return place
        heads_better = filled(below) >= body.full and not body.is_data(below) and body.values_and_words(below)[1] > 0
        is_note = NOTE.match(row[0]) or following > place + 1 or extent(row) > extent(below)
        if heads_better and (is_note or len(set(below) - {""}) > len(set(row) - {""})) and not only_units(below):
            continue
        is_remark = row[0].startswith("# ") or (row[0].endswith(":") and filled(row) <= 2)
        if is_remark and not body.is_data(below) and not only_units(below):
            continue
        if not (row[0].endswith(":") and below[0].endswith(":")):
            return place
    return places[0] if filled(rows[places[0]]) >= filled(rows[places[-1]]) else places[-1]


def _is_header(rows: list[Row], place: int, body: Body, expected: Collection[str]) -> bool:
    row = rows[place]
    if set(expected).intersection(row):
        return True
    if expected and all(map(_NUMBERED.fullmatch, expected)) and not any(body.values_and_words(row)):
        return False
    if not body.is_data(row):
        return True
    below = next((other for other in rows[place + 1 :] if any(other)), None)
    if below is None or len(set(row)) < len(row):
        return False
    novel = len(rows) > 10 and not body.recurring(row)
    return _is_series(row, novel=novel) and not _is_series(below, novel=novel)


def _is_series(row: Row, *, novel: bool) -> bool:
    """Whether the row counts up as names of columns do: 0, 1, 2, or years, wavelengths or dates.

    Less is enough for a `novel` row, none of whose cells recurs in its column.
    """
    if sum(map(dates.is_date, row[-12:])) >= 6:
        return True
    numbers = [written.value(".") for cell in row[:200] if (written := split_number(cell))]
    steps = {after - before for before, after in pairwise(numbers)}
    if not steps or min(steps) <= 0:
        return False
    years = numbers[0] >= 1900 and numbers[-1] <= 2100 and steps <= {1, 5, 10}
    even = len(steps) == 1 and len(numbers) >= (3 if novel or numbers[:2] == [0, 1] else 6)
    return years or even or len(numbers) >= 12


def _sparse_header(rows: list[Row], place: int, body: Body) -> int | None:
    """A header with blank names, above the first full row."""
    for above in range(place - 1, max(place - 50, -1), -1):
        row = rows[above]
        if filled(row) >= max(2, body.full / 2) and body.values_and_words(row)[1] and not body.is_data(row):
            return None if NOTE.match(row[0]) else above
    return None


def _header(rows: list[Row], place: int, block: list[int], body: Body, expected: Collection[str]) -> Row:
    """The names in the row at `place`. One that is blank or repeated is told apart by the header's other rows."""
    names, below = list(rows[place]), rows[place + 1 : place + 20]
    one_short = len(names) == body.width - 1 and all(extent(row) == body.width for row in below if any(row))
    if one_short and _start_with_names([row[0] for row in below if any(row)]):
        names.insert(0, "")  # R writes no name for the column of row names
    names += [""] * (body.width - len(names))
    if len(names) > 1 and names[0].startswith("# ") and not names[0].startswith("# of "):
        names[0] = names[0][2:]  # numpy writes the header as a comment
    levels = [names if at == place else (rows[at] + [""] * len(names))[: len(names)] for at in block]
    if len(levels) > 2 and filled(levels[-1]) == 1 and levels[-1][0] and block[-1] != place:
        names[0] = levels[-1][0] if names[0] not in expected else names[0]  # pandas names its index on a row of its own
    levels = [level for level in levels if level is names or not all(map(is_rule, level))]
    if len(levels) == 1:
        return names
    spread = [_spread(level, levels[depth + 1 :]) for depth, level in enumerate(levels)]
    times, header = [Counter(level) for level in spread], []
    own = times[levels.index(names)]
    joins = [(joined, Counter(joined)) for joined in (_joined(spread[:depth]) for depth in range(2, len(spread) + 1))]
    for at, name in enumerate(names):
        alone = [level[at] for level, count in zip(levels, times, strict=True) if level[at] and count[level[at]] == 1]
        choices = [
            *([name] if name and own[name] == 1 else []),
            *alone,
            *(joined[at] for joined, count in joins if count[joined[at]] == 1),
            joins[-1][0][at],
        ]
        header.append(next((choice for choice in choices if choice in expected), choices[0]))
    return header


def _joined(levels: list[Row]) -> Row:
    return [" ".join(dict.fromkeys(filter(None, cells))) for cells in zip(*levels, strict=True)]


def _spread(level: Row, below: list[Row]) -> Row:
    """The row with each group's name, which is written over its first column, over each name below it."""
    groups = list(accumulate(level, lambda group, cell: cell or group, initial=""))[1:]
    return [group if any(row[at] for row in (level, *below)) else "" for at, group in enumerate(groups)]


def _start_with_names(cells: list[str]) -> bool:
    return len(set(cells)) == len(cells) > 1 and all(cell.isdigit() or not is_value(cell) for cell in cells)
