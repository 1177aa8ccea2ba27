"""From a typed table to a learning task: the target, the inputs that may be used, and how to split."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from foldwise.arrays import Array, Rows
from foldwise.errors import InputError, some
from foldwise.findings import Finding
from foldwise.leakage.follow_up import refuse_censored
from foldwise.leakage.screen import screen_columns
from foldwise.metrics.base import Metric
from foldwise.metrics.registry import choose_metric
from foldwise.options import TrainOptions
from foldwise.splits.design import ONE_SPLIT, make_layout
from foldwise.splits.layout import Dependence, Layout
from foldwise.tables.table import Table
from foldwise.tables.typing.labels import encode_labels, make_target
from foldwise.target import Target
from foldwise.training.structure import Structure, examine, without_interpolated

if TYPE_CHECKING:
    from foldwise.forecast.spec import ForecastSpec

# Past this many rows one split estimates as closely as anyone needs, at a quarter of the cost.
_THREE_WAY_ROWS = {"quick": 50_000, "normal": 100_000, "thorough": 300_000}


@dataclass(frozen=True)
class LearningTask:
    """What is to be learned from a table: the target, the metric, the inputs and the splits."""

    source: Table  # as read
    table: Table  # what is modelled: the same, or a forecast's lags
    target: Target
    metric: Metric
    inputs: list[str]
    unused: dict[str, str]  # the reason, by column
    layout: Layout
    options: TrainOptions  # with what was decided for the user filled in
    findings: list[Finding]
    suspicious: list[str] = field(default_factory=list)
    doubt: str | None = None  # the code of the finding about a split that may be needlessly cautious
    recurring: str | None = None  # an input whose new values get a score of their own
    forecast: "ForecastSpec | None" = None
    baselines: dict[str, Array] | None = None
    known_share: float = 1.0  # of a test file's rows, by weight, whose label the training rows have too

    @property
    def needs(self) -> list[str | None]:
        """The columns that a test file must have."""
        return [*(self.forecast.columns if self.forecast else self.inputs), self.layout.dependence.time]


def build_task(
    table: Table,
    target_name: str,
    options: TrainOptions,
    first_sealed: int | None = None,
    structure: Structure | None = None,
) -> LearningTask:
    """The task for this table and target. Rows numbered `first_sealed` and up came from a test file.

    A subset takes the `structure` that was found in the whole table.
    """
    if options.horizon is None and structure is None:
        table = without_interpolated(table, target_name, options, first_sealed)
    known, share = with_known_labels(table, target_name, options, first_sealed)
    return replace(_task(known, target_name, options, first_sealed, structure), known_share=share)


def with_known_labels(table: Table, name: str, options: TrainOptions, first_sealed: int | None) -> tuple[Table, float]:
    """The table less the test rows whose label no training row has, and the share of test rows that is left."""
    if first_sealed is None:
        return table, 1.0
    sealed = table.row_numbers >= first_sealed
    classes = target_of(table.take(np.flatnonzero(~sealed)), name, options).classes
    if not classes or not (strange := encode_labels(table, name, classes) < 0).any():
        return table, 1.0
    labels = some(table.values[name].filter(strange).unique().sort())
    if strange[sealed].all():
        raise InputError(
            f"The --test file's labels ({labels}) are not those of training ({some(classes)}). Match them."
        )
    message = (
        f"{strange.sum():,} of the {sealed.sum():,} test rows have labels that no training row has ({labels}). They "
        "count as errors in the test accuracy, and are left out of the other test scores."
    )
    weights = table.values[options.weight].to_numpy()[sealed] if options.weight else np.ones(sealed.sum())
    finding = Finding("unseen_label", "warning", message, (name,))
    known = replace(table.take(np.flatnonzero(~strange)), findings=(*table.findings, finding))
    return known, float(1 - weights[strange[sealed]].sum() / weights.sum())


def _task(
    table: Table, target_name: str, options: TrainOptions, first_sealed: int | None, structure: Structure | None
) -> LearningTask:
    inputs, unused = allowed_inputs(table, target_name, options)
    target = target_of(table, target_name, options, first_sealed)
    metric = metric_for(table, target, options)
    if options.horizon is not None:
        return _forecast_task(table, target, metric, inputs, unused, options, first_sealed)
    structure = structure.within(table) if structure else structure_of(table, target, options, first_sealed)
    found = structure.found
    options, notes = _for_size(table, options)
    layout = make_layout(target, found.dependence, options, _sealed(table, first_sealed))
    unused |= structure.unused
    findings = [*table.findings, *structure.findings, *notes, *_overlap(layout)]
    inputs = _remaining(inputs, unused, target_name)
    task = LearningTask(table, table, target, metric, inputs, unused, layout, options, findings)
    return replace(task, suspicious=structure.screening.suspicious, doubt=found.doubt, recurring=found.recurring)


def structure_of(table: Table, target: Target, options: TrainOptions, first_sealed: int | None = None) -> Structure:
    """The dependence and the columns to leave out. A censored target is refused."""
    inputs = _remaining(*allowed_inputs(table, target.name, options), target.name)
    structure = examine(table, target, inputs, options, first_sealed)
    refuse_censored(table, target, options.keep, structure.judged)
    return structure


def target_of(table: Table, name: str, options: TrainOptions, first_sealed: int | None = None) -> Target:
    task, positive = options.task or ("regression" if options.sum_by else None), options.positive
    if first_sealed is not None:
        open_part = target_of(table.take(np.flatnonzero(table.row_numbers < first_sealed)), name, options)
        task = "classification" if open_part.classes else "regression"
        whole = make_target(table, name, task=task, weight=options.weight)
        if whole.positive is None or open_part.positive is None:
            return whole
        positive = open_part.classes[open_part.positive]
    return make_target(table, name, task=task, positive=positive, weight=options.weight)


def allowed_inputs(table: Table, target: str | None, options: TrainOptions) -> tuple[list[str], dict[str, str]]:
    for name in (*options.feature, *options.drop, *options.keep):
        table.require(name)
        if name == target:
            raise InputError(f"{target!r} is the target, so it cannot be given to --feature, --drop or --keep.")
    if both := set(options.drop) & {*options.keep, *options.feature}:
        raise InputError(f"{some(sorted(both))} cannot be both dropped and used. Remove it from one of the options.")
    unused = {name: column.withheld for name, column in table.columns.items() if column.withheld}  # in stored rows
    unused |= dict.fromkeys(options.drop, "dropped")
    unused |= {
        table.require(name): reason for name, reason in ((options.weight, "weight"), (options.by, "subset")) if name
    }
    if options.feature:
        wanted = {target, *options.feature, *options.keep, *unused}
        unused |= {name: "not among --feature" for name in table.columns if name not in wanted}
    return [name for name in table.columns if name != target and name not in unused], unused


def _remaining(inputs: list[str], unused: dict[str, str], target: str) -> list[str]:
    if remaining := [name for name in inputs if name not in unused]:
        return remaining
    reasons = some(f"{name}: {reason}" for name, reason in unused.items())
    why = f" Left out: {reasons}; --keep restores a column." if unused else " Check the file's separator."
    raise InputError(f"No column is left to predict {target!r} from.{why}")


def _sealed(table: Table, first_sealed: int | None) -> Rows | None:
    return None if first_sealed is None else np.flatnonzero(table.row_numbers >= first_sealed)


def _overlap(layout: Layout) -> list[Finding]:
    times = layout.dependence.times
    if times is None or not (early := int((times[layout.sealed] < np.nanmax(times[layout.development])).sum())):
        return []
    message = (
        f"{early:,} of the {len(layout.sealed):,} test rows are earlier than the last training row, so the test score "
        "may be better than on later rows. --test-from DATE seals only the latest rows."
    )
    return [Finding("time_order", "warning", message, (str(layout.dependence.time),))]


def _for_size(table: Table, options: TrainOptions) -> tuple[TrainOptions, list[Finding]]:
    chosen = options.folds or options.inner_folds or options.ratios or options.repeats > 1
    if chosen or len(table) <= _THREE_WAY_ROWS[options.effort or "normal"]:
        return options, []
    message = (
        f"With {len(table):,} rows, one {ONE_SPLIT} split into training, validation and test rows is precise enough. "
        "--folds 5 cross-validates instead."
    )
    return replace(options, ratios=ONE_SPLIT), [Finding("plan", "info", message)]


def metric_for(table: Table, target: Target, options: TrainOptions) -> Metric:
    if options.horizon is not None:
        from foldwise.forecast.training_rows import forecast_metric

        return forecast_metric(table, target, options)
    if options.known or options.sum_by:
        raise InputError(f"{'--known' if options.known else '--sum-by'} is for forecasts. Add --horizon, as in 1-7.")
    return choose_metric(options.metric, target)


def _forecast_task(
    table: Table,
    target: Target,
    metric: Metric,
    inputs: list[str],
    unused: dict[str, str],
    options: TrainOptions,
    first_sealed: int | None,
) -> LearningTask:
    from foldwise.forecast.columns import time_column
    from foldwise.forecast.training_rows import make_forecast

    options, notes = replace(options, time=time_column(table, options.time)), list[Finding]()
    screened = [] if options.sum_by else [name for name in inputs if name not in options.known]
    screening = screen_columns(table, None, screened, options.keep, Dependence(time=options.time))
    unused = {name: reason for name, reason in (unused | screening.unused).items() if name not in options.known}

    def split(rows: Table, values: Target, dependence: Dependence) -> Layout:
        sized, notes[:] = _for_size(rows, options)
        return make_layout(values, dependence, sized, _sealed(rows, first_sealed))

    made = make_forecast(table, target, [name for name in inputs if name not in unused], options, split)
    findings = [*table.findings, *screening.findings, *made.findings, *notes, *_overlap(made.layout)]
    options, unused = _for_size(made.table, options)[0], unused | made.unused
    task = LearningTask(table, made.table, made.target, metric, made.inputs, unused, made.layout, options, findings)
    return replace(task, forecast=made.spec, baselines=made.baselines)
