"""The conclusion, for a reader who will not scroll."""

from foldwise.assess.wording import interval_texts, skill_of, with_doubts
from foldwise.findings import Finding
from foldwise.metrics.base import Metric
from foldwise.metrics.registry import ACCURACY, metric_of
from foldwise.report.blocks import Json, Tile
from foldwise.report.sections import names
from foldwise.report.sections.drivers import leading_columns
from foldwise.report.sections.names import quoted
from foldwise.report.sections.through_time import periods_ahead
from foldwise.report.wording import capital, count, distinct_labels, listed, number, percent, shorten
from foldwise.results import Interval, RunRecord, RunResult, SplitSummary, steps_ahead

MOST_FINDINGS = 3
_NO_CODE = ""  # of a line that only the page has
_SHAPING_THE_SCORE = ("leak", "groups", "time_order", "duplicates", "time_limit", "memory_limit")


def first_screen(result: RunResult, chart_data: Json) -> Json:
    """The page's content, but for its sections."""
    return {
        "title": title(result),
        "subtitle": subtitle(result),
        "summary": _promise(result),
        "answer": {**_badge(result), "verdict": result.verdict, "gauge": _gauge(result)},
        "tiles": _tiles(result, chart_data),
        "findings": key_findings(result),
    }


def title(result: RunResult) -> str:
    verb = "Forecasting" if result.split.horizon else "Predicting"
    where = "" if result.subset is None else f"where {result.reproduce.settings['by']} is {result.subset}"
    return f"{verb} {shorten(result.target, 80)} {shorten(where, 160)}".strip()


def subtitle(result: RunResult) -> str:
    classes = result.classes or []
    if len(classes) == 2:
        what = " or ".join(quoted(label) for label in sorted(classes, key=lambda each: each != result.positive))
    else:
        what = f"One of {len(classes):,} classes" if classes else "A quantity"
    used = sum(bool(column.used) for column in result.columns.values())
    columns = f" and {count(used, 'column')}" if used else ""
    source = f"{names.source_name(result.source)}{names.condition(result)}"
    sentences = [f"{what}, learned from {count(result.trained_rows, 'row')}{columns} of {source}."]
    if sealed := result.split.sealed:
        table, rows = names.separate_test_table(result), count(sealed.rows, "row")
        sentences.append(f"Tested on {rows} of {names.source_name(table)}." if table else f"Tested on another {rows}.")
    if weight := names.weight_column(result):
        sentences.append(f"Scores weight each row by {quoted(weight)}.")
    return " ".join(sentences)


def _badge(result: RunResult) -> Json:
    """Green only for a proven model whose answers can be used as they are."""
    if result.skill == "none":
        rival = "the baseline" if skill_of(result.baseline) == "none" else "a constant"
        return {"sound": False, "badge": f"Does not beat {rival}"}
    if result.skill == "unproven":
        return {"sound": False, "badge": "Better than the baseline, but unproven"}
    if any(each.code == "few_caught" for each in result.findings):
        return {"sound": False, "badge": "Beats the baseline, but catches few cases"}
    return {"sound": True, "badge": "Beats the baseline"}


def key_findings(result: RunRecord) -> list[Finding]:
    """Warnings, and whatever changed how the score was made. The verdict has already said `no_skill`."""
    findings, passed = result.findings, len(result.passed)
    notable = [
        each
        for each in findings
        if each.code != "no_skill" and (each.level == "warning" or each.code in _SHAPING_THE_SCORE)
    ]
    if hidden := sum(each.level == "warning" for each in notable[MOST_FINDINGS:]):
        more = Finding(_NO_CODE, "warning", f"And {hidden} more, under Checks at the end of this page.")
        return [*notable[:MOST_FINDINGS], more]
    if passed and not any(each.level == "warning" for each in findings):
        notable.append(
            Finding(_NO_CODE, "passed", f"No warnings: {count(passed, 'check')} of the data and the model passed.")
        )
    return notable[:MOST_FINDINGS]


def _promise(result: RunResult) -> str:
    """The estimate in everyday words. Accuracy stands in for a metric that has none."""
    metric, classes = metric_of(result), result.classes or []
    if (claim := metric.claim_for(len(classes))) is None:
        metric, claim = ACCURACY, ACCURACY.claim
    if (found := result.estimate.get(metric.name)) is None:
        return result.headline
    write = percent if metric.as_percent else number
    labels = [quoted(each) for each in sorted(classes, key=lambda each: each != result.positive)]
    value, span = interval_texts(found, write)
    claim = claim.format(
        label=metric.label,
        value=value,
        interval=f"(95% interval {span})",
        **dict(zip(("positive", "negative"), labels, strict=False)),
    )
    baseline = names.baseline_score(result.baseline, metric)
    against = "" if baseline is None else f", against {write(baseline)} for {_rival(result, metric)}"
    sentence = f"{_scope(result.split)}, expect {claim}{against}."
    return with_doubts(sentence, metric_of(result).label, result.side_scores)


def _rival(result: RunResult, metric: Metric) -> str:
    """The baseline in this metric, in everyday words."""
    baseline = result.baseline
    plain = metric.plain_baseline if baseline.name == "class shares" else ""
    return plain or baseline.phrases.get(metric.name, baseline.phrase)


