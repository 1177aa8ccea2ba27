"""From a table to a tuned model and a score you can believe."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from foldwise.errors import InputError, InputWarning, OutOfTime
from foldwise.version import __version__

if TYPE_CHECKING:
    from foldwise.api.cluster import cluster as cluster
    from foldwise.api.compare import compare as compare
    from foldwise.api.estimators import Classifier as Classifier
    from foldwise.api.estimators import Regressor as Regressor
    from foldwise.api.explore import explore as explore
    from foldwise.api.predict import predict as predict
    from foldwise.api.retrain import retrain as retrain
    from foldwise.api.rollback import rollback as rollback
    from foldwise.api.rules import rules as rules
    from foldwise.api.run import Run as Run
    from foldwise.api.run import load as load
    from foldwise.api.split import split as split
    from foldwise.api.test import test as test
    from foldwise.api.train import train as train
    from foldwise.families.base import Family as Family
    from foldwise.metrics.base import Metric as Metric
    from foldwise.sklearn_api.nested import nested_cv as nested_cv
    from foldwise.sklearn_api.searches import GridSearchCV as GridSearchCV
    from foldwise.sklearn_api.searches import RandomizedSearchCV as RandomizedSearchCV
    from foldwise.sklearn_api.splitters import BalancedFolds as BalancedFolds
    from foldwise.sklearn_api.splitters import ForwardFolds as ForwardFolds
    from foldwise.sklearn_api.splitters import Holdout as Holdout

# Imported on first use, so that each command pays only for the libraries it needs.
_HOMES = {
    "train": "api.train",
    "Run": "api.run",
    "load": "api.run",
    "predict": "api.predict",
    "test": "api.test",
    "retrain": "api.retrain",
    "rollback": "api.rollback",
    "compare": "api.compare",
    "Classifier": "api.estimators",
    "Regressor": "api.estimators",
    "explore": "api.explore",
    "split": "api.split",
    "cluster": "api.cluster",
    "rules": "api.rules",
    "GridSearchCV": "sklearn_api.searches",
    "RandomizedSearchCV": "sklearn_api.searches",
    "BalancedFolds": "sklearn_api.splitters",
    "ForwardFolds": "sklearn_api.splitters",
    "Holdout": "sklearn_api.splitters",
    "nested_cv": "sklearn_api.nested",
    "Metric": "metrics.base",
    "Family": "families.base",
}

__all__ = ["InputError", "InputWarning", "OutOfTime", "__version__"]
__all__ += list(_HOMES)


def _imported(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'foldwise' has no attribute {name!r}")
    return getattr(import_module(f"foldwise.{_HOMES[name]}"), name)


if not TYPE_CHECKING:  # to a type checker it would make every misspelt name valid
    __getattr__ = _imported


def __dir__() -> list[str]:
    return __all__
