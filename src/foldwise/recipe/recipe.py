"""A fitted recipe: plain data that turns features into a matrix."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from foldwise.arrays import Array
from foldwise.errors import InputError
from foldwise.recipe.categories import OneHotEncoder, OrdinalEncoder, TargetEncoder
from foldwise.recipe.dates import DateParts
from foldwise.recipe.encoder import Encoder
from foldwise.recipe.features import Features
from foldwise.recipe.numbers import Numbers
from foldwise.recipe.reduction import Centres, Components
from foldwise.recipe.state import require
from foldwise.recipe.text_scores import TextScores
from foldwise.recipe.words import Words
from foldwise.threads import checkpoint

ENCODERS: dict[str, type[Encoder]] = {
    step.kind: step for step in (Numbers, OneHotEncoder, OrdinalEncoder, TargetEncoder, DateParts, Words, TextScores)
}


@dataclass(frozen=True)
class Encoding:
    """Encoders side by side. With no output at all it gives one column of zeros, which every family can fit."""

    encoders: list[Encoder]
    dtype: str

    @cached_property
    def _ends(self) -> list[int]:
        return np.cumsum([0, *(encoder.width for encoder in self.encoders)]).tolist()

    @property
    def width(self) -> int:
        return max(1, self._ends[-1])

    def spans(self) -> Iterator[tuple[Encoder, slice]]:
        return zip(self.encoders, map(slice, self._ends, self._ends[1:]), strict=False)

    def names(self) -> list[str]:
        return [name for encoder in self.encoders for name in encoder.names()] or ["nothing"]

    def sources(self) -> list[str]:
        return [source for encoder in self.encoders for source in encoder.sources()] or [""]

    def apply(self, features: Features) -> Array:
        out = np.zeros((len(features), self.width), self.dtype)
        for encoder, span in self.spans():
            checkpoint()
            encoder.write(features, out[:, span])
        return out

    def to_state(self) -> dict[str, Any]:
        return {"dtype": self.dtype, "encoders": [{"kind": e.kind, "fields": e.to_state()} for e in self.encoders]}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Encoding":
        require(state["dtype"] in ("float32", "float64"), "the number type is unknown")
        return cls([ENCODERS[step["kind"]].from_state(step["fields"]) for step in state["encoders"]], state["dtype"])


@dataclass(frozen=True)
class Recipe:
    """The encoding, or its principal components; then the distances to any centres."""

    encoding: Encoding
    dtype: str
    components: Components | None = None
    centres: Centres | None = None
    space: Encoding | None = None  # where the centres lie, when the outputs are not scaled and so have no distances

    def transform(self, features: Features) -> Array:
        x = self.encoding.apply(features)
        if self.components:
            x = self.components.apply(x)
        return self.finish(x, self.space.apply(features) if self.space else x)

    def finish(self, x: Array, scaled: Array) -> Array:
        if self.centres:
            return np.hstack([x, self.centres.apply(scaled)], dtype=self.dtype)
        return x.astype(self.dtype, copy=False)

    @property
    def categorical(self) -> tuple[int, ...]:
        return tuple(span.start + at for encoder, span in self.encoding.spans() for at in encoder.categorical())

    @property
    def output_names(self) -> list[str]:
        names = _numbered("component", self.components.axes) if self.components else self.encoding.names()
        return names + (_numbered("distance to centre", self.centres.centres) if self.centres else [])

    @property
    def sources(self) -> list[str]:
        """The user's column behind each output; empty for an output that mixes columns."""
        sources = [""] * len(self.components.axes) if self.components else self.encoding.sources()
        return sources + [""] * (len(self.centres.centres) if self.centres else 0)

    def to_state(self) -> dict[str, Any]:
        steps = {name: getattr(self, name) for name in _STEPS}
        return {"dtype": self.dtype} | {name: step.to_state() for name, step in steps.items() if step}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Recipe":
        try:
            steps = {name: step.from_state(state[name]) for name, step in _STEPS.items() if name in state}
            recipe = cls(dtype=state["dtype"], **steps)
            recipe._check()
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise InputError(f"The model's feature preparation is damaged ({error}). Train it again.") from error
        return recipe

    def _check(self) -> None:
        require(self.dtype in ("float32", "float64"), "the number type is unknown")
        width = self.encoding.width
        if self.components:
            require(len(self.components.mean) == width, "the components do not fit the features")
            width = len(self.components.axes)
        if self.centres:
            width = self.space.width if self.space else width
            require(self.centres.centres.shape[1] == width, "the centres do not fit the features")


_STEPS: dict[str, Any] = {"encoding": Encoding, "components": Components, "centres": Centres, "space": Encoding}


def _numbered(name: str, lines: Array) -> list[str]:
    return [f"{name} {number + 1}" for number in range(len(lines))]
