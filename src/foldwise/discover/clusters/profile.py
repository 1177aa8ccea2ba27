"""Clusters described in the user's own columns and units."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.discover.clusters.choice import adjusted_rand
from foldwise.discover.clusters.result import Agreement, Trait
from foldwise.errors import InputError
from foldwise.limits import MAX_CLASSES
from foldwise.recipe.dates import DateParts
from foldwise.recipe.features import Features
from foldwise.recipe.numbers import Numbers
from foldwise.recipe.recipe import Encoding
from foldwise.recipe.reduction import best_columns
from foldwise.recipe.signal import Signal
from foldwise.tables.table import Table
from foldwise.target import Target

MOST_TRAITS = 40
LEVELS_PER_COLUMN = 4
NOTABLE = 0.4  # standard deviations from the mean of all rows
TRAITS_IN_WORDS = 3


@dataclass(frozen=True)
class _Output:
    position: int
    name: str
    column: str
    measured: bool  # a number or a date; otherwise something that a row has or has not


def trait_table(features: Features, encoding: Encoding, x: Array, labels: Array) -> list[Trait]:
    """What sets clusters apart, most telling first."""
    members = [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]
    outputs = _describable(encoding)
    signal = Signal(Target("cluster", labels, tuple(range(len(members)))), 0)
    columns = best_columns(x, encoding.sources(), signal, MOST_TRAITS)
    ranked = []
    for column in columns:
        own = [(_departures(x[:, output.position], members), output) for output in outputs.get(column, [])]
        own.sort(key=lambda pair: -pair[0].max())
        ranked += [(place, *pair) for place, pair in enumerate(own[:LEVELS_PER_COLUMN])]
    ranked.sort(key=lambda entry: entry[0])  # every column's best level, before any column's second
    return [_trait(output, features, x, members, departures) for _, departures, output in ranked[:MOST_TRAITS]]


def _describable(encoding: Encoding) -> dict[str, list[_Output]]:
    outputs: dict[str, list[_Output]] = {}
    for encoder, span in encoding.spans():
        if isinstance(encoder, DateParts):
            continue
        measured = len(encoder.columns) if isinstance(encoder, Numbers) else 0
        for at, (name, column) in enumerate(zip(encoder.names(), encoder.sources(), strict=True)):
            outputs.setdefault(column, []).append(_Output(span.start + at, name, column, at < measured))
    return outputs


def _departures(values: Array, members: list[Array]) -> Array:
    values = values.astype(float)
    return (np.array([values[rows].mean() for rows in members]) - values.mean()) / (values.std() or 1.0)


def _trait(output: _Output, features: Features, x: Array, members: list[Array], departures: Array) -> Trait:
    name = output.name
    if output.measured:
        kind, values = str(features.kinds[output.column]), features.values_at(features.lines_of([output.column]))[0]
        if np.isin(values, (0, 1)).all():
            name, kind = f"{name} = 1", "share"
    else:
        kind, values = "share", x[:, output.position] > 0
    parts = [values, *(values[rows] for rows in members)]
    for statistic in ("share",) if kind == "share" else ("median", "mean"):
        overall, *each = (_typical(part, kind, statistic) for part in parts)
        trait = Trait(name, output.column, kind, overall, each, departures.round(3).tolist(), statistic)
        # A column of few values often has the same median in a cluster that clearly differs.
        if all(_shows_departure(trait, at) for at in np.flatnonzero(np.abs(departures) >= NOTABLE).tolist()):
            break
    return trait


def _typical(values: Array, kind: str, statistic: str) -> float | str | None:
    known = values[~np.isnan(values)]
    if not len(known):
        return None
    middle = float(np.median(known) if statistic == "median" else known.mean())
    return str(np.datetime64(int(middle), "s").astype("datetime64[D]")) if kind == "date" else middle


def _shows_departure(trait: Trait, cluster: int) -> bool:
    """Whether the cluster's figure, as it is written, differs from the overall one in the way that its rows do."""
    own = trait.values[cluster]
    if own is None or trait_text(trait, own) == trait_text(trait, trait.overall):
        return False
    return bool((own > trait.overall) == (trait.departures[cluster] > 0))


def describe(traits: list[Trait], cluster: int) -> str:
    """A cluster's most striking traits, one for each column."""
    phrases: dict[str, str] = {}
    for trait in sorted(traits, key=lambda trait: -_striking(trait, cluster)):
        if _striking(trait, cluster) >= NOTABLE and _shows_departure(trait, cluster):
            phrases.setdefault(trait.column, _phrase(trait, cluster))
    return "; ".join(list(phrases.values())[:TRAITS_IN_WORDS]) or "close to the average in every column"


def _striking(trait: Trait, cluster: int) -> float:
    """How far the cluster departs in this trait. Lacking a level counts half as much as having it."""
    departure = trait.departures[cluster]
    return -departure / 2 if trait.kind == "share" and departure < 0 else abs(departure)


def _phrase(trait: Trait, cluster: int) -> str:
    own, overall = (trait_text(trait, value) for value in (trait.values[cluster], trait.overall))
    if trait.kind == "share":
        return f"{trait.name} ({own} of its rows, {overall} overall)"
    words = ("late", "early") if trait.kind == "date" else ("high", "low")
    return f"{words[trait.departures[cluster] < 0]} {trait.name} ({trait.statistic} {own}, {overall} overall)"


def trait_text(trait: Trait, value: Any) -> str:
    if value is None or trait.kind == "date":
        return value or "missing"
    if trait.kind == "share":
        return f"{value:.0%}"
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"


def known_labels(table: Table, name: str) -> pl.Series:
    known = table.values[table.require(name)]
    distinct = known.drop_nulls().n_unique()
    if not 2 <= distinct <= MAX_CLASSES:
        raise InputError(
            f"--label needs a column of 2 to {MAX_CLASSES} different labels, and {name!r} has {distinct:,}. "
            "Name another column, or leave it out with --drop."
        )
    return known


def agreement(known: pl.Series, labels: Array) -> Agreement:
    """How the clusters match labels that they were not shown, on the rows that have one."""
    from sklearn.metrics import normalized_mutual_info_score

    found, given = labels[known.is_not_null().to_numpy()], known.drop_nulls()
    codes = given.rank("dense").to_numpy().astype(np.intp) - 1
    counts = np.zeros((labels.max() + 1, codes.max() + 1), int)
    np.add.at(counts, (found, codes), 1)
    return Agreement(
        label=known.name,
        rows=len(codes),
        adjusted_rand=adjusted_rand(codes, found),
        mutual_information=float(normalized_mutual_info_score(codes, found)),
        purity=float(counts.max(axis=1).sum() / len(codes)),
        labels=[f"{name:.15g}" if isinstance(name, float) else str(name) for name in given.unique().sort()],
        counts=counts.tolist(),
    )
