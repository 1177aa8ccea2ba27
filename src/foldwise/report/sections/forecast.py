"""A forecast's path, and how well each step and each series is served."""

from foldwise.metrics.base import Metric
from foldwise.metrics.registry import metric_of
from foldwise.report import charts
from foldwise.report.blocks import Card, Figure, Grid, Json, Section
from foldwise.report.sections import names
from foldwise.report.wording import capital, distinct_labels, listed, number, percent, shorten
from foldwise.results import RunResult, SeriesScore, StepScore


def forecast_section(result: RunResult, chart_data: Json) -> Section:
    scores, cards = result.forecast, []
    if scores is None:
        return Section("Forecast", "")
    if paths := chart_data.get("paths"):
        cards.append(_paths(paths["series"], paths["known"], result.target))
    if len(scores.steps) > 1:
        cards += _steps(scores.steps, metric_of(result), result.baseline.phrase)
    if scores.series:
        cards.append(_series(scores.series, metric_of(result, scores.series_metric), result.baseline.phrase))
    return Section("Forecast", "What it forecasts", cards)


def _paths(series: list[Json], known: list[str], target: str) -> Card:
    note = "The latest values, and the saved model's forecast from them with its 90% prediction interval."
    if known:
        note += f" It assumes the recent usual {listed(known)}; `predict` takes your plan."
    figures = [_path(each, target) for each in series]
    if len(figures) == 1:
        return Card("History and forecast", note, figures[0], wide=True)
    views = dict(zip(distinct_labels([each["name"] for each in series], 40), figures, strict=True))
    return Card("History and forecast", f"{note} The largest series comes first.", views=views, wide=True)


def _path(series: Json, target: str) -> Figure:
    past, ahead = series["times"][: len(series["actual"])], series["times"][len(series["actual"]) :]
    ends = list(zip(series["prediction"], series["low"], series["high"], strict=True))
    texts = [
        f"{time}\n{number(mid)} ({number(low)} to {number(high)})"
        for time, (mid, low, high) in zip(ahead, ends, strict=True)
    ]
    actual = charts.line(past, series["actual"], "Actual", line={"color": charts.INK, "width": 1.5})
    forecast = charts.line(ahead, series["prediction"], "Forecast", mode="lines+markers", **charts.tips(texts))
    traces = [actual | charts.hover("Time", shorten(target)), forecast]
    if len(ahead) == 1:
        mid, low, high = ends[0]
        forecast["error_y"] = {"array": [high - mid], "arrayminus": [mid - low], "color": charts.BLUE}
    else:
        outline = [*series["high"], *reversed(series["low"])]
        shade = {"fill": "toself", "fillcolor": charts.BLUE, "opacity": 0.2, "line": {"width": 0}, "hoverinfo": "skip"}
        traces.insert(0, charts.line([*ahead, *reversed(ahead)], outline, "90% interval") | shade)
    return charts.figure(traces, "", shorten(target), 360)


def _steps(steps: list[StepScore], metric: Metric, phrase: str) -> list[Card]:
    scored = [(each.step, each.score) for each in steps if each.score]
    spans = [span for _, span in scored]
    model = charts.line([step for step, _ in scored], [span.value for span in spans], "Model", mode="lines+markers")
    model |= {"error_y": charts.whiskers(spans, charts.BLUE), **charts.hover("Step", metric.label, "Model")}
    baseline = charts.line([each.step for each in steps], [each.baseline for each in steps], "Baseline", 1)
    x = {"title": "Steps ahead", "dtick": 1 + len(steps) // 16}
    chart = charts.figure(
        [baseline | charts.hover("Step", metric.label, "Baseline"), model], x, names.metric_axis(metric)
    )
    header = ["Step", capital(metric.label), "95% interval", "Baseline", "Inside the 90% interval"]
    rows = [
        [
            str(each.step),
            number(each.score.value if each.score else None),
            names.span(each.score),
            number(each.baseline),
        ]
        for each in steps
    ]
    if steps[0].coverage is not None:
        rows = [[*row, percent(each.coverage)] for row, each in zip(rows, steps, strict=True)]
    return [
        Card("Score by step", f"On held-out values, with 95% intervals. The baseline is {phrase}.", chart),
        Card("Each step", table=Grid(header[: len(rows[0])], rows, searchable=len(rows) > 24)),
    ]


def _series(series: list[SeriesScore], metric: Metric, phrase: str) -> Card:
    header = ["Series", "Served", "Forecasts", metric.label, "Baseline", "Inside the 90% interval"]
    rows = [
        [
            *(shorten(each.name, 60), "badly" if each.weak else "", f"{each.forecasts:,}"),
            *(number(each.score), number(each.baseline), percent(each.coverage)),
        ]
        for each in series
    ]
    note = (
        f"Each on its own scale, the worst first. One is served badly if it is clearly behind {phrase}, or far behind "
        "the other series."
    )
    return Card("Score by series", note, table=Grid(header, rows, words=2, searchable=True), wide=True)
