"""What the data rows of a grid look like, and so which rows are not data."""

import re
from collections import Counter
from collections.abc import Mapping

from foldwise.tables.cells import expects_format_1
from foldwise.tables.table import Column
from foldwise.tables.texts import MARKERS, fold
from foldwise.tables.typing import dates, times
from foldwise.tables.typing.numbers import KNOWN_SYMBOL, SIMPLE, split_number, symbol_fits
from foldwise.tables.typing.quantities import Style

Row = list[str]  # cells without padding; a blank one is ""

_RULE = re.compile(r":?[-=–—]+:?")
_UNIT = re.compile(r"\(.*\)|\[.*\]|\S{1,5}/\S{1,5}|units?|[msgKVAW]")
_TOTAL = re.compile(r"((grand|sub|overall)[ -]?)?(totals?|sum|summe|gesamt|average|mean)( [\w ()]{1,20})?:?", re.I)
_LONGEST_NAME = 4  # words
_YEAR = re.compile(r"(19|20)\d\d")
_LABEL = re.compile(r"(?=.*\d)\S+|[^\W\d]+ \d+")
NOTE = re.compile(
    r"#(?!\d)|//|```|\*|©|\x1a|\(\d+ rows?|(sources?|notes?|generated|exported|end of|copyright)\b|.*:$", re.I
)


def is_value(cell: str) -> bool:
    if SIMPLE.fullmatch(cell):
        return True
    written = split_number(cell)
    if written and symbol_fits(written.symbol, ""):
        return True
    return dates.is_date(cell) or times.hours(cell) is not None


def _is_decorated(cell: str) -> bool:
    """True for <0.05 or 18-24, which may be a value or a column's name."""
    return bool((written := Style().split(cell)) and written.decoration in ("bound", "range", "multiple"))


def is_rule(cell: str) -> bool:
    return _RULE.fullmatch(cell) is not None


def filled(row: Row) -> int:
    return len(row) - row.count("")


def extent(row: Row) -> int:
    return next((len(row) - place for place, cell in enumerate(reversed(row)) if cell), 0)


