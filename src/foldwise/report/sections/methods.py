"""The methods paragraph. Every option that was given is either put into words or listed at the end."""

import shlex
from collections.abc import Iterator

from foldwise.assess.wording import with_interval
from foldwise.keywords import as_arguments
from foldwise.metrics.registry import metric_of
from foldwise.report.blocks import Json
from foldwise.report.sections import names
from foldwise.report.sections.names import quoted
from foldwise.report.wording import count, listed, number, percent
from foldwise.results import MemberSummary, RunResult, steps_ahead
from foldwise.splits.layout import ROW_ORDER, UNNAMED

_PREPARATION = {
    "scale": "the scaling {!r}",
    "select": "selection of the {} most informative features",
    "pca": "reduction to {} principal components",
    "cluster_features": "the distances to {} k-means centres",
}
# The other options that the sentences below account for.
_WORDED = {"where", "by", "weight", "task", "positive", "metric", "horizon", "seed", "threshold", "miss_cost"}
_WORDED |= {"group", "time", "gap", "folds", "inner_folds", "repeats", "ratios", "test", "test_from"}
_WORDED |= {"models", "blend", "one_se", "drop", "known", "sum_by"}


def methods(result: RunResult, chart_data: Json) -> str:
    parts = (_data(result), _splits(result, chart_data.get("folds")), _choice(result, chart_data), _outcome(result))
    return " ".join(sentence for part in parts for sentence in part)


def _data(result: RunResult) -> Iterator[str]:
    given, sealed = result.reproduce.settings, result.split.sealed
    task = result.task if result.positive is None else f"{result.task}, with {quoted(result.positive)} as positive"
    conditions = [given.get("where"), None if result.subset is None else f"{given['by']} is {quoted(result.subset)}"]
    where = " and ".join(filter(None, conditions))
    yield (
        f"We modelled {quoted(result.target)} ({task}) with Foldwise {result.reproduce.versions['foldwise']}, on "
        f"{count(result.trained_rows, 'row')}{where and f' where {where}'}."
    )
    if sealed and (table := names.separate_test_table(result)):
        yield f"A separate table, {names.source_name(table)}, gave {count(sealed.rows, 'test row')}."
    elif sealed:
        since = f", those from {given['test_from']} on," if "test_from" in given else ""
        yield f"A further {count(sealed.rows, 'row')}{since} had been sealed beforehand as a test set."
    columns = result.columns.items()
    if unused := [f"{quoted(name)} ({column.reason})" for name, column in columns if not column.used]:
        yield f"Of {count(len(columns), 'other column')}, these were not inputs: {listed(unused, 8)}."
    if weight := names.weight_column(result):
        yield f"Rows were weighted by {quoted(weight)} in fitting and in scoring."
    if result.split.horizon:
        if "sum_by" in given:
            yield f"The rows were summed by {given['sum_by']}, with zeros for empty periods."
        planned = f" and the planned {listed([quoted(name) for name in given['known']])}" if "known" in given else ""
        ahead = steps_ahead(result.split.first_step, result.split.horizon)
        yield f"Each value was forecast {ahead}, from what was known at the time{planned}."


