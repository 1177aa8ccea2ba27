"""A profile's columns, one by one."""

from dataclasses import replace

from foldwise.assess.chart_data.summaries import moments
from foldwise.assess.wording import apart
from foldwise.discover.profile.result import (
    ColumnProfile,
    DateProfile,
    LevelCount,
    LevelsProfile,
    NumberProfile,
    ProfileResult,
)
from foldwise.report import charts
from foldwise.report.blocks import Card, Figure, Grid, Json, Link, Section
from foldwise.report.wording import amount, count, distinct_labels, listed, number, percent

MOST_ROWS, MOST_OPEN, MOST_BARS = 2000, 24, 20
HEIGHT = 190


def gist(column: ColumnProfile, rows: int) -> str:
    """A column's values in a few words."""
    if column.missing == rows:
        return "empty"
    if isinstance(column, DateProfile):
        return f"{column.min} to {column.max}"
    if isinstance(column, NumberProfile):
        least, median, most = apart((column.min, column.median, column.max), amount)
        return f"{least} to {most}, median {median}" if column.distinct > 1 else f"always {least}"
    common = _commonest(column)[:2]
    labels = distinct_labels([each.value for each in common])
    shares = [f"{label} ({percent(each.rows / rows)})" for label, each in zip(labels, common, strict=True)]
    return ", ".join(shares) or "no common value"


def _commonest(column: ColumnProfile) -> list[LevelCount]:
    return column.commonest if isinstance(column, LevelsProfile) else []


def overview_section(result: ProfileResult, cards: dict[str, Card]) -> Section:
    size, columns = result.rows.used, list(result.columns.items())
    rows: list[list[str | Link]] = [
        [
            Link(name, f"#{cards[name].anchor}") if name in cards else name,
            column.kind,
            gist(column, size),
            number(column.distinct),
            number(column.missing),
            number(column.outliers if isinstance(column, NumberProfile) else None),
        ]
        for name, column in columns[:MOST_ROWS]
    ]
    table = Grid(["Column", "Kind", "Values", "Distinct", "Missing", "Outliers"], rows, 3, searchable=len(rows) > 12)
    note = (
        "An outlier lies more than three interquartile ranges beyond the quartiles. Where those are equal, the range "
        "is the other values' median distance from them."
    )
    if len(columns) > MOST_ROWS:
        note += f" These are the first {MOST_ROWS:,} columns; result.json has all."
    return Section("Overview", "What the table holds", [Card("Every column", note, table=table, wide=True)])


def distribution_cards(result: ProfileResult, drawn: Json) -> dict[str, Card]:
    """By column, for those that have a chart."""
    size, columns = result.rows.used, result.columns
    offered = {
        name: _distribution(name, columns[name], drawn["histograms"].get(name), size) for name in drawn["charted"]
    }
    return {name: replace(card, anchor=f"column-{at}") for at, (name, card) in enumerate(offered.items(), 1) if card}


def distributions_section(result: ProfileResult, drawn: Json, by_column: dict[str, Card]) -> Section:
    columns, cards, lead = result.columns, list(by_column.values()), ""
    if len(drawn["charted"]) < len(columns):
        which = "most related to the target" if result.target else "first"
        lead = f"The {which} {len(drawn['charted'])} of {len(columns):,} columns."
    folded = {count(len(cards[MOST_OPEN:]), "more column"): cards[MOST_OPEN:]}
    return Section("Distributions", "How the values are spread", cards[:MOST_OPEN], lead, folded)


def _distribution(name: str, column: ColumnProfile, histogram: Json | None, size: int) -> Card | None:
    if histogram:
        note = gist(column, size)
        if isinstance(column, NumberProfile):
            note = f"Mean {amount(column.mean)}, standard deviation {amount(column.std)}."
        if histogram["outside"]:
            note += f" {count(histogram['outside'], 'extreme value')} not drawn."
        draw = _dates if column.kind == "date" else charts.histogram
        return Card(name, note, draw(histogram["edges"], histogram["counts"], height=HEIGHT))
    levels = _commonest(column)
    if not levels or column.distinct < 2:
        return None
    texts = [f"{count(level.rows, 'row')} ({percent(level.rows / size)})" for level in levels]
    chart = charts.bars([level.value for level in levels], [level.rows for level in levels], "Rows", texts)
    chart["layout"]["height"] = max(HEIGHT, 60 + charts.row_height([level.value for level in levels], 18) * len(levels))
    note = f"The {len(levels)} commonest of " if len(levels) < column.distinct else ""
    return Card(name, f"{note}{column.distinct:,} values.", chart)


def _dates(edges: list[float], counts: list[int], height: int) -> Figure:
    starts = moments(edges[:-1])
    texts = [f"From {start}\n{count(rows, 'row')}" for start, rows in zip(starts, counts, strict=True)]
    bar = {"type": "bar", "x": starts, "y": counts, "offset": 0, "width": 920 * (edges[1] - edges[0])}  # milliseconds
    return charts.figure([bar | {"marker": {"color": charts.BLUE}} | charts.tips(texts)], "", "Rows", height)


def missing_section(result: ProfileResult) -> Section:
    size = result.rows.used
    gaps = {name: column.missing for name, column in result.columns.items() if column.missing}
    if not gaps:
        return Section("Missing", "")
    names = sorted(gaps, key=lambda name: -gaps[name])[:MOST_BARS]
    texts = [f"{count(gaps[name], 'row')} ({percent(gaps[name] / size)})" for name in names]
    note = f"The {len(names)} with the most, of {len(gaps):,}." if len(names) < len(gaps) else ""
    cards = [Card("Missing cells by column", note, charts.bars(names, [gaps[name] for name in names], "Rows", texts))]
    rows = [
        [listed(distinct_labels(each.columns, 40), 8), f"{each.rows:,}", percent(each.rows / size)]
        for each in result.missing_patterns
    ]
    if rows:
        note = "The commonest patterns. Columns that go missing together often share a cause."
        cards.append(Card("Missing together", note, table=Grid(["Missing", "Rows", "Share"], rows)))
    return Section("Missing", "What is missing", cards)
