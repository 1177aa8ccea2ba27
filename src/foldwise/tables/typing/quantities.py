"""Numbers with decoration: bounds, ranges, multiples, flags and mixed units. Each is peeled down to a plain number."""

import re
from collections import Counter
from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

from foldwise.tables.texts import top, untypeset
from foldwise.tables.typing.numbers import KNOWN_SYMBOL, SIMPLE, WrittenNumber, split_number, symbol_fits

_POWERS = {"k": 3, "m": 6, "b": 9, "t": 12, "mn": 6, "mio": 6, "mrd": 9, "bn": 9, "tn": 12, "lakh": 5, "crore": 7}
_POWERS |= {"thousand": 3, "million": 6, "billion": 9, "trillion": 12}
_LETTERS = re.compile(r"(?<=\d)( ?)([A-Za-z]+)(?![\w/])\.?")
_DIGIT = re.compile(r"\d")
_CURRENCY_SIGN = re.compile(r"[$€£¥₹]")
# On which side of the number the value lies, and the words that say so.
_BOUNDS = {
    -1: re.compile(r"^(<(?!=)|under|below|(less|fewer|younger) than) ?", re.I),
    1: re.compile(r"^(>(?!=)|over|above|(more|greater|older) than) ?", re.I),
    0: re.compile(
        r"^([<>]=|=[<>]|[≤≥~≈=]|up to|at (least|most)|about|around|approx\.?|circa|ca\.) ?|(?<=[\w%]) ?\+(?![ /-]*\d)"
        r"(?!/)| (or|and|&) (more|less|fewer|over|under|above|below|older|younger|higher|lower|up)\b| plus\b|"
        r" ?(±|\+/-) ?[\d.,]+|^[\[(]-inf, ?(?=.*[\])]$)|^[\[(](?=.*inf[\])]$)|, ?inf[\])]$|(?<=\d)\]$",
        re.I,
    ),
}
_BETWEEN = re.compile(r"(?<=[\w%€$]) ?(?:-|~|\.\.|(?<= )(?:to|through|and) ) ?")
_INTERVAL = re.compile(r"[\[(](-?[\d.]+(?:e[-+]\d+)?) ?[-,;] ?([-\d.e+]+)[\])]")
_FILLER = re.compile(r"^(between|from|aged?) | (old|of age)$", re.I)
_OUT_OF = re.compile(r"([\d.,]+) ?(?:/|out of) ?(\d+)")
_FOOTNOTE = re.compile(r"(?<=\d)[⁰¹²³⁴-⁹]+\)?$")
_REMARK = re.compile(r"( ?\(.*\)| ?\[\w*\]| ?[*†‡#?!]+| [A-Z]{1,2}| [-=] [^\W\d].*)$")
_FLAG = re.compile(r"[a-z]|[A-Z]{1,2}|est\.?")
_ORDINALS = ("st", "nd", "rd", "th")
_DAY = 86_400
# Each unit's dimension, and its size there.
_UNITS = {
    unit: (dimension, size)
    for dimension, sizes in {
        "mass": {"μg": 1e-6, "mg": 1e-3, "g": 1, "kg": 1e3},
        "length": {"mm": 1e-3, "cm": 1e-2, "m": 1, "km": 1e3},
        "volume": {"ml mL": 1e-3, "cl": 1e-2, "l L": 1},
        "storage": {"kB KB": 1e3, "MB": 1e6, "GB": 1e9, "TB": 1e12},
        "time": {"ms": 1e-3, "s sec secs second seconds": 1, "min mins minute minutes": 60, "h hr hrs hour hours": 3600}
        | {"d day days": _DAY, "week weeks": 7 * _DAY, "month months": 30.4375 * _DAY}
        | {"yr yrs year years": 365.25 * _DAY},
    }.items()
    for units, size in sizes.items()
    for unit in units.split()
}


class Style(NamedTuple):
    """What the letters and signs beside a column's numbers mean."""

    symbol: str = ""  # the currency sign or unit
    multiples: bool | None = None  # whether K, M and B multiply; None if the column had none to show it

    def split_plain(self, cell: str) -> WrittenNumber | None:
        """The number in a cell that has no decoration, or None."""
        written = split_number(cell)
        return written if written and symbol_fits(written.symbol, self.symbol) else None

    def split(self, cell: str) -> WrittenNumber | None:
        """The number in a cell, in the column's unit. None if there is none, or it is of another quantity."""
        written = _peeled(cell, self)
        if written is None or written.symbol == self.symbol or not written.symbol:
            return written
        if ratio := _ratio(written.symbol, self.symbol):
            return written if ratio == 1 else written.decorated("unit", scale=written.scale * ratio)
        if written.symbol in _ORDINALS:
            return written.decorated("ordinal")
        if symbol_fits(written.symbol, self.symbol):
            return written
        is_flag = _FLAG.fullmatch(written.symbol) and not KNOWN_SYMBOL.fullmatch(written.symbol)
        return written.decorated("flag") if is_flag else None


