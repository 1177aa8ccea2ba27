"""The parts of a result that are for acting on a model and explaining it."""

import polars as pl

from foldwise.arrays import Rows
from foldwise.assess.coefficients import coefficients_of
from foldwise.assess.usefulness import calibration_line, decision_rule, lift_by_tenths, net_benefit
from foldwise.recipe.features import Features
from foldwise.results import Coefficient, Interpretation
from foldwise.search.context import SearchContext
from foldwise.search.nested import FittedSearch
from foldwise.serve.subsets import subsets_of
from foldwise.tables.names import role
from foldwise.training.task import LearningTask

# Of the unpenalised fit behind the coefficients' intervals, which takes a small part of the time and memory left.
_MOST_CELLS, _BYTES_A_CELL, _CELLS_A_SECOND = 20_000_000, 400, 500_000
_MOST_SITES_IN_A_FOLD = 3
_FEWEST_ROWS_OF_A_SITE = 20  # a smaller group may be a person, and is not named


def interpret(task: LearningTask, searched: FittedSearch, features: Features, context: SearchContext) -> Interpretation:
    outcome = searched.outcome
    cells = min(_MOST_CELLS, context.memory / _BYTES_A_CELL, context.seconds_left() * _CELLS_A_SECOND)

    def measure() -> tuple[list[Coefficient] | None, str | None]:
        found = coefficients_of(searched.ensemble, task.table, features, task.target, task.layout, cells)
        return found or (None, None)

    coefficients, note = context.in_time(measure) or (None, "The time limit left no room for the coefficients.")
    return Interpretation(
        decision=decision_rule(searched.objective.cutoff, outcome.held_out, task.layout.dependence),
        own_boundary=searched.objective.own_boundary,
        lift=lift_by_tenths(outcome.held_out),
        net_benefit=net_benefit(outcome.held_out),
        test_calibration=calibration_line(outcome.sealed),
        coefficients=coefficients,
        coefficients_note=note,
        fold_names=_fold_names(task),
    )


def pairing_columns(task: LearningTask, rows: Rows) -> dict[str, pl.Series]:
    """What `compare` needs to know of these rows: their weights, and numbers that stand for their groups and times."""
    dependence, weights = task.layout.dependence, task.target.weights
    columns = {} if weights is None else {"weight": pl.Series(weights[rows])}
    if dependence.groups is not None:
        columns["group_code"] = pl.Series(dependence.groups[rows])
    if dependence.times is not None:
        columns["time_rank"] = pl.Series(dependence.times[rows]).rank("dense")
    return columns


def _fold_names(task: LearningTask) -> list[str] | None:
    """The sites that each outer fold scored, where every fold is a few whole ones."""
    layout, group = task.layout, task.layout.dependence.group
    if layout.kind != "grouped" or group is None or group not in task.table.columns:
        return None
    # An unused column's values are private, unless the user asked for its groups and nothing says they are people.
    asked = group == task.options.group and group not in task.options.drop and role(group) != "subject"
    if group not in task.inputs and (not asked or task.table.columns[group].withheld):
        return None
    names = []
    for split in layout.outer:
        if task.table.values[group].gather(split.test).n_unique() > _MOST_SITES_IN_A_FOLD:
            return None
        sites = subsets_of(task.table.take(split.test), group)
        if min(map(len, sites.values())) < _FEWEST_ROWS_OF_A_SITE:
            return None
        names.append(", ".join(sites))
    return names
