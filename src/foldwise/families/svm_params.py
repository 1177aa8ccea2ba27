"""The SVM's parameters: their defaults, their limits, and what they mean for one training set."""

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import numpy as np

from foldwise.arrays import Array
from foldwise.errors import InputError, unknown
from foldwise.families.base import Params, TrainingSet
from foldwise.families.svm_model import KernelFunction

KERNELS = ("linear", "poly", "rbf")  # simplest first
MAX_DEGREE = 20
MAX_LANDMARKS = 4096
DEFAULTS: Params = {
    "C": 1.0,
    "kernel": "rbf",
    "gamma": "scale",
    "degree": 3,
    "coef0": 0.0,
    "epsilon": 0.1,
    "class_weight": None,
    "tol": 1e-3,
    "landmarks": None,
}


def _number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _whole(value: Any, least: int, most: int) -> bool:
    return isinstance(value, Integral) and _number(value) and least <= int(value) <= most


_RULES: dict[str, tuple[Callable[[Any], bool], str]] = {
    "C": (lambda value: _number(value) and value > 0, "a number above 0"),
    "kernel": (lambda value: value in KERNELS, "rbf, linear or poly"),
    "gamma": (lambda value: value in ("scale", "auto") or (_number(value) and value > 0), "above 0, scale or auto"),
    "degree": (lambda value: _whole(value, 0, MAX_DEGREE), f"a whole number from 0 to {MAX_DEGREE}"),
    "coef0": (_number, "a number"),
    "epsilon": (lambda value: _number(value) and value >= 0, "a number, 0 or more"),
    "tol": (lambda value: _number(value) and value > 0, "a number above 0"),
    "landmarks": (
        lambda value: value is None or _whole(value, 1, MAX_LANDMARKS),
        f"a whole number from 1 to {MAX_LANDMARKS}, or none for the exact solver",
    ),
}


def check_params(params: Params, n_classes: int) -> None:
    for name, value in params.items():
        if name == "class_weight":
            _check_class_weight(value, n_classes)
        elif name not in _RULES:
            raise unknown("svm parameter", name, DEFAULTS)
        elif not _RULES[name][0](value):
            raise InputError(f"svm.{name} cannot be {value!r}. It must be {_RULES[name][1]}.")


def _check_class_weight(value: Any, n_classes: int) -> None:
    if value is not None and not n_classes:
        raise InputError("svm.class_weight needs classes, but the target is a quantity. Leave it out.")
    listed = isinstance(value, list | tuple) and len(value) == n_classes
    if not (all(_number(weight) and weight >= 0 for weight in value) if listed else value in (None, "balanced")):
        raise InputError(
            f"svm.class_weight cannot be {value!r}. It must be balanced, none, or a list of {n_classes} numbers, "
            "0 or more: one for each class."
        )


def path_of(params: Params) -> Params:
    """All that matters to a fit but C."""
    unused = {"linear": ("gamma", "degree", "coef0"), "rbf": ("degree", "coef0"), "poly": ()}
    full = DEFAULTS | params
    return {name: full[name] for name in DEFAULTS if name != "C" and name not in unused[full["kernel"]]}


def kernel_of(path: Params, train: TrainingSet) -> KernelFunction:
    if path["kernel"] == "linear":
        return KernelFunction("linear", 1.0, 1, 0.0)
    gamma = path["gamma"]
    if isinstance(gamma, str):
        variance = float(train.x.var(dtype=np.float64)) if gamma == "scale" else 1.0
        gamma = 1 / (train.x.shape[1] * variance) if variance else 1.0
    return KernelFunction(path["kernel"], float(gamma), int(path.get("degree", 1)), float(path.get("coef0", 0)))


def centre_of(kernel: KernelFunction, x: Array) -> Array:
    """Moving the origin to the data saves digits, and changes only a polynomial model."""
    return np.zeros(x.shape[1]) if kernel.name == "poly" else x.mean(axis=0, dtype=np.float64)


def row_weights(path: Params, train: TrainingSet) -> Array:
    """What C is multiplied by for each row."""
    weights = np.ones(len(train.y)) if train.weights is None else np.asarray(train.weights, dtype=np.float64)
    by_class = path["class_weight"]
    if by_class is None:
        return weights
    if by_class == "balanced":
        by_class = len(train.y) / (train.n_classes * np.bincount(train.y))
    return weights * np.asarray(by_class, dtype=np.float64)[train.y]
