"""Rows that one column picks out and on which the model is much worse."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from foldwise.arrays import Array, Rows
from foldwise.assess.baseline import BaselineComparison
from foldwise.assess.columns import levels, numbers, of_kind, quantiles, sample
from foldwise.assess.wording import amount, between, figure, percent
from foldwise.findings import Finding, Severity
from foldwise.metrics.base import Metric
from foldwise.metrics.decisions import row_weights
from foldwise.metrics.heldout import HeldOut
from foldwise.metrics.influence import mean_influence
from foldwise.metrics.registry import ACCURACY, BRIER, METRICS, RECALL, RMSE
from foldwise.metrics.sampling import Sampling
from foldwise.results import Assessment, WeakSubgroup
from foldwise.splits.layout import Dependence
from foldwise.tables.changes import counted
from foldwise.tables.table import Table

_FEWEST_ROWS = 20
_MUCH_WORSE = 2.0  # times the squared error of the other rows
_FALSE_ALARMS = 0.02  # for a whole table
_TESTED = 30
MOST_REPORTED = 5  # of each kind

Excess: TypeAlias = Callable[[Array, Array], Array]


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
    """Those with much larger errors, and then those whose positives are missed. The costliest of each come first."""

    def search(whole: Rows, shown: Metric, losses: Callable[[HeldOut], Array], excess: Excess) -> list[WeakSubgroup]:
        entries = whole[sample(len(whole), len(used))]
        model, distinct = comparison.model.take(entries), comparison.sampling.distinct
        weights, loss, naive = row_weights(model.target), losses(model), losses(comparison.answers.take(entries))
        amounts = np.column_stack([np.full(len(loss), distinct), weights, weights * loss, weights * naive])
        suspects = [
            *_weak_levels(table, of_kind(table, used, "category"), model.rows, amounts, excess),
            *_weak_bands(table, of_kind(table, used, "number"), model.rows, amounts, excess),
        ]
        # Positives at one end of a number that predicts them are always missed.
        suspects = [each for each in suspects if not (each.band and shown is RECALL)]
        found = []
        for each in _beyond_chance(suspects, model, loss, dependence, len(used)):
            here, others = (shown.score(model.take(np.flatnonzero(side))) for side in (each.inside, ~each.inside))
            if shown.sign * (others - here) > 0:
                rows = round(float(each.inside.mean() * len(whole) * distinct))
                found.append(WeakSubgroup(each.column, each.value, each.band, rows, shown.name, here, others))
        return found[:MOST_REPORTED]

    target = comparison.model.target
    judged, shown = (BRIER, ACCURACY) if target.classes else (RMSE, RMSE)
    found = search(np.arange(len(target.values)), shown, lambda some: judged.losses(some.target, some.outputs), _excess)
    if target.positive is None or len(positives := np.flatnonzero(target.values == target.positive)) < _FEWEST_ROWS:
        return found
    missed = search(positives, RECALL, lambda some: 1.0 * (some.predicted != target.positive), _excess_misses)
    return found + [replace(each, label=target.classes[target.positive]) for each in missed]


def _beyond_chance(
    suspects: list[_Suspect], model: HeldOut, loss: Array, dependence: Dependence, columns: int
) -> list[_Suspect]:
    """At most one a column: its costliest, joined with any other weak categories of that column."""
    if not suspects:
        return []
    # Both the model and the subgroup are taken as they are, so the variance needs no inflation.
    sampling, tail = Sampling.of(model, dependence, sealed=True), _FALSE_ALARMS / (5 * max(columns, 1))
    weights, found = row_weights(model.target), dict[str, _Suspect]()
    for suspect in sorted(suspects, key=lambda suspect: -suspect.excess)[:_TESTED]:
        inside, outside = weights * suspect.inside, weights * ~suspect.inside
        worse_by = np.average(loss, weights=inside) - np.average(loss, weights=outside)
        if worse_by <= sampling.margin(mean_influence(loss, inside) - mean_influence(loss, outside), tail):
            continue
        first = found.setdefault(suspect.column, suspect)
        if first is not suspect and not (first.band or suspect.band):
            value, joined = f"{first.value} or {suspect.value}", first.inside | suspect.inside
            found[first.column] = _Suspect(first.excess + suspect.excess, first.column, value, joined)
    # Several columns can pick out the very same rows.
    distinct = {each.inside.tobytes(): each for each in reversed(found.values())}
    return sorted(distinct.values(), key=lambda suspect: -suspect.excess)


def check_subgroups(result: Assessment) -> Finding:
    subgroups = result.weak_subgroups
    if not subgroups:
        return Finding("weak_subgroup", "passed", none_found(result))
    errors = [each for each in subgroups if each.label is None]
    told = [*errors[:2], *subgroups[len(errors) :][: 1 if errors else 2]]
    more = f" The report lists {len(subgroups) - len(told)} more." if len(told) < len(subgroups) else ""
    message = f"The model is much worse on some rows: {'; '.join(map(_described, told))}.{more} Trust it less there, "
    message += "or add rows or columns that explain those cases."
    # Some range of a number is always the hardest, and a class is always missed where it is rare.
    level: Severity = "info" if all(each.band for each in errors) else "warning"
    return Finding("weak_subgroup", level, message, tuple(dict.fromkeys(each.column for each in subgroups)))


def none_found(result: Assessment) -> str:
    """Just what the search rules out."""
    missed = (
        "" if result.positive is None else f", and no category where it catches half as many of {result.positive!r}"
    )
    return (
        f"No column was found to pick out {_FEWEST_ROWS} or more rows where the model has both twice the error and "
        f"less of a lead over the baseline than elsewhere{missed}."
    )


def _described(each: WeakSubgroup) -> str:
    where = f"where {each.column!r} is {each.value}"
    if each.label is not None:
        caught = f"{percent(each.score)} of the {counted(each.rows, 'row')} of {each.label!r}"
        return f"{where}, it catches {caught}, against {percent(each.others)} elsewhere"
    scores = f"{figure(each.score)} against {figure(each.others)} elsewhere"
    return f"{where} ({counted(each.rows, 'row')}), its {METRICS[each.metric].label} is {scores}"


def _excess_misses(sums: Array, totals: Array) -> Array:
    """For each row of `sums`, the misses beyond the other rows' rate; 0 unless under half as many are caught."""
    (rows, weight, missed, _), (rest_rows, rest_weight, rest_missed, _) = sums.T, (totals - sums).T
    with np.errstate(all="ignore"):
        caught, expected = weight - missed, weight * (1 - rest_missed / rest_weight)
        weak = (np.minimum(rows, rest_rows) >= _FEWEST_ROWS) & (_MUCH_WORSE * caught < expected)
    return np.where(weak & (rest_weight > 1e-9 * totals[1]), expected - caught, 0)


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


