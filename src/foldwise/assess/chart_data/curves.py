"""Curves of a classifier's held-out probabilities, and the errors of a regression."""

import numpy as np

from foldwise.arrays import Array
from foldwise.assess.chart_data.summaries import Json, equal_runs, histogram, plain, plottable, run_means, sampled
from foldwise.assess.evaluation import confusion_matrix
from foldwise.metrics.decisions import row_weights
from foldwise.metrics.heldout import HeldOut

MOST_CLASSES = 8
CURVE_POINTS = 200
SCATTER_POINTS = 2000


def class_curves(held_out: HeldOut, probabilities: Array) -> list[Json]:
    """ROC and precision-recall curves of the positive class, or of each of the commonest classes against the rest."""
    target, weights = held_out.target, row_weights(held_out.target)
    totals = np.bincount(target.values, weights, target.n_classes)
    if np.count_nonzero(totals) < 2:
        return []
    commonest = np.sort(np.argsort(-totals, kind="stable")[:MOST_CLASSES]).tolist()
    return [
        {"label": str(target.classes[code]), **_curve(probabilities[:, code], target.values == code, weights)}
        for code in (commonest if target.positive is None else [target.positive])
        if totals[code] > 0
    ]


def _curve(scores: Array, hit: Array, weights: Array) -> Json:
    order = np.flatnonzero(weights)
    order = order[np.argsort(-scores[order], kind="stable")]
    ends = np.flatnonzero(np.append(np.diff(scores[order]) != 0, True))
    caught, alarms = np.cumsum((weights * hit)[order])[ends], np.cumsum((weights * ~hit)[order])[ends]
    recall, alarm_rate = caught / caught[-1], alarms / alarms[-1]
    kept = np.arange(len(ends))
    if len(ends) > CURVE_POINTS:
        kept = np.unique(np.searchsorted(recall + alarm_rate, np.linspace(0, 2, CURVE_POINTS)))
    return {
        "threshold": plain(scores[order][ends][kept], 4),
        "recall": plain(recall[kept], 4),
        "alarm_rate": plain(alarm_rate[kept], 4),
        "precision": plain((caught / (caught + alarms))[kept], 4),
        "share": plain(caught[-1] / (caught[-1] + alarms[-1])),
    }


def calibration(held_out: HeldOut, probabilities: Array) -> Json:
    """How often the positive class (or, of several, the likeliest) came true, against its stated probability."""
    target = held_out.target
    codes = probabilities.argmax(axis=1) if target.positive is None else np.full(len(probabilities), target.positive)
    stated = probabilities[np.arange(len(codes)), codes]
    order = np.argsort(stated, kind="stable")
    starts = equal_runs(stated[order], int(np.clip(len(order) // 25, 3, 10)))
    weights = row_weights(target)[order]
    return {
        "stated": plain(run_means(stated[order], starts, weights), 4),
        "observed": plain(run_means((target.values == codes)[order], starts, weights), 4),
    }


def threshold_counts(held_out: HeldOut, probabilities: Array, threshold: float, repeats: int) -> Json:
    """The positives caught and the false alarms at each stop of the slider, in rows and in any weights.

    The stop at the model's own threshold has the predictions as they were scored, each at its own fold's threshold.
    """
    target = held_out.target
    hit, flagged = target.values == target.positive, held_out.predicted == target.positive
    stated = probabilities[:, target.positive]
    # The probabilities of a rare class crowd below 1%.
    fine = np.arange(1, 20 if hit.mean() < 0.03 else 0) / 2000
    stops = np.unique(np.concatenate([np.arange(1, 100) / 100, fine, [threshold]]))
    start, stops_passed = int(np.searchsorted(stops, threshold)), np.searchsorted(stops, stated, "right")

    def reaching(amounts: Array) -> Array:
        totals = np.bincount(stops_passed, amounts, len(stops) + 1)[::-1].cumsum()[::-1][1:]
        totals[start] = amounts[flagged].sum()
        return totals

    def counts(amounts: Array) -> dict[str, Array]:
        positives, negatives = amounts * hit, amounts * ~hit
        sums = {"positives": positives.sum(), "negatives": negatives.sum()}
        return {"caught": reaching(positives), "alarms": reaching(negatives), **sums}

    rows = {name: np.round(each / repeats).astype(int) for name, each in counts(np.ones(len(hit))).items()}
    if repeats > 1 and target.positive is not None:  # so that halves are rounded alike
        confusion = confusion_matrix(held_out) or []
        rows["caught"][start] = confusion[target.positive][target.positive]
        rows["alarms"][start] = confusion[1 - target.positive][target.positive]
    weighted = None if target.weights is None else {name: plain(each) for name, each in counts(target.weights).items()}
    return {
        "thresholds": plain(stops),
        "start": start,
        "by_fold": bool((flagged != (stated >= threshold)).any()),
        "rows": {name: each.tolist() for name, each in rows.items()},
        "weighted": weighted,
    }


def regression_errors(held_out: HeldOut) -> Json:
    """A forecast's points are what its models learn, since levels lie on the diagonal even with no skill."""
    target = held_out.target
    predicted = target.as_learned(held_out.predicted)
    errors = target.values - held_out.predicted
    missed = target.learned - predicted
    shown = sampled(len(errors), SCATTER_POINTS)
    shown = shown[np.argsort(predicted[shown], kind="stable")]  # so that a point cannot be traced to its row
    starts = equal_runs(predicted[shown], int(np.clip(len(shown) // 40, 2, 15)))
    return {
        "of_changes": target.offset is not None,
        "rows": len(errors),
        "actual": plottable(target.learned[shown]),
        "predicted": plottable(predicted[shown]),
        "trend": {"x": plain(run_means(predicted[shown], starts), 10), "y": plain(run_means(missed[shown], starts))},
        "histogram": histogram(np.sort(errors)),
        "within": plain(np.quantile(np.abs(errors), [0.5, 0.9])),
    }