def _splits(result: RunResult, picture: Json | None) -> Iterator[str]:
    split, given = result.split, result.reproduce.settings
    repeated = f", repeated {split.repeats} times" if split.repeats > 1 else ""
    design = f"nested cross-validation with {split.folds:,} outer and {count(split.inner_folds, 'inner fold')}"
    if split.folds == split.inner_folds == 1:
        design = "a split into training, validation and test rows"
        if picture:
            rows = {
                part["role"]: part["rows"] for band in picture["outer"] + picture["inner"] for part in band["parts"]
            }
            design += f" ({rows['train']:,}, {rows['tune']:,} and {rows['score']:,})"
    elif given.get("folds") == "loo":
        design = f"leave-one-out {design}"
    counted_as = names.steps_note(split) if split.folds == 1 else ""
    yield f"Performance was estimated by {design}{repeated}.{counted_as}"
    if isinstance(splitter := given.get("folds"), str) and splitter != "loo":
        yield f"The outer folds came from {splitter}."
    elif split.kind == "stratified":
        yield "Splits were stratified by the target."
    if split.group and split.horizon:
        yield f"The series, one for each {names.unit(split.group)}, were all split at the same times."
    elif split.group:
        found = " These groups were found from the data, where no column names them." * (split.group in UNNAMED)
        yield f"No {names.unit(split.group)} had rows on both sides of a validation split.{found}"
    elif picture and picture["copies_tied"]:
        yield "Rows that repeat each other were kept on one side of each validation split."
    if split.time:
        order = "the order of the rows" if split.time == ROW_ORDER else quoted(split.time)
        gap = f", with a gap of {given['gap']}{' steps' * str(given['gap']).isdigit()}" if given.get("gap") else ""
        yield f"Validation splits followed {order}, so that training rows always preceded scored rows{gap}."


def _choice(result: RunResult, chart_data: Json) -> Iterator[str]:
    given, views = result.reproduce.settings, chart_data.get("tuning", ())
    steps = [words.format(given[name]) for name, words in _PREPARATION.items() if name in given]
    including = f", including {listed(steps)}," if steps else ""
    yield f"Preprocessing{including} was fitted on each training set alone."
    if result.forecast and not result.classes:
        yield "Models learned to correct exponential smoothing, in units of its recent error in each series."
    if (tried := sum(view["candidates"] for view in views)) == 1:
        yield "The model's settings were fixed in advance."
    elif tried:
        families = listed([names.family_name(view["family"]) for view in views], len(views))
        blended = len(result.model.members) > 1
        label = "log loss" if blended and result.metric == "roc_auc" else metric_of(result).label
        yield f"The choice among {tried:,} candidates ({families}) was made by {label} on the inner splits only."
        if any(view["dropped"] for view in views):
            yield "Not all were scored on every split."
        if given.get("one_se") and result.split.inner_folds > 1:
            yield "The simplest candidate within one standard error of the best was taken."
        elif blended:
            yield "Candidates were blended, with weights fitted to their predictions on those splits."
    yield from (each.message for each in result.findings if each.code == "time_limit")
    if result.classes:
        yield "Probabilities were calibrated on the inner splits' predictions."


def _outcome(result: RunResult) -> Iterator[str]:
    metric, members, given = metric_of(result), result.model.members, result.reproduce.settings
    if found := result.estimate.get(metric.name):
        baseline = names.baseline_score(result.baseline, metric)
        against = "" if baseline is None else f", against {number(baseline)} for {result.baseline.phrase}"
        rows = f" on {count(result.split.scored_rows, 'row')}" if result.split.scored_rows else ""
        yield f"The held-out {metric.label}{rows} was {with_interval(found)}{against}."
    for side in result.side_scores:
        yield f"The {metric.label} {side.name} was {with_interval(side)}."
    model = _described(members[0])
    if len(members) > 1:
        each = (f"{percent(member.weight)} {_described(member)}" for member in members)
        model = f"a weighted blend of {len(members)}: {'; '.join(each)}"
    yield f"The final model, made in the same way from all {result.trained_rows:,} rows, was {model}."
    if result.threshold is not None and result.positive is not None:
        origin = f", a threshold {origin}" if (origin := names.threshold_origin(result)) else ""
        yield f"It predicts {quoted(result.positive)} from a probability of {result.threshold:.3g}{origin}."
    if found := (result.test or {}).get(metric.name):
        yield f"On the test set, its {metric.label} was {with_interval(found)}."
    yield f"The random seed was {result.reproduce.seed}."
    if others := {name: value for name, value in given.items() if name not in _WORDED and name not in _PREPARATION}:
        yield f"The other options were {shlex.join(as_arguments(others))}."


def _described(member: MemberSummary) -> str:
    settings = names.settings(member)
    return f"{names.family_name(member.family)}{settings and f' ({settings})'}"
