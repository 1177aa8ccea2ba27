"""A saved model's predictions for labelled rows, in the form that metrics take."""

from dataclasses import dataclass, replace

import numpy as np

from foldwise.arrays import Array
from foldwise.assess.rowhash import copy_numbers, row_hashes
from foldwise.dependence.blocks import candidate_blocks
from foldwise.dependence.keys import Key
from foldwise.dependence.probe import ProbeData
from foldwise.errors import InputError
from foldwise.metrics.base import Metric
from foldwise.metrics.heldout import HeldOut
from foldwise.metrics.intervals import estimate
from foldwise.metrics.registry import DescribedMetric, applicable, choose_metric
from foldwise.results import Scores
from foldwise.serve.model import Model
from foldwise.splits.layout import ROW_ORDER, STRETCH, UNNAMED, Dependence
from foldwise.tables.table import Table
from foldwise.tables.typing.clock import clock_of
from foldwise.tables.typing.labels import encode_labels
from foldwise.target import Target, usable_weights

_FEWEST_IN_BLOCKS = 25  # rows


@dataclass(frozen=True)
class LabelledPredictions:
    table: Table  # the inputs of each entry
    held_out: HeldOut
    dependence: Dependence
    rows: int  # fewer than the entries where a path forecasts each from several origins

    def scores(self, tuned: Metric) -> Scores:
        return estimate(self.held_out, self.dependence, applicable(self.held_out.target, tuned), sealed=True)


def tuning_metric(model: Model) -> Metric | None:
    """The metric that the model was tuned for; None if that was the user's own code, which no file holds."""
    if not isinstance(model.metric, DescribedMetric):
        return model.metric
    if not (name := str(model.settings.get("metric"))).endswith(model.metric.name):
        return None
    example = np.arange(len(model.classes)) if model.classes else np.array([1.0, 2.0])
    return choose_metric(name, Target(model.target, example, model.classes, model.positive))


def seen_before(model: Model, table: Table) -> Array:
    """Which rows the model was trained on. Copies beyond the number that it had are new."""
    if any(name not in table.columns for name in model.training.hashed):
        return np.zeros(len(table), bool)
    hashes, known = row_hashes(table, model.training.hashed), model.training.hashes
    had = np.searchsorted(known, hashes, "right") - np.searchsorted(known, hashes, "left")
    return np.asarray(copy_numbers(hashes) < had)


def scored(model: Model, table: Table, wanted: Array) -> LabelledPredictions | None:
    """Predictions for the `wanted` rows, or None if none can be made. The others serve a forecast as history."""
    inputs, lags = table.take(np.flatnonzero(wanted)), None
    if model.forecast:
        weight = [name for name in table.columns if name == model.settings.get("weight")]
        if (found := model.forecast.known_rows(model.with_history(table), inputs.row_numbers, weight)) is None:
            return None
        inputs, lags = found
    if not len(inputs):
        return None
    values = model.ensemble.values(model.features(inputs))
    rows, fold, target = np.arange(len(inputs)), np.zeros(len(inputs), int), _target(model, inputs)
    if not model.classes:
        target = target if lags is None else lags.in_units(target)
        held_out = HeldOut(rows, fold, target, target.restored(values))
    else:
        probabilities = np.pad(values, ((0, 0), (0, target.n_classes - len(model.classes))))
        held_out = HeldOut(rows, fold, target, model.decided(values), probabilities)
    if model.forecast and lags:
        return LabelledPredictions(inputs, held_out, _in_time(model, lags.times), model.forecast.values_in(inputs))
    return LabelledPredictions(inputs, held_out, _dependence(model, inputs), len(inputs))


def _target(model: Model, table: Table) -> Target:
    weight = model.settings.get("weight")
    weights = table.values[weight].to_numpy() if weight in table.columns else None
    if weights is not None and not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise InputError(f"The weights in {weight!r} must be numbers of zero or more, with none blank.")
    weights = None if weights is None else usable_weights(weights)
    if not model.classes:
        return Target(model.target, table.values[model.target].to_numpy(), weights=weights)
    codes = encode_labels(table, model.target, model.classes)
    target = Target(model.target, codes, model.classes, model.positive, weights)
    if (codes >= 0).all():
        return target
    # Labels that the model never had count against it, together as one further class.
    others = np.where(codes < 0, len(model.classes), codes)
    return replace(target, values=others, classes=(*model.classes, "(new label)"), positive=None)


def _dependence(model: Model, table: Table) -> Dependence:
    split = model.result.split
    if split.time == ROW_ORDER or split.group == STRETCH:  # neighbouring rows are no independent evidence
        return Dependence(times=table.row_numbers.astype(float), time=ROW_ORDER)
    if split.group in UNNAMED and len(table) >= _FEWEST_IN_BLOCKS:  # nor are like rows, which are found afresh
        inputs = [name for name in model.inputs if name in table.columns]
        listed = candidate_blocks(ProbeData(table, None, inputs, inputs, np.arange(len(table))))
        if codes := [each.codes for each in listed if each.name == split.group]:
            return Dependence(codes[0], group=split.group)
    group, time = (name if name in table.columns else None for name in (split.group, split.time))
    groups, clock = (
        None if group is None else Key.of(table, group).codes,
        None if time is None else clock_of(table, time),
    )
    if clock is None:
        return Dependence(groups, group=group)
    return Dependence(groups, clock.read(table), group, time, clock.dated)


def _in_time(model: Model, times: Array) -> Dependence:
    """A forecast's series are the very ones that it continues, so only time ties its errors together."""
    assert model.forecast is not None
    return Dependence(times=times, time=model.forecast.clock.column, dated=model.forecast.clock.dated)


def entry_keys(model: Model, table: Table) -> Array:
    """A number for each scored row, to match two models' rows by: in a forecast, of its series, time and step."""
    return row_hashes(table, model.forecast.identity) if model.forecast else table.row_numbers
