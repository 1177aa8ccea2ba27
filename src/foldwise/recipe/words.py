"""Short free text: a few telling words as outputs of their own, and one target encoding of all its words.

Where cells list answers, each answer has an output of its own: a tick box.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldwise.arrays import Array
from foldwise.recipe.blocks import blocks
from foldwise.recipe.categories import EFFECT_SIZE
from foldwise.recipe.encoder import Encoder, FitContext, FittedEncoder
from foldwise.recipe.features import Features
from foldwise.recipe.signal import sum_by_row
from foldwise.recipe.state import require_numbers, require_positions, require_texts

MOST_WORDS = 20_000  # in a vocabulary
MOST_SHOWN = 32  # with an output of their own
MOST_TICK_BOXES = 100  # with more answers than this, they are treated as words
FEWEST_ROWS = 3
TYPICAL_WORDS = 16  # in one text; only sizes blocks


@dataclass(frozen=True)
class Words(Encoder):
    """Outputs: whether each shown word occurs, then the summed effects of the words."""

    kind = "words"
    column: str
    vocabulary: list[str]
    shown: Array  # positions in the vocabulary
    height: float  # a shown word's value where it occurs
    effects: Array  # (responses, vocabulary)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {word: position for position, word in enumerate(self.vocabulary)}

    def sources(self) -> list[str]:
        return [self.column] * (len(self.shown) + len(self.effects))

    def names(self) -> list[str]:
        shown = [f"{self.column} has {self.vocabulary[word]}" for word in self.shown]
        return shown + [f"{self.column} wording {number + 1}" for number in range(len(self.effects))]

    def write(self, features: Features, out: Array) -> None:
        bags, codes = features.bags[self.column], features.codes_of(self.column)
        matched = np.array([self._positions.get(word, -1) for word in bags.vocabulary.tolist()], np.intp)
        outputs = np.full(len(self.vocabulary), -1)
        outputs[self.shown] = np.arange(len(self.shown))
        for part in blocks(len(codes), TYPICAL_WORDS):
            rows, words = _known(*bags.of(codes[part]), matched)
            out[part][_known(rows, words, outputs)] = self.height
            out[part, len(self.shown) :] = sum_by_row(rows, self.effects[:, words], part.stop - part.start).T

    def check(self) -> None:
        require_texts([self.column, *self.vocabulary])
        require_positions(self.shown, len(self.vocabulary))
        require_numbers(np.array(self.height))
        require_numbers(self.effects, len(self.effects), len(self.vocabulary))


def _known(rows: Array, words: Array, positions: Array) -> tuple[Array, Array]:
    """The pairs whose word has a position, with that position for the word."""
    words = positions[words]
    return rows[words >= 0], words[words >= 0]


def fit_words(features: Features, setting: FitContext) -> list[FittedEncoder]:
    return [_fit_column(features, name, setting) for name in features.named("text")]


def _fit_column(features: Features, name: str, setting: FitContext) -> FittedEncoder:
    bags, count = features.bags[name], len(features)
    rows, words = bags.of(features.codes_of(name))
    counts = np.bincount(words, minlength=len(bags.vocabulary))
    usable = np.flatnonzero((counts >= FEWEST_ROWS) & (counts < count))
    kept = usable[np.argsort(-counts[usable], kind="stable")[:MOST_WORDS]]
    variances = counts[kept] / count * (1 - counts[kept] / count)
    tick_boxes = bags.are_answers and len(kept) <= MOST_TICK_BOXES
    if setting.signal is None or not len(kept) or tick_boxes:
        kept = kept if tick_boxes else kept[:MOST_SHOWN]
        shown, effects, crossed = np.arange(len(kept)), np.empty((0, len(kept))), None
    else:
        positions = np.full(len(counts), -1)
        positions[kept] = np.arange(len(kept))
        rows, words = _known(rows, words, positions)
        shown = _telling(setting.signal.totals(rows, words, len(kept))[1], count * variances)
        effects, crossed = (EFFECT_SIZE * part for part in setting.signal.encode(rows, words, len(kept)))
    height = float(max(1.0, variances[shown].sum()) ** -0.5)  # together they weigh no more than one number
    return FittedEncoder(
        Words(name, bags.vocabulary[kept].tolist(), shown, 1.0 if tick_boxes else height, effects), crossed
    )


def _telling(sums: Array, chance_variances: Array) -> Array:
    """The words tied to the target more strongly than the luckiest word of noise would be."""
    scores = (sums**2).max(axis=0) / chance_variances
    best = np.argsort(-scores, kind="stable")[:MOST_SHOWN]
    return best[scores[best] > 2 * np.log(sums.size) + 2]
