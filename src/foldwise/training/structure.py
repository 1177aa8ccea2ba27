"""What is decided about a table before it is split: its dependence and the columns to leave out."""

from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from foldwise.arrays import Array, Rows
from foldwise.dependence.candidates import list_candidates
from foldwise.dependence.detect import Detected, find_dependence
from foldwise.dependence.keys import Key
from foldwise.dependence.oversampling import interpolated_rows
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

_MOST_CLASSES, _FEWEST_OPEN = 30, 25


@dataclass(frozen=True)
class Structure:
    found: Detected
    screening: Screening
    row_numbers: Array  # of the rows that the dependence describes
    judged: Rows  # the whole table's rows whose labels were read

    @property
    def unused(self) -> dict[str, str]:
        return self.screening.unused | self.found.unused

    @property
    def findings(self) -> list[Finding]:
        return [*self.found.findings, *self.screening.findings]

    def within(self, subset: Table) -> "Structure":
        """The same decisions, for some of the table's rows."""
        dependence = self.found.dependence.take(np.searchsorted(self.row_numbers, subset.row_numbers))
        return replace(self, found=replace(self.found, dependence=dependence), row_numbers=subset.row_numbers)


def without_interpolated(
    table: Table, target: str | None, options: SplitOptions, first_sealed: int | None = None
) -> Table:
    """The table without the rows that were made from others, which would carry scored rows into training."""
    own = np.flatnonzero(table.row_numbers < (first_sealed or np.inf))
    if target is None or table.values[target].gather(own).n_unique() > _MOST_CLASSES or options.group == "none":
        return table
    if not len(made := interpolated_rows(table, [name for name in table.columns if name != target], own)):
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
    """The structure of all the rows, judged on those that cannot be sealed. A test file's begin at `first_sealed`."""
    if first_sealed is not None:
        rows = np.flatnonzero(table.row_numbers < first_sealed)
        own = examine(table.take(rows), target and target.take(rows), inputs, replace(options, test=None))
        return replace(own, found=_extended(own.found, table), row_numbers=table.row_numbers)
    sealing = target is not None and (sealed_fraction(options.test) is not None or options.test_from is not None)
    listed = list_candidates(table, target.name if target else None, inputs, options, sealing)

    def screened(known: Target | None, rows: Rows, found: Detected) -> Screening:
        names, visible = [name for name in inputs if name not in found.unused], table.take(rows) if sealing else table
        return screen_columns(visible, known and known.take(rows), names, options.keep, found.dependence.take(rows))

    # The split is chosen by rows that stay open whichever it is. If too few do, it is chosen by the inputs alone.
    rows = _open_rows(table, target, listed.splits() if sealing else [], options)
    known, rows = (target, rows) if not sealing or len(rows) >= _FEWEST_OPEN else (None, np.arange(len(table)))
    # A leak leaves a model no errors, which would hide every dependence. So leaks are looked for first.
    screening = screened(known, rows, Detected())
    listed = listed if sealing else replace(listed, data=listed.data.without(screening.leaks))
    found = find_dependence(listed, known, rows, screening.leaks)
    if sealing or found.unused or found.dependence.groups is not None or found.dependence.times is not None:
        rows = _open_rows(table, target, [found.dependence] * sealing, options)
        screening = screened(target, rows, found)
    return Structure(found, screening, table.row_numbers, rows)


def _open_rows(table: Table, target: Target | None, splits: list[Dependence], options: TrainOptions) -> Rows:
    """The rows that none of these splits would seal."""
    rows, sealed, labels = np.arange(len(table)), np.zeros(len(table), bool), target.values if target else None
    for dependence, subset in product(splits, subsets_of(table, options.by).values() if options.by else [rows]):
        with suppress(InputError):  # such a split is refused if it is chosen
            sealed[SplitDesign(labels, dependence, options).seal(subset).test] = True
    return rows[~sealed]


def _extended(found: Detected, table: Table) -> Detected:
    """The same with groups and times for the test file's rows too, which follow the others in `table`."""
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
    return replace(found, dependence=replace(own, groups=groups, times=times))
