"""What stands out in a profile."""

from collections.abc import Iterator

from foldwise.discover.profile.result import ColumnProfile, NumberProfile, ProfileResult
from foldwise.errors import some
from foldwise.findings import Finding
from foldwise.tables.changes import counted

NEARLY_THE_SAME, SUSPICIOUS = 0.95, 0.92
_FEWEST_ROWS = 30  # below this, strong relations and all-different values are often chance


def profile_findings(result: ProfileResult) -> Iterator[Finding]:
    rows = result.rows.used
    if copies := result.duplicate_rows:
        message = f"The table has {counted(copies, 'repeated row')}, the same in every column."
        yield Finding("duplicates", "warning" if copies > 0.05 * rows else "info", message)
    yield from _column_findings(result.columns, rows)
    if rows >= _FEWEST_ROWS:
        yield from _relation_findings(result)


def _column_findings(columns: dict[str, ColumnProfile], rows: int) -> Iterator[Finding]:
    if names := tuple(name for name, column in columns.items() if rows / 2 < column.missing < rows):
        yield Finding("missing", "warning", f"More than half of the cells are missing in {some(names, 5)}.", names)
    if names := tuple(name for name, column in columns.items() if column.distinct < 2 and rows > 1):
        yield Finding("constant", "info", f"There is one value or none in {some(names, 5)}.", names)
    unique = (name for name, column in columns.items() if column.kind == "text" and column.distinct == rows)
    if rows >= _FEWEST_ROWS and (names := tuple(unique)):
        yield Finding(
            "identifier", "info", f"Every row has its own value in {some(names, 5)}, like an identifier.", names
        )
    outliers = {
        name: column.outliers
        for name, column in columns.items()
        if isinstance(column, NumberProfile) and column.outliers
    }
    if names := tuple(sorted(outliers, key=lambda name: -outliers[name])):
        message = (
            f"Outliers lie far from the rest of their column: {counted(sum(outliers.values()), 'cell')} "
            f"in {some(names, 3)}."
        )
        yield Finding("outliers", "info", message, names)


def _relation_findings(result: ProfileResult) -> Iterator[Finding]:
    if names := tuple(each.column for each in result.relations if each.strength >= SUSPICIOUS):
        message = (
            f"The target can almost be read off {some(names, 5)}. Check that this is known before the target is, "
            "or a model will look better than it is."
        )
        yield Finding("leak", "warning", message, names)
    if alike := [pair.columns for pair in result.associations if abs(pair.value) >= NEARLY_THE_SAME]:
        pairs = "; ".join(f"{first!r} and {second!r}" for first, second in alike[:3])
        message = f"Some columns say nearly the same: {pairs}{'; and more' if alike[3:] else ''}."
        yield Finding("redundant", "info", message, tuple(dict.fromkeys(name for pair in alike for name in pair)))
