"""A run's result as one screen."""

from pathlib import Path
from typing import Any

from foldwise.assess.wording import figure
from foldwise.cli.listing import print_files, print_listing, print_some_findings
from foldwise.cli.terminal import out, plain
from foldwise.metrics.scores import METRICS

_MOST_CLASSES = 12
_SPLITS = {
    "random": "random folds",
    "stratified": "stratified folds",
    "grouped": "folds of whole subjects",
    "time": "folds forward in time",
    "grouped_time": "folds of new subjects, forward in time",
}


def interval(score: dict[str, float] | None) -> tuple[str, str]:
    return (figure(score["value"]), f"{figure(score['low'])} to {figure(score['high'])}") if score else ("", "")


def print_run(result: dict[str, Any], folder: Path | None) -> None:
    out.print()
    out.print(plain(result["headline"], "bold"))
    if "subsets" in result:
        _print_subsets(result)
    else:
        _print_model(result)
    print_some_findings(result["findings"])
    if folder is not None:
        print_files(folder, Report="report.html", Model="model.foldwise")


def _print_model(result: dict[str, Any]) -> None:
    out.print(plain(result["verdict"]))
    out.print()
    split, used = result["split"], sum(column["used"] for column in result["columns"].values())
    task = result["task"] + (f", positive label {result['positive']!r}" if result["positive"] is not None else "")
    if result["positive"] is None and "--task" not in result["reproduce"]["command"]:
        task += " (see --task)"
    how = f"{split['folds']} {_SPLITS[split['kind']]}" if split["folds"] > 1 else f"one {split['kind']} split"
    lines = {
        "Data": f"{result['rows']['used']:,} rows, {used:,} of {len(result['columns']):,} columns; {task}",
        "Split": f"{how.replace('_', ', ')}, with tuning nested inside",
        "Model": _model_words(result["model"]),
    }
    if result["threshold"] not in (None, 0.5):
        lines["Cut-off"] = f"{result['positive']} when its probability is at least {result['threshold']:.3g}"
    if bands := result["prediction_interval"]:
        lines["Ranges"] = f"{bands['level']:.0%} prediction intervals held {bands['coverage']:.0%} of held-out values"
    for label, words in lines.items():
        out.print(plain(f"{label:7}", "dim"), plain(words))
    _print_scores(result)
    if result["classes"]:
        _print_classes(result)


def _model_words(model: dict[str, Any]) -> str:
    if model["family"] != "blend":
        settings = (
            f"{name}={value:.4g}" if isinstance(value, float) else f"{name}={value}"
            for name, value in model["params"].items()
        )
        return f"{model['family']} ({', '.join(settings)})".removesuffix(" ()")
    shares: dict[str, float] = {}
    for member in model["members"]:
        shares[member["family"]] = shares.get(member["family"], 0) + member["weight"]
    ordered = sorted(shares.items(), key=lambda item: -item[1])
    return f"a blend of {len(model['members'])}: " + ", ".join(f"{family} {share:.0%}" for family, share in ordered)


def _print_scores(result: dict[str, Any]) -> None:
    metric, test, baseline = result["metric"], result["test"], result["baseline"]["scores"]
    usual = ("roc_auc", "accuracy", "log_loss") if result["classes"] else ("mae", "rmse", "r2")
    rows = [
        (
            METRICS[name].label,
            *interval(result["estimate"][name]),
            None if baseline.get(name) is None else figure(baseline[name]),
            *(interval(test.get(name)) if test else ()),
        )
        for name in dict.fromkeys([metric, *usual])
        if name in result["estimate"]
    ]
    sides = [(f"{METRICS[metric].label} {side['name']}", *interval(side)) for side in result["side_scores"]]
    sealed = ("sealed test", "95% interval") if test else ()
    print_listing(("", "on new data", "95% interval", "baseline", *sealed), [*rows, *sides])


def _print_classes(result: dict[str, Any]) -> None:
    matrix = len(result["classes"]) <= _MOST_CLASSES
    wide = len(result["classes"]) > 3
    rates = [
        (
            each["label"],
            *(None if each[name] is None else f"{each[name]:.2f}" for name in ("precision", "recall", "f1")),
            _count(each["support"]),
        )
        for each in result["per_class"]
    ]
    headings = ("actual", "precision", "recall", "F1", "support")
    counts = [[_count(count) for count in row] for row in result["confusion"]]
    if not wide:
        predicted = [f"predicted {label}" for label in result["classes"]]
        print_listing(
            ("actual", *predicted, *headings[1:]),
            [(rate[0], *row, *rate[1:]) for rate, row in zip(rates, counts, strict=True)],
        )
        return
    if matrix:
        print_listing(
            ("actual \\ predicted", *map(str, result["classes"])),
            [(rate[0], *row) for rate, row in zip(rates, counts, strict=True)],
        )
    print_listing(headings, rates[: 2 * _MOST_CLASSES])
    if not matrix:
        out.print(plain("The confusion matrix and every class are in the report.", "dim"))


def _count(count: float) -> str:
    return f"{count:,.0f}"


def _print_subsets(result: dict[str, Any]) -> None:
    metric, rows = result["metric"], []
    for subset in result["subsets"]:
        cells: tuple[str, ...] = ("skipped",)
        if "skipped" not in subset:
            beaten = "yes" if subset["baseline"]["beaten"] else "no"
            cells = (*interval(subset["estimate"].get(metric)), beaten, subset["model"]["family"])
        rows.append((subset["value"], f"{subset['rows']:,}", *cells))
    print_listing((result["by"], "rows", METRICS[metric].label, "95% interval", "beats baseline", "model"), rows)
