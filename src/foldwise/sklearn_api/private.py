"""Every private name of scikit-learn that the searches use. Any release may remove or change one.

A name that is gone is None here, and is listed in `MISSING`. The searches then take the ordinary path, and say so.
"""

import warnings
from importlib import import_module
from inspect import signature
from operator import attrgetter
from typing import Any, NamedTuple

import sklearn
from sklearn.metrics import check_scoring

MISSING: list[str] = []


def _find(module: str, name: str, parameters: str = "") -> Any:
    """The object, if it exists and takes all of `parameters`."""
    try:
        found = attrgetter(name)(import_module(f"sklearn.{module}"))
        if not parameters or set(parameters.split()) <= signature(found).parameters.keys():
            return found
    except (ImportError, AttributeError):
        pass
    MISSING.append(f"sklearn.{module}.{name}")
    return None


fit_and_score = _find(
    "model_selection._validation",
    "_fit_and_score",
    "scorer train test parameters fit_params score_params return_train_score return_times return_estimator "
    "error_score verbose split_progress candidate_progress",
)
score = _find("model_selection._validation", "_score", "scorer score_params error_score")
insert_error_scores = _find("model_selection._validation", "_insert_error_scores")
report_fit_failures = _find("model_selection._validation", "_warn_or_raise_about_fit_failures")
safe_split = _find("utils.metaestimators", "_safe_split", "indices train_indices")
index_params = _find("utils.validation", "_check_method_params", "params indices")
response_method = _find("utils.validation", "_check_response_method")
validate_constraints = _find("utils._param_validation", "validate_parameter_constraints")
openmp_threads = _find("utils._openmp_helpers", "_openmp_effective_n_threads")

Scorer = _find("metrics._scorer", "_Scorer", "score_func sign kwargs response_method")
PassthroughScorer = _find("metrics._scorer", "_PassthroughScorer")
MultimetricScorer = _find("metrics._scorer", "_MultimetricScorer", "scorers")

validate_params = _find("base", "BaseEstimator._validate_params")
validate_steps = _find("pipeline", "Pipeline._validate_steps")
params_by_step = _find("pipeline", "Pipeline._check_method_params")

get_scorers = _find("model_selection", "GridSearchCV._get_scorers")
routed_params = _find("model_selection", "GridSearchCV._get_routed_params_for_fit")
format_results = _find("model_selection", "GridSearchCV._format_results", "candidate_params n_splits out")
check_refit = _find("model_selection", "GridSearchCV._check_refit_for_multimetric")
select_best_index = _find("model_selection", "GridSearchCV._select_best_index")
_OWN_RUNS = [_find("model_selection", f"{kind}SearchCV._run_search") for kind in ("Grid", "Randomized")]


class ScorerParts(NamedTuple):
    function: Any
    sign: int
    options: dict[str, Any]
    response: Any  # the name of the estimator's method, or several in order of preference


def scorer_parts(scorer: Any) -> ScorerParts:
    return ScorerParts(scorer._score_func, scorer._sign, dict(scorer._kwargs), scorer._response_method)


def scorers_in(multimetric: Any) -> dict[str, Any]:
    return multimetric._scorers


try:
    scorer_parts(scorers_in(check_scoring(scoring=["r2"]))["r2"])
except AttributeError as error:
    MISSING.append(f"a scorer's {error.name}")


def takes_weights(scorer: Any) -> bool:
    if hasattr(scorer, "_accept_sample_weight"):
        return bool(scorer._accept_sample_weight())
    return "sample_weight" in signature(scorer).parameters


def fallback_reason() -> str | None:
    """Why nothing can be shared with this scikit-learn, if that is so. It is also given as a warning."""
    if not MISSING:
        return None
    reason = f"scikit-learn {sklearn.__version__} has removed or changed {MISSING[0]}"
    warnings.warn(f"{reason}, so the search takes the ordinary, slower path. Upgrade Foldwise.", stacklevel=3)
    return reason


def has_callbacks(estimator: Any) -> bool:
    return hasattr(estimator, "_skl_callbacks")


def has_own_loop(search: Any) -> bool:
    """Whether a subclass of a search has replaced the choice of candidates."""
    return type(search)._run_search not in _OWN_RUNS


# What follows serves one fast path each. If it raises, that path declines, with the error as its reason.


def constraints_of(estimator: Any) -> dict[str, Any] | None:
    return getattr(estimator, "_parameter_constraints", None)


def neighbour_index(fitted: Any) -> tuple[str, Any]:
    """The algorithm that a fitted neighbours estimator chose, and its tree if it has one."""
    return fitted._fit_method, fitted._tree


def bootstrap_of(forest: Any) -> tuple[Any, int | None]:
    """A fitted forest's row weights, class weights included, and the rows that it draws for a tree."""
    return forest._sample_weight, forest._n_samples_bootstrap


def tree_parts() -> Any:
    """The module with the compiled criteria, splitters and builders of trees."""
    return import_module("sklearn.tree._classes")
