"""The report of a `--by` run: its subsets side by side, and each one's own page, all in one file."""

from collections import Counter
from collections.abc import Mapping

from foldwise.assess.chart_data.gather import thinned
from foldwise.metrics.base import Metric
from foldwise.metrics.registry import metric_of
from foldwise.report import charts
from foldwise.report.blocks import Card, Grid, Json, Link, Section, Tile
from foldwise.report.page import render_page, subset_anchor
from foldwise.report.run_page import run_content
from foldwise.report.sections import names
from foldwise.report.sections.audit import checks_section, repeat_section
from foldwise.report.sections.first_screen import key_findings
from foldwise.report.sections.names import quoted
from foldwise.report.sections.tuning import Line, parameter_card, score_range
from foldwise.report.wording import capital, count, number, percent, shorten
from foldwise.results import (
    RunResult,
    SkippedSubset,
    SubsetsResult,
)

MOST_BARS, MOST_LINES, MOST_COLUMNS = 40, 8, 12
FULL_PAGES = 40  # more subsets than this share as many points between them

Runs = Mapping[str, tuple[RunResult, Json]]


def render_comparison(result: SubsetsResult, runs: Runs) -> str:
    """`runs` holds the result and the evidence of each subset that has a model, by its value."""
    metric, rows = metric_of(result), count(sum(own.trained_rows for own, _ in runs.values()), "row")
    scored = {value: own for value, (own, _) in runs.items() if metric.name in own.estimate}
    ranked = sorted(scored, key=lambda value: -metric.sign * scored[value].estimate[metric.name].value)
    largest = set(sorted(runs, key=lambda value: -runs[value][0].rows.used)[:MOST_LINES])
    drawn = {value: chart_data for value, (_, chart_data) in runs.items() if value in largest}
    cards = [_score_chart({value: scored[value] for value in ranked}, metric)] if ranked else []
    sections = [
        Section("Subsets", "The subsets side by side", [*cards, _subset_table(result, runs)]),
        _drivers(drawn, len(runs)),
        _tuning(drawn, metric, len(runs)),
        checks_section(result),
        repeat_section(result),
    ]
    source = f"{names.source_name(result.source)}{names.condition(result)}"
    return render_page(
        kind="comparison of subsets",
        title=f"Predicting {shorten(result.target, 60)} for each {shorten(result.by, 60)}",
        subtitle=f"{count(len(runs), 'model')}, learned from {rows} of {source}.",
        summary=_summary(scored, ranked, metric),
        tiles=_tiles(result, runs, ranked),
        findings=key_findings(result),
        sections=sections,
        subsets=(
            (subset_anchor(position), f"{result.by} = {subset.value}", _subset_page(runs, subset.value))
            for position, subset in enumerate(result.subsets, 1)
            if subset.value in runs
        ),
    )


