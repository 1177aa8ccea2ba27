"""The SVM's parameters: their defaults, their limits, and what they mean for one training set."""

from numbers import Integral

import numpy as np

from foldwise.arrays import Array
from foldwise.errors import InputError, unknown
from foldwise.families.base import Params, TrainingSet
from foldwise.families.parameters import check_class_weight, require, require_number, row_weights
from foldwise.families.svm.model import KernelFunction

KERNELS = ("linear", "poly", "rbf")  # simplest first
MAX_DEGREE = 20
MAX_LANDMARKS = 2000
MOST_FEATURE_CELLS = 2**26  # rows times landmarks; past this, the approximation is fitted to a sample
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
_UNUSED = {"linear": ("C", "gamma", "degree", "coef0"), "poly": ("C",), "rbf": ("C", "degree", "coef0")}


def check_params(params: Params, n_classes: int) -> None:
    for name in params.keys() - DEFAULTS.keys():
        raise unknown("svm parameter", name, DEFAULTS)
    full = DEFAULTS | params
    require("svm.kernel", full["kernel"], full["kernel"] in KERNELS, "rbf, linear or poly")
    for name in ("C", "tol"):
        require_number(f"svm.{name}", full[name], above=0)
    if isinstance(full["gamma"], str):
        require("svm.gamma", full["gamma"], full["gamma"] in ("scale", "auto"), "a number, scale or auto")
    else:
        require_number("svm.gamma", full["gamma"], above=0)
    require_number("svm.coef0", full["coef0"])
    require_number("svm.epsilon", full["epsilon"], least=0)
    _require_whole("svm.degree", full["degree"], 0, MAX_DEGREE)
    if full["landmarks"] is not None:
        _require_whole("svm.landmarks", full["landmarks"], 1, MAX_LANDMARKS)
    check_class_weight("svm.class_weight", full["class_weight"], n_classes)


def _require_whole(name: str, value: object, least: int, most: int) -> None:
    require_number(name, value, least=least, most=most)
    require(name, value, isinstance(value, Integral), "a whole number")


def cost_of(params: Params) -> float:
    return float(params["C"] if "C" in params else DEFAULTS["C"])


def path_of(params: Params) -> Params:
    """All that matters to a fit but C."""
    full = DEFAULTS | params
    for name in _UNUSED[full["kernel"]]:
        del full[name]
    return full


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
    if kernel.name == "poly":
        return np.zeros(x.shape[1])
    some = np.sort(x[:: 1 + len(x) // 32], axis=0)
    return some[len(some) // 2].astype(np.float64)  # a median: one wild cell would drag a mean away from the rest


def cost_weights(path: Params, train: TrainingSet) -> Array:
    """What C is multiplied by for each row."""
    weights = row_weights(train, path["class_weight"])
    return np.ones(len(train.y)) if weights is None else np.asarray(weights, dtype=np.float64)


def require_finite(kernel: KernelFunction, squared_length: float) -> None:
    """Refuse a kernel whose values, on rows of up to this squared length, are too large for the solver."""
    largest_base = kernel.gamma * squared_length + abs(kernel.coef0)
    if kernel.name != "rbf" and largest_base > 1e24 ** (1 / max(kernel.degree, 1)):
        raise InputError(f"The SVM's {kernel.name} kernel overflows on these numbers. Scale them, or use rbf.")


def unfinished_message(cost: float) -> str:
    return f"The SVM with C={cost:g} stopped before it converged. Scale the columns, or lower C."
