"""The user's rule for the threshold on the positive class's probability: a number, a goal, or a cost."""

import math
from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Array
from foldwise.errors import InputError
from foldwise.metrics.decisions import ClassCounts
from foldwise.metrics.labels import LabelMetric, candidate_thresholds
from foldwise.metrics.registry import PRECISION, RECALL, SPECIFICITY
from foldwise.target import Target

_GOALS = {"recall": RECALL, "sensitivity": RECALL, "precision": PRECISION, "specificity": SPECIFICITY}
_FEWEST_FLAGGED = 10  # rows of mean weight; the precision of fewer says nothing of new rows


@dataclass(frozen=True)
class Cutoff:
    """A fixed threshold `level`; or with a `goal`, the least value of that metric that the threshold must give."""

    level: float
    goal: LabelMetric | None = None
    miss_cost: float | None = None  # that `level` was worked out from

    def threshold(self, target: Target, probabilities: Array) -> float:
        """The threshold for held-out (rows, 2) probabilities.

        Of those that meet the goal, it gives the fewest false alarms for a goal of recall, and otherwise the fewest
        misses. If none meets the goal, it comes nearest.
        """
        if self.goal is None:
            return self.level
        if (found := candidate_thresholds(target, probabilities[:, target.positive])) is None:
            return 0.5
        thresholds, counts = found
        with np.errstate(all="ignore"):
            reached = np.nan_to_num(self.goal.of_counts(counts, 1), nan=-1)
        if self.goal is PRECISION:
            reached[_flagged_rows(counts, target) < min(_FEWEST_FLAGGED, len(target.values) / 10)] = -1
        meeting = np.flatnonzero(reached >= min(self.level, reached.max()) - 1e-12)
        return float(thresholds[meeting[-1 if self.goal is RECALL else 0]])


def cutoff_of(threshold: float | str | None, miss_cost: float | None, target: Target) -> Cutoff | None:
    """The rule that --threshold or --miss-cost gives, if either does."""
    if threshold is None and miss_cost is None:
        return None
    if threshold is not None and miss_cost is not None:
        raise InputError("--threshold and --miss-cost both set the cut-off. Give one of the two.")
    require_two_classes("--threshold" if miss_cost is None else "--miss-cost", target.name, target.n_classes)
    if miss_cost is not None:
        if not 0 < miss_cost < math.inf:
            raise InputError(f"--miss-cost is a number of false alarms above 0, such as 5, not {miss_cost:g}.")
        # With calibrated probabilities this is where flagging a row costs as much as passing it over.
        return Cutoff(1 / (1 + miss_cost), miss_cost=miss_cost)
    name, _, level = str(threshold).lower().replace(">=", "=").rpartition("=")
    if name and name.strip() not in _GOALS:
        raise InputError(f"--threshold has no goal {name!r}. Give recall=0.8, precision=0.9 or specificity=0.9.")
    return Cutoff(parse_probability(level), _GOALS[name.strip()] if name else None)


def require_two_classes(option: str, target: str, n_classes: int) -> None:
    if n_classes != 2:
        has = f"has {n_classes}" if n_classes else "is a quantity"
        raise InputError(f"{option} needs a target of two classes, and {target!r} {has}. Leave it out.")


def parse_probability(given: float | str) -> float:
    text = str(given).strip()
    try:
        value = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        value = math.nan
    if not 0 <= value <= 1:
        raise InputError(f"--threshold needs a number from 0 to 1, such as 0.3, not {text!r}.")
    return value


def _flagged_rows(counts: ClassCounts, target: Target) -> Array:
    return counts.predicted[:, 1] / counts.total[:, 0] * len(target.values)
