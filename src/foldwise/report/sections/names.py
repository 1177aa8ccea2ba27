"""A run's terms in words."""

import re
from typing import Any

from foldwise.metrics.scores import METRICS
from foldwise.report.blocks import Json
from foldwise.report.wording import capital, number, shorten

_FAMILIES = {
    "linear": "linear model",
    "knn": "nearest neighbours",
    "svm": "support vector machine",
    "forest": "forest of trees",
    "boost": "boosted trees",
    "mlp": "neural network",
    "blend": "blend of models",
}
MEANINGS = {
    "accuracy": "The share of rows that get the right label.",
    "balanced_accuracy": "The share that get the right label, with every class counting equally.",
    "precision": "Of the rows given a label, the share that really have it.",
    "recall": "Of the rows that really have a label, the share that are given it.",
    "f1": "Precision and recall in one figure; 1 is perfect.",
    "roc_auc": "How well it ranks the rows: 0.5 is guessing and 1 is perfect.",
    "average_precision": "How clean the top of the ranking is; 1 is perfect.",
    "log_loss": "The penalty for wrong probabilities, heaviest when they are confident; 0 is perfect.",
    "brier": "The squared error of the probabilities; 0 is perfect.",
    "rmse": "The typical error in the target's units, with large misses counting more.",
    "mae": "The average error in the target's units.",
    "r2": "The share of the target's variation that is explained; 1 is perfect.",
}


def family_name(family: str) -> str:
    return _FAMILIES.get(family, family)


def metric_name(metric: str) -> str:
    return METRICS[metric].label


def metric_axis(metric: str) -> str:
    return f"{capital(metric_name(metric))} ({'higher' if METRICS[metric].higher_is_better else 'lower'} is better)"


def baseline_phrase(result: Json) -> str:
    return str(result["baseline"].get("phrase") or f"the {result['baseline']['name']}")


def baseline_score(result: Json, metric: str, sealed: bool = False) -> float | None:
    baseline = result.get("baseline") or {}
    return ((baseline.get("test") or {}) if sealed else baseline).get("scores", {}).get(metric)


def has_skill(result: Json) -> bool:
    doubted = any(each["code"] == "no_skill" and each["level"] == "warning" for each in result.get("findings", ()))
    return bool(result["baseline"]["beaten"]) and not doubted


def negligible(result: Json, metric: str) -> float:
    """A change of score too small to matter: a tenth of the width of the estimate's interval."""
    found = result["estimate"].get(metric)
    return 0.1 * (found["high"] - found["low"]) if found else 0


def source_name(result: Json) -> str:
    """A file without its folder."""
    source = result["source"]
    return shorten(source if "://" in source else re.split(r"[/\\]", source)[-1], 80)


def quoted(text: Any) -> str:
    return f"“{shorten(text, 60)}”"


def span(found: Json | None) -> str:
    return f"{number(found['low'])} to {number(found['high'])}" if found else number(None)


def setting(value: Any) -> str:
    return f"{value:.3g}" if isinstance(value, float) and abs(value) < 1000 else shorten(value, 40).removesuffix(".0")


def settings(params: Json) -> str:
    return ", ".join(f"{name}={setting(value)}" for name, value in params.items())
