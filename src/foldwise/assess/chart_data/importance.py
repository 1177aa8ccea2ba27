"""Permutation importance: how much worse held-out rows score when one of the user's columns is shuffled."""

import numpy as np

from foldwise.arrays import Array, Rows
from foldwise.assess.chart_data.learning import TrainingSize
from foldwise.assess.chart_data.refits import ALL_COLUMNS, DiagnosticRefits, to_score
from foldwise.assess.chart_data.relations import Coded, target_strengths
from foldwise.assess.chart_data.summaries import Json, plain, sampled
from foldwise.tables.table import Table
from foldwise.target import Target

BUDGET_SHARE = 0.3
FEWEST_ROWS, MOST_SHUFFLES = 150, 5
FEWEST_COLUMNS, MOST_COLUMNS = 12, 100


def permutation_importance(refits: DiagnosticRefits, stage: TrainingSize, table: Table) -> Json | None:
    """Each entry's `name` is the user's column, and its `column` the input: in a forecast, its most telling lag."""
    budget, held_out = BUDGET_SHARE * refits.budget, len(refits.rows)
    least = refits.call_seconds + min(held_out, FEWEST_ROWS) * refits.row_seconds
    most = int(np.clip(budget / least, FEWEST_COLUMNS, MOST_COLUMNS))
    inputs = _inputs_by_column(refits, table, most)
    tried = list(inputs)[: most if len(inputs) > ALL_COLUMNS else None]
    predictions = max(FEWEST_ROWS, int((budget / len(tried) - refits.call_seconds) / refits.row_seconds))
    entries = to_score(refits.rows, predictions, refits.target, refits.metric)
    shuffles = int(np.clip(predictions // len(entries), 1, MOST_SHUFFLES))

    rows, random = refits.rows[entries], np.random.default_rng(0)
    donors = np.array([random.permutation(rows) for _ in range(shuffles)])
    intact = refits.target.take(rows).as_learned(stage.held_out.outputs[entries])
    reference = refits.score(rows, intact[None])[0]
    if not np.isfinite(reference):
        return None

    def loss(name: str) -> Array:
        shuffled = refits.altered(stage.models, entries, inputs[name], donors)
        return refits.metric.sign * (reference - refits.score(rows, shuffled))

    losses = np.nan_to_num(refits.run(loss, tried, refits.call_seconds + donors.size * refits.row_seconds))
    spans = plain(np.column_stack([losses.mean(axis=1), losses.min(axis=1), losses.max(axis=1)]))
    columns = [
        {"name": name, "column": inputs[name][0], "value": value, "low": low, "high": high}
        for name, (value, low, high) in zip(tried, spans, strict=True)
    ]
    return {
        "columns": sorted(columns, key=lambda column: -column["value"]),
        "tried": len(tried),
        "of": len(inputs),
        "rows": len(rows),
        "shuffles": shuffles,
    }


def _inputs_by_column(refits: DiagnosticRefits, table: Table, most: int) -> dict[str, list[str]]:
    """A forecast makes several inputs of a column, named "column (how)". They are shuffled together."""
    names, forecast = list(refits.features.names), refits.outcome.layout.dependence.horizon > 0
    inputs: dict[str, list[str]] = {}
    if forecast or len(names) > max(most, ALL_COLUMNS):
        names = by_relation(table, refits.target, refits.splits[0].train, names)
    for name in names:
        source = name.rpartition(" (")[0] if forecast else ""
        inputs.setdefault(source or name, []).append(name)
    return inputs


def by_relation(table: Table, target: Target, train: Rows, names: list[str]) -> list[str]:
    """These columns, the most related to the target first, as measured on a sample of the `train` rows."""
    rows = train[sampled(len(train), int(np.clip(200_000 // len(names), 100, 2000)))]
    strengths = target_strengths(Coded.of(table.values[rows].get_columns(), len(rows)), target.take(rows))
    strength_of = dict(zip(table.values.columns, strengths.tolist(), strict=True))
    return sorted(names, key=lambda name: -strength_of[name])
