"""Numbers as people write them: 1,234.5, 1.234,5 €, (12), 45%, 3 kg."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import polars as pl

from foldwise.tables.texts import FEW, NO_NUMBER, fold, tally, translate, untypeset

EXACT_WHOLE = 2.0**53  # past this, a float cannot tell neighbouring whole numbers apart

_CURRENCY = r"[A-Z]{0,2}[$€£¥₹₩₽₺₪฿]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|Rs\.?|kr\.?|zł|Kč"
_UNITS = (
    r"[%‰°]|°[CF]|[kmμ]?g|lbs?|oz|[kcm]m[23]?|m[23]|ft|in|mi|sqft|m[lL]|km/h|m/s|mph|ms|sec|mins?|hrs?|hours?|days?|"
    r"weeks?|months?|years?|yrs?|k?Wh?|[kMG]?Hz|[KMGT]B|h?Pa|mmHg|ppm|bpm|k?cal|pcs"
)
KNOWN_SYMBOL = re.compile(f"{_CURRENCY}|{_UNITS}")
_NUMBER = re.compile(
    rf"(?P<sign>[-+])? ?(?P<before>{_CURRENCY})? ?(?P<inner>[-(])?"
    r"(?P<digits>[.,]\d+|\d+(?:[.,' ]\d+)*\.?)(?P<exponent>[eE][-+]?\d+)?"
    r"(?P<outer>[-)])? ?(?P<after>(?:[^\W\d_]|[%‰°$€£¥₹₩₽₺₪฿])(?:[^\W\d_]|[/.$]){0,9}[23]?)?",
)
SIMPLE = re.compile(r"-?[0-9]{1,99}(\.([0-9]{1,2}|[0-9]{4,99}))?")  # the usual case, which needs no thought
_SHAPES = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}([,' ])\d{3}(\2\d{3})*|[1-9]\d?(,\d\d)+,\d{3})(\.\d*)?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}([.' ])\d{3}(\2\d{3})*)(,\d+)?"),
}
_SWAP = str.maketrans(",.", ".,")
_NOT_A_DIGIT = {".": str.maketrans("", "", ",' "), ",": str.maketrans(",", ".", ".' ")}


class WrittenNumber(NamedTuple):
    negative: bool
    digits: str  # with their marks
    exponent: str
    symbol: str
    decimals: str  # the decimal marks under which the digits make sense
    decoration: str = ""  # what was peeled off, as a kind of change: "bound", "range", "flag"...
    scale: float = 1.0
    side: int = 0  # -1 after <, and 1 after >
    lower: "WrittenNumber | None" = None  # where a range that ends at this number starts

    def decorated(self, decoration: str, **fields: Any) -> "WrittenNumber":
        return self._replace(decoration=decoration, **fields)

    @property
    def doubtful(self) -> bool:
        """True for 1,234 and 1.234, whose value depends on the decimal mark."""
        return len(self.decimals) == 2 and ("," in self.digits or "." in self.digits)

    def value(self, decimal: str) -> float:
        mark = decimal if decimal in self.decimals else self.decimals
        digits = self.digits.translate(_NOT_A_DIGIT[mark])
        value = float(digits + self.exponent) * (-1 if self.negative else 1)
        if not self.decoration and self.scale == 1:
            return value
        if self.side:  # half a step of the last digit keeps <1 apart from 1, and above the next value down
            value += self.side * float("5" + self.exponent) / 10 ** (len(digits.partition(".")[2]) + 1)
        if self.lower:
            value = (value + self.lower.value(mark if len(self.decimals) == 1 else decimal)) / 2
        return float(f"{value * self.scale:.15g}")


Splitter = Callable[[str], WrittenNumber | None]


def split_number(cell: str) -> WrittenNumber | None:
    if SIMPLE.fullmatch(cell):
        return WrittenNumber(cell[0] == "-", cell.lstrip("-"), "", "", "." if "." in cell else ".,")
    text = untypeset(cell)
    bracketed = text.startswith("(") and text.endswith(")")
    match = _NUMBER.fullmatch(text[1:-1] if bracketed else text) if len(text) < 400 else None
    if match is None:
        return None
    sign, before, inner, digits, exponent, outer, after = match.groups("")
    decimals = "".join(mark for mark, shape in _SHAPES.items() if shape.fullmatch(digits))
    if exponent and len(decimals) == 2:
        decimals = "," if "," in digits else "." if "." in digits else decimals
    if not decimals or (inner == "(") != (outer == ")"):
        return None
    return WrittenNumber(bracketed or sign == "-" or bool(inner or outer), digits, exponent, before or after, decimals)


def split_all(counts: Mapping[str, int], split: Splitter = split_number) -> dict[str, WrittenNumber]:
    return {cell: written for cell in counts if (written := split(cell))}


def symbol_fits(symbol: str, usual: str) -> bool:
    """True if a cell with this symbol belongs in a column with the usual one. Euros among dollars do not."""
    return symbol in ("", usual) or (not usual and KNOWN_SYMBOL.fullmatch(symbol) is not None)


def shown_decimal(numbers: Mapping[str, WrittenNumber], counts: Mapping[str, int]) -> str | None:
    """The decimal mark that the unambiguous numbers agree on. A rare slip of the keyboard is not evidence."""
    votes: Counter[str] = Counter()
    for cell, written in numbers.items():
        if written.doubtful or len(written.decimals) == 1:
            votes[written.decimals] += counts[cell]
    for mark, other in (".,", ",."):
        if votes[mark] > max(4 * votes[other], 0.03 * votes[".,"]):
            return mark
    return None


def decimal_in(rows: Iterable[Sequence[str]]) -> str | None:
    """The decimal mark that the first rows of a file show."""
    marked = (cell for row in rows for cell in row[:100] if "," in cell or "." in cell)
    counts = Counter(islice(marked, 1000))
    if (
        "," not in "".join(counts)
        and 10 * sum(counts[cell] for cell in filter(SIMPLE.fullmatch, counts)) > counts.total()
    ):
        return "."  # the usual case, and the same answer
    return shown_decimal(split_all(counts), counts)


def plain_numbers(text: pl.Series) -> pl.Series | None:
    """The column as numbers, if every cell is one as a program writes it, and none could be a code."""
    if len(text) > FEW and plain_numbers(text.head(FEW)) is None:
        return None
    values = text.cast(pl.Float64, strict=False)
    if values.null_count() != text.null_count() or ((text >= "00") & (text < "0:")).any():
        return None
    low, high = extremes(values)
    return None if max(-low, high) >= EXACT_WHOLE else values


def nearly_plain(text: pl.Series, decimal: str) -> tuple[pl.Series, dict[str, int]] | None:
    """The numbers and a tally of markers like NA, if only those or the decimal mark are not plain."""
    if len(text) > FEW and any(fold(cell) not in NO_NUMBER and not split_number(cell) for cell in tally(text.head(20))):
        return None
    if decimal == "," and len(text) <= FEW:  # with the marks swapped, a number that had a point fails
        text = pl.Series(text.name, [cell and cell.translate(_SWAP) for cell in text.to_list()], pl.String)
    elif decimal == ",":
        text = text.str.replace_many([",", "."], [".", ","])
    values = text.cast(pl.Float64, strict=False)
    if values.null_count() == len(values) or (decimal == "," and _could_be_thousands(text)):
        return None
    if values.null_count() == text.null_count():
        return None if plain_numbers(text) is None else (values, {})
    absent = values.is_null()
    unread = tally(text.filter(absent))
    if any(fold(cell) not in NO_NUMBER for cell in unread) or plain_numbers(text.filter(~absent)) is None:
        return None
    return values, unread


def _could_be_thousands(text: pl.Series) -> bool:
    """Whether the first cells have only three digits after a point, and not all have a point."""
    decimals = [cell.partition(".")[2] for cell in text.head(FEW).to_list() if cell]
    return set(map(len, decimals)) == {0, 3}


def extremes(values: pl.Series) -> tuple[float, float]:
    """The least and the greatest value; both NaN if there is none."""
    low, high = values.min(), values.max()
    return (float("nan"),) * 2 if low is None else (low, high)  # type: ignore[return-value]


def parse_numbers(
    text: pl.Series, decimal: str, symbol: str, split: Splitter
) -> tuple[pl.Series, dict[str | None, dict[str, int]]]:
    """The values, and a tally of the cells with each decoration. Those under None are not numbers."""
    bulk = _in_bulk(text, decimal, symbol) if len(text) > FEW else None
    read: dict[str, float] = {}
    kinds: dict[str | None, dict[str, int]] = {None: {}}
    for cell, count in tally(text if bulk is None else text.filter(bulk.is_null())).items():
        if written := split(cell):
            read[cell] = written.value(decimal)
        if written is None or written.decoration:
            kinds.setdefault(written and written.decoration, {})[cell] = count
    values = translate(text, read, pl.Float64) if bulk is None or read else bulk
    return values if bulk is None else bulk.fill_null(values), kinds


def _in_bulk(text: pl.Series, decimal: str, symbol: str) -> pl.Series:
    """The cells in the column's own style, which are usually all of them, without a Python call for each."""
    group = "," if decimal == "." else "."
    digits = rf"([0-9]+|[1-9][0-9]{{0,2}}([{group}][0-9]{{3}})+)([{decimal}][0-9]+)?"
    escaped = pl.escape_regex(symbol)
    prefix = f"|{escaped}{digits}" if re.fullmatch(_CURRENCY, symbol) else ""
    cell = pl.first().str.strip_chars(" ")
    bare = cell.str.replace(symbol, "", literal=True).str.strip_chars_end(" ") if symbol else cell
    bare = bare.str.replace_all(group, "", literal=True).str.replace(decimal, ".", literal=True)
    usual = cell.str.contains(rf"^-?({digits}( ?{escaped})?{prefix})$")
    return text.to_frame().select(pl.when(usual).then(bare).cast(pl.Float64, strict=False)).to_series()
