"""The conclusion, for a reader who will not scroll."""

from foldwise.metrics.scores import METRICS
from foldwise.report.blocks import Json, Tile
from foldwise.report.sections import names
from foldwise.report.sections.drivers import leading_columns
from foldwise.report.sections.names import quoted
from foldwise.report.sections.through_time import periods_ahead
from foldwise.report.wording import capital, count, listed, number, percent, shorten

MOST_FINDINGS = 3
_SHAPING_THE_SCORE = ("leak", "groups", "time_order", "duplicates", "time_limit")
_SHARES = ("roc_auc", "accuracy", "balanced_accuracy", "precision", "recall")


def first_screen(result: Json, evidence: Json) -> Json:
    """The data of run.html, but for its sections."""
    return {
        "title": title(result),
        "subtitle": subtitle(result),
        "skilled": names.has_skill(result) if result.get("baseline") else None,
        "summary": _promise(result),
        "verdict": result.get("verdict", ""),
        "gauge": _gauge(result),
        "tiles": _tiles(result, evidence),
        "findings": key_findings(result),
    }


def title(result: Json) -> str:
    verb = "Forecasting" if result.get("split", {}).get("horizon") else "Predicting"
    return f"{verb} {shorten(result['target'], 80)}"


def subtitle(result: Json) -> str:
    classes = result.get("classes") or []
    if len(classes) == 2:
        what = " or ".join(quoted(label) for label in sorted(classes, key=lambda each: each != result.get("positive")))
    else:
        what = f"One of {len(classes):,} classes" if classes else "A quantity"
    used = sum(bool(column["used"]) for column in result.get("columns", {}).values())
    columns = f" and {count(used, 'column')}" if used else ""
    source = f" of {names.source_name(result)}" if result.get("source") else ""
    return f"{what}, learned from {count(result['rows']['used'], 'row')}{columns}{source}."


def key_findings(result: Json) -> list[Json]:
    """Warnings, and whatever changed how the score was made. The verdict has already said `no_skill`."""
    findings, passed = result.get("findings", []), len(result.get("passed", ()))
    notable = [
        each
        for each in findings
        if each["code"] != "no_skill" and (each["level"] == "warning" or each["code"] in _SHAPING_THE_SCORE)
    ]
    if hidden := sum(each["level"] == "warning" for each in notable[MOST_FINDINGS:]):
        more = {"level": "warning", "message": f"And {hidden} more, under Checks at the end of this page."}
        return [*notable[:MOST_FINDINGS], more]
    if passed and not any(each["level"] == "warning" for each in findings):
        notable.append(
            {"level": "passed", "message": f"No warnings: {count(passed, 'check')} of the data and the model passed."}
        )
    return notable[:MOST_FINDINGS]


def _promise(result: Json) -> str:
    """The estimate in everyday words. A score of probabilities has none, so accuracy stands in for it."""
    metric = result["metric"]
    if metric in ("log_loss", "brier") or (metric == "roc_auc" and len(result["classes"]) > 2):
        metric = "accuracy"
    found = result["estimate"].get(metric)
    if found is None:
        return result.get("headline", "")
    write = percent if metric in _SHARES else number
    amount = f"{write(found['value'])} (95% interval {write(found['low'])} to {write(found['high'])})"
    baseline = names.baseline_score(result, metric)
    against = "" if baseline is None else f", against {write(baseline)} for {_rival(result, metric)}"
    return f"{_scope(result.get('split', {}))}, expect {_claim(result, metric, amount)}{against}."


def _scope(split: Json) -> str:
    if split.get("horizon"):
        return f"Forecasting {count(split['horizon'], 'step')} ahead"
    when = "On later data" if split.get("time") else "On new data"
    return f"{when} from an unseen {quoted(split['group'])}" if split.get("group") else when


def _claim(result: Json, metric: str, amount: str) -> str:
    value, _, interval = amount.partition(" ")
    claims = {
        "accuracy": f"the right answer {value} of the time {interval}",
        "balanced_accuracy": f"the right answer for {value} of a typical class {interval}",
        "rmse": f"a typical error of {amount}",
        "mae": f"an average error of {amount}",
    }
    if len(result.get("classes") or ()) == 2:
        positive, negative = (quoted(each) for each in sorted(result["classes"], key=lambda c: c != result["positive"]))
        claims |= {
            "roc_auc": f"the model to rank a {positive} case above a {negative} case {value} of the time {interval}",
            "precision": f"{value} of its {positive} answers to be right {interval}",
            "recall": f"the model to catch {value} of the {positive} cases {interval}",
        }
    return claims.get(metric, f"its {names.metric_name(metric)} to be {amount}")


