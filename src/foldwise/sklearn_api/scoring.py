"""Scoring predictions that came from no fitted estimator: a whole grid at once where the metric is one of ours."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn import get_config, metrics
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from foldwise.arrays import Array
from foldwise.metrics.registry import METRICS
from foldwise.sklearn_api import private
from foldwise.sklearn_api.fast_path import Answer
from foldwise.target import Target

_OURS = {
    metrics.accuracy_score: "accuracy",
    metrics.balanced_accuracy_score: "balanced_accuracy",
    metrics.precision_score: "precision",
    metrics.recall_score: "recall",
    metrics.f1_score: "f1",
    metrics.roc_auc_score: "roc_auc",
    metrics.average_precision_score: "average_precision",
    metrics.log_loss: "log_loss",
    metrics.brier_score_loss: "brier",
    metrics.root_mean_squared_error: "rmse",
    metrics.mean_squared_error: "rmse",
    metrics.mean_absolute_error: "mae",
    metrics.r2_score: "r2",
}


@dataclass(frozen=True)
class MetricMapping:
    """Our metric that gives a scorer's number."""

    metric: str
    sign: int = 1
    squared: bool = False
    positive: int | None = None

    def as_scored(self, value: Any) -> Any:
        return self.sign * (value**2 if self.squared else value)


def mapping_of(scorer: Any, classes: Array | None) -> MetricMapping | None:
    """Our metric that is the same as the scorer, if there is one."""
    if type(scorer) is private.PassthroughScorer:
        return MetricMapping("r2" if classes is None else "accuracy")
    if private.MISSING or type(scorer) is not private.Scorer:
        return None
    function, sign, options, _ = private.scorer_parts(scorer)
    metric = _OURS.get(function)
    if metric is None or (METRICS[metric].response == "quantities") != (classes is None):
        return None
    if classes is None or metric in ("accuracy", "balanced_accuracy"):
        return None if options else MetricMapping(metric, sign, function is metrics.mean_squared_error)
    labels = classes.tolist()
    if metric == "log_loss":
        return None if options else MetricMapping(metric, sign)
    if metric == "roc_auc":
        known = options == ({} if len(labels) == 2 else {"multi_class": "ovr"})
        return MetricMapping(metric, sign, positive=1 if len(labels) == 2 else None) if known else None
    positive = options.pop("pos_label", 1)
    if METRICS[metric].needs_threshold:
        average = options.pop("average", "binary")
        if average != "binary":
            return MetricMapping(metric, sign) if average == "macro" and not options else None
    if options or len(labels) != 2 or positive not in labels:
        return None
    return MetricMapping(metric, sign, positive=labels.index(positive))


@dataclass(frozen=True)
class Truth:
    """The rows that one score is taken on."""

    y: Any  # as the user gave it
    params: dict[str, Any]  # for the scorer
    classes: Array | None = None  # those of the training set
    values: Array | None = None  # quantities or positions in `classes`; None where they are not plainly that