def _scope(split: SplitSummary) -> str:
    if split.horizon:
        return f"Forecasting {steps_ahead(split.first_step, split.horizon)}"
    when = "On later data" if split.time else "On new data"
    return f"{when} from an unseen {names.unit(split.group)}" if split.group else when


def _gauge(result: RunResult) -> Json | None:
    """Bars from zero for the estimate, the sealed test and the baseline, in per cent of the track."""
    metric = metric_of(result)
    if metric.name not in result.estimate:
        return None
    baseline = names.baseline_score(result.baseline, metric)
    sealed_baseline = names.baseline_score(result.baseline, metric, sealed=True)
    offered = {
        "This model": result.estimate[metric.name],
        "Baseline": baseline,
        "Model on the sealed test": (result.test or {}).get(metric.name),
        "Baseline on the sealed test": sealed_baseline,
    }
    spans = {label: found for label, found in offered.items() if found is not None}
    values = {label: found.value if isinstance(found, Interval) else found for label, found in spans.items()}
    intervals = {label: found for label, found in spans.items() if isinstance(found, Interval)}
    ends = [*values.values(), *(end for found in intervals.values() for end in (found.low, found.high))]
    least, most = min(0, *ends), max(metric.perfect, *ends) or 1

    def stretch(start: float, end: float) -> str:
        return f"left:{(min(start, end) - least) / (most - least):.1%};width:{abs(end - start) / (most - least):.1%}"

    rows = [
        {
            "label": label,
            "value": names.score_cells(intervals[label])[0] if label in intervals else number(value),
            "note": names.span(intervals[label]) if label in intervals else "",
            "bar": stretch(0, value),
            "whisker": stretch(intervals[label].low, intervals[label].high) if label in intervals else "",
        }
        for label, value in values.items()
    ]
    return {"title": names.metric_axis(metric), "rows": rows, "meaning": metric.meaning}


def _tiles(result: RunResult, chart_data: Json) -> list[Tile]:
    tiles = _score_tiles(result, chart_data)
    if timeline := chart_data.get("timeline"):
        ahead, periods = periods_ahead(timeline, metric_of(result))
        tiles.append(Tile("Periods won", f"{ahead} of {periods}", "against the baseline"))
    corrects_smoothing = result.forecast and not result.classes  # whose main drivers no chart measures
    if not corrects_smoothing and (columns := leading_columns(result, chart_data)):
        first, *others = distinct_labels(columns, 70)
        tiles.append(Tile("Relies most on", first, f"then {listed(others)}" if others else ""))
    model = result.model
    tried = sum(view["candidates"] for view in chart_data.get("tuning", ()))
    note = f"chosen from {tried:,} candidates" if tried > 1 else ""
    if model.family == "blend":
        tiles.append(Tile("Model", f"Blend of {len(model.members)}", note))
    else:
        tiles.append(Tile("Model", capital(shorten(names.family_name(model.family), 32)), note))
    return tiles


def _score_tiles(result: RunResult, chart_data: Json) -> list[Tile]:
    values = {metric: found.value for metric, found in result.estimate.items()}
    tiles = []
    if errors := chart_data.get("errors"):
        half, most = map(number, errors["within"])
        tiles.append(Tile("Half of the errors", f"Within {half}", f"and nine in ten within {most}"))
    if "r2" in values and not result.split.horizon:  # of a trending level, R² flatters any rule
        tiles.append(
            Tile(
                "Variation explained",
                percent(values["r2"]) if values["r2"] > 0 else "None",
                f"R² is {number(values['r2'])}",
            )
        )
    return tiles + _class_tiles(result)


def _class_tiles(result: RunResult) -> list[Tile]:
    """Counts of rows, which show how little a share may rest on."""
    classes, confusion = result.classes or [], result.confusion or []
    labels = [f"“{label}”" for label in distinct_labels(classes, 70)]
    sizes = {at: sum(row) for at, row in enumerate(confusion) if sum(row)}
    if len(classes) != 2:
        shares = {at: confusion[at][at] / size for at, size in sizes.items()}
        ranked = sorted(shares, key=shares.__getitem__) if len(set(shares.values())) > 1 else []
        return [
            Tile(title, labels[at], f"{confusion[at][at]:,} of its {count(sizes[at], 'row')} recognised")
            for title, at in zip(("Easiest class", "Hardest class"), ranked[-1:] + ranked[:1], strict=False)
        ]
    tiles, at = [], classes.index(result.positive)
    if accuracy := result.estimate.get(ACCURACY.name):
        baseline = names.baseline_score(result.baseline, ACCURACY)
        against = "" if baseline is None else f"against {percent(baseline)} for {_rival(result, ACCURACY)}"
        tiles.append(Tile("Right answers", percent(accuracy.value), against))
    if at in sizes:
        caught, alarms = confusion[at][at], confusion[1 - at][at]
        tiles.append(
            Tile(f"{labels[at]} cases caught", f"{caught:,} of {sizes[at]:,}", f"with {count(alarms, 'false alarm')}")
        )
    return tiles
