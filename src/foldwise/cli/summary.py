"""A run's result as one screen."""

from pathlib import Path
from typing import Any

from foldwise.assess.wording import figure, interval_texts, percent, skill_of
from foldwise.cli.listing import print_listing, print_some_findings
from foldwise.cli.terminal import out, plain, say
from foldwise.errors import some
from foldwise.metrics.registry import metric_of
from foldwise.report.sections import names
from foldwise.report.sections.decisions import cost_sentence
from foldwise.results import ClassRates, Interval, ModelSummary, RunResult, SubsetsResult, TrainedSubset
from foldwise.splits.layout import unit_name
from foldwise.tables.changes import counted

_MOST_CLASSES = 10
_MOST_FINDINGS = 2
_SPLITS = {
    "random": "random folds",
    "stratified": "stratified folds",
    "grouped": "folds that keep each {} whole",
    "time": "folds forward in time",
    "grouped_time": "folds forward in time, each on a new {}",
}


def interval(score: Interval | None) -> tuple[str, str]:
    return interval_texts(score) if score else ("", "")


def print_run(result: RunResult | SubsetsResult, folder: Path | None) -> None:
    if isinstance(result, SubsetsResult):
        say(plain(result.headline, "bold"))
        if where := result.reproduce.settings.get("where"):
            say(plain(f"Only rows where {where} were used."))
        _print_subsets(result)
    else:
        # Otherwise the first warning says where the model stands.
        lead = " The lead is beyond chance." if (result.skill or skill_of(result.baseline)) == "proven" else ""
        say(plain(result.headline + lead, "bold"))
        _print_facts(result)
        _print_scores(result)
        if result.per_class and result.confusion:
            print_classes(result.per_class, result.confusion)
            _print_counting(result)
        _print_cost(result)
    print_some_findings(result.findings, _MOST_FINDINGS)
    if folder is not None:
        out.print(plain(f"Saved in {folder}; open", "dim"), plain(folder / "report.html", "bold"), soft_wrap=True)


def _print_cost(result: RunResult) -> None:
    if cost := cost_sentence(result):
        out.print()
        say(plain(cost))


def _print_facts(result: RunResult) -> None:
    lines = {
        "Data": _data_words(result),
        "Split": _split_words(result),
        "Model": _model_words(result.model),
    }
    if result.forecast and not result.classes and result.model.family != "classical":
        lines["Model"] = f"exponential smoothing, corrected by {lines['Model']}"
    if result.coefficients:
        lines["Model"] += "; coefficients in the report"
    if result.threshold not in (None, 0.5):
        rule = f"{result.positive} when its probability is at least {result.threshold:.3g}"
        lines["Cut-off"] = f"{rule}, {names.threshold_origin(result)}"
    if bands := result.prediction_interval:
        lines["Ranges"] = f"{bands.level:.0%} prediction intervals held {percent(bands.coverage)} of held-out values"
    out.print()
    for label, words in lines.items():
        say(plain(f"{label:7}", "dim"), plain(words))


def _data_words(result: RunResult) -> str:
    unused = [name for name, column in result.columns.items() if not column.used]
    columns = f"{len(result.columns) - len(unused):,} columns" + (f" (not {some(unused, 2)})" if unused else "")
    if result.positive is not None:
        task = f"positive label {result.positive!r}"
    else:
        task = f"{len(result.classes)} classes" if result.classes else "regression"
        if "--task" not in result.reproduce.command:
            task += " (see --task)"
    weighted = f", weighted by {weight!r}" if (weight := names.weight_column(result)) else ""
    return f"{result.trained_rows:,} rows{names.condition(result)}{weighted}, {columns}; {task}"


def _split_words(result: RunResult) -> str:
    split = result.split
    kind = _SPLITS[split.kind].format(unit_name(split.group) if split.group else "set of repeated rows")
    how = f"{split.folds} {kind}" if split.folds > 1 else f"one {split.kind.replace('_', ', ')} split"
    if splitter := names.splitter_name(result):
        how = f"{counted(split.folds, 'fold')} from {splitter}"
    repeats = f", {split.repeats} times" if split.repeats > 1 else ""
    table = names.separate_test_table(result)
    sealed = (
        f"; {split.sealed.rows:,} {f'test rows from {table}' if table else 'more rows sealed'}" if split.sealed else ""
    )
    return f"{how}{repeats}{'' if result.own_boundary else ', with tuning nested inside'}{sealed}"


