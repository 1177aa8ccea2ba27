"""Checks of the rows that a model was trained and tested on."""

import numpy as np
import polars as pl

from foldwise.arrays import Array
from foldwise.assess.drift import describe, shifted_columns, summarise
from foldwise.assess.rowhash import repeats_are_natural, row_hashes
from foldwise.assess.wording import figure, percent
from foldwise.findings import Finding
from foldwise.metrics.base import Metric
from foldwise.metrics.registry import ACCURACY
from foldwise.search.outcome import SearchOutcome
from foldwise.splits.layout import Layout, Split
from foldwise.splits.verify import separate_groups
from foldwise.tables.changes import counted
from foldwise.tables.table import Table
from foldwise.target import Target

_RARE = 10  # rows of a class
_IMBALANCED = 4  # the commonest class's rows for each of the rarest's
_NOTICEABLE = 0.01  # of the rows
_CHANCE_SHARE = 0.05  # of the repeats; related columns make many more than shuffled ones do
_FEWEST_COMPARED = 5  # fewer rows could never show drift


def check_data(outcome: SearchOutcome, table: Table, target: Target, used: list[str]) -> list[Finding]:
    layout = outcome.layout
    inputs = np.unique(row_hashes(table, used), return_inverse=True)[1]
    labels = np.unique(target.values, return_inverse=True)[1]
    copies = np.unique(inputs * (labels.max() + 1) + labels, return_inverse=True)[1]
    findings = [
        _conflicting_labels(inputs[layout.development], copies[layout.development], target, table, used),
        _shared_rows(outcome, copies),
        *(_drift(layout, table, used) if target.scale is None else []),  # smoothed inputs move by design
    ]
    if target.classes:
        counts = np.bincount(target.values[layout.development], minlength=target.n_classes)
        findings += [_rare_class(counts, target), _imbalance(counts, target, outcome.metric)]
    return findings


def _rare_class(counts: Array, target: Target) -> Finding:
    rare = [code for code in np.argsort(counts, kind="stable") if counts[code] < _RARE]
    if not rare:
        return Finding("rare_class", "passed", f"Every class has at least {counted(counts.min(), 'row')}.")
    named = ", ".join(f"{target.classes[code]!r} has {counted(counts[code], 'row')}" for code in rare[:8])
    more = f", and {len(rare) - 8} more classes have under {_RARE}" if len(rare) > 8 else ""
    message = f"In {target.name!r}, {named}{more}: too few to learn or score well. Rare classes are kept as they are; "
    return Finding("rare_class", "warning", message + "add rows, or merge them with a similar class.", (target.name,))


def _imbalance(counts: Array, target: Target, metric: Metric) -> Finding:
    # A few stray rows beside classes of a fair size are a rare class, which has its own check.
    least = _RARE if (counts >= _RARE).sum() > 1 else 1
    order = np.argsort(counts, kind="stable")
    commonest, rarest = order[-1], order[counts[order] >= least][0]
    shares = " and ".join(
        f"{target.classes[code]!r} is {percent(counts[code] / counts.sum())}" for code in (commonest, rarest)
    )
    if counts[commonest] < _IMBALANCED * counts[rarest]:
        return Finding("imbalance", "passed", f"The classes are fairly balanced: {shares} of the rows.")
    message = (
        f"The classes of {target.name!r} are imbalanced: {shares} of the rows, so accuracy hides mistakes on the few. "
    )
    message += "Read the recall of each class"
    if metric.needs_threshold and metric is not ACCURACY:
        return Finding("imbalance", "info", f"{message}.", (target.name,))
    message += "; to catch more of the rare rows, use --metric balanced_accuracy or f1."
    return Finding("imbalance", "warning" if metric is ACCURACY else "info", message, (target.name,))


def _conflicting_labels(inputs: Array, copies: Array, target: Target, table: Table, used: list[str]) -> Finding:
    """`inputs` numbers the distinct inputs, and `copies` the distinct pairs of inputs and label."""
    alike, agreeing = np.bincount(inputs), np.bincount(copies)[copies]
    conflicted = int((agreeing < alike[inputs]).sum())
    if not conflicted:
        return Finding("conflicting_labels", "passed", "No two rows have the same inputs and different targets.")
    majority = np.zeros(len(alike), np.intp)
    np.maximum.at(majority, inputs, agreeing)
    lost = 1 - majority.sum() / len(inputs)
    message = f"{conflicted:,} rows have the same inputs as another row but a different {target.name!r}"
    message += f", so no model can get more than {percent(1 - lost)} of the rows right. " if target.classes else ". "
    serious = bool(target.classes) and lost >= _NOTICEABLE
    if repeats_are_natural(inputs) or (serious and _repeat_by_chance(table.values[used])):
        message += "The inputs take few distinct values; more columns would tell these rows apart."
        return Finding("conflicting_labels", "info", message, (target.name,))
    message += "Check those values, or add the column that tells the rows apart."
    return Finding("conflicting_labels", "warning" if serious else "info", message, (target.name,))


