"""Families by name: the built-in ones, each imported on first use, and those that other packages offer."""

from importlib import import_module

from foldwise.errors import unknown
from foldwise.families.base import Family

# The module that holds each one's FAMILY. Simplest first: this order breaks ties between families.
_MODULES = {
    "linear": "linear",
    "knn": "knn",
    "svm": "svm.family",
    "kernel": "kernel",
    "forest": "trees.forest",
    "boost": "trees.boost",
    "mlp": "mlp.family",
}
NAMES = tuple(_MODULES)
_BUILT_IN = _MODULES | {"classical": "classical"}  # which only a forecast can use


def family_named(name: str) -> Family:
    if (family := installed_family(name)) is None:
        raise unknown("model family", name, NAMES)
    return family


def installed_family(name: str) -> Family | None:
    """The built-in family of this name, or the one that a package lists among the `foldwise.families` entry points."""
    if name in _BUILT_IN:
        family: Family = import_module(f"foldwise.families.{_BUILT_IN[name]}").FAMILY
        return family
    from importlib.metadata import entry_points

    return next((each.load() for each in entry_points(group="foldwise.families", name=name)), None)


def family_label(name: str) -> str:
    """A family's name in words."""
    return family_named(name).label if name in _BUILT_IN else name
