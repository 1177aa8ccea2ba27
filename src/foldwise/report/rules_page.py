"""The report of `rules`."""

from pathlib import PurePath

from foldwise.discover.rules.result import AssociationRule, ItemSupport, RulesResult
from foldwise.report import charts
from foldwise.report.blocks import Card, Grid, Section, Tile
from foldwise.report.page import render_page
from foldwise.report.wording import count, number, percent, shorten

MOST_RULES = 1_000
LAYOUTS = {"baskets": "one basket a row", "pairs": "(transaction, item) rows", "table": "a table, each row as a basket"}


def render_rules(result: RulesResult) -> str:
    rules, thresholds = result.rules[:MOST_RULES], result.thresholds
    return render_page(
        title=PurePath(result.source).name,
        kind="association rules",
        subtitle=f"{count(result.items, 'different item')}, read as {LAYOUTS[result.layout]}",
        summary=result.verdict,
        tiles=[
            Tile("Rules", f"{result.search.found:,}", "confirmed" if result.confirmed else "not confirmed"),
            Tile("Baskets", f"{result.baskets:,}", f"{result.search.held_out_baskets:,} held out of the search"),
            Tile("Least support", f"{100 * thresholds.support:g}%", "of baskets hold the whole rule"),
            Tile("Least confidence", f"{100 * thresholds.confidence:g}%", "of the time the rule is right"),
        ],
        findings=result.findings,
        sections=[
            Section("Rules", "What goes with what", [_table(rules, len(result.rules))] if rules else []),
            Section("Overview", "At a glance", [*([_scatter(rules)] if rules else []), _items(result.common_items)]),
        ],
    )


def _table(rules: list[AssociationRule], listed: int) -> Card:
    rows = [
        (
            ", ".join(rule.if_),
            rule.then,
            f"{rule.support:.2%}",
            f"{rule.confidence:.1%}",
            f"{rule.lift:.2f}",
            f"{rule.baskets:,}",
        )
        for rule in rules
    ]
    note = (
        "Support: the share of baskets with all of the rule's items. Confidence: how often the “if” items come with "
        "the “then” item. Lift: how many times more often than in baskets at large. Headings sort the rows."
    )
    if listed > len(rules):
        note += f" These are the {len(rules):,} of highest lift; rules.csv has all {listed:,}."
    header = ("If", "Then", "Support", "Confidence", "Lift", "Baskets")
    return Card("Rules", note, table=Grid(header, rows, 2, searchable=True), wide=True)


def _scatter(rules: list[AssociationRule]) -> Card:
    rules = rules[::-1]  # the highest lift is drawn last, on top
    texts = [
        "\n".join([*(shorten(item, 50) for item in rule.if_), f"→ {shorten(rule.then, 50)}"])
        + f"\nsupport {percent(rule.support)}, confidence {percent(rule.confidence)}, lift {number(rule.lift)}"
        for rule in rules
    ]
    marker = {
        "size": 8,
        "color": [rule.lift for rule in rules],
        "colorscale": [[0, charts.SKY], [0.4, charts.BLUE], [1, charts.INK]],
        "colorbar": {"title": {"text": "Lift"}, "thickness": 10, "outlinewidth": 0},
    }
    x, y = [rule.support for rule in rules], [rule.confidence for rule in rules]
    chart = charts.figure(
        [charts.points(x, y, marker=marker, **charts.tips(texts))],
        {"title": "Support", "type": "log", "tickformat": "~%", "dtick": "D2"},
        {"title": "Confidence", "tickformat": "~%"},
        height=480,
    )
    return Card(
        "Every rule", "Common rules lie to the right, reliable ones at the top; surprising ones are dark.", chart
    )


def _items(items: list[ItemSupport]) -> Card:
    shares = [item.support for item in items]
    texts = [percent(share) for share in shares]
    chart = charts.bars([item.item for item in items], shares, "Share of baskets", texts, {"tickformat": "~%"})
    return Card("The commonest items", chart=chart)
