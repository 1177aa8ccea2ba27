"""Whether the target, or its relation to the other columns, depends on a column of times."""

from statistics import NormalDist

import numpy as np

from foldwise.arrays import Array
from foldwise.dependence.correlation import intraclass_correlation, level_sums, within_levels
from foldwise.dependence.probe import Evidence
from foldwise.tables.typing.clock import DAY, HOUR

_FALSE_ALARMS = 0.004  # on a table where time carries nothing


def depends_on_time(evidence: Evidence, times: Array, dated: bool, subjects: Array | None) -> bool:
    """Whether rows of one period have like targets or errors, or forward folds lose skill.

    Going forward by a known time costs little, so any dependence beyond chance is enough.
    """
    probe = evidence.probe_along(times)
    own, signals = times[probe.sample.rows], np.vstack([probe.outcome, probe.unexplained()])
    if subjects is None:
        return _varies(signals, _periods(own, dated, 2)) or probe.forward(times).exceeds(0.15)
    # One subject's rows are alike and often close in time. So compare within subjects, then one with another.
    order = np.linspace(0, 1, len(own))
    sums, sizes = level_sums(np.vstack([order, signals]), subjects[probe.sample.rows])
    means = (sums / sizes)[:, np.argsort(sums[0] / sizes, kind="stable")]
    if means[0].std() > 0.5 * order.std() and _varies(means[1:], _periods(means[0], False, 2)):
        return True
    probe = evidence.probe_by(subjects)
    rows, signals = probe.sample.rows, np.vstack([probe.outcome, probe.unexplained()])
    at = np.argsort(times[rows], kind="stable")[: np.count_nonzero(~np.isnan(times[rows]))]
    own, subjects = times[rows][at], subjects[rows][at]
    periods = [*_periods(own, dated, max(2, len(own) // 24)), own]
    return len(at) > 0 and _varies(within_levels(signals[:, at], subjects), periods)


def _periods(times: Array, dated: bool, shortest: int) -> list[Array]:
    """Ways to put ordered rows together: in blocks from long to short, and by the calendar's cycles."""
    position = np.arange(len(times))
    counts = [count for count in (2, 4, 10, 50, 250) if len(times) > 2 * shortest * count]
    periods = [position // shortest, *(position * count // len(times) for count in counts)]
    if dated:
        months = times.astype("datetime64[s]").astype("datetime64[M]").astype(np.int64)
        periods += [times // DAY % 7, times // HOUR % 24, months % 12]
    return periods


def _varies(signals: Array, periods: list[Array]) -> bool:
    z_score = -NormalDist().inv_cdf(_FALSE_ALARMS / (len(signals) * len(periods)))
    return any(intraclass_correlation(signals, period).clear(0.004, z_score).any() for period in periods)
