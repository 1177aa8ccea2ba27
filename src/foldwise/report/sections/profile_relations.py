"""A profile's relations: to the target, between columns, and among rows."""

import numpy as np

from foldwise.assess.wording import apart
from foldwise.discover.profile.result import ProfileResult
from foldwise.report import charts
from foldwise.report.blocks import Card, Figure, Grid, Json, Section
from foldwise.report.sections.names import quoted
from foldwise.report.wording import amount, count, distinct_labels, listed, number, percent, shorten

MOST_BARS = 15


def _sample_note(result: ProfileResult) -> str:
    rows = result.rows
    return f"Measured on a random sample of {rows.sampled:,} rows." if rows.sampled != rows.used else ""


def target_section(result: ProfileResult, drawn: Json) -> Section:
    relations = result.relations[:MOST_BARS]
    if not relations:
        return Section("Target", "")
    target = quoted(result.target)
    names, strengths = [each.column for each in relations], [each.strength for each in relations]
    measure = "Cramér's V" if result.task == "classification" else "Correlation ratio"
    note = (
        "Each column on its own, from 0 (unrelated) to 1 (tells everything). The relation need not be a straight line."
    )
    if len(relations) < len(result.relations):
        note += f" These are the top {len(relations)} of {len(result.relations):,}."
    views = {name: _by_band(name, bands, result) for name, bands in drawn["bands"].items()}
    cards = [
        Card("Strength of each relation", note, charts.bars(names, strengths, measure, axis={"rangemode": "tozero"})),
        Card(f"{target} by column", _bands_note(drawn["bands"], result), views=views),
    ]
    return Section("Target", f"What goes with {target}", cards, _sample_note(result))


def _bands_note(by_column: Json, result: ProfileResult) -> str:
    note = "Numbers are cut into bands with about equally many rows."
    if len(by_column) < len(result.relations):
        note += f" The menu has the top {len(by_column)} columns."
    if partial := [quoted(name) for name, bands in by_column.items() if sum(bands["rows"]) != result.rows.sampled]:
        note += f" The rarer values of {listed(partial, len(partial))} are not drawn."
    classes = result.columns[str(result.target)].distinct
    if result.task == "classification" and 1 < (drawn := len(next(iter(by_column.values()))["means"])) < classes:
        note += f" These are the {drawn} commonest of {classes:,} classes."
    return note


def _by_band(name: str, bands: Json, result: ProfileResult) -> Figure:
    ends = [end for band in bands["bands"] for end in band if not isinstance(end, str)]
    written = dict(zip(ends, apart(ends, amount), strict=True))
    labels = [" to ".join(written.get(end, end) for end in band) or "(missing)" for band in bands["bands"]]
    shares, traces = result.task == "classification", []
    for position, (label, means) in enumerate(bands["means"].items()):
        texts = [
            f"{shorten(band, 60)} ({count(rows, 'row')})\n{shorten(label)}: {percent(mean) if shares else number(mean)}"
            for band, rows, mean in zip(labels, bands["rows"], means, strict=True)
        ]
        rows = list(range(len(labels)))
        if shares:
            bar = {"type": "bar", "orientation": "h", "x": means, "y": rows, "name": str(label)}
            traces.append(bar | {"marker": {"color": charts.colour(position)}} | charts.tips(texts))
        else:
            traces.append(charts.points(means, rows, marker={"color": charts.BLUE, "size": 11}, **charts.tips(texts)))
    first = quoted(shorten(next(iter(bands["means"]))))
    x = (
        {"title": f"Share of {first if len(traces) == 1 else 'the rows'}", "tickformat": ".0%"}
        if shares
        else {"title": f"Mean of {first}"}
    )
    height = 110 + 26 * max(len(labels), 4)
    return charts.figure(traces, x, charts.row_axis(labels, name), height, barmode="stack", bargap=0.3)


def associations_section(result: ProfileResult, drawn: Json) -> Section:
    cards = [_heat_map(drawn["map"], drawn["compared"])] if drawn["map"] else []
    if pairs := result.associations:
        rows = [[*pair.columns, pair.measure, f"{pair.value:.2f}"] for pair in pairs]
        cards.append(Card("The strongest pairs", table=Grid(["Column", "And", "Measure", "Strength"], rows, 3)))
    if view := drawn["view"]:
        cards.append(_pca(view, result.target))
    return Section("Associations", "How the columns relate", cards, _sample_note(result) if cards else "")


def _heat_map(matrix: Json, compared: int) -> Card:
    names = matrix["columns"]
    texts = [
        [
            f"{shorten(first, 60)}\n{shorten(second, 60)}\n{number(value)}"
            for second, value in zip(names, row, strict=True)
        ]
        for first, row in zip(names, matrix["values"], strict=True)
    ]
    x, y = charts.named_axis(names, most=16, tickangle=-90), charts.row_axis(distinct_labels(names, 16))
    chart = charts.heat_map(
        matrix["values"], x, y, texts, max(380, 170 + 17 * len(names)), colorscale=charts.DIVERGING, zmin=-1, zmax=1
    )
    note = "A stronger colour is a stronger relation. Orange marks two numbers of which one falls as the other rises."
    if len(names) < compared:
        note += f" These are the {len(names)} most related of {compared:,} columns compared."
    return Card("Associations", note, chart)


def _pca(view: Json, target: str | None) -> Card:
    x, y = np.array(view["x"]), np.array(view["y"])
    titles = [f"Component {at + 1} ({percent(share)} of the variation)" for at, share in enumerate(view["explained"])]
    if view["classes"]:
        codes = np.array(view["target"], dtype=int)
        sizes = np.bincount(codes)
        shown = [code for code in np.argsort(-sizes, kind="stable")[: len(charts.COLOURS) - 1] if sizes[code]]
        groups = [(view["classes"][code], codes == code) for code in shown] + [("(others)", ~np.isin(codes, shown))]
        traces = [
            charts.points(x[own], y[own], label, at, **charts.hover("Component 1", "Component 2", shorten(label, 60)))
            for at, (label, own) in enumerate(groups)
            if own.any()
        ]
    else:
        traces = [charts.points(x, y, **charts.hover("Component 1", "Component 2"))]
        if target is not None:
            low, high = np.quantile(view["target"], [0.02, 0.98])
            bar = {"thickness": 10, "outlinewidth": 0, "title": {"text": shorten(target), "side": "right"}}
            traces[0]["marker"] |= {
                "color": view["target"],
                "colorscale": "Viridis",
                "colorbar": bar,
                "cmin": low,
                "cmax": high,
                "opacity": 0.8,
            }
    across, upward = (listed([quoted(name) for name in names]) for names in view["leading"])
    note = (
        f"{count(len(x), 'row')} and {view['columns']:,} scaled columns, flattened so that similar rows lie close. "
        f"Across is mostly {across}; upward is mostly {upward}."
    )
    return Card("Principal components", note, charts.figure(traces, titles[0], titles[1], 440), wide=True)
