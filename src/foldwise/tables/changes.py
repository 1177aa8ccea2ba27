"""Counting what cleaning changed, and saying so in one finding for each kind of change."""

from collections.abc import Collection, Mapping

from foldwise.errors import some
from foldwise.findings import Finding, Severity

_COLUMNS_SHOWN = 15
_MESSAGES: dict[str, tuple[str, Severity, str]] = {
    "markers": ("cleaned", "info", "Cells that stand for no value count as missing: {}."),
    "strays": ("cleaned", "warning", "Cells that are not numbers count as missing: {}. Correct them to use them."),
    "undated": ("cleaned", "warning", "Cells that are not dates count as missing: {}. Correct them to use them."),
    "infinite": ("cleaned", "info", "Infinite values count as missing: {}."),
    "codes": (
        "cleaned",
        "warning",
        "Values that look like codes for a missing value count as missing: {}. "
        "If one is real, name it with --not-missing.",
    ),
    "spellings": ("cleaned", "info", "Other spellings of a value were merged with its usual one: {}."),
    "symbols": ("cleaned", "info", "Numbers were read without their symbol or unit: {}."),
    "grouped": (
        "cleaned",
        "info",
        "A mark before three digits was read as separating thousands: {}. If it is the decimal mark, pass --decimal.",
    ),
    "bound": (
        "cleaned",
        "info",
        "Bounds were read as their number, or half a step of its last digit beyond it for < and >: {}.",
    ),
    "range": (
        "cleaned",
        "info",
        "Ranges were read as their middles: {}. --kind COLUMN=category keeps them as written.",
    ),
    "multiple": ("cleaned", "info", "Thousands, millions and billions were multiplied out: {}."),
    "flag": ("cleaned", "info", "Numbers were read without the flag or remark after them: {}."),
    "ordinal": ("cleaned", "info", "Ordinals were read as numbers: {}."),
    "unit": ("cleaned", "info", "Numbers in another unit were converted to their column's usual one: {}."),
    "percent": ("cleaned", "info", "Percentages and fractions were put on the scale of their column: {}."),
    "words": (
        "cleaned",
        "warning",
        "Columns of mostly numbers or dates were read as words, because of these cells: {}. "
        "To read one otherwise, pass --kind COLUMN=number or --kind COLUMN=date.",
    ),
    "digits": (
        "cleaned",
        "info",
        "Numbers that look like codes were kept as written: {}. --kind COLUMN=number makes them quantities.",
    ),
    "unlabelled": (
        "cleaned",
        "warning",
        "Cells of the target that stand for no label count as missing: {}. If one is a class, name it with "
        "--not-missing.",
    ),
    "kept": (
        "cleaned",
        "info",
        "Labels that could mean no value were kept as classes, since nothing in the file says so: {}. "
        "To leave their rows out, name them with --missing.",
    ),
    "answers": ("cleaned", "info", "Cells with several answers were read as one tick box for each answer: {}."),
    "unasked": ("cleaned", "warning", "Answers that were not among those in training have no tick box: {}."),
    "minutes": ("cleaned", "info", "Beside longer times, those with one colon were read as minutes and seconds: {}."),
    "zoned": ("cleaned", "info", "Times with another offset from UTC were moved to their column's own zone: {}."),
    "clock": ("cleaned", "info", "Times were read as numbers of hours: {}."),
    "joined": ("cleaned", "info", "Dates were completed with the time of day in another column: {}."),
    "counted": ("cleaned", "info", "Numbers that stand for dates were read as dates: {}."),
    "reordered": ("cleaned", "info", "Day and month are in another order than in training, and were read so: {}."),
    "outliers": ("outliers", "info", "Some values lie far from the rest of their column, and were kept: {}."),
}


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def cleaned(message: str, *columns: str) -> Finding:
    return Finding("cleaned", "info", message, columns)


def brief(text: str) -> str:
    return text if len(text) <= 40 else text[:37] + "..."


class Changes:
    def __init__(self, silent: Collection[str] = ()) -> None:
        self._silent = set(silent)  # columns that the user dropped
        self._noted: dict[str, dict[str, tuple[int, str]]] = {kind: {} for kind in _MESSAGES}

    def note(self, kind: str, column: str, count: int, detail: str = "") -> None:
        if count and column not in self._silent:
            earlier, shown = self._noted[kind].get(column, (0, ""))
            self._noted[kind][column] = (earlier + count, ", ".join(filter(None, (shown, detail))))

    def note_cells(self, kind: str, column: str, counts: Mapping[str, int]) -> None:
        if counts:
            commonest = sorted(counts, key=lambda cell: (-counts[cell], cell))
            self.note(kind, column, sum(counts.values()), some(map(brief, commonest), 3))

    def findings(self) -> tuple[Finding, ...]:
        return tuple(filter(None, (self._finding(kind, ()) for kind in _MESSAGES)))

    def without(self, columns: Collection[str]) -> dict[Finding, Finding | None]:
        """What each finding becomes when these columns are left out of it."""
        return {whole: self._finding(kind, columns) for kind in _MESSAGES if (whole := self._finding(kind, ()))}

    def _finding(self, kind: str, without: Collection[str]) -> Finding | None:
        code, level, message = _MESSAGES[kind]
        noted = {name: each for name, each in self._noted[kind].items() if name not in without}
        return Finding(code, level, message.format(_listing(noted)), tuple(sorted(noted))) if noted else None


def _listing(noted: dict[str, tuple[int, str]]) -> str:
    ordered = sorted(noted.items(), key=lambda item: (-item[1][0], item[0]))
    shown, rest = ordered[:_COLUMNS_SHOWN], ordered[_COLUMNS_SHOWN:]
    shared = len(shown) > 1 and len({detail for _, (_, detail) in shown}) == 1 and shown[0][1][1]
    parts = [
        f"{count:,} in {name!r}" + (f" ({detail})" if detail and not shared else "") for name, (count, detail) in shown
    ]
    if rest:
        parts.append(f"{sum(count for _, (count, _) in rest):,} in {counted(len(rest), 'more column')}")
    return ", ".join(parts) + (f" (written {shared})" if shared else "")