def _rival(result: Json, metric: str) -> str:
    if result["baseline"]["name"] != "class shares" or metric in ("precision", "recall", "f1"):
        return names.baseline_phrase(result)
    return "always giving the commonest answer" if metric == "accuracy" else "blind guessing"


def _gauge(result: Json) -> Json | None:
    """Bars from zero for the estimate, the sealed test and the baseline, in per cent of the track."""
    metric = result["metric"]
    if metric not in result["estimate"]:
        return None
    baseline = names.baseline_score(result, metric)
    sealed_baseline = names.baseline_score(result, metric, sealed=True)
    offered = {
        "This model": result["estimate"][metric],
        "Baseline": None if baseline is None else {"value": baseline},
        "Model on the sealed test": (result.get("test") or {}).get(metric),
        "Baseline on the sealed test": None if sealed_baseline is None else {"value": sealed_baseline},
    }
    spans = {label: found for label, found in offered.items() if found}
    ends = [end for found in spans.values() for end in found.values()]
    least, most = min(0, *ends), 1 if METRICS[metric].higher_is_better else max(ends) or 1

    def stretch(start: float, end: float) -> str:
        return f"left:{(min(start, end) - least) / (most - least):.1%};width:{abs(end - start) / (most - least):.1%}"

    rows = [
        {
            "label": label,
            "value": number(found["value"]),
            "note": names.span(found) if "low" in found else "",
            "bar": stretch(0, found["value"]),
            "whisker": stretch(found["low"], found["high"]) if "low" in found else "",
        }
        for label, found in spans.items()
    ]
    return {"title": names.metric_axis(metric), "rows": rows, "meaning": names.MEANINGS[metric]}


def _tiles(result: Json, evidence: Json) -> list[Tile]:
    tiles = _score_tiles(result, evidence)
    if timeline := evidence.get("timeline"):
        ahead, periods = periods_ahead(timeline, result["metric"])
        tiles.append(Tile("Periods won", f"{ahead} of {periods}", "against the baseline"))
    if columns := leading_columns(result, evidence):
        others = f"then {listed([shorten(name) for name in columns[1:]])}" if columns[1:] else ""
        tiles.append(Tile("Relies most on", shorten(columns[0], 32), others))
    if model := result.get("model"):
        tried = sum(view["candidates"] for view in evidence.get("tuning", ()))
        note = f"chosen from {tried:,} candidates" if tried > 1 else ""
        if model["family"] == "blend":
            tiles.append(Tile("Model", f"Blend of {len(model['members'])}", note))
        else:
            tiles.append(Tile("Model", capital(shorten(names.family_name(model["family"]), 32)), note))
    return tiles


def _score_tiles(result: Json, evidence: Json) -> list[Tile]:
    values = {metric: found["value"] for metric, found in result["estimate"].items()}
    tiles = []
    if errors := evidence.get("errors"):
        half, most = map(number, errors["within"])
        tiles.append(Tile("Half of the errors", f"Under {half}", f"and nine in ten under {most}"))
    if "r2" in values and not result.get("split", {}).get("horizon"):  # of a trending level, R² flatters any rule
        tiles.append(
            Tile(
                "Variation explained",
                percent(values["r2"]) if values["r2"] > 0 else "None",
                f"R² is {number(values['r2'])}",
            )
        )
    if len(result.get("classes") or ()) == 2 and "recall" in values and "accuracy" in values:
        positive, baseline = quoted(shorten(result["positive"])), names.baseline_score(result, "accuracy")
        against = "" if baseline is None else f"against {percent(baseline)} for the baseline"
        right = (
            f"and {percent(values['precision'])} of its {positive} answers are right" if values.get("precision") else ""
        )
        tiles += [
            Tile("Right answers", percent(values["accuracy"]), against),
            Tile(f"{positive} cases caught", percent(values["recall"]), right),
        ]
    elif rated := [each for each in result.get("per_class") or () if each["recall"] is not None]:
        for label, pick in (("Easiest class", max), ("Hardest class", min)):
            chosen = pick(rated, key=lambda each: each["recall"])
            note = f"{percent(chosen['recall'])} of its {count(chosen['support'], 'row')} recognised"
            tiles.append(Tile(label, quoted(shorten(chosen["label"])), note))
    return tiles
