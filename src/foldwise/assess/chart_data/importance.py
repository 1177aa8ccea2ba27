"""Permutation importance: how much worse held-out rows score when one of the user's columns is shuffled."""

import numpy as np

from foldwise.arrays import Array
from foldwise.assess.chart_data.bench import Bench
from foldwise.assess.chart_data.learning import Stage
from foldwise.assess.chart_data.relations import Coded, target_strengths
from foldwise.assess.chart_data.summaries import Json, plain, sampled
from foldwise.metrics.scores import METRICS, outputs
from foldwise.tables.table import Table

BUDGET_SHARE = 0.3
FEWEST_ROWS, MOST_SHUFFLES = 150, 5
FEWEST_COLUMNS, MOST_COLUMNS, MOST_SHOWN = 12, 100, 15


def permutation_importance(bench: Bench, stage: Stage, table: Table) -> Json | None:
    names, held_out = list(bench.features.names), len(bench.rows)
    budget = BUDGET_SHARE * bench.budget
    least = bench.call_seconds + min(held_out, FEWEST_ROWS) * bench.row_seconds
    tried = _shortlist(bench, table, names, int(np.clip(budget / least, FEWEST_COLUMNS, MOST_COLUMNS)))
    predictions = max(FEWEST_ROWS, int((budget / len(tried) - bench.call_seconds) / bench.row_seconds))
    entries = sampled(held_out, predictions)
    shuffles = int(np.clip(predictions // len(entries), 1, MOST_SHUFFLES))

    rows, random = bench.rows[entries], np.random.default_rng(0)
    donors = np.array([random.permutation(rows) for _ in range(shuffles)])
    intact = outputs(stage.held_out)[entries]
    if bench.target.offset is not None:
        intact = intact - bench.target.offset[rows]
    reference = bench.score(rows, intact[None])[0]
    if not np.isfinite(reference):
        return None

    def loss(name: str) -> Array:
        return METRICS[bench.metric].sign * (
            reference - bench.score(rows, bench.altered(stage.models, entries, name, donors))
        )

    losses = np.nan_to_num(bench.run(loss, tried, bench.call_seconds + donors.size * bench.row_seconds))
    means = losses.mean(axis=1)
    return {
        "columns": [
            {
                "column": tried[at],
                "value": plain(means[at]),
                "low": plain(min(losses[at])),
                "high": plain(max(losses[at])),
            }
            for at in np.argsort(-means, kind="stable")[:MOST_SHOWN]
        ],
        "tried": len(tried),
        "of": len(names),
        "rows": len(rows),
        "shuffles": shuffles,
    }


def _shortlist(bench: Bench, table: Table, names: list[str], most: int) -> list[str]:
    """Where not every column can be shuffled, those most related to the target on the training rows."""
    if len(names) <= most:
        return names
    train = bench.splits[0].train
    rows = train[sampled(len(train), int(np.clip(2_000_000 // len(names), 100, 2000)))]
    strengths = target_strengths(Coded.of(table.values[rows].get_columns(), len(rows)), bench.target.take(rows))
    strength_of = dict(zip(table.values.columns, strengths.tolist(), strict=True))
    return sorted(names, key=lambda name: -strength_of[name])[:most]
