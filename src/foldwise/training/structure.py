"""What is decided about a table before it is split: its dependence, its sealed rows and the columns to leave out."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from foldwise.arrays import Array, Rows
from foldwise.dependence.detect import find_dependence, group_codes
from foldwise.dependence.detected import Detected
from foldwise.dependence.keys import Key
from foldwise.dependence.neighbours import interpolated_rows
from foldwise.dependence.sample import Sample, shuffled, spread
from foldwise.errors import InputError
from foldwise.findings import Finding
from foldwise.leakage.screen import Screening, screen_columns
from foldwise.options import SplitOptions, TrainOptions
from foldwise.serve.subsets import subsets_of
from foldwise.splits.design import SplitDesign
from foldwise.splits.layout import Dependence
from foldwise.splits.request import sealed_fraction
from foldwise.tables.table import Table
from foldwise.target import Target

_MOST_CLASSES = 30


@dataclass(frozen=True)
class Structure:
    found: Detected
    screening: Screening
    row_numbers: Array  # of the rows that the dependence describes

    @property
    def unused(self) -> dict[str, str]:
        return self.screening.unused | self.found.unused

    @property
    def findings(self) -> list[Finding]:
        return [*self.found.findings, *self.screening.findings]

    def within(self, subset: Table) -> "Structure":
        """The same decisions, for some of the table's rows."""
        dependence = self.found.dependence.take(np.searchsorted(self.row_numbers, subset.row_numbers))
        return Structure(replace(self.found, dependence=dependence), self.screening, subset.row_numbers)


def without_interpolated(
    table: Table, target: str | None, options: SplitOptions, first_sealed: int | None = None
) -> Table:
    """The table without the rows that were made from others, which would carry scored rows into training."""
    labelled = target is not None and 1 < table.values[target].n_unique() <= _MOST_CLASSES
    if target is None or not labelled or (options.group or "").lower() == "none":
        return table
    own = np.flatnonzero(table.row_numbers < (first_sealed or np.inf))
    names = spread([name for name, column in table.columns.items() if column.kind == "number" and name != target], 60)
    sample = Sample.of(table, names, shuffled(own, 500))
    # Row numbers are not interpolated, and whole numbers or heaped ones fall on lines by chance.
    fine = ~sample.whole & (sample.distinct > 0.25 * len(sample.rows)) & (sample.commonest < 0.15 * len(sample.rows))
    names = spread(sample.only(fine).names, 12)
    labels = group_codes(table, target)[own]
    classes = [own[labels == label] for label in np.flatnonzero(np.bincount(labels) > 0.2 * np.bincount(labels).max())]
    # Oversampling leaves the largest class alone, where a smooth series lies on lines throughout.
    parts = [rows[interpolated_rows(Sample.of(table, names, rows).matrix)] for rows in classes if len(classes) > 1]
    if all(map(len, parts)) or not len(made := np.concatenate(parts)):
        return table
    message = (
        f"{len(made):,} rows lie on straight lines between other rows, as those made by oversampling (SMOTE) do. They "
        "are left out, since they would carry scored rows into training. --group none keeps them."
    )
    kept = table.take(np.delete(np.arange(len(table)), made))
    return replace(kept, findings=(*table.findings, Finding("duplicates", "warning", message)))


def examine(
    table: Table, target: Target | None, inputs: list[str], options: TrainOptions, first_sealed: int | None = None
) -> Structure:
    """The structure of all the rows, judged without the labels of sealed ones.

    Rows numbered `first_sealed` and up came from a test file.
    """
    if first_sealed is not None:
        rows = np.flatnonzero(table.row_numbers < first_sealed)
        own = _judge(table.take(rows), target and target.take(rows), inputs, options, np.arange(len(rows)))
        return Structure(replace(own.found, dependence=_extended(own.found, table)), own.screening, table.row_numbers)
    everything = np.arange(len(table))
    if target is None or (sealed_fraction(options.test) is None and options.test_from is None):
        return _judge(table, target, inputs, options, everything)

    def open_rows(found: Detected) -> Rows:
        design = SplitDesign(target.values, found.dependence, options)
        if options.by is None:
            return design.seal(everything).train
        parts = []
        for subset in subsets_of(table, options.by).values():
            with suppress(InputError):  # such a subset gets no model
                parts.append(design.seal(subset).train)
        return np.sort(np.concatenate(parts)) if parts else everything

    # Which rows are sealed depends on the structure. So begin with what the inputs alone show, and when the open
    # rows' labels show something else, seal again by that and judge again.
    rows, tried = open_rows(find_dependence(table, None, inputs, options)), []
    for _ in range(2):
        tried.append(_judge(table, target, inputs, options, rows))
        before, rows = rows, open_rows(tried[-1].found)
        if np.array_equal(before, rows):
            return tried[-1]
    found = max(
        (each.found for each in tried), key=lambda each: bool(each.dependence.time) + bool(each.dependence.group)
    )
    return _screened(table, target, inputs, options, open_rows(found), found)


def _judge(table: Table, target: Target | None, inputs: list[str], options: TrainOptions, rows: Rows) -> Structure:
    # A leak leaves a model no errors, which would hide every dependence. So leaks are looked for first.
    first = _screened(table, target, inputs, options, rows, Detected()).screening
    found = find_dependence(table, target, inputs, options, rows, first.leaks)
    if found.dependence.groups is None and found.dependence.times is None and not found.unused:
        return Structure(found, first, table.row_numbers)
    return _screened(table, target, inputs, options, rows, found)


def _screened(
    table: Table, target: Target | None, inputs: list[str], options: TrainOptions, rows: Rows, found: Detected
) -> Structure:
    found = replace(found, unused={name: why for name, why in found.unused.items() if name not in options.keep})
    inputs = [name for name in inputs if name not in found.unused]
    visible = table if len(rows) == len(table) else table.take(rows)
    screening = screen_columns(visible, target and target.take(rows), inputs, options.keep, found.dependence.take(rows))
    return Structure(found, screening, table.row_numbers)


def _extended(found: Detected, table: Table) -> Dependence:
    """The dependence with groups and times for the test file's rows too, which follow the others in `table`."""
    own, key = found.dependence, found.key
    groups: Array | None = own.groups
    if groups is not None:
        # A test row joins the group of any training row with its key.
        codes = np.arange(len(table)) if key is None else Key.of(table, key.column, key.pattern).codes
        by_code = groups.max() + 1 + np.arange(codes.max() + 1)
        by_code[codes[: len(groups)]] = groups
        groups = by_code[codes]
    times = None if own.times is None else table.row_numbers.astype(float)
    times = times if found.clock is None else found.clock.read(table)
    return replace(own, groups=groups, times=times)
