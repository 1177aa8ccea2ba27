"""What boosting, forests and neural nets have in common: a long fit passes through all the shorter ones."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from foldwise.arrays import Array
from foldwise.families.base import Family, Params, TrainingSet
from foldwise.families.parameters import by_path, check_class_weight, require, row_weights


@dataclass(frozen=True)
class Allowed:
    """The values that a parameter may take, and how to say so."""

    accepts: Callable[[Any], bool]
    words: str

    def __or__(self, other: "Allowed") -> "Allowed":
        return Allowed(lambda value: self.accepts(value) or other.accepts(value), f"{self.words}, or {other.words}")


def number(words: str, accepts: Callable[[float], bool]) -> Allowed:
    return Allowed(lambda value: type(value) in (int, float) and math.isfinite(value) and accepts(value), words)


def whole(low: int, high: int) -> Allowed:
    return Allowed(lambda value: type(value) is int and low <= value <= high, f"a whole number from {low} to {high:,}")


def one_of(*choices: object) -> Allowed:
    return Allowed(lambda value: value in choices, " or ".join(str(choice).lower() for choice in choices))


SHARE = number("a number above 0 and at most 1", lambda value: 0 < value <= 1)
NOT_NEGATIVE = number("a number of 0 or more", lambda value: value >= 0)


class StagedFamily(Family):
    """Subclasses get candidates with every default filled in, and training sets with class weights applied."""

    axes: tuple[str, ...]  # the parameters that one fit serves; the first is its length
    longest: int  # `beyond` goes no further
    skewed_forms: tuple[str | None, ...] = (None, "log")

    def __init__(self, parameters: Mapping[str, tuple[Any, Allowed]]) -> None:
        self.defaults = {name: default for name, (default, _) in parameters.items()} | {"class_weight": None}
        self.allowed = {name: allowed for name, (_, allowed) in parameters.items()}

    @abstractmethod
    def predict_paths(
        self, train: TrainingSet, x: Array, paths: Sequence[dict[int, Params]]
    ) -> Iterator[tuple[int, Array]]:
        """Like `predict_grid`. Each path maps positions to candidates."""

    def check(self, params: Params, n_classes: int) -> None:
        full = self.defaults | params
        for name, allowed in self.allowed.items():
            require(f"{self.name}.{name}", full[name], allowed.accepts(full[name]), allowed.words)
        check_class_weight(f"{self.name}.class_weight", full["class_weight"], n_classes)

    def path(self, params: Params) -> Params:
        return {name: value for name, value in (self.defaults | params).items() if name not in self.axes}

    def length(self, candidates: Sequence[Params]) -> int:
        return max((self.defaults | params)[self.axes[0]] for params in candidates)

    def predict_grid(self, train: TrainingSet, x: Array, candidates: Sequence[Params]) -> Iterator[tuple[int, Array]]:
        by_weighting: dict[str | None, list[dict[int, Params]]] = {}
        for positions in by_path(self, candidates):
            path = {position: self.defaults | candidates[position] for position in positions}
            by_weighting.setdefault(path[positions[0]]["class_weight"], []).append(path)
        for class_weight, paths in by_weighting.items():
            yield from self.predict_paths(weighted(train, class_weight), x, paths)

    def beyond(self, best: Params, tried: Sequence[Params]) -> list[Params]:
        path, length = self.path(best), self.length([best])
        lengths = {self.length([params]) for params in tried if self.path(params) == path}
        if len(lengths) < 2 or length < max(lengths) or 3 * length > self.longest:
            return []
        return [best | {self.axes[0]: longer} for longer in sorted({round(1.7 * length), 3 * length})]


def stages(params: Params, axis: str, longest: float, count: int) -> list[Params]:
    """One path, with lengths that fall from `longest` by about a third each."""
    lengths = {max(1, round(float(f"{longest / 1.6**step:.2g}"))) for step in range(count)}
    return [params | {axis: length} for length in sorted(lengths)]


def weighted(train: TrainingSet, class_weight: str | None) -> TrainingSet:
    """Without rows of no weight, and with weights that average 1, so that penalties ignore their unit."""
    weights = row_weights(train, class_weight)
    if weights is None:
        return train
    kept = slice(None) if weights.all() else weights > 0
    return replace(train, x=train.x[kept], y=train.y[kept], weights=weights[kept] / weights[kept].mean())


def n_outputs(n_classes: int) -> int:
    """Two classes need only one output, for the second."""
    return n_classes if n_classes > 2 else 1


def margin_logits(raw: Array) -> Array:
    return np.column_stack([np.zeros(len(raw)), raw]) if raw.ndim == 1 else raw
