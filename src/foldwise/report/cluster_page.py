"""The report of `cluster`."""

from pathlib import PurePath
from typing import Any

import numpy as np

from foldwise.discover.clusters.choice import STABLE
from foldwise.discover.clusters.profile import trait_text
from foldwise.discover.clusters.result import ClustersResult
from foldwise.report import charts
from foldwise.report.blocks import Card, Grid, Json, Section, Tile
from foldwise.report.page import render_page
from foldwise.report.wording import count, percent, shorten

MOST_TRAITS = 20
MOST_LABELS = 30


def render_clusters(result: ClustersResult, picture: dict[str, Any]) -> str:
    """`picture` holds a sample's `places` on two components, its `clusters`, and the components' `shares`."""
    used = sum(column.used for column in result.columns.values())
    word = "cluster" if result.real_clusters else "group"
    return render_page(
        title=PurePath(result.source).name,
        kind="cluster report",
        subtitle=f"{count(result.rows.used, 'row')}, {used:,} of {count(len(result.columns), 'column')}",
        summary=result.verdict,
        tiles=_tiles(result, word),
        findings=result.findings,
        sections=[
            Section("Clusters", f"What each {word} is like", [_overview(result), _map(picture), *_traits(result)]),
            Section("Choice", "How many there are", [_silhouettes(result), _stability(result)]),
            Section("Labels", "Agreement with the known labels", _agreement(result)),
        ],
    )


def _tiles(result: ClustersResult, word: str) -> list[Tile]:
    tiles = [
        Tile(f"{word.title()}s", str(result.k), "real" if result.real_clusters else "not real clusters"),
        Tile("Silhouette", f"{result.silhouette:.2f}", f"{result.reference_silhouette:.2f} with no clusters"),
        Tile("Stability", f"{result.stability:.2f}", "1 if resampled rows give the same groups"),
    ]
    if match := result.agreement:
        tiles.append(Tile("Agreement", f"{match.adjusted_rand:.2f}", f"with {shorten(match.label)}; 0 is chance"))
    return tiles


def _overview(result: ClustersResult) -> Card:
    rows = [(str(each.cluster), each.description, f"{each.rows:,}", percent(each.share)) for each in result.clusters]
    return Card("In words", table=Grid(("Cluster", "What sets it apart", "Rows", "Share"), rows, 2), wide=True)


def _map(picture: dict[str, Any]) -> Card:
    places, clusters, shares = picture["places"], picture["clusters"], picture["shares"]
    titles = [f"Component {number} ({percent(share)} of the variance)" for number, share in enumerate(shares, 1)]
    if len(shares) == 1:
        places, titles = np.column_stack([places, clusters]), [*titles, "Cluster"]
    x, y = places.T
    traces = [
        charts.points(x[clusters == number], y[clusters == number], f"Cluster {number}", number - 1, hoverinfo="name")
        for number in np.unique(clusters).tolist()
    ]
    note = f"{count(len(places), 'row')} seen from the directions in which they differ most."
    if shares.sum() < 0.9:
        note += " Clusters that overlap here may lie apart in the other directions."
    return Card("Map", note, charts.figure(traces, titles[0], titles[1], height=420))


def _traits(result: ClustersResult) -> list[Card]:
    traits, names = result.traits, [str(each.cluster) for each in result.clusters]
    if not traits:
        return []
    shown = traits[:MOST_TRAITS]
    texts = [
        [
            f"Cluster {name}\n{shorten(trait.name, 60)}\n"
            f"{trait_text(trait, value)} ({trait_text(trait, trait.overall)} overall)"
            for name, value in zip(names, trait.values, strict=True)
        ]
        for trait in shown
    ]
    chart = charts.heat_map(
        [trait.departures for trait in shown],
        charts.named_axis(names, "Cluster"),
        charts.row_axis([trait.name for trait in shown]),
        texts,
        max(260, 70 + 20 * len(shown)),
        colorscale=charts.DIVERGING,
        zmid=0,
    )
    rows = [
        [
            trait.name + " (mean)" * (trait.statistic == "mean"),
            *(trait_text(trait, v) for v in (*trait.values, trait.overall)),
        ]
        for trait in traits
    ]
    some = f" These are the first {len(shown)} of the table's {len(traits)}." if len(shown) < len(traits) else ""
    return [
        Card(
            "What sets them apart",
            f"Standard deviations above (blue) or below (red) the mean of all rows.{some}",
            chart,
        ),
        Card(
            "In your own units",
            "Medians unless marked, and shares of rows for categories. The most telling columns come first.",
            table=Grid(["", *(f"Cluster {name}" for name in names), "All rows"], rows),
            wide=True,
        ),
    ]


def _by_k(result: ClustersResult, key: str, name: str, position: int = 0) -> Json:
    trials = result.choice.trials
    counts, values = [trial.k for trial in trials], [round(getattr(trial, key), 3) for trial in trials]
    return charts.line(counts, values, name, position, mode="lines+markers", **charts.hover("Clusters", name))


def _ring(result: ClustersResult, key: str) -> Json:
    marker = {"size": 15, "symbol": "circle-open", "color": charts.INK, "line": {"width": 2}}
    return charts.points([result.k], [getattr(result, key)], "Used", marker=marker, hoverinfo="skip")


def _k_axis(result: ClustersResult) -> Json:
    return {"title": "Number of clusters", "tickvals": [trial.k for trial in result.choice.trials]}


def _silhouettes(result: ClustersResult) -> Card:
    traces = [
        _by_k(result, "silhouette", "This data"),
        _by_k(result, "reference_silhouette", "Data with no clusters", 1),
        _ring(result, "silhouette"),
    ]
    note = (
        f"How much nearer a row is to its own cluster than to the next, on {count(result.choice.rows, 'row')}. "
        "Real clusters lie well above made-up data of the same spread that has none."
    )
    return Card(
        "Separation", note, charts.figure(traces, _k_axis(result), {"title": "Silhouette", "rangemode": "tozero"})
    )


def _stability(result: ClustersResult) -> Card:
    counts = [trial.k for trial in result.choice.trials]
    needed = charts.guide([min(counts), max(counts)], [STABLE] * 2, "Needed")
    traces = [_by_k(result, "stability", "Stability"), needed, _ring(result, "stability")]
    note = "How well the clusters of resampled rows agree with these (adjusted Rand index)."
    return Card("Stability", note, charts.figure(traces, _k_axis(result), {"title": "Stability", "range": [0, 1.08]}))


def _agreement(result: ClustersResult) -> list[Card]:
    if not (match := result.agreement):
        return []
    counts = np.array(match.counts)
    shown = np.sort(np.argsort(-counts.sum(axis=0), kind="stable")[:MOST_LABELS])
    rows = [[match.labels[at], *(f"{rows:,}" for rows in counts[:, at])] for at in shown]
    note = (
        f"{match.label} was not used to cluster. Adjusted Rand index {match.adjusted_rand:.2f} (0 is chance, "
        f"1 is the same grouping); {percent(match.purity)} of rows have their cluster's commonest label."
    )
    if len(shown) < len(match.labels):
        note += f" These are the {len(shown)} commonest of {len(match.labels):,} labels."
    header = [match.label, *(f"Cluster {each.cluster}" for each in result.clusters)]
    return [Card("Rows by label and cluster", note, table=Grid(header, rows), wide=True)]
