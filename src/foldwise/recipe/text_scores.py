"""A text's scores from a linear model of its TF-IDF terms: the fitted encoder, which needs only numpy."""

from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Array
from foldwise.recipe.encoder import Encoder
from foldwise.recipe.features import Features
from foldwise.recipe.levels import Lists
from foldwise.recipe.state import require, require_numbers, require_positions, require_texts
from foldwise.recipe.terms import Terms, distinct_hashes, runs
from foldwise.threads import checkpoint

GRAM_WEIGHT = 0.3  # beside a word or a pair, since a word has many
# Of a text's summed squared weights, by which it is divided. At 0.5 a long text could say no more than a short one.
NORM_POWER = 0.4
_TERMS_AT_ONCE = 2**18


@dataclass(frozen=True)
class TextScores(Encoder):
    """One output for each response: the summed effects of a text's terms, over its norm."""

    kind = "text_scores"
    column: str
    rows: int  # that it learned from
    hashes: Array  # of the terms, sorted
    counts: Array  # how often each term occurred
    effects: Array  # (responses, terms)

    def sources(self) -> list[str]:
        return [self.column] * len(self.effects)

    def names(self) -> list[str]:
        return [f"{self.column} wording {number + 1}" for number in range(len(self.effects))]

    def write(self, features: Features, out: Array) -> None:
        if len(self.hashes):
            terms, texts = features.terms_of(self.column)
            distinct, positions = np.unique(texts, return_inverse=True)
            out[:] = self.scores(terms, distinct)[positions]

    def scores(self, terms: Terms, texts: Array) -> Array:
        """Shaped (texts, responses)."""
        scores = np.empty((len(texts), len(self.effects)))
        for part in runs(terms.sizes(texts), _TERMS_AT_ONCE):
            checkpoint()
            own = terms.take(texts[part])
            sums = own.words.sums(self._sums(own.pieces), own.words.items) + self._sums(own.pairs)
            scores[part] = (sums[1:] / sums[0] ** NORM_POWER).T
        return scores

    def _sums(self, lists: Lists) -> Array:
        """Each list's summed squared weights, and then its summed effects. An unknown term has only a weight."""
        hashes, positions = distinct_hashes(lists.items)
        found = np.searchsorted(self.hashes[:-1], hashes)
        is_known = self.hashes[found] == hashes
        squares = term_weights(hashes, np.where(is_known, self.counts[found], 1), self.rows) ** 2
        known = Lists(found[positions], lists.starts).only(is_known[positions])
        return np.vstack([lists.sums(squares[None], positions), known.sums(self.effects, known.items)])

    def check(self) -> None:
        require_texts([self.column])
        require(isinstance(self.rows, int) and self.rows >= 0, "a count is not a whole number")
        require(self.hashes.dtype == np.uint32 and self.hashes.ndim == 1, "the terms are not hashes")
        require((self.hashes[1:] > self.hashes[:-1]).all(), "the terms are out of order")
        require_positions(self.counts, self.rows + 1)
        require(len(self.counts) == len(self.hashes), "terms and their counts differ in number")
        require_numbers(self.effects, len(self.effects), len(self.hashes))


def term_weights(hashes: Array, counts: Array, rows: int) -> Array:
    """The smoothed inverse document frequencies, made smaller for n-grams."""
    return (1 + np.log((rows + 1) / (counts + 1))) * np.where(hashes & 1, GRAM_WEIGHT, 1.0)
