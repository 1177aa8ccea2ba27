"""Whether the target, or its relation to the inputs, depends on a time or on the order of the rows."""

from statistics import NormalDist

import numpy as np

from foldwise.arrays import Array
from foldwise.dependence.correlation import intraclass_correlation, within_levels
from foldwise.dependence.probe import Optimism, ProbeData
from foldwise.dependence.sample import Sample, autocorrelation, first_rows, residuals, spread, standardised
from foldwise.dependence.timelines import in_order
from foldwise.tables.typing.clock import DAY, HOUR

_FALSE_ALARMS = 0.004  # on a table where time carries nothing
_SERIAL = 0.45  # the autocorrelation of inputs by which a model can find a row's neighbours
_MOST_SECTIONS = 20


def depends_on_time(data: ProbeData, times: Array, dated: bool, subjects: Array | None) -> bool:
    """Whether rows of one period have like targets or errors, or forward folds lose skill.

    Going forward by a known time costs little, so any dependence beyond chance is enough.
    """
    probe = data.probe(data.sample_along(times))
    own, signals = times[probe.rows], np.vstack([probe.outcome, probe.unexplained])
    if subjects is None:
        return _varies(signals, own, dated, 2) or probe.forward(times).exceeds(0.25)
    # One subject's rows are alike and often close in time. So compare subjects by one row each, then within each.
    first, within = first_rows(subjects[probe.rows]), within_levels(signals, subjects[probe.rows])
    staggered = first.std() > 0.15 * len(own) and _varies(signals[:, first], own[first], False, 2)
    return staggered or _varies(within, own, dated, 2 + len(own) // 24)


def _varies(signals: Array, times: Array, dated: bool, shortest: int) -> bool:
    """Whether ordered rows are alike in blocks from short to long, or by the calendar's cycles."""
    position = np.arange(len(times))
    counts = [count for count in (2, 4, 10, 50, 250) if len(times) > 2 * shortest * count]
    periods = [position // shortest, *(position * count // len(times) for count in counts)]
    if dated:
        months = times.astype("datetime64[s]").astype("datetime64[M]").astype(np.int64)
        periods += [times // DAY % 7, times // HOUR % 24, months % 12]
    z_score = -NormalDist().inv_cdf(_FALSE_ALARMS / (len(signals) * len(periods)))
    return any(intraclass_correlation(signals, period).clear(0.004, z_score).any() for period in periods)


def counts_periods(data: ProbeData, name: str) -> bool:
    """Whether a counter with many rows at each number is a period, and not a quantity, such as tenure, or a label.

    The target must move gradually along it, and forward folds lose skill. Besides, the file is in its order, or some
    column has one value for each period and is no mere transform of its number.
    """
    times, sample = data.table.values[name].to_numpy(), data.sample
    levels = times[sample.rows]
    effect = intraclass_correlation(data.probe(sample, [name]).unexplained, levels)
    measured = sample.ranks[sample.continuous]
    own = measured[intraclass_correlation(measured, levels).share > 0.99][:, np.unique(levels, return_index=True)[1]]
    turns = (np.diff(np.sign(np.diff(own))) != 0).sum(axis=1)
    gradual = (effect.clear(0.03) & (effect.roughness < 0.5)).any()
    return bool(gradual and (in_order(times) or (turns > 2).any()) and data.probe(sample).forward(times).exceeds(0.1))


def measure_order(data: ProbeData, blocks: Array) -> tuple[Optimism, bool] | None:
    """What shuffled folds hide and whether validation can go forward, if neighbours in the file flatter the folds.

    That takes neighbours with like errors, and like inputs by which a model can find them. Sorting a file by its
    target gives only the first, and sorting it by an input only the second.
    """
    times, target = data.table.row_numbers, data.target
    sample = data.sample_along(times)
    probe, measured, count = data.probe(sample), sample.ranks[sample.continuous], len(sample.rows)
    columns = Sample(data.table, spread(list(data.table.columns), 100), sample.rows)
    section = _sections(columns)
    # What the file is sorted by is taken out, as a cubic: columns with ties, and one for the position itself.
    keys = columns.ranks[_sorts(columns.ranks)]
    tied = (np.diff(keys) == 0).mean(axis=1) >= 0.25
    causes = [*probe.outcome, *keys[tied], *keys[~tied][:1]]
    curves = standardised(np.array([cause**power for cause in causes for power in (1, 2, 3)]))
    left = residuals(within_levels(measured, section), within_levels(curves, section))
    serial = autocorrelation(left[left.var(axis=1) > 1e-4])
    errors = autocorrelation(within_levels(probe.unexplained, section)).max()
    classes = target.values[sample.rows] if target and target.classes else np.zeros(count)
    learnable = bool(np.isin(classes, classes[: count * 3 // 10]).mean() > 0.9)  # the earlier rows hold the common ones
    forward = learnable and not _sorts(probe.outcome).any()
    # No sort would put several measurements in order at once, but time does.
    lost, smooth = probe.blocked(blocks), len(measured) > 1 and autocorrelation(measured).min() >= 0.9
    if learnable and smooth and lost.exceeds(0.7, 0.15 * (errors < 0.8), 2.5):
        return lost, True
    chance, inputs = 2.5 / np.sqrt(count), np.sort(serial)[len(serial) // 2 :].sum() / max((len(serial) + 1) // 2, 1)
    alike = errors >= max(0.25, chance) or (forward and lost.exceeds(0.4, 0.1))
    if not alike or inputs < max(_SERIAL if forward else 0.65, chance):
        return None
    least = max(0.4 - 0.7 * errors, 0.03)  # the more alike the errors, the more a better model would gain than this one
    if lost.exceeds(least) or errors * inputs >= 0.5 or (forward and probe.forward(times).exceeds(2 * least)):
        return lost, bool(forward)
    return None


def _sections(sample: Sample) -> Array:
    """Each row's section, where the file is sorted by classes or categories."""
    ends = np.zeros(len(sample.rows) - 1, bool)
    for at in np.flatnonzero((sample.distinct <= _MOST_SECTIONS) | ~sample.numeric):
        own = np.diff(sample.ranks[at]) != 0
        if own.sum() < 2 * sample.distinct[at] - 2 and (ends | own).sum() < len(ends) / 8:
            ends |= own
    return np.append(0, ends.cumsum())


def _sorts(signals: Array) -> Array:
    """Whether the rows are sorted by each signal, perhaps in a few pieces."""
    up, down = (np.diff(signals) > 0).sum(axis=1), (np.diff(signals) < 0).sum(axis=1)
    return np.minimum(up, down) < 0.15 * (up + down)
