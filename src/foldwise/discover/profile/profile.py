"""A table's profile. Counts and statistics cover every row; relations and the PCA view use a sample."""

from collections import Counter
from dataclasses import replace

import numpy as np

from foldwise.assess.chart_data.relations import Coded, target_strengths
from foldwise.assess.chart_data.summaries import Json, plain, sampled
from foldwise.dependence.identifiers import find_identifiers
from foldwise.discover.profile.columns import describe_columns
from foldwise.discover.profile.findings import profile_findings
from foldwise.discover.profile.relations import associations, target_by_band
from foldwise.discover.profile.result import ColumnProfile, LevelsProfile, MissingPattern, ProfileResult, TargetRelation
from foldwise.findings import ranked
from foldwise.options import PrepareOptions
from foldwise.recipe.features import Features
from foldwise.recipe.fit import fit_recipe
from foldwise.recipe.reduction import Components
from foldwise.results import RowCounts
from foldwise.tables.privacy import without_cells
from foldwise.tables.table import Table
from foldwise.target import Target

MOST_CHARTED, MOST_BANDED = 120, 12
MOST_PATTERNS, MOST_PATTERN_COLUMNS = 8, 20
SAMPLE_CELLS, SAMPLE_ROWS = 1_000_000, (200, 10_000)
VIEW_ROWS, VIEW_COLUMNS = 2000, 300


def profile_table(table: Table, target: Target | None) -> tuple[ProfileResult, Json]:
    """What result.json holds, and what only the charts need."""
    names = list(table.columns)
    rows = sampled(len(table), int(np.clip(SAMPLE_CELLS // len(names), *SAMPLE_ROWS)))
    sample, goal = table.take(rows), target and target.take(rows)
    inputs = [name for name, column in table.columns.items() if column.kind != "text" and not column.unusable]
    inputs = [name for name in inputs if target is None or name != target.name]
    series = {column.name: column for column in sample.values.get_columns()}
    coded = Coded.of([series[name] for name in inputs], len(sample))

    others = [name for name in names if not table.columns[name].unusable and (target is None or name != target.name)]
    with np.errstate(over="ignore", invalid="ignore"):  # numbers near the largest that there are
        identifiers = find_identifiers(table, target, others, np.arange(len(table))) if len(others) > 1 else {}

    relations, bands = [], {}
    if goal is not None:
        strengths = target_strengths(coded, goal)
        order = np.argsort(-strengths, kind="stable")
        inputs, coded = [inputs[at] for at in order], coded.take(order)
        relations = [
            TargetRelation(name, value) for name, value in zip(inputs, plain(strengths[order], 4), strict=True)
        ]
        bands = {
            name: target_by_band(series[name], coded.codes[at], goal)
            for at, name in enumerate(inputs[:MOST_BANDED])
            if name not in identifiers
        }

    charted = (
        names
        if len(names) <= MOST_CHARTED
        else list(dict.fromkeys([*([target.name] if target else []), *inputs, *names]))[:MOST_CHARTED]
    )
    columns, histograms = describe_columns(table, set(charted))
    for name in identifiers:  # even its least and greatest values would name two rows
        columns[name] = LevelsProfile(columns[name].kind, columns[name].missing, columns[name].distinct, [])
        histograms.pop(name, None)
    pairs, related = associations(inputs, coded)
    result = ProfileResult(
        source=table.name,
        rows=RowCounts(table.rows_read, len(table), sampled=len(sample)),
        columns=columns,
        kinds=dict(Counter(column.kind for column in columns.values())),
        missing_cells=sum(column.missing for column in columns.values()),
        missing_patterns=_missing_patterns(table, columns),
        duplicate_rows=len(table) - table.values.hash_rows().n_unique(),
        associations=pairs,
        target=target.name if target else None,
        task=target.task if target else None,
        relations=relations,
        findings=[],
    )
    read = without_cells(table.findings, table, identifiers)
    read = [finding for finding in read if finding.code != "outliers"]  # the profile has its own count
    charts = {
        "charted": charted,
        "histograms": histograms,
        **related,
        "bands": bands,
        "view": _pca_view(sample, inputs[:VIEW_COLUMNS], goal),
    }
    return replace(result, findings=ranked([*profile_findings(result), *read])), charts


def _missing_patterns(table: Table, columns: dict[str, ColumnProfile]) -> list[MissingPattern]:
    """The commonest sets of columns that are missing together, among those with the most gaps."""
    gapped = [name for name, column in columns.items() if 0 < column.missing < len(table)]
    names = sorted(gapped, key=lambda name: -columns[name].missing)[:MOST_PATTERN_COLUMNS]
    codes = np.zeros(len(table), np.uint32)
    for bit, name in enumerate(names):
        codes |= table.values[name].is_null().to_numpy().astype(np.uint32) << bit
    patterns, rows = np.unique(codes[codes > 0], return_counts=True)
    return [
        MissingPattern([name for bit, name in enumerate(names) if patterns[at] >> bit & 1], int(rows[at]))
        for at in np.argsort(-rows, kind="stable")[:MOST_PATTERNS]
    ]


def _pca_view(sample: Table, inputs: list[str], target: Target | None) -> Json | None:
    """Rows on their first two principal components. With two columns or fewer, that would be the rows themselves."""
    if len(inputs) < 3 or len(sample) < 4:
        return None
    rows = sampled(len(sample), VIEW_ROWS)
    recipe, x = fit_recipe(Features.from_table(sample.take(rows), inputs), None, "scaled", PrepareOptions(), 0)
    if x.shape[1] < 3:
        return None
    components = Components.fit(x, 2, 0)
    if len(components.axes) < 2:
        return None
    places = components.apply(x)
    order = np.argsort(places[:, 0], kind="stable")  # so that a point cannot be traced to its row
    leading = [
        list(dict.fromkeys(recipe.sources[at] for at in np.argsort(-np.abs(axis))))[:3] for axis in components.axes
    ]
    return {
        "x": plain(places[order, 0], 3),
        "y": plain(places[order, 1], 3),
        "explained": plain(places.var(axis=0) / x.var(axis=0).sum(), 3),
        "leading": leading,
        "columns": len(inputs),
        "target": target and plain(target.values[rows][order], 4),
        "classes": target and [str(label) for label in target.classes],
    }
