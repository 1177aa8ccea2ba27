"""Counting what cleaning changed, and saying so in one finding for each kind of change."""

from collections.abc import Mapping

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
    def __init__(self) -> None:
        self._noted: dict[str, dict[str, tuple[int, str]]] = {kind: {} for kind in _MESSAGES}

    def note(self, kind: str, column: str, count: int, detail: str = "") -> None:
        if count:
            earlier, shown = self._noted[kind].get(column, (0, ""))
            self._noted[kind][column] = (earlier + count, ", ".join(filter(None, (shown, detail))))

    def note_cells(self, kind: str, column: str, counts: Mapping[str, int]) -> None:
        if counts:
            commonest = sorted(counts, key=lambda cell: (-counts[cell], cell))
            self.note(kind, column, sum(counts.values()), some(map(brief, commonest), 3))

    def findings(self) -> tuple[Finding, ...]:
        return tuple(
            Finding(code, level, message.format(_listing(self._noted[kind])), tuple(sorted(self._noted[kind])))
            for kind, (code, level, message) in _MESSAGES.items()
            if self._noted[kind]
        )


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