def _repeat_by_chance(cells: pl.DataFrame) -> bool:
    """Whether the columns are so coarse that unrelated rows match: some still do once each column is shuffled."""
    if any(2 * column.n_unique() > len(cells) for column in cells):
        return False
    rng = np.random.default_rng(0)
    shuffled = pl.DataFrame([column.gather(rng.permutation(len(cells))) for column in cells])
    by_chance, found = (len(cells) - frame.hash_rows().n_unique() for frame in (shuffled, cells))
    return by_chance >= _CHANCE_SHARE * found


def _seen(codes: Array, split: Split) -> Array:
    """Which of the split's test rows have a code that its training rows have too."""
    return np.isin(codes[split.test], codes[split.train], kind="table")


def _shared_rows(outcome: SearchOutcome, copies: Array) -> Finding:
    layout = outcome.layout
    in_folds = 0.0
    if copies.max() + 1 < len(copies):
        in_folds = float(np.concatenate([_seen(copies, split) for split in layout.outer]).mean())
    if (finding := _shared_with_sealed(outcome, copies, in_folds)) is not None:
        return finding
    if not in_folds:
        return Finding("shared_rows", "passed", "No scored row is a copy of a row that trained its model.")
    message = f"{percent(in_folds)} of the scored rows match a training row in every input and the target. "
    message += "That is sound if new rows will repeat old ones as often; if they are accidental copies, remove them."
    return Finding("shared_rows", "info" if in_folds >= _NOTICEABLE else "passed", message)


def _shared_with_sealed(outcome: SearchOutcome, copies: Array, in_folds: float) -> Finding | None:
    """A --test table is taken as it is, so it can repeat training rows or their groups."""
    layout, sealed = outcome.layout, outcome.sealed
    if sealed is None:
        return None
    split, group = Split(layout.development, sealed.rows), layout.dependence.group
    shared, what, columns = _seen(copies, split), "are copies of training rows", []
    # Where the folds meet repeats about as often, they are in the nature of the data.
    shared &= shared.mean() > in_folds + 3 * np.sqrt(in_folds * (1 - in_folds) / len(shared)) + 0.2 * in_folds
    groups = separate_groups(layout.dependence)
    if group is not None and groups is not None and (known := _seen(groups, split)).any():
        shared, what, columns = shared | known, f"share a {group!r} with training rows", [group]
    if not shared.any():
        return None
    message = f"{shared.sum():,} of the {len(shared):,} test rows {what}, which can flatter the test score. "
    without = outcome.metric.score(sealed.take(np.flatnonzero(~shared)))
    if not np.isnan(without):
        message += f"Without them the test {outcome.metric.label} is {figure(without)}. "
    message += "Remove them from one of the two tables."
    return Finding("shared_rows", "warning" if shared.mean() >= _NOTICEABLE else "info", message, tuple(columns))


def _drift(layout: Layout, table: Table, used: list[str]) -> list[Finding]:
    dependence, is_sealed = layout.dependence, len(layout.sealed) > 0
    split = Split(layout.development, layout.sealed) if is_sealed else layout.outer[-1]
    if len(split.test) < _FEWEST_COMPARED:
        return []
    columns = [name for name in used if name not in (dependence.time, dependence.group)]
    groups = separate_groups(dependence)
    independent = np.inf if groups is None else len(np.unique(groups[split.test]))
    shifts = shifted_columns(summarise(table, columns, split.train), table, split.test, independent)
    rows = "test rows" if is_sealed else "held-out rows" if dependence.times is None else "latest rows"
    if not shifts:
        return [Finding("drift", "passed", f"No column of the {rows} differs clearly from the training rows.")]
    message = f"The {rows} are unlike the training rows: {describe(shifts)}. "
    names = tuple(name for _, name, _ in shifts)
    if dependence.times is not None:
        message += "The scores include such change; retrain as new rows arrive."
        return [Finding("drift", "info", message, names)]
    return [Finding("drift", "warning", message + "Check that both were collected in the same way.", names)]
