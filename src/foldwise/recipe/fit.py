"""Fitting a recipe on one training set, and on nothing else."""

from dataclasses import replace
from numbers import Integral
from typing import get_args, get_type_hints

import numpy as np

from foldwise.arrays import Array
from foldwise.errors import InputError, unknown
from foldwise.options import PrepareOptions
from foldwise.recipe.categories import fit_categories
from foldwise.recipe.dates import fit_dates
from foldwise.recipe.encoder import FitContext, Form
from foldwise.recipe.features import Features
from foldwise.recipe.numbers import Numbers, fit_numbers
from foldwise.recipe.recipe import Encoding, Recipe
from foldwise.recipe.reduction import Centres, Components, best_columns
from foldwise.recipe.scaling import Scaling
from foldwise.recipe.signal import Signal
from foldwise.recipe.text_model import MOST_CLASSES
from foldwise.recipe.words import Words, fit_words
from foldwise.target import Target

FLOAT64_CELLS = 20_000_000
SCALES = get_args(get_args(get_type_hints(PrepareOptions)["scale"])[0])


def fit_recipe(
    features: Features,
    target: Target | None,
    form: Form,
    options: PrepareOptions,
    seed: int,
    groups: Array | None = None,
    times: Array | None = None,
) -> tuple[Recipe, Array]:
    """The recipe, and the matrix to train on: as `transform` gives it, but with target encodings cross-fitted."""
    check_options(options)
    signal = None if target is None else Signal(target, seed, groups, times)
    scaled = FitContext("scaled", options.scale, signal)
    if options.select and options.select < len(features.names):
        features = _select(features, scaled, options.select)
    setting = scaled if options.pca else replace(scaled, form=form)
    encoding, x = _encode(features, setting)
    recipe = Recipe(encoding, encoding.dtype if form == "scaled" else "float32")
    if options.pca:
        components = Components.fit(x, options.pca, seed)
        recipe, x = replace(recipe, components=components), components.apply(x)
    placed = x
    if options.cluster_features:
        space, placed = (None, x) if setting.form == "scaled" else _encode(features, scaled)
        recipe = replace(recipe, centres=Centres.fit(placed, options.cluster_features, seed), space=space)
    return recipe, recipe.finish(x, placed)


def likely_matrix(features: Features, n_classes: int, form: Form, options: PrepareOptions, seed: int) -> Array:
    """A matrix of about the width and spread that training will have, made without the labels."""
    recipe, x = fit_recipe(features, None, form, options, seed)
    texts = [name for name in features.named("text") if name not in features.with_answers]
    if not texts or recipe.components:
        return x
    is_kept = np.ones(x.shape[1], bool)
    for encoder, span in recipe.encoding.spans():
        is_kept[span] = not (isinstance(encoder, Words) and encoder.column in texts)
    scores = len(texts) * (min(n_classes, MOST_CLASSES) if n_classes > 2 else 1)
    return np.hstack([x[:, is_kept], np.random.default_rng(seed).normal(size=(len(x), scores))])


def as_given(columns: list[str]) -> Recipe:
    """The recipe that hands over these number columns unchanged."""
    unchanged = Scaling.linear(np.zeros(len(columns)), np.ones(len(columns)))
    return Recipe(Encoding([Numbers(columns, unchanged, None, np.empty(0, np.intp))], "float64"), "float64")


def check_options(options: PrepareOptions) -> None:
    if options.scale is not None and options.scale not in SCALES:
        raise unknown("scaling", options.scale, SCALES)
    for name in ("select", "pca", "cluster_features"):
        count = getattr(options, name)
        if count is not None and (isinstance(count, bool) or not isinstance(count, Integral) or count < 1):
            raise InputError(f"--{name.replace('_', '-')} must be a whole number of 1 or more, not {count!r}.")


def _select(features: Features, scaled: FitContext, count: int) -> Features:
    if scaled.signal is None:
        raise InputError("--select needs a target to choose columns by. Name the columns with --feature instead.")
    encoding, x = _encode(features, scaled)
    best = set(best_columns(x, encoding.sources(), scaled.signal, count))
    return features.only([name for name in features.names if name in best])


def _encode(features: Features, setting: FitContext) -> tuple[Encoding, Array]:
    fitted = [step for fit in (fit_numbers, fit_categories, fit_dates, fit_words) for step in fit(features, setting)]
    encoding = Encoding([step.encoder for step in fitted], "float32")
    if setting.form == "scaled" and (
        setting.scale in ("none", "max") or len(features) * encoding.width <= FLOAT64_CELLS
    ):
        encoding = replace(encoding, dtype="float64")  # uncentred numbers need it at any size
    x = encoding.apply(features)
    for step, (_, span) in zip(fitted, encoding.spans(), strict=True):
        if step.crossed is not None:
            x[:, span.stop - len(step.crossed) : span.stop] = step.crossed.T
    return encoding, x
