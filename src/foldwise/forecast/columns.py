"""Which columns give a forecast its time, its series and its planned inputs."""

from foldwise.dependence.timelines import candidate_clocks
from foldwise.errors import InputError, some
from foldwise.forecast.series import MOST_CLASHES, clashes, find_series, series_codes
from foldwise.options import TrainOptions
from foldwise.tables.names import names_an_attribute_date, role, time_unit
from foldwise.tables.table import Table
from foldwise.tables.typing.clock import DAY, Clock, refined, require_clock


def time_column(table: Table, given: str | None = None) -> str:
    """The column that a forecast is ordered by."""
    if given is not None:
        if _is_none(table, given):
            raise InputError("--horizon forecasts forward in time, so it cannot be combined with --time none.")
        if given == "row" and given not in table.columns:
            raise InputError("--horizon needs a column of times, not --time row. Add one that numbers the steps.")
        return table.require(given)
    names = [name for name, column in table.columns.items() if not column.unusable]
    if clocks := candidate_clocks(table, names):
        return clocks[0].column
    dates = [name for name in names if table.columns[name].kind == "date" and not names_an_attribute_date(name)]
    numbers = [name for name in names if table.columns[name].kind == "number" and time_unit(name)]
    if len(possible := dates or numbers) == 1:
        return possible[0]
    among = f", such as {some(possible)}" if possible else ": dates, or numbers that count the steps"
    raise InputError(f"--horizon needs to know the order of the rows. Name the column with --time{among}.")


def clock_and_series(table: Table, target: str, options: TrainOptions) -> tuple[Clock, tuple[str, ...]]:
    """Rows that share a date differ in a time of day if there is one, and otherwise belong to several series."""
    time, keys = time_column(table, options.time), _named_series(table, options.group)
    for option, named in (("--time", [time]), ("--group", keys), ("--known", options.known)):
        if target in named:
            raise InputError(f"{option} names the target {target!r}. Name another column.")
    if time in keys:
        raise InputError(f"--group and --time both name {time!r}. Give it to one of the two.")
    clock = require_clock(table, time)
    names = [name for name, column in table.columns.items() if name not in (target, time) and not column.unusable]
    if options.sum_by:
        return _clock_of_transactions(table, clock, names, options.sum_by), keys
    times = clock.read(table)
    if clashes(times, series_codes(table, keys)) > MOST_CLASHES:
        clock = refined(table, clock, names)
        times = clock.read(table)
    names = [name for name in names if name not in (*clock.parts.values(), *options.known)]
    if keys and clashes(times, series_codes(table, keys)) <= MOST_CLASHES:
        return clock, keys
    found = find_series(table, times, names)
    if keys:
        return clock, found if found and set(keys) <= set(found) else keys
    # Subjects that are each measured at times of their own share no time to be found by.
    subjects = [name for name in names if role(name) == "subject" and table.values[name].n_unique() <= len(table) / 4]
    return clock, found or tuple(subjects[:1])


def known_columns(table: Table, options: TrainOptions, structural: list[str]) -> list[str]:
    """Those of --known, checked. `structural` are the columns of the time and the series."""
    for name in map(table.require, options.known):
        if name in structural:
            raise InputError(f"The forecast knows its {name!r} already. Leave it out of --known.")
        if name in options.drop:
            raise InputError(f"{name!r} cannot be both dropped and known. Remove it from one of the options.")
        if table.columns[name].kind == "date":
            raise InputError(f"--known takes numbers and categories, but {name!r} holds dates. Give the days until it.")
    return list(dict.fromkeys(options.known))


def _is_none(table: Table, value: str) -> bool:
    return value.lower() == "none" and value not in table.columns


def _named_series(table: Table, group: str | None) -> tuple[str, ...]:
    if group is None or _is_none(table, group):
        return ()
    names = [group] if group in table.columns else [name.strip() for name in group.split(",")]
    return tuple(dict.fromkeys(map(table.require, names)))


def _clock_of_transactions(table: Table, clock: Clock, names: list[str], period: str) -> Clock:
    if period == "hour" or not clock.dated:
        clock = refined(table, clock, names)
    if not clock.dated:
        raise InputError(f"--sum-by {period} needs dates, but {clock.label} holds none. Name them with --time.")
    if period == "hour" and not (clock.read(table) % DAY > 0).any():
        raise InputError(f"--sum-by hour needs times of day, but {clock.label} has none. Use --sum-by day.")
    return clock