class Body:
    """What a grid's data rows look like, learned from its first rows and from some columns at each end."""

    def __init__(self, rows: list[Row], width: int) -> None:
        rows = [row for row in rows if any(row)]
        lower = rows[len(rows) // 2 :]
        self.width = width
        self.places = sorted({*range(min(width, 30)), *range(max(width - 10, 0), width)})
        self.seen = {place: Counter(row[place] for row in rows if place < len(row)) for place in self.places}
        self.valued = {place for place in self.places if self._holds_values(lower[-40:], place)}
        fills = sorted(min(filled(row), width) for row in lower)
        self.usual_fill, self.full = fills[len(fills) // 2], fills[len(fills) * 4 // 5]
        self.later = False  # whether a saved model reads the rows
        self.levels: dict[int, list[str]] = {}
        self.copies = Counter(map(self._key, rows))

    @staticmethod
    def _holds_values(rows: list[Row], place: int) -> bool:
        cells = Counter(row[place] for row in rows if place < len(row))
        return (
            sum(
                n if is_value(cell) or _is_decorated(cell) else 0 if fold(cell) in MARKERS else -n
                for cell, n in cells.items()
            )
            > 0
        )

    def _judged(self, row: Row) -> list[tuple[int, str]]:
        return [(place, row[place]) for place in self.places if place < len(row) and row[place]]

    def _key(self, row: Row) -> tuple[tuple[int, str], ...]:
        return tuple(self._judged(row))

    def values_and_words(self, row: Row) -> tuple[int, int]:
        """In the columns of numbers and dates, how many of the row's cells fit and how many are other words."""
        cells = [cell for place, cell in self._judged(row) if place in self.valued and fold(cell) not in MARKERS]
        values = sum(map(is_value, cells))
        return values, len(cells) - values - sum(not is_value(cell) and _is_decorated(cell) for cell in cells)

    def recurring(self, row: Row) -> int:
        """How many of the row's cells occur again in their column, other than in a copy of the row."""
        copies = self.copies[self._key(row)]
        return sum(self.seen[place][cell] > copies for place, cell in self._judged(row))

    def is_data(self, row: Row) -> bool:
        values, words = self.values_and_words(row)
        if words:
            return values > 0 and any(
                self.seen[place][cell] > 1 for place, cell in self._judged(row) if not is_value(cell)
            )
        if not values and self.width == 1:
            return self.copies[self._key(row)] > 1
        # Among words, a name is the one cell that does not recur in a column whose values do.
        repetitive = [
            place for place, _ in self._judged(row) if 2 * len(self.seen[place]) <= self.seen[place].total() + 1
        ]
        lone = sum(self.seen[place][row[place]] <= self.copies[self._key(row)] for place in repetitive)
        return values > 0 or self.recurring(row) > lone

    def expect(self, names: Row, saved: Mapping[str, Column]) -> None:
        """Take from a saved model's columns what the rows under these names should hold."""
        columns = {place: saved[names[place]] for place in self.places if place < len(names) and names[place] in saved}
        self.later = bool(saved) and not expects_format_1(saved)
        self.valued |= {place for place, column in columns.items() if column.kind in ("number", "date")}
        self.levels = {place: each.format["levels"] for place, each in columns.items() if "levels" in each.format}

    def describes(self, row: Row, header: list[Row]) -> bool:
        """True if the row under these rows of a header is more of it: units, questions, or the names within groups."""
        # A column with one value all the way down, header rows included, shows nothing.
        cells = [
            (at, cell) for at, cell in self._judged(row) if self.seen[at][cell] < max(self.seen[at].total() - 1, 9)
        ]
        above = {place: [level[place] for level in header if place < len(level)] for place, _ in cells}
        if not cells or (len(cells) > 1 and all(is_rule(cell) for _, cell in cells)):
            return bool(cells)
        names = Counter(header[-1])
        untold = [(place, cell) for place, cell in cells if not any(above[place][-1:]) or names[above[place][-1]] > 1]
        values, words = self.values_and_words(row)
        if words >= 4 * max(values, 1) and len(header) < 3 and 2 * self.recurring(row) < len(cells):
            return True
        if values:  # only years can be names
            numbers = [(place, cell) for place, cell in cells if is_value(cell)]
            return len(untold) > 1 and all(
                list(filter(_YEAR.fullmatch, self.seen[at].elements())) == [cell] for at, cell in numbers
            )
        if len(untold) > 1 and len(self.valued) > 1 and len(header) == 1 and not all(header[0]):
            return True  # a survey's options under its questions
        novel = [place for place, cell in cells if self.seen[place][cell] <= 1 + above[place].count(cell)]
        if len(novel) < len(cells):
            return False
        units = sum(bool(_UNIT.fullmatch(cell) or KNOWN_SYMBOL.fullmatch(cell)) for _, cell in cells)
        few_levels = {place for place in novel if 8 * len(self.seen[place]) <= self.seen[place].total()}
        few_levels |= {place for place, cell in cells if words and cell not in self.levels.get(place, [cell])}
        misfits = words + sum(place not in self.valued and fold(row[place]) not in MARKERS for place in few_levels)
        # Under two rows of a header, one word may be a third: the name of a pandas index, or a column's role.
        third = len(header) > 1 and len(cells) == 1 and not any(map(str.isdigit, cells[0][1]))
        third = third and (misfits > 0 or (bool(row[0]) and len(set(header[0])) < len(header[0])))
        return bool(words and units) or misfits >= min(3, max(len(cells), 2)) or third

    def is_footer(self, row: Row) -> bool:
        cells = self._judged(row)
        if not cells or self.width == 1:
            return not any(row)
        place, first = cells[0]
        values, _ = self.values_and_words(row)
        if _TOTAL.fullmatch(first) and self.seen[place][first] <= 1:
            others = [cell for at, cell in cells[1:] if at not in self.valued and fold(cell) not in MARKERS]
            return not others and (" " not in first or first.lower().endswith(("total", ":")) or place in self.valued)
        if first.endswith(":") and filled(row) <= 2 and not any(cell.endswith(":") for cell in self.usual(place)):
            return True
        is_note = bool(NOTE.match(first)) and not any(map(NOTE.match, self.usual(place)))
        if values or self.recurring(row) or (filled(row) > max(1, self.usual_fill / 2) and not is_note):
            return False
        wordy = first.count(" ") > 1 + max((cell.count(" ") for cell in self.usual(place)), default=0)
        # An id such as C-999 is a row, though the others be numbers and it have no other cell.
        misfit = place in self.valued and fold(first) not in MARKERS
        if self.later and first.count(" ") < _LONGEST_NAME:  # a row too many costs less than a lost prediction
            return is_note
        return is_note or ((misfit or wordy) and not _LABEL.fullmatch(first))

    def usual(self, place: int) -> list[str]:
        """Some of the column's cells, from where neither a title nor a footer can be."""
        cells = list(self.seen[place])
        return cells[len(cells) // 3 : max(2 * len(cells) // 3, 1)]


def only_units(row: Row) -> bool:
    return all(_UNIT.fullmatch(cell) or KNOWN_SYMBOL.fullmatch(cell) for cell in row if cell)
