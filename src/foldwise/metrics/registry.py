"""The built-in metrics by name, and the metric that an option or a saved result means."""

from typing import Any

import numpy as np

from foldwise.arrays import Array
from foldwise.errors import InputError, unknown
from foldwise.metrics import labels, losses, ranking, relative, scaled
from foldwise.metrics.base import Metric
from foldwise.results import CustomMetric, TaskSummary
from foldwise.target import Target

ACCURACY, PRECISION, RECALL, F1 = labels.Accuracy(), labels.Precision(), labels.Recall(), labels.F1()
SPECIFICITY = labels.Specificity()
ROC_AUC, LOG_LOSS, BRIER, RMSE = ranking.RocAuc(), losses.LogLoss(), losses.Brier(), losses.Rmse()
MASE, RMSSE = scaled.Mase(), scaled.Rmsse()

METRICS: dict[str, Metric] = {
    metric.name: metric
    for metric in (
        ACCURACY,
        labels.BalancedAccuracy(),
        PRECISION,
        RECALL,
        SPECIFICITY,
        F1,
        labels.MatthewsCorrelation(),
        ROC_AUC,
        ranking.AveragePrecision(),
        LOG_LOSS,
        BRIER,
        RMSE,
        losses.Mae(),
        losses.R2(),
        MASE,
        RMSSE,
        relative.Mape(),
        relative.Rmsle(),
        relative.PoissonDeviance(),
    )
}


class DescribedMetric(Metric):
    """A user's own metric as a saved run knows it: it can be named and compared, but it scores nothing."""

    def __init__(self, name: str, saved: CustomMetric) -> None:
        self.name, self.response, self.higher_is_better, self._saved = (
            name,
            saved.response,
            saved.higher_is_better,
            saved,
        )

    @property
    def label(self) -> str:
        return self._saved.label

    @property
    def perfect(self) -> float:
        return self._saved.perfect

    def score_outputs(self, target: Target, outputs: Array) -> Array:
        return np.full(len(outputs), np.nan)


def applicable(target: Target, *also: Metric) -> list[Metric]:
    """The built-in metrics that suit the target, and after them those of `also` that are not built in."""
    return list(dict.fromkeys([*(metric for metric in METRICS.values() if metric.applies_to(target)), *also]))


def default_metric(n_classes: int) -> Metric:
    return {0: RMSE, 2: ROC_AUC}.get(n_classes, LOG_LOSS)


def choose_metric(given: Any, target: Target) -> Metric:
    """The metric for a `metric` option: None, one of our names or scikit-learn's, a Metric, or a scorer."""
    if given is None:
        return default_metric(target.n_classes)
    metric = given if isinstance(given, Metric) else _from_name_or_scorer(given, target)
    if METRICS.get(metric.name, metric) is not metric:
        raise InputError(f"A metric of your own cannot be named {metric.name!r}, like a built-in one. Rename it.")
    if isinstance(metric, scaled.ScaledError) and not metric.applies_to(target):
        raise InputError(f"The metric {metric.name!r} scores forecasts of a quantity, so it needs one, and --horizon.")
    if metric.needs and not target.classes and not metric.applies_to(target):
        raise InputError(
            f"The metric {metric.name!r} needs {metric.needs}, which some rows of {target.name!r} do not have. "
            f"Choose from {', '.join(each.name for each in applicable(target))}."
        )
    if not metric.applies_to(target):
        raise InputError(
            f"The metric {metric.name!r} does not apply to {target.task}, which is the task for {target.name!r}. "
            f"Choose from {', '.join(each.name for each in applicable(target))}, or change the task with --task."
        )
    return metric


def description_of(metric: Metric) -> CustomMetric | None:
    """What a result must hold for `metric_of` to work; None for a built-in metric."""
    if metric.name in METRICS:
        return None
    return CustomMetric(metric.label, metric.response, metric.higher_is_better, metric.perfect)


def metric_of(result: TaskSummary, name: str | None = None) -> Metric:
    """The metric that has this name in a result; by default the one that it was tuned for."""
    name = name or result.metric
    return (
        DescribedMetric(name, result.custom_metric) if result.custom_metric and name == result.metric else METRICS[name]
    )


def _from_name_or_scorer(given: Any, target: Target) -> Metric:
    name = str(given).lower().replace("-", "_")
    if not callable(given) and name in METRICS:
        return METRICS[name]
    from sklearn.metrics import get_scorer, get_scorer_names

    from foldwise.metrics.scorer import ScorerMetric

    if callable(given):
        return ScorerMetric(given, target)
    if name not in get_scorer_names():
        raise unknown("metric", given, [each.name for each in applicable(target)])
    scorer = ScorerMetric(get_scorer(name), target, name.removeprefix("neg_"))
    return METRICS.get(scorer.name, scorer)
