"""Scoring predictions that came from no fitted estimator: a whole grid at once where the metric is one of ours."""

from collections.abc import Sequence
from dataclasses import dataclass
from inspect import signature
from typing import Any

import numpy as np
from sklearn import get_config, metrics
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics._scorer import _MultimetricScorer, _PassthroughScorer, _Scorer
from sklearn.model_selection._validation import _score
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import _check_response_method

from foldwise.arrays import Array
from foldwise.metrics.registry import METRICS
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
    if type(scorer) is _PassthroughScorer:
        return MetricMapping("r2" if classes is None else "accuracy")
    metric = _OURS.get(scorer._score_func) if type(scorer) is _Scorer else None
    if metric is None or (METRICS[metric].response == "quantities") != (classes is None):
        return None
    options = dict(scorer._kwargs)
    if classes is None or metric in ("accuracy", "balanced_accuracy"):
        return (
            None if options else MetricMapping(metric, scorer._sign, scorer._score_func is metrics.mean_squared_error)
        )
    labels = classes.tolist()
    if metric == "log_loss":
        return None if options else MetricMapping(metric, scorer._sign)
    if metric == "roc_auc":
        known = options == ({} if len(labels) == 2 else {"multi_class": "ovr"})
        return MetricMapping(metric, scorer._sign, positive=1 if len(labels) == 2 else None) if known else None
    positive = options.pop("pos_label", 1)
    if METRICS[metric].needs_threshold:
        average = options.pop("average", "binary")
        if average != "binary":
            return MetricMapping(metric, scorer._sign) if average == "macro" and not options else None
    if options or len(labels) != 2 or positive not in labels:
        return None
    return MetricMapping(metric, scorer._sign, positive=labels.index(positive))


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

    @property
    def parts(self) -> dict[str, Any]:
        return self.scorer._scorers if self.is_multimetric else {"score": self.scorer}

    @property
    def is_multimetric(self) -> bool:
        return isinstance(self.scorer, _MultimetricScorer)

    @property
    def needs_model(self) -> bool:
        """Whether a scorer may look at more than predictions, as a function of (estimator, X, y) can."""
        routed_inside = self.is_multimetric and get_config()["enable_metadata_routing"]
        plain = (_Scorer,) if routed_inside else (_Scorer, _PassthroughScorer)
        return any(type(scorer) not in plain for scorer in self.parts.values())

    @property
    def takes_weights(self) -> bool:
        if hasattr(self.scorer, "_accept_sample_weight"):
            return bool(self.scorer._accept_sample_weight())
        return "sample_weight" in signature(self.scorer).parameters

    def methods(self, estimator: Any) -> frozenset[str]:
        return frozenset(_method(scorer, estimator) for scorer in self.parts.values())

    def of_model(self, model: Any, x: Any, truth: Truth) -> Any:
        return _score(model, x, truth.y, self.scorer, truth.params, self.error_score)

    def of_answers(self, estimator: Any, answers: Sequence[Answer], truth: Truth) -> list[Any]:
        """What `of_model` would give for each answer, which `estimator` could have given."""
        found = {name: self._at_once(scorer, estimator, answers, truth) for name, scorer in self.parts.items()}
        defined = np.isfinite(np.sum(list(found.values()), axis=0))
        scores = []
        for position, answer in enumerate(answers):
            if not defined[position]:
                replay = _ReplayedRegressor if truth.classes is None else _ReplayedClassifier
                scores.append(self.of_model(replay(answer, truth.classes), None, truth))
            elif self.is_multimetric:
                scores.append({name: float(values[position]) for name, values in found.items()})
            else:
                scores.append(float(found["score"][position]))
        return scores

    def _at_once(self, scorer: Any, estimator: Any, answers: Sequence[Answer], truth: Truth) -> Array:
        """NaN wherever scikit-learn's own function must decide."""
        undefined = np.full(len(answers), np.nan)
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
        outputs = np.stack([answer[method] for answer in answers])
        with np.errstate(all="ignore"):
            scores = _score_outputs(mapping.metric, target, method, outputs)
        return undefined if scores is None else mapping.as_scored(scores)


def _method(scorer: Any, estimator: Any) -> str:
    if type(scorer) is _PassthroughScorer:
        return "predict"
    return str(_check_response_method(estimator, scorer._response_method).__name__)


def _score_outputs(metric: str, target: Target, method: str, outputs: Array) -> Array | None:
    response = METRICS[metric].response
    if response == "quantities":
        return METRICS[metric].score_many(target, outputs.astype(np.float64, copy=False))
    if metric != "accuracy" and not np.bincount(target.values, target.weights, target.n_classes).all():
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
            outputs[..., 0] = 1 - outputs[..., 1]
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
