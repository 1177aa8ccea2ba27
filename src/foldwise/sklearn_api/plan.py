"""Sorting candidates by what they can share: the fits of earlier pipeline steps, and a fast path."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import process_routing

from foldwise.sklearn_api import private
from foldwise.sklearn_api.fast_path import Declined, FastPath, fast_path_for, grouped
from foldwise.sklearn_api.request import SearchRequest

_ANSWERED = {"predict", "predict_proba", "decision_function"}
_PIPELINE_PARAMETERS = {"steps", "transform_input", "memory", "verbose"}


@dataclass(frozen=True)
class ConfiguredEstimator:
    """The last step of a pipeline, or a whole estimator, with its parameters."""

    position: int
    base: Any
    params: dict[str, Any]
    reason: str = ""  # why it has no fast path
    fast_path: FastPath | None = None
    estimator: Any = None  # for the fast path to read
    path: int = -1  # the same number for candidates that come from one shared fit

    def fresh(self) -> Any:
        return clone(self.base).set_params(**clone(self.params, safe=False))

    @property
    def ignores_seed(self) -> bool:
        fast_path = fast_path_for(self.base)
        return fast_path is not None and fast_path.ignores_seed(self.fresh())

    def declined(self, reason: str) -> "ConfiguredEstimator":
        return ConfiguredEstimator(self.position, self.base, self.params, reason)


@dataclass(frozen=True)
class StepSetting:
    """One setting of the earlier steps, and the user's metadata for all rows, sorted by who gets it."""

    fit_params: dict[str, Any]
    score_params: dict[str, Any]
    pipeline: Any = None  # None where there are no earlier steps
    step_params: dict[str, Any] = field(default_factory=dict)  # by step, then by method
    pairwise: bool = False


@dataclass(frozen=True)
class CandidateGroup:
    setting: StepSetting
    candidates: list[ConfiguredEstimator]


def plan(request: SearchRequest, candidates: Sequence[dict[str, Any]]) -> tuple[list[CandidateGroup], dict[int, str]]:
    """The candidates that may share something, and for each of the others the reason."""
    estimator = request.estimator
    is_pipeline = type(estimator) is Pipeline and bool(estimator.steps)
    name, last = estimator.steps[-1] if is_pipeline else ("", estimator)
    if get_config()["array_api_dispatch"]:
        return [], dict.fromkeys(range(len(candidates)), "array API dispatch is on")
    # Which step gets routed metadata depends on the last step too.
    routed = bool(get_config()["enable_metadata_routing"] and (request.fit_params or request.score_params))
    prefix = f"{name}__" if is_pipeline else ""
    earlier = [
        {key: value for key, value in params.items() if not key.startswith(prefix) and (routed or key != name)}
        for params in candidates
    ]
    ordinary: dict[int, str] = {}
    groups, checker, bare = [], _Checker(request), StepSetting(request.fit_params, request.score_params)
    for positions in grouped(range(len(candidates)), lambda position: _identity(earlier[position])):
        members = []
        for position in positions:
            params = candidates[position]
            own = {key.removeprefix(prefix): value for key, value in params.items() if key.startswith(prefix)}
            members.append(checker.checked(ConfiguredEstimator(position, params.get(name, last), own)))
        sizes = Counter(member.path for member in members)
        for place, member in enumerate(members):
            if member.fast_path and sizes[member.path] == 1 and (reason := member.fast_path.alone(member.estimator)):
                members[place] = member.declined(reason)
        if not any(member.fast_path for member in members) and (not is_pipeline or len(members) == 1):
            ordinary |= {member.position: member.reason for member in members}
            continue
        try:
            setting = _pipeline_setting(request, earlier[positions[0]]) if is_pipeline else bare
        except Exception as error:
            ordinary |= dict.fromkeys(positions, reason_for(error))
        else:
            groups.append(CandidateGroup(setting, members))
    return groups, ordinary


def reason_for(error: Exception) -> str:
    """Any failure sends a candidate down the ordinary path, where scikit-learn treats it in its own way."""
    return str(error) if isinstance(error, Declined) else f"{type(error).__name__}: {error}".splitlines()[0]


def _identity(params: dict[str, Any]) -> Hashable:
    return frozenset((key, _value_identity(value)) for key, value in params.items())


