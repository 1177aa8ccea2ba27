"""Rows that one column picks out and on which the model is much worse."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Array
from foldwise.assess.baseline import BaselineComparison
from foldwise.assess.columns import levels, numbers, of_kind, quantiles, sample
from foldwise.assess.wording import figure
from foldwise.findings import Finding
from foldwise.metrics.decisions import row_weights
from foldwise.metrics.influence import mean_influence
from foldwise.metrics.registry import ACCURACY, BRIER, METRICS, RMSE
from foldwise.metrics.sampling import Sampling
from foldwise.results import WeakSubgroup
from foldwise.splits.layout import Dependence
from foldwise.tables.changes import counted
from foldwise.tables.table import Table

_FEWEST_ROWS = 20
_MUCH_WORSE = 2.0  # times the squared error of the other rows
_FALSE_ALARMS = 0.02  # for a whole table
_TESTED, _REPORTED = 30, 5


@dataclass(frozen=True)
class _Suspect:
    excess: float  # how much of the whole loss would go if these rows were like the others
    column: str
    value: str
    inside: Array
    band: bool = False


def weak_subgroups(
    comparison: BaselineComparison, table: Table, used: list[str], dependence: Dependence
) -> list[WeakSubgroup]:
    """At most one subgroup a column, the costliest first."""
    entries = sample(len(comparison.model.rows), len(used))
    model, answers = comparison.model.take(entries), comparison.answers.take(entries)
    judged, shown = (BRIER, ACCURACY) if model.target.classes else (RMSE, RMSE)
    weights = row_weights(model.target)
    loss, naive = (judged.losses(model.target, each.outputs) for each in (model, answers))
    amounts = np.column_stack(
        [np.full(len(loss), comparison.sampling.distinct), weights, weights * loss, weights * naive]
    )
    suspects = [
        *_weak_levels(table, of_kind(table, used, "category"), model.rows, amounts),
        *_weak_bands(table, of_kind(table, used, "number"), model.rows, amounts),
    ]
    # Both the model and the subgroup are taken as they are, so the variance needs no inflation.
    sampling, tail = Sampling.of(model, dependence, sealed=True), _FALSE_ALARMS / (5 * max(len(used), 1))
    found: dict[str, WeakSubgroup] = {}
    for suspect in sorted(suspects, key=lambda suspect: -suspect.excess)[:_TESTED]:
        inside, outside = weights * suspect.inside, weights * ~suspect.inside
        worse_by = np.average(loss, weights=inside) - np.average(loss, weights=outside)
        if worse_by <= sampling.margin(mean_influence(loss, inside) - mean_influence(loss, outside), tail):
            continue
        here, others = (shown.score(model.take(np.flatnonzero(side))) for side in (inside, outside))
        if shown.sign * (others - here) > 0:
            rows = round(float(suspect.inside.mean() * len(comparison.model.rows) * comparison.sampling.distinct))
            described = WeakSubgroup(suspect.column, suspect.value, suspect.band, rows, shown.name, here, others)
            found.setdefault(suspect.column, described)
    return list(found.values())[:_REPORTED]


def check_subgroups(subgroups: list[WeakSubgroup]) -> Finding:
    if not subgroups:
        return Finding("weak_subgroup", "passed", "No single column picks out rows where the model is much worse.")
    told = [
        f"where {each.column!r} is {each.value} ({counted(each.rows, 'row')}), its "
        f"{METRICS[each.metric].label} is {figure(each.score)} against {figure(each.others)} elsewhere"
        for each in subgroups[:2]
    ]
    message = f"The model is much worse on some rows: {'; '.join(told)}. Trust it less there, or add rows or "
    message += "columns that explain those cases."
    # Some range of a number is always the hardest, such as the one where two classes meet.
    bands_only = all(each.band for each in subgroups)
    columns = tuple(each.column for each in subgroups)
    return Finding("weak_subgroup", "info" if bands_only else "warning", message, columns)


def _excess(sums: Array, totals: Array) -> Array:
    """For each row of `sums`, the loss above the other rows' level; 0 unless the subgroup is much worse."""
    (rows, weight, loss, naive), (rest_rows, rest_weight, rest_loss, rest_naive) = sums.T, (totals - sums).T
    with np.errstate(all="ignore"):
        expected = weight * rest_loss / rest_weight
        left, left_elsewhere = loss / naive, rest_loss / rest_naive
        # Rows that are only as much harder for the model as for the baseline show no weakness of the model.
        less_skilled = (left > _MUCH_WORSE * left_elsewhere) | (left > (1 + left_elsewhere) / 2)
        sized = (rows >= _FEWEST_ROWS) & (rest_rows >= 0.75 * rows)  # most of a table is no subgroup
        weak = sized & (loss > _MUCH_WORSE * expected) & less_skilled
    # A nearly flawless model has nothing worth reporting, however its few errors are spread.
    return np.where(weak & (left > 0.05) & (rest_weight > 1e-9 * totals[1]), loss - expected, 0)


def _costliest(excess: Array) -> Array:
    order = np.argsort(-excess, kind="stable")[:_TESTED]
    return order[excess[order] > 0]


def _weak_levels(table: Table, names: list[str], rows: Array, amounts: Array) -> Iterator[_Suspect]:
    cells = levels(table, names, rows)
    found = cells.select("column", "level").unique(maintain_order=True).with_row_index("code")
    codes = cells.join(found, on=["column", "level"], nulls_equal=True, maintain_order="left")["code"].to_numpy()
    sums = np.column_stack([np.bincount(codes, np.tile(amount, len(names))) for amount in amounts.T])
    excess = _excess(sums, amounts.sum(axis=0))
    for code in _costliest(excess):
        _, column, level = found.row(int(code))
        inside = codes.reshape(len(names), -1)[column] == code
        yield _Suspect(excess[code], names[column], "blank" if level is None else repr(level), inside)


def _weak_bands(table: Table, names: list[str], rows: Array, amounts: Array) -> Iterator[_Suspect]:
    values = numbers(table, names, rows)
    low, middle, high = quantiles(values, (0.25, 0.5, 0.75)).T[:, :, None]
    quarters = (values < low, (values >= low) & (values <= middle), (values > middle) & (values <= high), values > high)
    for band in (*quarters, np.isnan(values)):
        excess = _excess(band @ amounts, amounts.sum(axis=0))
        for column in _costliest(excess):
            least, most = values[column, band[column]].min(), values[column, band[column]].max()
            value = "blank" if np.isnan(least) else f"{least:g}" if least == most else f"{least:.4g} to {most:.4g}"
            yield _Suspect(excess[column], names[column], value, band[column], bool(least < most))
