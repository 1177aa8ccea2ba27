"""Text columns: a tick box for each answer where cells list answers, and otherwise the scores of a text model.

With no target to learn from, the commonest words get an output each.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldwise.arrays import Array
from foldwise.recipe.blocks import blocks
from foldwise.recipe.categories import MOST_LEVELS
from foldwise.recipe.encoder import Encoder, FitContext, FittedEncoder
from foldwise.recipe.features import Features
from foldwise.recipe.levels import Lists
from foldwise.recipe.state import require_numbers, require_positions, require_texts
from foldwise.recipe.text_model import fit_text_scores

MOST_SHOWN = 32  # words with an output of their own
MOST_TICK_BOXES = 100  # with more answers than this, they are treated as words
FEWEST_ROWS = 3
TYPICAL_WORDS = 16  # in one text; only sizes blocks
NEW_LEVELS = 0.05  # a category's words are read if about this share of new rows will have an unseen level
PHRASES = 0.25  # and this share of its levels have several words


@dataclass(frozen=True)
class Words(Encoder):
    """Outputs: whether each shown word occurs, then the summed effects of the words, which only format 1 has."""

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
        bags, texts = features.bags_of(self.column)
        matched = np.array([self._positions.get(word, -1) for word in bags.vocabulary.tolist()], np.intp)
        outputs = np.full(len(self.vocabulary), -1)
        outputs[self.shown] = np.arange(len(self.shown))
        for part in blocks(len(texts), TYPICAL_WORDS):
            words = _known(bags.words.take(texts[part]), matched)
            shown = _known(words, outputs)
            out[part][shown.owners, shown.items] = self.height
            out[part, len(self.shown) :] = words.sums(self.effects, words.items).T

    def check(self) -> None:
        require_texts([self.column, *self.vocabulary])
        require_positions(self.shown, len(self.vocabulary))
        require_numbers(np.array(self.height))
        require_numbers(self.effects, len(self.effects), len(self.vocabulary))


def _known(words: Lists, positions: Array) -> Lists:
    """The positions of those words that have one."""
    found = positions[words.items]
    return Lists(found, words.starts).only(found >= 0)


def fit_words(features: Features, setting: FitContext) -> list[FittedEncoder]:
    names = features.named("text")
    if setting.signal is None:
        return [FittedEncoder(_common_words(features, name)) for name in names]
    names += [name for name in features.named("category") if _has_rare_phrases(features, name)]
    return [_tick_boxes(features, name) or fit_text_scores(features, name, setting.signal) for name in names]


def _has_rare_phrases(features: Features, name: str) -> bool:
    """True for a category such as job titles, where words can place a level that is seldom or never seen."""
    span = features.levels.span(features.lines[name])
    if span.stop - span.start <= MOST_LEVELS:
        return False
    counts = np.bincount(features.codes_of(name) - span.start)
    once = features.levels.texts[span][np.flatnonzero(counts == 1)]
    if np.count_nonzero(counts) <= MOST_LEVELS or len(once) < NEW_LEVELS * len(features):  # Good and Turing's estimate
        return False
    return sum(" " in (text or "") for text in once) >= PHRASES * len(once)


def _tick_boxes(features: Features, name: str) -> FittedEncoder | None:
    if name not in features.with_answers:
        return None
    answers = _by_frequency(features, name)[0]
    return FittedEncoder(_shown(name, answers, 1.0)) if len(answers) <= MOST_TICK_BOXES else None


def _common_words(features: Features, name: str) -> Encoder:
    if boxes := _tick_boxes(features, name):
        return boxes.encoder
    words, shares = (part[:MOST_SHOWN] for part in _by_frequency(features, name))
    return _shown(name, words, float(max(1.0, shares @ (1 - shares)) ** -0.5))  # they weigh no more than one number


def _by_frequency(features: Features, name: str) -> tuple[Array, Array]:
    """The words that several rows have, but not all, commonest first; and their shares of the rows."""
    bags, texts = features.bags_of(name)
    repeats = np.bincount(texts, minlength=len(bags.words))
    counts = np.bincount(bags.words.items, repeats[bags.words.owners], len(bags.vocabulary))
    usable = np.flatnonzero((counts >= FEWEST_ROWS) & (counts < len(features)))
    kept = usable[np.argsort(-counts[usable], kind="stable")]
    return bags.vocabulary[kept], counts[kept] / len(features)


def _shown(name: str, words: Array, height: float) -> Words:
    return Words(name, words.tolist(), np.arange(len(words)), height, np.empty((0, len(words))))