def style_of(counts: Mapping[str, int]) -> Style:
    """The style that a tally of cells shows. An unfamiliar unit has to be on nearly every number."""
    style = Style("", _are_multiples(counts))
    symbols: Counter[str] = Counter()
    for cell, count in counts.items():
        if SIMPLE.fullmatch(cell):
            symbols[""] += count
        elif written := _peeled(cell, style):
            symbols[written.symbol] += count
    bare = symbols.pop("", 0)
    if not symbols:
        return style
    symbol = top(symbols)
    share = symbols[symbol] / (bare + symbols.total())
    converts = any(other != symbol and _ratio(other, symbol) for other in symbols)
    known = KNOWN_SYMBOL.fullmatch(symbol) and (symbol != "%" or share >= 0.5)
    usual = share >= 0.9 and len(counts) > 1 and symbol not in _ORDINALS
    return style._replace(symbol=symbol) if known or converts or usual else style


def _are_multiples(counts: Mapping[str, int]) -> bool | None:
    """True for 807K beside 1.2M. False for 300 K, 12 m, and 12B beside 12A."""
    found = {cell: match for cell in counts if (match := _LETTERS.search(cell[:60]))}
    found = {cell: match for cell, match in found.items() if match[2].lower() in _POWERS or len(match[2]) <= 2}
    multiples = {cell: match for cell, match in found.items() if match[2].lower() in _POWERS}
    if not multiples:
        return None
    if sum(map(counts.__getitem__, multiples)) < 0.8 * sum(map(counts.__getitem__, found)):
        return False
    letters = {match[2].lower() for match in multiples.values()}
    if {"k", "m"} <= letters or {"m", "b"} <= letters or max(map(len, letters)) > 1:
        return True
    everywhere = len(multiples) == len(counts)
    return any(
        _CURRENCY_SIGN.search(cell) or (match[2] in "kKM" and not (match[1] and everywhere))
        for cell, match in multiples.items()
    )


def _ratio(unit: str, other: str) -> float | None:
    """How many of the other unit make one of this, if they measure the same thing."""
    if unit in _UNITS and other in _UNITS and _UNITS[unit][0] == _UNITS[other][0]:
        return _UNITS[unit][1] / _UNITS[other][1]
    return None


def _peeled(cell: str, style: Style) -> WrittenNumber | None:
    if SIMPLE.fullmatch(cell):
        return split_number(cell)
    if len(cell) > 400 or not _DIGIT.search(cell):
        return None
    text = _FILLER.sub("", untypeset(_FOOTNOTE.sub("*", cell)))
    if written := _single(text, style) or _qualified(text, style):
        return written
    if (bare := _REMARK.sub("", text)) == text:
        return None
    written = _single(bare, style) or _qualified(bare, style)
    return written and written.decorated("flag")


def _single(text: str, style: Style) -> WrittenNumber | None:
    match = _LETTERS.search(text)
    if match and match[2].lower() in _POWERS and match[2] != style.symbol:
        usual = match[2] not in "mbtT" or _CURRENCY_SIGN.search(text)
        if usual if style.multiples is None else style.multiples:
            written = split_number(text[: match.start()] + text[match.end() :])
            return written and written.decorated("multiple", scale=10.0 ** _POWERS[match[2].lower()])
    if score := _OUT_OF.fullmatch(text):  # 4.5/5, if the whole column is out of the same number
        return (written := split_number(score[1])) and written._replace(symbol=f"/{score[2]}")
    return split_number(text)


def _qualified(text: str, style: Style) -> WrittenNumber | None:
    """The number of a range or a bound."""
    if interval := _INTERVAL.fullmatch(text):
        return _range(interval[1], interval[2], style)
    for side, words in _BOUNDS.items():
        if (bare := words.sub("", text)) != text and (written := _single(bare, style)):
            return written.decorated("bound", side=side)
    cut = _BETWEEN.search(text)
    return cut and _range(text[: cut.start()], text[cut.end() :], style)


def _range(first: str, last: str, style: Style) -> WrittenNumber | None:
    low, high = _single(first, style), _single(last, style)
    if low is None or high is None:
        return None
    ratio = 1 if not low.symbol or not high.symbol or low.symbol == high.symbol else _ratio(low.symbol, high.symbol)
    if ratio is None:
        return None
    high, scale = high._replace(scale=1.0, symbol=high.symbol or low.symbol), high.scale
    shares_multiple = low.scale == ratio == 1 and low.value(".") < high.value(".")  # 10-20K
    low = low if shares_multiple else low._replace(scale=low.scale * ratio / scale)
    if low.value(".") >= high.value("."):
        return None
    decimals = "".join(mark for mark in high.decimals if mark in low.decimals) or high.decimals
    return high.decorated("range", scale=scale, lower=low, decimals=decimals)


def are_bands(ranges: list[WrittenNumber]) -> bool:
    """True if cells that read as ranges are meant so, and are not phone numbers, part numbers or the like."""
    pairs = [(written.lower, written) for written in ranges if written.lower]
    ends = sorted({(low.value(".") * high.scale, high._replace(lower=None).value(".")) for low, high in pairs})
    widths = {(len(low.digits), len(high.digits)) for low, high in pairs}
    if sum(after[0] < before[1] for before, after in pairwise(ends)) <= 0.1 * len(ends):  # they do not overlap
        return True
    padded = any(re.match(r"0\d", end.digits) for pair in pairs for end in pair)
    has_unit = any(high.symbol or high.scale != 1 for _, high in pairs)
    return has_unit or not (padded or (len(widths) == 1 and len(set(*widths)) == 2))
