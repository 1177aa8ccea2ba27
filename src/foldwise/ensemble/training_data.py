"""The data that every job of one search reads, and its preparation for one training set."""

import hashlib
import json
import threading
from collections import OrderedDict
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from foldwise.arrays import Array, Rows
from foldwise.ensemble.target_transform import POWERS, TARGET_FORM, TargetTransform, transformed
from foldwise.families import classical
from foldwise.families.base import Family, Params, TrainingSet
from foldwise.options import PrepareOptions
from foldwise.recipe.features import Features
from foldwise.recipe.fit import Recipe, as_given, fit_recipe
from foldwise.splits.layout import Dependence, Split
from foldwise.target import Target

PREPARATION_AXES = ("scale", "select", "pca", "cluster_features")


def digest(*parts: Any) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        is_array = isinstance(part, np.ndarray)
        content = part.tobytes() if is_array else json.dumps(part, sort_keys=True, default=repr).encode()
        hashed.update(len(content).to_bytes(8))  # so that moving a row from one part to the next shows
        hashed.update(content)
    return hashed.hexdigest()[:24]


@dataclass(frozen=True)
class Candidate:
    family: str
    params: Params  # the family's parameters, and those of the preparation and the target's form where they are tuned


def family_part(params: Params) -> Params:
    return {name: value for name, value in params.items() if name not in PREPARATION_AXES and name != TARGET_FORM}


def recipe_part(params: Params) -> Params:
    return {name: params[name] for name in PREPARATION_AXES if name in params}


def preparation_part(params: Params) -> Params:
    """The parameters that are not the family's: those of the recipe, and the target's form."""
    return {name: params[name] for name in (*PREPARATION_AXES, TARGET_FORM) if name in params}


@dataclass(frozen=True)
class PreparedSplit:
    """One split's rows as matrices, with the recipe and target transform fitted on its training rows."""

    recipe: Recipe
    target_transform: TargetTransform
    train: TrainingSet
    test_x: Array


@dataclass
class TrainingData:
    """The whole table's features and target, from which any split is prepared."""

    features: Features
    target: Target
    dependence: Dependence
    families: dict[str, Family]
    prepare: PrepareOptions = field(default_factory=PrepareOptions)
    seed: int = 0
    memory: int = 2**32  # for the whole search
    most_rows: int | None = None  # larger training sets are thinned, to meet a limit
    label: str = ""  # tells apart the searches that share a journal

    @property
    def fit_memory(self) -> int:
        """The same for any number of workers, so that results are too."""
        return min(self.memory // 5, 2**31)

    @property
    def kept_memory(self) -> int:
        """For prepared splits that wait to be used again."""
        return min(self.memory // 10, 2**29)

    def rows_fitted(self, available: int) -> int:
        return available if self.most_rows is None else min(available, self.most_rows)

    @cached_property
    def _kept(self) -> OrderedDict[str, PreparedSplit]:
        return OrderedDict()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_kept"}

    def forget_prepared(self) -> None:
        with _KEEPING:
            self._kept.clear()

    def prepared(self, split: Split, family: Family, params: Params) -> PreparedSplit:
        """The split with its inputs and target as this candidate takes them."""
        prepared, form = self._shared(split, family.form, recipe_part(params)), params.get(TARGET_FORM)
        if not form and not family.own_target:
            return prepared
        rows = self._thinned(split.train, self._seed(split))
        target_transform, y = transformed(
            self.target.take(rows), form, not family.own_target, self.dependence.take(rows).times
        )
        train = replace(prepared.train, y=y, power=POWERS.get(target_transform.form or "", 0.0))
        return replace(prepared, target_transform=target_transform, train=train)

    def _shared(self, split: Split, form: str, axes: Params) -> PreparedSplit:
        """The split as matrices of this form. Recent ones are kept, so that families can share them."""
        key = digest(split.train, split.test, form, axes)
        found = self._kept.get(key)
        if found is None:
            found = self._prepare(split, form, axes)
            with _KEEPING:
                self._kept[key] = found
                while sum(kept.train.x.nbytes + kept.test_x.nbytes for kept in self._kept.values()) > self.kept_memory:
                    self._kept.popitem(last=False)
        return found

    def _prepare(self, split: Split, form: Any, axes: Params) -> PreparedSplit:
        if form == "given":  # ready-made forecasts, which learn nothing from the training rows
            recipe = as_given(list(classical.INPUTS.values()))
            x = recipe.transform(self.features.take(split.test))
            return PreparedSplit(recipe, TargetTransform(0, []), TrainingSet(x[:0], np.empty(0), 0), x)
        seed = self._seed(split)
        rows = self._thinned(split.train, seed)
        features, target, dependence = self.features.take(rows), self.target.take(rows), self.dependence.take(rows)
        options = replace(self.prepare, **axes)
        recipe, x = fit_recipe(features, target, form, options, seed, groups=dependence.groups, times=dependence.times)
        target_transform, y = transformed(target, times=dependence.times)
        weights = None if target.weights is None else target.weights / target.weights.mean()
        train = TrainingSet(x, y, len(target_transform.present), weights, recipe.categorical, seed, self.fit_memory)
        test_x = recipe.transform(self.features.take(split.test)) if len(split.test) else x[:0]
        return PreparedSplit(recipe, target_transform, train, test_x)

    def _seed(self, split: Split) -> int:
        return int(digest(split.train, self.seed)[:7], 16)

    def _thinned(self, rows: Rows, seed: int) -> Rows:
        if self.target.weights is not None:
            rows = rows[self.target.weights[rows] > 0]
        if self.most_rows is None or len(rows) <= self.most_rows:
            return rows
        return np.sort(np.random.default_rng(seed).choice(rows, self.most_rows, replace=False))


_KEEPING = threading.Lock()