def _model_words(model: ModelSummary) -> str:
    if model.family != "blend":
        settings = (
            f"{name}={value:.4g}" if isinstance(value, float) else f"{name}={value}"
            for name, value in names.member_settings(model.members[0]).items()
        )
        return f"{model.family} ({', '.join(settings)})".removesuffix(" ()")
    shares: dict[str, float] = {}
    for member in model.members:
        shares[member.family] = shares.get(member.family, 0) + member.weight
    ordered = sorted(shares.items(), key=lambda item: -item[1])
    return "a blend of " + ", ".join(f"{family} {percent(share)}" for family, share in ordered)


def _print_scores(result: RunResult) -> None:
    metric, test, baseline = metric_of(result), result.test, result.baseline.scores
    usual = ("roc_auc", "accuracy", "log_loss") if result.classes else ("mase", "mae", "rmse", "r2")
    shown = [name for name in dict.fromkeys([metric.name, *usual]) if name in result.estimate]
    rows = [
        (
            metric_of(result, name).label,
            *interval(result.estimate[name]),
            None if name not in baseline else figure(baseline[name]),
            *(interval(test.get(name)) if test else ()),
        )
        for name in shown
    ]
    sides = [(f"{metric.label} {side.name}", *interval(side)) for side in result.side_scores]
    sealed = ("sealed test", "95% interval") if test else ()
    print_listing(("", "on new data", "95% interval", "baseline", *sealed), [*rows, *sides])
    if len({result.baseline.phrases.get(name) for name in shown}) > 1:  # otherwise the headline has named it
        say(plain(names.baselines_in_words(result, shown), "dim"))


def _print_counting(result: RunResult) -> None:
    notes = [f"Counts are the mean of {result.split.repeats} repeats."] if result.split.repeats > 1 else []
    if names.weight_column(result):
        notes.append("Counts are of rows; the rates use the weights.")
    if notes:
        say(plain(" ".join(notes), "dim"))


def print_classes(classes: list[ClassRates], confusion: list[list[int]]) -> None:
    """The confusion matrix with each class's rates: beside it if the screen is wide enough, and otherwise below."""
    headings = ["precision", "recall", "F1", "support"]
    labels = [str(each.label) for each in classes]
    rates = [
        [
            *(None if rate is None else f"{rate:.2f}" for rate in (each.precision, each.recall, each.f1)),
            _count(each.support),
        ]
        for each in classes
    ]
    if len(classes) > _MOST_CLASSES:
        worst = sorted(range(len(classes)), key=lambda at: classes[at].f1 or 0)[: _MOST_CLASSES // 2]
        print_listing(
            (f"hardest {len(worst)} of {len(classes)} classes", *headings), [(labels[at], *rates[at]) for at in worst]
        )
        return
    matrix = [[label, *map(_count, row)] for label, row in zip(labels, confusion, strict=True)]
    beside = [[*row, *rate] for row, rate in zip(matrix, rates, strict=True)]
    terse = ["actual \\ predicted", *labels]
    for top in (["actual", *(f"predicted {label}" for label in labels)], terse):
        if _width([*top, *headings], beside) <= out.width:
            print_listing([*top, *headings], beside)
            return
    print_listing(terse, [*matrix, *zip(headings, *rates, strict=True)])


def _width(headings: list[str], rows: list[Any]) -> int:
    return sum(2 + max(len(cell or "") for cell in column) for column in zip(headings, *rows, strict=True))


def _count(count: float) -> str:
    return f"{count:,.0f}"


def _print_subsets(result: SubsetsResult) -> None:
    metric, rows = metric_of(result), []
    sealed = (
        ("sealed test",) if any(isinstance(subset, TrainedSubset) and subset.test for subset in result.subsets) else ()
    )
    for subset in result.subsets:
        cells: tuple[str, ...] = ("skipped",)
        if isinstance(subset, TrainedSubset):
            beaten = names.beats_baseline(skill_of(subset.baseline))
            cells = (*interval(subset.estimate.get(metric.name)), beaten, subset.model.family)
            cells += interval((subset.test or {}).get(metric.name))[:1] if sealed else ()
        rows.append((subset.value, f"{subset.rows:,}", *cells))
    print_listing((result.by, "rows", metric.label, "95% interval", "beats baseline", "model", *sealed), rows)