@dataclass(frozen=True)
class Scoring:
    scorer: Any
    error_score: Any

    @cached_property
    def parts(self) -> dict[str, Any]:
        return private.scorers_in(self.scorer) if self.is_multimetric else {"score": self.scorer}

    @property
    def is_multimetric(self) -> bool:
        return type(self.scorer) is private.MultimetricScorer

    @property
    def needs_model(self) -> bool:
        """Whether a scorer may look at more than predictions, as a function of (estimator, X, y) can."""
        routed_inside = self.is_multimetric and get_config()["enable_metadata_routing"]
        plain = (private.Scorer,) if routed_inside else (private.Scorer, private.PassthroughScorer)
        return any(type(scorer) not in plain for scorer in self.parts.values())

    @property
    def takes_weights(self) -> bool:
        return private.takes_weights(self.scorer)

    def methods(self, estimator: Any) -> frozenset[str]:
        return frozenset(_method(scorer, estimator) for scorer in self.parts.values())

    def of_model(self, model: Any, x: Any, truth: Truth) -> Any:
        return private.score(model, x, truth.y, self.scorer, truth.params, self.error_score)

    def of_answers(self, estimator: Any, answers: Answer, truth: Truth) -> list[Any]:
        """What `of_model` would give for each of the stacked answers, which `estimator` could have given."""
        found = {name: self._at_once(scorer, estimator, answers, truth) for name, scorer in self.parts.items()}
        rows = np.array(list(found.values())).T
        scores = (
            [dict(zip(found, row, strict=True)) for row in rows.tolist()]
            if self.is_multimetric
            else rows[:, 0].tolist()
        )
        replayed = _ReplayedRegressor if truth.classes is None else _ReplayedClassifier
        for place in np.flatnonzero(~np.isfinite(rows).all(axis=1)):
            own = {method: outputs[place] for method, outputs in answers.items()}
            scores[place] = self.of_model(replayed(own, truth.classes), None, truth)
        return scores

    def _at_once(self, scorer: Any, estimator: Any, answers: Answer, truth: Truth) -> Array:
        """NaN wherever scikit-learn's own function must decide."""
        undefined = np.full(len(next(iter(answers.values()))), np.nan)
        mapping, method = mapping_of(scorer, truth.classes), _method(scorer, estimator)
        routed_inside = self.is_multimetric and get_config()["enable_metadata_routing"]
        if (
            mapping is None
            or truth.values is None
            or truth.params.keys() - (() if routed_inside else {"sample_weight"})
        ):
            return undefined
        weights = truth.params.get("sample_weight")
        weights = None if weights is None else np.asarray(weights, dtype=np.float64)
        classes = () if truth.classes is None else tuple(truth.classes)
        target = Target("y", truth.values, classes, mapping.positive, weights)
        with np.errstate(all="ignore"):
            scores = _score_outputs(mapping.metric, target, method, answers[method])
        return undefined if scores is None else mapping.as_scored(scores)


def _method(scorer: Any, estimator: Any) -> str:
    if type(scorer) is private.PassthroughScorer:
        return "predict"
    return str(private.response_method(estimator, private.scorer_parts(scorer).response).__name__)


def _score_outputs(metric: str, target: Target, method: str, outputs: Array) -> Array | None:
    response = METRICS[metric].response
    if response == "quantities":
        return METRICS[metric].score_many(target, np.ascontiguousarray(outputs, np.float64))
    if metric == "accuracy" and method == "predict":  # the default score, and a tenth of a small search otherwise
        right = outputs == target.values
        return right.mean(axis=1) if target.weights is None else np.average(right, 1, target.weights)
    if not np.bincount(target.values, target.weights, target.n_classes).all():
        return None
    if response == "labels":
        return METRICS[metric].score_outputs(target, outputs) if method == "predict" else None
    if method == "decision_function" and response == "ranking" and target.n_classes == 2:
        return METRICS[metric].score_many(target, np.stack([-outputs, outputs], axis=-1))
    if method != "predict_proba":
        return None
    if metric == "log_loss":  # scikit-learn clips probabilities at another place than we do
        least = np.finfo(outputs.dtype).eps
        if target.n_classes == 2:
            outputs = np.stack([1 - outputs[..., 1], outputs[..., 1]], axis=-1)
        of_actual = np.ascontiguousarray(outputs[:, np.arange(len(target.values)), target.values])
        return np.average(-np.log(np.clip(of_actual, least, 1 - least)), axis=1, weights=target.weights)
    return METRICS[metric].score_many(target, outputs)


class _Replayed(BaseEstimator):
    """Stands in for a fitted estimator in front of a scorer."""

    def __init__(self, answer: Answer, classes: Array | None) -> None:
        self.answer = answer
        self.classes = self.classes_ = classes

    @available_if(lambda self: "predict" in self.answer)
    def predict(self, x: None) -> Array:
        return self.answer["predict"].copy() if self.classes is None else self.classes[self.answer["predict"]]

    @available_if(lambda self: "predict_proba" in self.answer)
    def predict_proba(self, x: None) -> Array:
        return self.answer["predict_proba"].copy()

    @available_if(lambda self: "decision_function" in self.answer)
    def decision_function(self, x: None) -> Array:
        return self.answer["decision_function"].copy()


class _ReplayedClassifier(ClassifierMixin, _Replayed):
    pass


class _ReplayedRegressor(RegressorMixin, _Replayed):
    pass
