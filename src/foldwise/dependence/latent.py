"""Structures that no column names: the file's order, shared attributes, near copies and clusters."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from foldwise.arrays import Array
from foldwise.dependence.correlation import within_levels
from foldwise.dependence.detected import Detected
from foldwise.dependence.keys import shared_attributes
from foldwise.dependence.neighbours import clusters, coordinates, near_copies, scaled
from foldwise.dependence.probe import ProbeData
from foldwise.dependence.sample import Sample, residuals, spread, standardised
from foldwise.dependence.subjects import KeyStatistics
from foldwise.dependence.time_choice import by_clock, by_row
from foldwise.dependence.timelines import counters, in_order
from foldwise.errors import some
from foldwise.findings import Finding
from foldwise.splits.layout import CLUSTER, NEAR_COPIES, ROW_ORDER, SHARED_ATTRIBUTES, STRETCH, Dependence, unit_name
from foldwise.tables.typing.clock import Clock
from foldwise.target import Target

_SHARE, _LOSS = 0.1, 0.03  # of the error, and of R², that shuffled folds must hide
_STRETCHES, _FEWEST_ROWS = 20, 25
_MOST_COLUMNS, _MOST_CELLS = 24, 4_000_000


@dataclass(frozen=True)
class LatentStructure:
    name: str  # what stands in place of a column's name
    values: Array  # each row's block, or its time for ROW_ORDER
    seen: str  # for messages: what was found
    share: float = 0.0  # of the error that shuffled folds hide
    columns: tuple[str, ...] = ()


def _measurements(data: ProbeData) -> Sample:
    """All the table's rows, in the columns that hold measurements."""
    sample = data.probe.sample
    most = int(np.clip(_MOST_CELLS // len(data.table), 6, _MOST_COLUMNS))
    names = spread(sample.only(sample.continuous & (sample.filled > 0.9 * len(sample.rows))).names, most)
    return Sample.of(data.table, names, np.arange(len(data.table)))


def find_latent(data: ProbeData, key: KeyStatistics | None) -> Detected | None:
    """The structure that flatters shuffled folds most, if it does so more than any `key` explains."""
    table, counter = data.table, None
    if len(data.rows) < _FEWEST_ROWS:
        return None
    best = _find_order(data, table.row_numbers.astype(float))
    for name in counters(table, [name for name in data.candidates if name not in data.leaks]):
        steps = table.values[name].to_numpy()
        if best is None and len(np.unique(steps)) == len(steps) and not in_order(steps):
            best, counter = _find_order(data, steps), name
    if best is None or best.name == STRETCH:  # a series passes through clusters of its own
        best = max(filter(None, (_find_blocks(data), None if key else best)), key=lambda each: each.share, default=None)
    if best is None or not data.divides_subsets(best.values) or (key and best.share < key.optimism.share + _SHARE):
        return None
    hides = f"hide about {best.share:.0%} of a quick model's error" if best.share >= 0.05 else "would ignore that"
    said = f"{best.seen}, and shuffled folds {hides}."
    if best.name != ROW_ORDER:
        sure = best.name == NEAR_COPIES
        message = f"{said} So each {unit_name(best.name)} stays in one fold. --group none overrides this."
        finding = Finding("groups", "info" if sure else "warning", message, best.columns)
        return Detected(Dependence(best.values, group=best.name), [finding], doubt=None if sure else "groups")
    if counter is not None:
        return replace(
            by_clock(table, Clock({"number": counter}), ", whose order is that of a series"), doubt="time_order"
        )
    advice = "--time none overrides this; if the newest row comes first, reverse the file."
    return replace(
        by_row(table, f"{said} So validation goes forward through the file's rows. {advice}"), doubt="time_order"
    )


def _find_blocks(data: ProbeData) -> LatentStructure | None:
    """The sets of similar rows that flatter shuffled folds most, if any does so materially."""
    found, classes = [], 0 if data.target is None else data.target.n_classes
    for each in _candidate_blocks(data):
        sizes = np.unique(each.values[data.rows], return_counts=True)[1]
        # With a cluster or two for each class, the clusters are the classes.
        if len(sizes) > 2.5 * classes and sizes.max() < 0.3 * sizes.sum():
            optimism = data.probe_by(each.values).blocked(each.values)
            if optimism.exceeds(_SHARE, _LOSS / 3 if each.name == NEAR_COPIES else _LOSS):
                found.append(LatentStructure(each.name, each.values, each.seen, optimism.share, each.columns))
    return max(found, key=lambda each: each.share, default=None)


def _candidate_blocks(data: ProbeData) -> Iterator[LatentStructure]:
    if attributes := shared_attributes(data.table, data.probe.sample):
        seen = f"Sets of rows share their {some(attributes[1])}, as the rows of one subject would"
        yield LatentStructure(SHARED_ATTRIBUTES, attributes[0], seen, columns=tuple(attributes[1]))
    sample = _measurements(data)
    if len(sample.names) < 2:
        return
    points = scaled(sample.matrix)
    if len(sample.names) > 2:
        if (copies := near_copies(sample.ranks[:12].T)) is not None:
            yield LatentStructure(NEAR_COPIES, copies, "Many rows are near copies of others")
        if found := clusters(points):
            yield LatentStructure(
                CLUSTER, found[0], f"The rows fall into {found[0].max() + 1:,} clusters, as batches would"
            )
    if (pair := coordinates(points)) and (found := clusters(points[:, pair])):
        names = tuple(sample.names[at] for at in pair)
        seen = f"The rows fall into {found[0].max() + 1:,} clusters in {some(names)}, as places would"
        yield LatentStructure(CLUSTER, found[0], seen, columns=names)


def _find_order(data: ProbeData, times: Array) -> LatentStructure | None:
    """A series, or runs of related rows, if neighbours in this order flatter shuffled folds.

    That takes neighbours with like errors, and like inputs by which a model can find them. Sorting a file by its
    target gives only the first, and sorting it by an input only the second.
    """
    probe = data.probe_along(times)
    sample, count = probe.sample, len(probe.sample.rows)
    chance = 2.5 / np.sqrt(count)
    table, aim = data.table, None if data.target is None else data.target.name
    others = Sample.of(table, spread([name for name in table.columns if name != aim], 100), sample.rows)
    section = _sections(others, data.target)
    if (errors := _autocorrelation(standardised(within_levels(probe.unexplained(), section)), 1).max()) < chance:
        return None
    keys = others.ranks[_sorts(others.ranks) & (others.distinct < count)]
    by_target = bool(_sorts(probe.outcome).any())
    # A cubic in each, and in the position where there is a sort key with no ties.
    causes = [*probe.outcome, *keys, *others.ranks[_sorts(others.ranks, ties=0)][:1]]
    curves = standardised(np.array([cause**power for cause in causes for power in (1, 2, 3)]))
    left = measured = sample.ranks[sample.continuous]
    if len(measured) < 2 or _autocorrelation(measured, 1).min() < 0.97:  # no sort would put them all in order
        left = residuals(within_levels(measured, section), within_levels(curves, section))
        left = standardised(left[left.var(axis=1) > 1e-4])
    serial = _autocorrelation(left, 1)
    inputs = np.sort(serial)[len(serial) // 2 :].mean() if len(serial) else 0
    if inputs < max(
        0.25, 0.45 / max(len(serial), 1), chance
    ):  # then only a target that drifts, and is not sorted, can flatter the folds
        heaped = np.unique(probe.outcome[0], return_counts=True)[1].max() > 0.2 * count
        if (
            heaped
            or section.any()
            or _sorts(np.vstack([probe.outcome, others.ranks[others.distinct < count], measured]), ties=0).any()
        ):
            return None
        drift = probe.forward(times)
        seen = "The target drifts down the file"
        return (
            LatentStructure(ROW_ORDER, times, seen, drift.share)
            if errors >= 0.35 and drift.exceeds(4 * _SHARE, _LOSS)
            else None
        )
    # The dependence is beyond chance by now, so it only remains to show that the loss is material.
    blocks = _stretches(data, times)
    optimism, marked = probe.blocked(blocks), errors * inputs >= 1 / 3
    if by_target or not _learnable(data, times) or _in_runs(sample, left[serial >= serial.max() / 2]):
        seen = "Runs of neighbouring rows are alike, as the rows of one subject would be"
        return (
            LatentStructure(STRETCH, blocks, seen, optimism.share)
            if optimism.exceeds(0.05 if marked else 0.25, _LOSS, 2)
            else None
        )
    # A clear series goes forward even if this model gains little from it, as the intervals must allow for it.
    plain = inputs >= 0.6 and (errors >= 0.5 or probe.forward(times).exceeds(2 * _SHARE, 0, 2))
    seen = "Each row resembles the one before it, as in a series"
    return (
        LatentStructure(ROW_ORDER, times, seen, optimism.share)
        if plain or optimism.exceeds(0.05 if marked else 0.15, 0, 1.5)
        else None
    )


def _sections(sample: Sample, target: Target | None) -> Array:
    """Each row's section, where the file is sorted by the class or by categories."""
    columns = list(sample.matrix[(sample.distinct <= _STRETCHES) | ~sample.numeric])
    columns += [target.values[sample.rows]] if target is not None and target.classes else []
    ends = np.zeros(len(sample.rows) - 1, bool)
    for column in map(np.nan_to_num, columns):
        own = np.diff(column) != 0
        if own.sum() < 2 * len(np.unique(column)) - 2 and (ends | own).sum() < len(ends) / 8:
            ends |= own
    return np.append(0, ends.cumsum())


def _sorts(signals: Array, ties: float = 0.25) -> Array:
    """Whether the rows are sorted by each signal, perhaps in a few pieces, with at least this share of ties."""
    steps = np.diff(signals)
    up, down = (steps > 0).sum(axis=1), (steps < 0).sum(axis=1)
    return (np.minimum(up, down) < 0.15 * (up + down)) & ((steps == 0).mean(axis=1) >= ties)


def _in_runs(sample: Sample, signals: Array) -> bool:
    """Whether the signals jump between runs of like rows, where a series moves on by steps of like size."""
    measured = sample.ranks[sample.continuous]
    if np.median(_autocorrelation(measured, max(len(sample.rows) // _STRETCHES, 1))) > 0.5:
        return False
    moves = (np.diff(signals) ** 2).mean(axis=0)
    # A series that moves much in one step does so in the next too. A run's first step is followed by small ones.
    lone = np.sqrt(moves[1:-1]) > 1.8 * np.sqrt(np.maximum(np.maximum(moves[:-2], moves[2:]), np.median(moves)))
    return bool((np.diff(measured) == 0).mean(axis=1).max() > 0.5 or (len(signals) > 2 and lone.mean() > 0.04))


def _learnable(data: ProbeData, times: Array) -> bool:
    """Whether the earlier rows hold every common class, so that validation can go forward."""
    if data.target is None or not data.target.classes:
        return True
    values, times = data.target.values[data.rows], times[data.rows]
    return bool(np.isin(values, values[times <= np.nanquantile(times, 0.3)]).mean() > 0.9)


def _autocorrelation(signals: Array, lag: int) -> Array:
    return 1 - ((signals[:, lag:] - signals[:, :-lag]) ** 2).mean(axis=1) / 2


def _stretches(data: ProbeData, times: Array) -> Array:
    """Each row's stretch of the order. Each ends at the largest jump nearby, so that few runs are cut in two."""
    order = np.argsort(times, kind="stable")
    jumps = np.abs(np.diff(scaled(_measurements(data).matrix)[order].T)).sum(axis=0)
    count = int(np.clip(len(order) // 8, 4, _STRETCHES))
    edges = (np.arange(0.5, count) / count * len(jumps)).astype(int)
    cuts = [start + jumps[start:stop].argmax() + 1 for start, stop in pairwise(edges)]
    # Where runs are longer than a stretch, the lesser jumps lie inside one.
    sizes = jumps[np.array(cuts) - 1]
    cuts = [cut for cut, size in zip(cuts, sizes, strict=True) if size >= 0.55 * np.quantile(sizes, 0.8)]
    return np.searchsorted(cuts, np.argsort(order), side="right")
