"""What the steps that turn columns into numbers have in common."""

from dataclasses import dataclass
from typing import ClassVar, Literal, TypeAlias

from foldwise.arrays import Array
from foldwise.recipe.features import Features
from foldwise.recipe.signal import Signal
from foldwise.recipe.state import Step

Form: TypeAlias = Literal["scaled", "native", "ordinal"]


@dataclass(frozen=True)
class FitContext:
    """What fitting a step may know beside the training rows."""

    form: Form
    scale: str | None
    signal: Signal | None


class Encoder(Step):
    kind: ClassVar[str]

    @property
    def width(self) -> int:
        return len(self.sources())

    def sources(self) -> list[str]:
        """The user's column behind each output."""
        raise NotImplementedError

    def names(self) -> list[str]:
        raise NotImplementedError

    def categorical(self) -> list[int]:
        """The outputs that are category codes."""
        return []

    def write(self, features: Features, out: Array) -> None:
        """Fill `out`, which is (rows, width) and holds zeros."""
        raise NotImplementedError


@dataclass(frozen=True)
class FittedEncoder:
    encoder: Encoder
    crossed: Array | None = None  # (outputs, rows): what the training rows get in place of the last outputs

    @property
    def nbytes(self) -> int:
        return sum(getattr(part, "nbytes", 0) for part in (self.crossed, *self.encoder.to_state().values()))
