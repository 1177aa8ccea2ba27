"""A user's own fitted estimator as a State: written with skops, and read under a fixed list of trusted types."""

import warnings
from collections.abc import Iterator
from functools import lru_cache
from importlib.util import find_spec
from typing import Any

import numpy as np

from foldwise.arrays import Array
from foldwise.errors import InputError, some
from foldwise.families.base import State
from foldwise.families.estimator import boosters, releases

# skops itself trusts scikit-learn's estimators and numpy's arrays. These are the parts of common ones that it does not.
TRUSTED = (
    "collections.OrderedDict",
    "collections.defaultdict",
    "lightgbm.basic.Booster",
    "lightgbm.sklearn.LGBMClassifier",
    "lightgbm.sklearn.LGBMRegressor",
    "numpy.dtype",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.feature_selection._univariate_selection.f_classif",
    "sklearn.feature_selection._univariate_selection.f_regression",
    "sklearn.metrics._dist_metrics.EuclideanDistance64",
    "sklearn.metrics._dist_metrics.ManhattanDistance64",
    "sklearn.neighbors._ball_tree.BallTree",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    "sklearn.tree._tree.Tree",
    "sklearn.utils._bunch.Bunch",
)
_NEEDS_SKOPS = "needs skops: pip install 'foldwise[estimators]'"


class _Live(dict[str, Any]):
    """A state that still has its estimator, so that one which cannot be stored predicts all the same."""

    estimator: Any


def state_of(estimator: Any) -> State:
    """`skops` holds the estimator; or it is empty, and `unstorable` says why."""
    try:
        state = _Live(skops=np.frombuffer(dumped(estimator), dtype=np.uint8))
    except InputError as error:
        state = _Live(skops=np.empty(0, dtype=np.uint8), unstorable=str(error))
    state.estimator = estimator
    return state


def estimator_of(state: State) -> Any:
    if isinstance(state, _Live):
        return state.estimator
    if "unstorable" in state:
        raise InputError(str(state["unstorable"]))
    return _loaded(state["skops"].tobytes(), "check" in state)


def dumped(estimator: Any) -> bytes:
    """The estimator as bytes that load without running code. Raises InputError if there are none such."""
    name = type(estimator).__name__
    if not find_spec("skops"):
        raise InputError(f"Saving {name} {_NEEDS_SKOPS}.")
    from skops import io

    try:
        data: bytes = io.dumps(boosters.packed(estimator, _parts(estimator)))
        untrusted = [kind for kind in io.get_untrusted_types(data=data) if kind not in TRUSTED]
    except Exception as error:
        raise InputError(f"{name} cannot be saved without pickle ({error}). Use it from this session.") from None
    if untrusted:
        raise InputError(
            f"{name} cannot be saved, because loading {some(untrusted)} could run code. "
            "Use it from this session, or build it from scikit-learn's own parts."
        )
    return data


@lru_cache(maxsize=4)
def _loaded(data: bytes, is_checked: bool) -> Any:
    if not find_spec("skops"):
        raise InputError(f"This model holds a scikit-learn estimator, and loading it {_NEEDS_SKOPS}.")
    from skops import io

    try:
        with warnings.catch_warnings():
            releases.silence_needless_warning(is_checked)
            estimator = io.loads(releases.with_plain_trees(data), trusted=list(TRUSTED))
            saved_by = releases.release_of(data)
            for part in _parts(estimator):
                releases.bring_up_to_date(part, saved_by)
            estimator = boosters.unpacked(estimator, _parts(estimator))
        is_sound = all(_is_sound(*tree) for tree in _trees(estimator))
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"The model's estimator is damaged or holds an untrusted type: {error}") from None
    if not is_sound:
        raise InputError("The model's estimator holds a damaged tree. Copy the model again, or train anew.")
    return estimator


def _parts(estimator: Any) -> list[Any]:
    return [part for part, _ in _parts_with_columns(estimator, 0, set())]


def _parts_with_columns(part: Any, columns: int, seen: set[int]) -> Iterator[tuple[Any, int]]:
    """Every object within an estimator, itself included, and the number of columns that it will be given."""
    if id(part) in seen or (isinstance(part, np.ndarray) and part.dtype != object):
        return
    seen.add(id(part))
    yield part, columns
    held = part if isinstance(part, dict) else {} if isinstance(part, type) else getattr(part, "__dict__", {})
    members = part.flat if isinstance(part, np.ndarray) else part if isinstance(part, list | tuple) else ()
    for member in (*held.values(), *members):
        yield from _parts_with_columns(member, held.get("n_features_in_", columns), seen)


def _trees(estimator: Any) -> Iterator[tuple[Array, Array, Array, Array, int]]:
    """Each tree's leaf flags, children and split columns, and the number of columns that it will be given."""
    for part, columns in _parts_with_columns(estimator, 0, set()):
        if type(part).__name__ == "Tree":
            yield part.children_left == -1, part.children_left, part.children_right, part.feature, columns
        elif type(part).__name__ == "TreePredictor":
            nodes = part.nodes
            yield nodes["is_leaf"] != 0, nodes["left"], nodes["right"], nodes["feature_idx"], columns


def _is_sound(leaf: Array, left: Array, right: Array, column: Array, columns: int) -> bool:
    """scikit-learn follows these numbers unchecked, so wrong ones would read outside the tree or never end."""
    own = np.arange(len(leaf))
    inside = (own < left) & (left < len(leaf)) & (own < right) & (right < len(leaf))
    return bool(len(leaf) and (leaf | (inside & (column >= 0) & (column < columns))).all())
