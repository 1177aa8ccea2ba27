"""Telling baskets from an ordinary table, and (transaction, item) rows from both."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import zip_longest

import polars as pl

from foldwise.discover.rules.baskets.baskets import NO_ITEM

_NUMBER = re.compile(r"[-+]?[\d.,:/-]*\d")
_HEADING = re.compile(r"((item|product|article|col|column|v|x|unnamed:?)\W?_?)\d+|items?|products?|item\(s\)|baskets?")
_TRANSACTION = re.compile(r"transaction|order|invoice|basket|receipt|bill|session|cart|ticket|^(tid|txn|trans)")
_PERSON = re.compile(r"customer|member|user")
_NOT_A_KEY = re.compile(r"date|time|status|type|total|amount|value|count|size|priority|method")
_ITEMS = tuple(
    map(re.compile, (r"^(item|product|article)s?(\W|_)?(name|desc\w*)?$", "^desc", "item|product|sku|stock"))
)
_NOT_AN_ITEM = re.compile(r"price|count|quantity|qty|total|cost|weight")

GLANCE = 200  # lines that decide the layout
SEPARATORS = ",;\t|"

Line = Sequence[str]


def are_baskets(lines: Sequence[Line]) -> bool:
    """In a table a value belongs to its column. In baskets it may stand anywhere, and lines differ in length."""
    rectangular = len({len(line) for line in lines[10:-10] or lines if line}) == 1
    lines = [line for line in map(_trimmed, lines) if line]
    if not lines or max(map(len, lines)) < 2:
        return False
    if len(lines[0]) == 1 and is_heading(lines[0]):
        return True
    body = lines[1:] or lines
    gappy = sum("" in line for line in body) > 0.2 * len(body)
    if gappy and rectangular:
        return False
    ragged = max(Counter(map(len, body)).values()) <= 0.9 * len(body)
    later = [cell for line in body for cell in line[1:]]  # the first cell may be the basket's number
    numeric = sum(_NUMBER.fullmatch(cell) is not None for cell in later) / max(1, len(later))
    if numeric > 0.2 and not (ragged and all(cell.isdigit() for cell in later if cell)):
        return False
    repeating = sum(len(set(line)) < len(line) for line in body) / len(body)
    if _wandering(body) > 0.4:
        return repeating < (0.6 if ragged else 0.05)
    return ragged and not gappy and not _names_columns(lines)


def _trimmed(line: Line) -> Line:
    cells = ["" if cell.lower() in NO_ITEM else cell for cell in map(str.strip, line)]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _wandering(lines: Sequence[Line]) -> float:
    """The share of cells whose value is found in more than one position."""
    places = Counter(cell for column in zip_longest(*lines) for cell in set(column) if cell)
    cells = [cell for line in lines for cell in line if cell]
    return sum(places[cell] > 1 for cell in cells) / len(cells)


def _names_columns(lines: Sequence[Line]) -> bool:
    """Whether the first of the longest lines is near the top, with words that never come again."""
    top = max(range(len(lines)), key=lambda at: len(lines[at]))
    below = {cell for line in lines[top + 1 :] for cell in line}
    return top < min(10, len(lines) / 4) and below.isdisjoint(lines[top]) and not is_heading(lines[top])


def is_heading(line: Collection[str | None]) -> bool:
    """Whether a first line, such as `Item 1, Item 2` or `0, 1, 2`, only numbers the positions."""
    cells = [cell.strip().lower() for cell in line if cell]
    counting = len(cells) > 2 and cells[1:] == [str(int(cells[0] == "1") + at) for at in range(1, len(cells))]
    return counting or (bool(cells) and all(_HEADING.fullmatch(cell) for cell in cells[1:] or cells))


def find_list_column(frame: pl.DataFrame) -> str | None:
    """The column whose cells are lists of items, in a table of little else."""
    for column in frame.head(GLANCE) if frame.width <= 4 else ():
        if column.dtype == pl.List:
            return column.name
        cells = column.drop_nulls().to_list() if column.dtype == pl.String else []
        lists = [[item.strip("'\" ") for item in re.split(f"[{SEPARATORS}]", cell.strip("[]{}"))] for cell in cells]
        if sum(len(items) > 1 for items in lists) > 0.3 * len(lists) and are_baskets(lists) and _wandering(lists) > 0.4:
            return column.name
    return None


def find_pairs(frame: pl.DataFrame, insist: bool) -> tuple[list[str], str] | None:
    """The transaction and item columns, by their names or because there are just two."""
    names = {name: name.strip().lower() for name in frame.columns}
    keys = [name for name, low in names.items() if _TRANSACTION.search(low) and not _NOT_A_KEY.search(low)][:1]
    if not keys:  # a customer's purchases of one day
        keys = [name for name, low in names.items() if _PERSON.search(low) and not _NOT_A_KEY.search(low)][:1]
        keys += [name for name, low in names.items() if keys and "date" in low][:1]
    items = [
        name
        for pattern in _ITEMS
        for name, low in names.items()
        if pattern.search(low) and not _NOT_AN_ITEM.search(low) and name not in keys
    ]
    if keys and items and (insist or _groups_rows(frame, keys)):
        return keys, items[0]
    if frame.width == 2:
        key, item = sorted(frame.columns, key=lambda name: _key_likeness(frame[name]), reverse=True)
        if insist or (_groups_rows(frame, [key]) and frame.n_unique() > 0.8 * frame.height):
            return [key], item
    return None


def _groups_rows(frame: pl.DataFrame, keys: list[str]) -> bool:
    return 1 < frame[keys].n_unique() < 0.9 * frame.height


def _key_likeness(column: pl.Series) -> tuple[bool, bool]:
    """A transaction's rows usually follow one another, and it usually has a number."""
    together = column.rle().len() < 1.5 * column.n_unique()
    return together, column.cast(pl.String).str.contains(r"\d").all()
