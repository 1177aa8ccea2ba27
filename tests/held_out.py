"""Held-out predictions of a known quality, with no model behind them."""

import numpy as np

from foldwise.metrics.decisions import decide
from foldwise.metrics.heldout import HeldOut
from foldwise.target import Target


def held_out_of(target, values, folds=1):
    rows = np.arange(len(values))
    fold = rows * folds // len(rows)
    if not target.classes:
        return HeldOut(rows, fold, target, values)
    return HeldOut(rows, fold, target, decide(values, target.positive), values)


def simulated(rng, rows, n_classes, *, weighted=False, signal=1.5, folds=1):
    """Scores are rounded, so that some are tied."""
    weights = rng.uniform(0.2, 3, rows) if weighted else None
    if not n_classes:
        predicted = signal * rng.normal(size=rows)
        return held_out_of(Target("y", predicted + rng.normal(size=rows), weights=weights), predicted, folds)
    codes = rng.integers(0, n_classes, rows)
    odds = np.exp(signal * np.round(rng.normal(size=(rows, n_classes)) + signal * np.eye(n_classes)[codes], 1))
    target = Target("y", codes, tuple(range(n_classes)), 0 if n_classes == 2 else None, weights)
    return held_out_of(target, odds / odds.sum(axis=1, keepdims=True), folds)
