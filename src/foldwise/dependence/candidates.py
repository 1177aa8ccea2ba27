"""The structures that could govern a split, listed from the inputs alone."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.dependence.blocks import Blocks, candidate_blocks, stretches
from foldwise.dependence.copies import find_copies, joined
from foldwise.dependence.identifiers import find_identifiers
from foldwise.dependence.keys import Key, candidate_keys, parts_of
from foldwise.dependence.probe import ProbeData
from foldwise.dependence.sample import first_rows
from foldwise.dependence.subjects import KeyProfile, profile, ranked_keys
from foldwise.dependence.timelines import candidate_clocks, counters, follows_times, on_calendar
from foldwise.errors import InputError
from foldwise.options import TrainOptions
from foldwise.splits.layout import ROW_ORDER, UNNAMED, Dependence
from foldwise.tables.table import Table
from foldwise.tables.typing.clock import Clock, refined, require_clock

_FEWEST_ROWS, _FEWEST_UNNAMED = 12, 25  # on fewer no test can tell structure from chance
_MOST = {True: 2, False: 5}  # keys, and clocks, by whether rows are sealed
_FEWEST_YEARS = 8  # that fill the folds without their months


@dataclass(frozen=True)
class Candidates:
    """What the options name, or else what the values allow. Each kind is listed when it is first needed."""

    data: ProbeData  # with no target
    options: TrainOptions
    names: list[str]  # every column but the target and the constant ones: dropping one does not undo its ties
    copies: Array | None
    sealing: bool  # few are listed then, since each withholds the labels of the rows that it would seal

    def asks(self, value: str | None) -> bool:
        """Whether --group or --time names something, and is neither absent nor none."""
        return value is not None and (value in self.data.table.columns or str(value).lower() != "none")

    @property
    def _unnamed(self) -> bool:
        """Whether structures that no column names are listed."""
        named = self.sealing and (self.dated or any(each.role == "subject" and each.planned for each in self.keys))
        return len(self.data.rows) >= _FEWEST_UNNAMED and not named

    @cached_property
    def dated(self) -> list[Clock]:
        return candidate_clocks(self.data.table, self.names)

    @cached_property
    def clocks(self) -> list[Clock | None]:
        """None stands for the file's order."""
        table, time = self.data.table, self.options.time
        if time is None:
            clocks = [one for one in self.dated + counters(table, self.data.sample) if one.column != self.options.group]
            return [*[one for one in clocks if self._divides(one.read(table))][: _MOST[self.sealing]]]
        if not self.asks(time) or (time in ("row", ROW_ORDER) and time not in table.columns):
            return [None] * self.asks(time)
        clock = require_clock(table, time)
        coarse = not clock.dated and table.values[time].n_unique() < _FEWEST_YEARS
        return [refined(table, clock, self.names) if coarse else clock]

    @cached_property
    def keys(self) -> list[KeyProfile]:
        data, table, group = self.data, self.data.table, self.options.group
        if group is not None and self.asks(group):  # its values or, if those never repeat, the subjects inside them
            key = Key.of(table, group)
            if key.values.drop_nulls().n_unique() < 2:
                raise InputError(f"--group {group!r} has fewer than two values, so no split can keep them apart.")
            unique = key.values.dtype == pl.String and key.values.drop_nulls().is_unique().all()
            return ranked_keys(parts_of(table, group) if unique else [], data)[:1] or [profile(key, data)]
        if group is not None or len(data.rows) < _FEWEST_ROWS:
            return []
        times = [clock.read(table) for clock in self.dated if clock.dated or on_calendar(clock.read(table))]
        names = [name for name in self.names if name != self.options.time and table.columns[name].kind != "date"]
        ranked = ranked_keys(candidate_keys(table, names, data.rows), data)
        keys = [one for one in ranked if self._divides(one.key.codes)]
        return [one for one in keys if not any(follows_times(one.key, each) for each in times)][: _MOST[self.sealing]]

    @cached_property
    def runs(self) -> Blocks | None:
        found = stretches(self.data) if self._unnamed else None
        return found if found and self._divides(found.codes) else None

    @cached_property
    def blocks(self) -> list[Blocks]:
        found = candidate_blocks(self.data) if self._unnamed and not self.options.group else ()
        return [one for one in found if one.codes.max() < 0.85 * len(one.codes) and self._divides(one.codes)]

    def along(self, clock: Clock | None) -> Dependence:
        if clock is None:
            return Dependence(times=self.data.table.row_numbers.astype(float), time=ROW_ORDER)
        return Dependence(times=clock.read(self.data.table), time=clock.column, dated=clock.dated)

    def with_copies(self, tied: Dependence) -> Dependence:
        if self.copies is None or (self.options.group is not None and not self.asks(self.options.group)):
            return tied
        return replace(tied, groups=self.copies if tied.groups is None else joined(tied.groups, self.copies))

    def splits(self) -> list[Dependence]:
        """Every way in which rows could come to be sealed. Groups with times seal some of the rows that times do."""
        series = not self.options.time and self.runs is not None and self.runs.gradual
        timed = [self.along(clock) for clock in self.clocks + [None] * series]
        grouped = [Dependence(each.key.codes, group=each.key.column) for each in self.keys]
        if not self.asks(self.options.group):
            blocks = [Dependence(each.codes, group=each.name) for each in [*self.blocks, self.runs] if each]
            grouped += [*blocks, Dependence()]
        return timed if self.asks(self.options.time) else [*timed, *map(self.with_copies, grouped)]

    def _divides(self, values: Array) -> bool:
        """False for values that only repeat the subsets of --by, which each have a model of their own."""
        if self.options.by is None:
            return True
        pairs = pl.DataFrame({"subset": Key.of(self.data.table, self.options.by).codes, "value": values}).unique()
        return bool(np.median(pairs["subset"].unique_counts().to_numpy()) >= 3)


def list_candidates(
    table: Table, target: str | None, inputs: list[str], options: TrainOptions, sealing: bool
) -> Candidates:
    if options.group in UNNAMED and options.group not in table.columns:  # from an earlier run: find it afresh
        options = replace(options, group=None)
    if target is not None and target in (options.group, options.time):
        option = "--group" if target == options.group else "--time"
        raise InputError(f"{option} names the target {target!r}. Name another column, or use {option} none.")
    if options.group == options.time and options.time in table.columns:
        raise InputError(f"--group and --time both name {options.time!r}. Give it to one of the two.")
    names = [name for name in table.columns if name != target and not table.columns[name].unusable]
    identifiers = find_identifiers(table, None, names, rows := np.arange(len(table)))
    columns = [name for name in names if name not in identifiers]
    dates = [name for name in names if table.columns[name].kind == "date"]
    # Copies have the same inputs. Where those repeat naturally, they have the same dates or target too.
    same = [name for name in columns if name in inputs and name not in dates]
    sets = dict.fromkeys([(*same,), (*same, *dates), (*same, *dates, *([target] if target and not sealing else []))])
    copies = next((codes for each in sets if same and (codes := find_copies(table.values[each])) is not None), None)
    # One of each set is looked at, or copies would pass for subjects, or for neighbours in time.
    if copies is not None:
        rows = first_rows(copies * len(table) + (Key.of(table, target).codes if target and not sealing else 0))
    return Candidates(ProbeData(table, None, columns, set(inputs), rows), options, names, copies, sealing)
