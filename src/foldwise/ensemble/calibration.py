"""Turning a model's scores into probabilities that match held-out frequencies.

Two classes: a logistic curve on the log odds (Platt, 1999). More: one temperature (Guo et al., 2017), which
shrinks towards the class shares. A calibration is a (slope, intercept) pair; the slope is positive, so that
it never reverses a ranking.
"""

import numpy as np

from foldwise.arrays import Array
from foldwise.target import Target

_LEAST_SLOPE = 1e-3
_TINY = 1e-12


def log_shares(target: Target) -> Array:
    counts = np.bincount(target.values, _weights(target), target.n_classes) + 0.5
    return np.log(counts / counts.sum())


def calibrated(outputs: Array, calibrations: Array, prior: Array) -> Array:
    """(candidates, rows, classes) probabilities from decoded outputs and a calibration for each candidate."""
    slope, intercept = calibrations[:, :1], calibrations[:, 1:]
    if outputs.ndim == 2:
        second = _sigmoid(slope * outputs + intercept)
        return np.stack([1 - second, second], axis=-1)
    return _softmax(slope[..., None] * (outputs - prior) + prior, axis=-1)


def as_outputs(probabilities: Array) -> Array:
    logs = np.log(np.maximum(probabilities, _TINY))
    return logs[..., 1] - logs[..., 0] if logs.shape[-1] == 2 else logs


def fit_calibrations(outputs: Array, target: Target, prior: Array) -> Array:
    if outputs.ndim == 2:
        return _fit_curves(outputs, target)
    return np.column_stack([_fit_temperatures(outputs, target, prior), np.zeros(len(outputs))])


def _weights(target: Target) -> Array:
    return np.ones(len(target.values)) if target.weights is None else target.weights / target.weights.mean()


def _sigmoid(margins: Array) -> Array:
    return 1 / (1 + np.exp(-np.clip(margins, -35, 35)))


def _softmax(logits: Array, axis: int) -> Array:
    powers = np.exp(np.maximum(logits - logits.max(axis=axis, keepdims=True), -35))
    powers /= powers.sum(axis=axis, keepdims=True)
    return powers


def _fit_curves(margins: Array, target: Target) -> Array:
    weights, second = _weights(target), target.values == 1
    ones, zeros = weights[second].sum(), weights[~second].sum()
    # Soft labels keep the slope finite when the classes are separable.
    wanted = np.where(second, (ones + 1) / (ones + 2), 1 / (zeros + 2))
    centre = margins.mean(axis=1, keepdims=True, dtype=np.float64)
    spread = np.maximum(margins.std(axis=1, keepdims=True, dtype=np.float64), 1e-9)
    x = (margins - centre) / spread
    flat = np.log((ones + 1) / (zeros + 1))
    slope, intercept = np.zeros_like(centre), np.full_like(centre, flat)
    for _ in range(30):
        fitted = _sigmoid(slope * x + intercept)
        errors, curvature = (fitted - wanted) * weights, fitted * (1 - fitted) * weights
        leaning = curvature * x
        g1, g0 = np.einsum("cr,cr->c", errors, x), errors.sum(axis=1)
        h11, h10, h00 = np.einsum("cr,cr->c", leaning, x) + 1e-6, leaning.sum(axis=1), curvature.sum(axis=1) + 1e-6
        steps = np.stack([h00 * g1 - h10 * g0, h11 * g0 - h10 * g1]) / (h11 * h00 - h10**2)
        steps /= np.maximum(1, np.abs(steps).max(axis=0) / (2 + np.abs(slope[:, 0])))
        slope, intercept = slope - steps[0, :, None], intercept - steps[1, :, None]
        if np.abs(steps).max() < 0.02:
            break
    useless = slope < _LEAST_SLOPE
    slope, intercept = np.where(useless, _LEAST_SLOPE, slope) / spread, np.where(useless, flat, intercept)
    return np.hstack([slope, intercept - slope * centre])


def _fit_temperatures(logits: Array, target: Target, prior: Array) -> Array:
    weights = _weights(target).astype(np.float32)
    # Classes go first, so that sums over them run along whole rows of memory.
    offset = prior.astype(np.float32)[:, None, None]
    x = np.ascontiguousarray(np.moveaxis(logits, -1, 0), np.float32) - offset
    doubt = 0.5 / (len(weights) + 1)
    wanted = (1 - doubt) * x[target.values, :, np.arange(len(weights))].T + doubt * x.mean(axis=0)
    slope = np.ones(len(logits), np.float32)
    active = np.arange(len(logits))
    for _ in range(20):
        part = x[:, active]
        fitted = _softmax(slope[active, None] * part + offset, axis=0)
        fitted *= part
        mean = fitted.sum(axis=0)
        curvature = (np.einsum("kcr,kcr->cr", fitted, part) - mean**2) @ weights
        step = (mean - wanted[active]) @ weights / np.maximum(curvature, 1e-6)
        old = slope[active]
        slope[active] = np.clip(np.clip(old - step, old / 2, old * 3), _LEAST_SLOPE, 1e4)
        active = active[np.abs(slope[active] - old) > 0.02 * old]
        if not len(active):
            break
    return slope
