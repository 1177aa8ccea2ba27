"""The built-in families by name. Each is imported on first use."""

from importlib import import_module

from foldwise.errors import unknown
from foldwise.families.base import Family

# The module that holds each one's FAMILY. Simplest first: this order breaks ties between families.
_MODULES = {
    "linear": "linear",
    "knn": "knn",
    "svm": "svm.family",
    "forest": "trees.forest",
    "boost": "trees.boost",
    "mlp": "mlp.family",
}
NAMES = tuple(_MODULES)


def family_named(name: str) -> Family:
    if name not in NAMES:
        raise unknown("model family", name, NAMES)
    family: Family = import_module(f"foldwise.families.{_MODULES[name]}").FAMILY
    return family