def _subset_page(runs: Runs, value: str) -> Json:
    result, chart_data = runs[value]
    return run_content(result, thinned(chart_data, 1 + len(runs) // FULL_PAGES))


def _summary(scored: dict[str, RunResult], ranked: list[str], metric: Metric) -> str:
    if not ranked:
        return f"The {metric.label} is undefined in every subset."
    best, worst = (scored[value].estimate[metric.name] for value in (ranked[0], ranked[-1]))
    sentence = f"Expect the {metric.label} to be {number(best.value)} for {quoted(ranked[0])}"
    if len(ranked) == 1:
        return f"{sentence}."
    apart = best.low > worst.high or worst.low > best.high
    gap = "Their 95% intervals do not overlap." if apart else "Their 95% intervals overlap, so the gap may be chance."
    return f"{sentence}, the best subset, and {number(worst.value)} for {quoted(ranked[-1])}, the worst. {gap}"


def _tiles(result: SubsetsResult, runs: Runs, ranked: list[str]) -> list[Tile]:
    metric, skipped = metric_of(result), len(result.subsets) - len(runs)
    skilled = sum(own.skill == "proven" for own, _ in runs.values())
    tiles = [
        Tile(
            "Models that beat their baseline",
            f"{skilled} of {len(runs)}",
            f"{count(skipped, 'subset')} without a model" if skipped else "",
        )
    ]
    for label, value in zip(("Best subset", "Worst subset"), ranked[:1] + ranked[1:][-1:], strict=False):
        own = runs[value][0]
        span, baseline = names.span(own.estimate[metric.name]), number(names.baseline_score(own.baseline, metric))
        note = f"{capital(metric.label)} {span}; baseline {baseline}"
        tiles.append(Tile(label, shorten(value, 80), note))
    return tiles


def _score_chart(scored: dict[str, RunResult], metric: Metric) -> Card:
    values = list(scored)
    shown = values if len(values) <= MOST_BARS else values[: MOST_BARS // 2] + values[-MOST_BARS // 2 :]
    baselines = [names.baseline_score(scored[value].baseline, metric) for value in shown]
    texts = [
        f"{charts.tip_label(value)}\nBaseline {number(score)}" for value, score in zip(shown, baselines, strict=True)
    ]
    marker = {"color": charts.ORANGE, "symbol": "diamond", "size": 10}
    marks = charts.points(baselines, list(range(len(shown))), marker=marker, **charts.tips(texts))
    spans = [scored[value].estimate[metric.name] for value in shown]
    note = f"{metric.meaning} Blue is the model, with its 95% interval; the orange diamond is its baseline."
    if len(shown) < len(values):
        note += f" These are the best and the worst {MOST_BARS // 2}; the table has all {len(values):,}."
    return Card(
        "Score of each subset", note, charts.intervals(shown, spans, names.metric_axis(metric), over=[marks]), wide=True
    )


def _subset_table(result: SubsetsResult, runs: Runs) -> Card:
    metric = metric_of(result)
    rows: list[list[str | Link]] = []
    for position, subset in enumerate(result.subsets, 1):
        name, size = subset.value, number(subset.rows)
        if isinstance(subset, SkippedSubset):
            rows.append([name, f"None. {subset.skipped}", "", size, "", "", ""])
            continue
        found = subset.estimate.get(metric.name)
        rows.append(
            [
                Link(name, f"#{subset_anchor(position)}"),
                capital(names.family_name(subset.model.family)),
                capital(names.beats_baseline(runs[subset.value][0].skill)),
                size,
                number(found.value if found else None),
                names.span(found),
                number(names.baseline_score(subset.baseline, metric)),
            ]
        )
    header = [
        result.by,
        "Model",
        "Beats baseline",
        "Rows",
        capital(metric.label),
        "95% interval",
        "Baseline",
    ]
    note = "Each name leads to that subset's full report, which is in this file too."
    return Card("All subsets", note, table=Grid(header, rows, 3, searchable=len(rows) > 15), wide=True)


def _which(drawn: int, subsets: int) -> str:
    return f" These are the {drawn} largest subsets." if drawn < subsets else ""


def _drivers(drawn: dict[str, Json], subsets: int) -> Section:
    shares = {}
    for value, chart_data in drawn.items():
        columns = (chart_data.get("importance") or {}).get("columns")
        if columns and columns[0]["value"] > 0:
            shares[value] = {each["name"]: max(each["value"], 0) / columns[0]["value"] for each in columns}
    totals = sum((Counter(own) for own in shares.values()), Counter[str]())
    leading = [name for name, _ in totals.most_common(MOST_COLUMNS)]
    if not leading:
        return Section("Drivers", "")
    cells = [[own.get(name) for own in shares.values()] for name in leading]
    texts = [
        [
            f"{charts.tip_label(name)}\nin {quoted(value)}\n{percent(share)} of its top column"
            for value, share in zip(shares, row, strict=True)
        ]
        for name, row in zip(leading, cells, strict=True)
    ]
    x, y = charts.named_axis(list(shares), most=16), charts.row_axis(leading)
    chart = charts.heat_map(cells, x, y, texts, 130 + 24 * len(leading), showscale=False, zmin=0, zmax=1)
    note = f"The stronger the colour, the more that subset's model needs the column.{_which(len(drawn), subsets)}"
    if len(shares) < len(drawn):
        note += f" In {len(drawn) - len(shares)} of the subsets, no column was found to matter."
    if len(leading) < len(totals):
        note += f" These are the top {len(leading)} of {len(totals):,} columns."
    return Section("Drivers", "What drives each model", [Card("Importance of each column", note, chart, wide=True)])


def _tuning(drawn: dict[str, Json], metric: Metric, subsets: int) -> Section:
    lines: dict[str, dict[str, list[Line]]] = {}
    parameters, weights = {}, dict[str, float]()
    for position, (value, chart_data) in enumerate(drawn.items()):
        for view in chart_data.get("tuning", ()):
            weights[view["family"]] = weights.get(view["family"], 0) + view["weight"]
            for each in view["parameters"]:
                parameters[each["name"]] = each
                line = Line(value, charts.colour(position), each["values"], each["scores"], each["saved"])
                lines.setdefault(view["family"], {}).setdefault(each["name"], []).append(line)
    if not lines:
        return Section("Tuning", "")
    cards = {}
    for family in sorted(lines, key=lambda family: -weights[family]):
        y_range = score_range([line for own in lines[family].values() for line in own], metric)
        cards[capital(names.family_name(family))] = [
            parameter_card(parameters[name], own, metric, y_range) for name, own in lines[family].items()
        ]
    first = next(iter(cards))
    lead = (
        f"{first}: each line is one subset's best score at each value. A ring marks the line's best, and stars mark "
        f"what is in that subset's saved model.{_which(len(drawn), subsets)}"
    )
    return Section("Tuning", "How the settings were chosen", cards.pop(first), lead, cards)
