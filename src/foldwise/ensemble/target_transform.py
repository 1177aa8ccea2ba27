"""The target as a family learns it, and the way back to the user's units or classes."""

from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Array
from foldwise.ensemble.target_range import TargetRange
from foldwise.errors import InputError
from foldwise.families.base import Family
from foldwise.target import Target

TARGET_FORM = "target_form"  # the candidate's parameter; without it a quantity is fitted by squared error
LOGARITHMS = ("log", "log1p")  # squared error on the logarithm, which any family can fit
POWERS = {"poisson": 1.0, "tweedie": 1.5}  # a log link, with the variance as this power of the mean
FORMS = (*LOGARITHMS, *POWERS)
_ERRORS = "asinh"  # the form of a forecast's scaled errors

# Past the largest training value the exponential becomes a line, at this share of its slope there. A steeper one lets a
# single row with outlying inputs decide the RMSE.
_SLOPE_PAST_TOP = 0.25
_UNSEEN_CLASS = -8.0
_LEAST_LOGIT = -40.0


@dataclass(frozen=True)
class TargetTransform:
    """How one training set's target was standardised or renumbered for a family, and the way back."""

    n_classes: int
    present: list[int]  # the classes that the training set holds
    centre: float = 0.0
    scale: float = 1.0
    form: str | None = None  # with one of FORMS, outputs are on the log scale
    top: float = 0.0  # the largest training value on the log scale
    low: float | None = None  # the training set's TargetRange
    high: float | None = None

    def decode(self, family: Family, raw: Array) -> Array:
        """Quantities; for two classes the second one's log odds; for more, (rows, classes) log probabilities."""
        if not self.n_classes:
            return self._quantities(np.asarray(raw, np.float64) * self.scale + self.centre)
        known = family.logits(raw, len(self.present)) if len(self.present) > 1 else np.zeros((len(raw), 1))
        if self.n_classes == len(self.present) == 2:
            return known[:, 1] - known[:, 0]
        logits = np.full((len(raw), self.n_classes), _UNSEEN_CLASS)
        logits[:, self.present] = np.maximum(known - known.max(axis=1, keepdims=True), _LEAST_LOGIT)
        return logits[:, 1] - logits[:, 0] if self.n_classes == 2 else logits

    def _quantities(self, values: Array) -> Array:
        failed = ~np.isfinite(values)
        if self.form == _ERRORS:
            values = np.sinh(np.clip(values, -self.top, self.top)) / 2
        elif self.form:
            values = np.exp(np.minimum(values, self.top)) * (1 + _SLOPE_PAST_TOP * np.maximum(values - self.top, 0))
            values -= self.form == "log1p"
        return np.where(failed, np.nan, TargetRange(self.low, self.high).clip(values))


def allows(form: str, values: Array) -> bool:
    """Whether the form is defined for these quantities."""
    return bool(values.min() > 0 if form == "log" else values.min() >= 0)


def transformed(
    target: Target, form: str | None = None, standardise: bool = True, times: Array | None = None
) -> tuple[TargetTransform, Array]:
    """The transform that these training rows give, and the values for a family to fit."""
    if target.n_classes:
        present, codes = np.unique(target.values, return_inverse=True)
        return TargetTransform(target.n_classes, present.tolist()), codes
    values, limits, top = target.learned, TargetRange.of_target(target, times), 0.0
    if form and not allows(form, values):
        raise InputError(
            f"{TARGET_FORM}={form} needs values {'above 0' if form == 'log' else 'of 0 or more'}, but the model for "
            f"{target.name!r} must learn {values.min():.6g}. Leave it out of --grid."
        )
    if target.scale is not None and not form:
        # A break in one series is many times its usual error, so the tails are drawn in. The mean error is not
        # learned: it comes from the booms and slumps that the training period happened to hold.
        drawn_in = np.arcsinh(2 * values)
        _, scale, y = _standardised(drawn_in)
        return TargetTransform(0, [], 0.0, scale, _ERRORS, float(np.abs(drawn_in).max())), y
    if form in POWERS and not values.any():
        form = None  # a mean of 0 has no logarithm
    if form in POWERS:
        mean = float(values.mean())
        centre, scale, top, y = float(np.log(mean)), 1.0, float(np.log(max(values.max(), mean))), values / mean
    else:
        if form:
            values = np.log(values) if form == "log" else np.log1p(values)
            top = float(values.max())
        centre, scale, y = _standardised(values) if standardise else (0.0, 1.0, values)
    return TargetTransform(0, [], centre, scale, form, top, limits.low, limits.high), y


def _standardised(values: Array) -> tuple[float, float, Array]:
    """The mean, deviation and z-scores, so that one default grid suits targets of any size."""
    size = float(np.abs(values).max()) or 1.0  # divided out first, so that squares stay finite
    small = values / size
    centre, scale = float(small.mean()), float(small.std()) or 1.0
    return centre * size, scale * size, (small - centre) / scale
