"""The built-in families by name. Each is imported on first use."""

from importlib import import_module

from foldwise.errors import unknown
from foldwise.families.base import Family

# Simplest first: this order breaks ties between families.
NAMES = ("linear", "knn", "svm", "forest", "boost", "mlp")


def family_named(name: str) -> Family:
    if name not in NAMES:
        raise unknown("model family", name, NAMES)
    family: Family = import_module(f"foldwise.families.{name}").FAMILY
    return family
