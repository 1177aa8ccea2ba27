"""The expected size of each row's error, by a gamma regression of held-out absolute errors with a log link."""

from dataclasses import dataclass, replace

import numpy as np

from foldwise.arrays import Array
from foldwise.ensemble.target_range import TargetRange
from foldwise.recipe.blocks import blocks
from foldwise.recipe.features import Features
from foldwise.recipe.fit import Recipe

# Ridge penalties, in rows: the level, the prediction, its three bends, and the members' disagreement; then each input.
_PENALTIES, _INPUT_PENALTY = (1e-9, 10.0, 50.0, 50.0, 50.0, 5.0), 250.0
_CLEAR_Z, _CLEAR_PENALTY = 3.5, 25.0  # for an input that clearly bears on the errors, times its variance
_LEAST_ERROR, _MOST_RATIO = 0.05, 6.0  # so that neither exact hits nor a few wild misses decide the fit
_FARTHEST_INPUT = 2.5  # standard deviations
_STEPS = 8


@dataclass(frozen=True)
class Predicted:
    """Rows with what a model made of them."""

    features: Features
    values: Array
    disagreement: Array  # the members' mean distance from the blend

    def take(self, rows: Array) -> "Predicted":
        return Predicted(self.features.take(rows), self.values[rows], self.disagreement[rows])


@dataclass(frozen=True)
class ErrorScale:
    """Its terms are the prediction's place in the target's range, the members' disagreement, and the inputs."""

    recipe: Recipe
    limits: TargetRange
    unit: float  # the mean absolute error
    usual_disagreement: float  # in that unit
    places: Array  # of the held-out predictions: the least, the three quartiles, the most, and the deviation
    curved: Array  # the recipe's outputs whose distance from their middle is a term too
    coefficients: Array

    @classmethod
    def fit(
        cls, recipe: Recipe, limits: TargetRange, held_out: Predicted, errors: Array, parts: Array, units: Array
    ) -> tuple["ErrorScale", Array]:
        """The model, and each row's scale by the same model fitted without that row's part.

        `units` number the sets of rows that are independent of each other.
        """
        unit, x = max(float(np.abs(errors).mean()), 1e-300), recipe.transform(held_out.features)
        place = _place(held_out.values, limits, unit)
        places = np.append(np.quantile(place, np.linspace(0, 1, 5)), place.std() or 1.0)
        curved = np.flatnonzero(((x > x.min(axis=0)) & (x < x.max(axis=0))).any(axis=0))
        model = cls(recipe, limits, unit, float(held_out.disagreement.mean() / unit) + 1e-6, places, curved, x[0])
        terms, sizes = model._terms(held_out, x), np.abs(errors) / unit + _LEAST_ERROR
        means = np.append(0.0, terms[:, 1:].mean(axis=0))
        terms -= means
        penalties = _penalties(terms, sizes, units)
        gram, logs = terms.T @ terms + np.diag(penalties), np.zeros(len(sizes))
        for part in np.unique(parts):
            held = parts == part
            if not held.all():
                own = terms[held]
                logs[held] = own @ _gamma_regression(terms[~held], sizes[~held], gram - own.T @ own, penalties)
        coefficients = _gamma_regression(terms, sizes, gram, penalties)
        coefficients[0] -= means @ coefficients
        return replace(model, coefficients=coefficients), unit * np.exp(logs)

    def of(self, predicted: Predicted) -> Array:
        logs, rows = np.empty(len(predicted.values)), np.arange(len(predicted.values))
        for block in blocks(len(rows), len(self.coefficients)):
            part = predicted.take(rows[block])
            # Unlike BLAS, einsum sums each row in the same order whatever the batch.
            logs[block] = np.einsum(
                "rt,t->r", self._terms(part, self.recipe.transform(part.features)), self.coefficients
            )
        return self.unit * np.exp(logs)

    def _terms(self, predicted: Predicted, x: Array) -> Array:
        least, *quartiles, most, deviation = self.places
        place = _place(predicted.values, self.limits, self.unit).clip(least, most + deviation)
        bends = np.maximum(place[:, None] - [least, *quartiles], 0) / deviation
        disagreement = np.log(predicted.disagreement / self.unit / self.usual_disagreement + 0.5)
        x = x.clip(-_FARTHEST_INPUT, _FARTHEST_INPUT)
        terms = np.column_stack([np.ones(len(x)), bends, disagreement, x, np.abs(x[:, self.curved])])
        return np.ascontiguousarray(terms)


def _place(values: Array, limits: TargetRange, unit: float) -> Array:
    """The logarithm for a range with one end and the logit for one with two, since errors shrink towards an end."""
    if limits.low is None and limits.high is None:
        return values / unit
    ends = [(sign, end) for sign, end in ((1, limits.low), (-1, limits.high)) if end is not None]
    return np.sum([sign * np.log(sign * (values - end) + 0.2 * unit) for sign, end in ends], axis=0)


def _penalties(terms: Array, sizes: Array, units: Array) -> Array:
    """Heavy for each input, unless a cluster-robust score test finds it in what the other terms leave unexplained."""
    own, inputs, penalties = terms[:, : len(_PENALTIES)], terms[:, len(_PENALTIES) :], np.array(_PENALTIES)
    coefficients = _gamma_regression(own, sizes, own.T @ own + np.diag(penalties), penalties)
    surplus = np.minimum(sizes * np.exp(-own @ coefficients), _MOST_RATIO) - 1
    scores = np.array([np.bincount(units, surplus * column) for column in inputs.T])
    clear = np.abs(scores.sum(axis=1)) > _CLEAR_Z * np.linalg.norm(scores, axis=1)
    return np.append(penalties, np.where(clear, _CLEAR_PENALTY * inputs.var(axis=0) + 1, _INPUT_PENALTY))


def _gamma_regression(terms: Array, sizes: Array, gram: Array, penalties: Array) -> Array:
    """Coefficients by Fisher scoring, whose matrix with this link is the same at every step."""
    inverse, coefficients = np.linalg.inv(gram), np.zeros(len(gram))
    for _ in range(_STEPS):
        ratios = np.minimum(sizes * np.exp(-terms @ coefficients), _MOST_RATIO)
        coefficients += inverse @ ((ratios - 1) @ terms - penalties * coefficients)
    return coefficients