def _value_identity(value: Any) -> Any:
    return (type(value), value) if isinstance(value, (float, int, str, np.number)) else id(value)


def _pipeline_setting(request: SearchRequest, earlier: dict[str, Any]) -> StepSetting:
    pipeline = clone(request.estimator).set_params(**clone(earlier, safe=False)) if earlier else request.estimator
    if "steps" in earlier or pipeline.verbose or private.has_callbacks(pipeline):
        raise Declined("the pipeline has callbacks, verbose or a grid over its steps")
    if unknown := pipeline.get_params(deep=False).keys() - _PIPELINE_PARAMETERS:
        raise Declined(f"Pipeline's parameter {min(unknown)} is not known")
    transformed = pipeline.transform_input
    if transformed and (transformed != Pipeline([]).transform_input or request.fit_params.keys() & set(transformed)):
        raise Declined("transform_input is not accelerated")
    private.validate_params(pipeline)
    private.validate_steps(pipeline)
    *names, last = (name for name, _ in pipeline.steps)
    score_params, is_passthrough = request.score_params, type(request.scoring.scorer) is private.PassthroughScorer
    if get_config()["enable_metadata_routing"] and score_params and is_passthrough:
        for_score = process_routing(pipeline, "score", **{"sample_weight": None} | score_params)
        if any(for_score.get(name, {}).get("transform") for name in names):
            raise Declined("metadata is routed to a step's transform")
        score_params = dict(for_score[last]["score"])
    for_fit = private.params_by_step(pipeline, "fit", request.fit_params) if request.fit_params else {}
    by_step = {name: {method: dict(params) for method, params in for_fit[name].items()} for name in for_fit}
    fit_params = by_step.get(last, {}).get("fit", {})
    if not names:
        return StepSetting(fit_params, score_params)
    return StepSetting(fit_params, score_params, pipeline, by_step, get_tags(pipeline).input_tags.pairwise)


class _Checker:
    """Gives candidates their fast paths. Cloning and validating each would take longer than some whole searches."""

    def __init__(self, request: SearchRequest) -> None:
        self.scoring = request.scoring
        self.needs_model = request.scoring.needs_model
        self.passed: set[Hashable] = set()
        self.paths: dict[Hashable, int] = {}

    def checked(self, candidate: ConfiguredEstimator) -> ConfiguredEstimator:
        base = candidate.base
        fast_path = fast_path_for(base)
        if fast_path is None:
            return candidate.declined(f"{type(base).__name__} is not accelerated")
        if self.needs_model:
            return candidate.declined("the scorer is given the fitted estimator itself")
        try:
            estimator = self._configured(candidate, fast_path)
            if obstacle := fast_path.obstacle(estimator):
                return candidate.declined(obstacle)
            if private.has_callbacks(base) or not self.scoring.methods(estimator) <= _ANSWERED:
                return candidate.declined("a callback or the scorer needs the fitted estimator itself")
            path = self.paths.setdefault((id(type(base)), fast_path.path(estimator)), len(self.paths))
        except Exception as error:
            return candidate.declined(reason_for(error))
        return ConfiguredEstimator(candidate.position, base, candidate.params, "", fast_path, estimator, path)

    def _configured(self, candidate: ConfiguredEstimator, fast_path: FastPath) -> Any:
        """The estimator with the candidate's parameters. Raises if one is invalid, or unknown to the fast path."""
        base, params = candidate.base, candidate.params
        constraints = private.constraints_of(base) or {}
        is_plain = type(base).set_params is BaseEstimator.set_params and params.keys() <= constraints.keys()
        if not is_plain or (id(base), frozenset(params)) not in self.passed:
            estimator = candidate.fresh()
            if unknown := fast_path.unknown_parameters(estimator):
                raise Declined(f"{type(base).__name__}'s parameter {min(unknown)} is not known")
            if constraints:
                private.validate_params(estimator)
            self.passed.add((id(base), frozenset(params)))
            return estimator
        for name, value in params.items():
            if (single := (id(base), name, _value_identity(value))) not in self.passed:
                private.validate_constraints(constraints, {name: value}, type(base).__name__)
                self.passed.add(single)
        estimator = object.__new__(type(base))
        vars(estimator).update(vars(base), **params)
        return estimator