def _weak_levels(table: Table, names: list[str], rows: Array, amounts: Array, excess_of: Excess) -> Iterator[_Suspect]:
    cells = levels(table, names, rows)
    found = cells.select("column", "level").unique(maintain_order=True).with_row_index("code")
    codes = cells.join(found, on=["column", "level"], nulls_equal=True, maintain_order="left")["code"].to_numpy()
    sums = np.column_stack([np.bincount(codes, np.tile(amount, len(names))) for amount in amounts.T])
    excess = excess_of(sums, amounts.sum(axis=0))
    for code in _costliest(excess):
        _, column, level = found.row(int(code))
        inside = codes.reshape(len(names), -1)[column] == code
        yield _Suspect(excess[code], names[column], "blank" if level is None else repr(level), inside)


def _weak_bands(table: Table, names: list[str], rows: Array, amounts: Array, excess_of: Excess) -> Iterator[_Suspect]:
    values = numbers(table, names, rows)
    low, middle, high = quantiles(values, (0.25, 0.5, 0.75)).T[:, :, None]
    quarters = (values < low, (values >= low) & (values <= middle), (values > middle) & (values <= high), values > high)
    for band in (*quarters, np.isnan(values)):
        excess = excess_of(band @ amounts, amounts.sum(axis=0))
        for column in _costliest(excess):
            least, most = values[column, band[column]].min(), values[column, band[column]].max()
            value = "blank" if np.isnan(least) else between(least, most, amount)
            yield _Suspect(excess[column], names[column], value, band[column], bool(least < most))
