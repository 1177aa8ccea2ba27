"""What acting on a model's held-out predictions would have given: its cut-off, lift, net benefit and calibration."""

import numpy as np

from foldwise.arrays import Array
from foldwise.assess.glm import fit_glm
from foldwise.assess.wording import percent
from foldwise.findings import Finding
from foldwise.metrics.cutoff import Cutoff
from foldwise.metrics.decisions import row_weights
from foldwise.metrics.heldout import HeldOut
from foldwise.metrics.influence import mean_influence
from foldwise.metrics.sampling import Sampling
from foldwise.results import CalibrationLine, DecisionRule, Interval, LiftTenth, NetBenefit, Scores
from foldwise.splits.layout import Dependence

_NET_BENEFIT_POINTS = 40
_LEAST_PROBABILITY = 1e-12


def lift_by_tenths(held_out: HeldOut) -> list[LiftTenth] | None:
    """Ten tenths of the rows, the riskiest first; None unless there are two classes. Rates use the rows' weights."""
    if (risks := _risks(held_out)) is None:
        return None
    # With repeated folds a row counts once, at its mean risk.
    _, first, row = np.unique(held_out.rows, return_index=True, return_inverse=True)
    risks, target = np.bincount(row, risks) / np.bincount(row), held_out.target.take(first)
    weights, positive = row_weights(target), target.values == target.positive
    if len(risks) < 10 or not (positives := weights @ positive):
        return None
    # Ties are broken at random, since a table may be sorted by its target.
    order = np.lexsort((np.random.default_rng(0).random(len(risks)), -risks))
    tenths, caught = [], 0.0
    for rows in np.array_split(order, 10):
        own, weight = weights[rows] @ positive[rows], weights[rows].sum()
        caught += own
        lift = own / weight / (positives / weights.sum()) if weight else 0.0
        tenths.append(LiftTenth(len(rows), int(positive[rows].sum()), float(lift), float(caught / positives)))
    return tenths


def net_benefit(held_out: HeldOut) -> list[NetBenefit] | None:
    """The decision curve (Vickers and Elkin, 2006), up to the risk that only 1% of rows exceed."""
    if (risks := _risks(held_out)) is None:
        return None
    weights, positive = row_weights(held_out.target), held_out.target.values == held_out.target.positive
    highest = float(np.clip(np.quantile(risks, 0.99), 1e-4, 0.95))
    points = []
    for threshold in np.unique([float(f"{each:.2g}") for each in np.linspace(0, highest, _NET_BENEFIT_POINTS + 1)[1:]]):
        gain = weights * np.where(positive, 1, -threshold / (1 - threshold)) / weights.sum()
        points.append(NetBenefit(float(threshold), float(gain @ (risks >= threshold)), float(gain.sum())))
    return points


def calibration_line(held_out: HeldOut | None) -> CalibrationLine | None:
    """The slope of the outcome on the predictions (for two classes, their log odds), and the intercept at slope 1."""
    if held_out is None or (held_out.target.classes and held_out.target.positive is None):
        return None
    predicted, ones = held_out.predicted, np.ones((len(held_out.rows), 1))
    if (risks := _risks(held_out)) is not None:
        risks = risks.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
        predicted = np.log(risks / (1 - risks))
    slope, level = (
        fit_glm(np.column_stack([ones, predicted]), held_out.target),
        fit_glm(ones, held_out.target, predicted),
    )
    return CalibrationLine(
        slope=float(slope.coefficients[1]) if np.isfinite(slope.standard_errors[1]) else None,
        intercept=float(level.coefficients[0]) if np.isfinite(level.standard_errors[0]) else None,
    )


def decision_rule(cutoff: Cutoff | None, held_out: HeldOut, dependence: Dependence) -> DecisionRule | None:
    """The user's rule for the threshold, and with a miss cost what the held-out rows cost."""
    if cutoff is None:
        return None
    if cutoff.miss_cost is None:
        return DecisionRule(cutoff.goal.name if cutoff.goal else None, cutoff.level)
    target, weights = held_out.target, row_weights(held_out.target)
    positive, flagged = target.values == target.positive, held_out.predicted == target.positive
    costs = np.where(positive, cutoff.miss_cost * ~flagged, flagged)
    cost, share = float(np.average(costs, weights=weights)), float(np.average(positive, weights=weights))
    margin = Sampling.of(held_out, dependence).margin(mean_influence(costs, weights))
    blind = min(cutoff.miss_cost * share, 1 - share)
    return DecisionRule(
        None, cutoff.level, cutoff.miss_cost, Interval(cost, max(cost - margin, 0), cost + margin), blind
    )


def check_goal(cutoff: Cutoff | None, estimate: Scores) -> list[Finding]:
    """Whether the outer folds bear out a goal that the inner folds met."""
    if cutoff is None or cutoff.goal is None:
        return []
    goal, found = f"{cutoff.goal.label} of {percent(cutoff.level)}", estimate.get(cutoff.goal.name)
    if found is None:
        return [Finding("threshold", "warning", f"The cut-off for a {goal} flags no held-out row. Lower the goal.")]
    message = (
        f"The cut-off was set for a {goal}. On held-out rows it gives {percent(found.value)} "
        f"(95% interval {percent(found.low)} to {percent(found.high)})."
    )
    if found.high < cutoff.level:
        return [Finding("threshold", "warning", f"{message} So the model does not reach that goal; lower it.")]
    return [Finding("threshold", "info", message)]


def _risks(held_out: HeldOut) -> Array | None:
    positive = held_out.target.positive
    return None if positive is None or held_out.probabilities is None else held_out.probabilities[:, positive]
