"""From a table to a tuned model and a score you can believe."""

from importlib import import_module
from typing import Any

from foldwise.errors import InputError, InputWarning, OutOfTime
from foldwise.version import __version__

# Imported on first use, so that each command pays only for the libraries it needs.
_HOMES = {
    "train": "api.train",
    "Run": "api.run",
    "load": "api.run",
    "predict": "api.predict",
    "test": "api.test",
    "retrain": "api.retrain",
    "rollback": "lifecycle.history",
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
}

__all__ = ["InputError", "InputWarning", "OutOfTime", "__version__"]
__all__ += list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'foldwise' has no attribute {name!r}")
    return getattr(import_module(f"foldwise.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
