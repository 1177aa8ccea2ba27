"""Opening an estimator that another release of scikit-learn saved.

Its compiled trees change their constructor and their records between releases. So they are read as plain data, and
built again in the shape of a tree that this release has just grown.
"""

import json
import re
import warnings
from functools import cache
from inspect import signature
from io import BytesIO
from typing import Any
from zipfile import ZipFile

import numpy as np
import sklearn
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.tree import DecisionTreeRegressor

from foldwise.arrays import Array

_SCHEMA = "schema.json"
# The tests show that these, saved by 1.9, predict the same in later releases.
_UNCHANGED = (
    "(DecisionTree|ExtraTrees?|RandomForest|(Hist)?GradientBoosting|AdaBoost|Bagging|Dummy|KNeighbors|MLP|Calibrated)"
    "(Classifier|Regressor)|LogisticRegression|Ridge|SVC|Pipeline|StandardScaler|Label|Isotonic|_BinMapper|_Sigmoid"
)


def silence_needless_warning(is_checked: bool) -> None:
    """Filter out the warning about another release's estimator, if its predictions are checked or known to hold."""
    known = rf"estimator ({_UNCHANGED})\w* from version 1\.9\."
    warnings.filterwarnings("ignore", "Trying to unpickle " + ("" if is_checked else known))


def release_of(data: bytes) -> str:
    """The release of scikit-learn that wrote a skops file, as in "1.9"."""
    with ZipFile(BytesIO(data)) as source:
        found = re.search(rb'"_sklearn_version".{1,200}?(\d+\.\d+)\.', source.read(_SCHEMA), re.DOTALL)
    return found[1].decode() if found else ""


def with_plain_trees(data: bytes) -> bytes:
    """The same skops file, with each compiled tree as the tuple (its arguments, its state)."""

    def plain(node: dict[str, Any]) -> dict[str, Any]:
        if node.get("__loader__") != "TreeNode":
            return node
        content = [node["__reduce__"]["args"], node["content"]]
        return node | {"__class__": "tuple", "__module__": "builtins", "__loader__": "TupleNode", "content": content}

    rewritten = BytesIO()
    with ZipFile(BytesIO(data)) as source, ZipFile(rewritten, "w") as target:
        for name in source.namelist():
            member = source.read(name)
            target.writestr(name, json.dumps(json.loads(member, object_hook=plain)) if name == _SCHEMA else member)
    return rewritten.getvalue()


def bring_up_to_date(part: Any, saved_by: str) -> None:
    """Give a loaded object the parameters that this release has added, and build its tree if it has one."""
    if (
        type(part).__name__ == "_CalibratedClassifier"
        and saved_by == "1.9"
        and not sklearn.__version__.startswith("1.9.")
    ):
        part.estimator = _ScoresOf19(part.estimator, part.method == "temperature")
    if not (type(part).__module__.startswith("sklearn.") and hasattr(part, "get_params")):
        return
    held, own_class = vars(part), part.__class__
    for name, default in _defaults(own_class).items():
        held.setdefault(name, default)
    if isinstance(held.get("tree_"), tuple):
        arguments, state = held["tree_"]
        grown = _stump(int(arguments[0]))
        kind, own_arguments, own_state = grown.tree_.__reduce__()
        nodes = np.zeros(len(state["nodes"]), own_state["nodes"].dtype)
        for field in set(nodes.dtype.names or ()) & set(state["nodes"].dtype.names):
            nodes[field] = state["nodes"][field]
        held["tree_"] = kind(*arguments[: len(own_arguments)], *own_arguments[len(arguments) :])
        held["tree_"].__setstate__(state | {"nodes": nodes, "node_count": len(nodes)})
        held.update({name: None for name, value in vars(grown).items() if value is None and name not in held})


class _ScoresOf19(ClassifierMixin, BaseEstimator):
    """The scores that 1.9 fitted a calibrator to. Later releases would give it the logits of the probabilities."""

    def __init__(self, estimator: Any, both_classes: bool) -> None:
        self.estimator, self.both_classes, self.classes_ = estimator, both_classes, estimator.classes_

    def decision_function(self, x: Array) -> Array:
        if hasattr(self.estimator, "decision_function"):
            return self.estimator.decision_function(x)
        probabilities = self.estimator.predict_proba(x)
        return probabilities[:, 1] if len(self.classes_) == 2 and not self.both_classes else probabilities


@cache
def _defaults(kind: Any) -> dict[str, Any]:
    parameters = signature(kind).parameters.values()
    return {each.name: each.default for each in parameters if each.default is not each.empty}


@cache
def _stump(columns: int) -> Any:
    return DecisionTreeRegressor(random_state=0).fit(np.zeros((1, columns)), [0.0])
