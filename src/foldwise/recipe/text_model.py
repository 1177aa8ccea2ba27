"""Fitting `TextScores`: ridge regression on a column's terms, cross-fitted within one training set."""

from dataclasses import replace
from typing import Any

import numpy as np

from foldwise.arrays import Array
from foldwise.recipe.blocks import blocks
from foldwise.recipe.categories import EFFECT_SIZE
from foldwise.recipe.encoder import FittedEncoder
from foldwise.recipe.features import Features
from foldwise.recipe.levels import Lists
from foldwise.recipe.memo import fingerprint
from foldwise.recipe.signal import Signal, standardised
from foldwise.recipe.terms import Terms, distinct_hashes
from foldwise.recipe.text_scores import NORM_POWER, TextScores, term_weights
from foldwise.solvers.linear.lanczos import MOST_STEPS, cross_fitted_ridge
from foldwise.threads import checkpoint

MOST_CLASSES = 100  # with a score; the commonest ones
MOST_TERMS, MOST_EFFECTS = 2**19, 2**22  # the commonest terms are kept
MOST_OCCURRENCES = 2**23  # of words and pairs; past this a sample of the rows is learned from
LEAST_Z_SCORE = 2.0  # of the held-out scores' correlation with the target; a weaker text is left out
_RANK_CORRELATION = 0.9  # a quantity less like its ranks than this has long tails
_CELLS_AT_ONCE = 2**25


def fit_text_scores(features: Features, name: str, signal: Signal) -> FittedEncoder:
    """The encoder and the training rows' held-out scores. Every form of one training set shares them."""
    terms, texts = features.terms_of(name)
    responses = _responses(signal)
    key = name, signal.seed, fingerprint(texts, responses, signal.weights, signal.known, signal.folds)
    return features.fits.get(key, lambda: _fit(name, terms, texts, responses, signal))


def _responses(signal: Signal) -> Array:
    """Shaped (rows, responses). Classes share one scale. A quantity with long tails is joined by its ranks."""
    if signal.target.n_classes:
        lines = signal.indicators(MOST_CLASSES)
        lines -= (lines * signal.weights).mean(axis=1, keepdims=True)
        return lines.T / (np.sqrt((lines**2 * signal.weights).mean()) or 1.0)
    [values] = signal.responses
    ordered = np.sort(values)
    middles = np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")
    [ranks] = standardised(middles[None] / len(values), signal.weights)
    return np.column_stack(
        [values] if (ranks * values * signal.weights).mean() > _RANK_CORRELATION else [values, ranks]
    )


def _fit(name: str, terms: Terms, texts: Array, responses: Array, signal: Signal) -> FittedEncoder:
    (rows, outputs), weights, folds = responses.shape, signal.weights, signal.folds
    order = np.random.default_rng(signal.seed).permutation(rows)
    count = np.searchsorted(np.cumsum(terms.sizes(texts)[order]), MOST_OCCURRENCES) + 1
    learned, others = np.sort(order[:count]), np.sort(order[count:])
    matrix = TermMatrix(terms.take(texts[learned]), min(MOST_TERMS, MOST_EFFECTS // outputs))
    encoder = TextScores(name, len(learned), matrix.hashes, matrix.counts, np.empty((outputs, len(matrix.hashes)), "f"))
    known = np.column_stack([signal.known[folds[learned]], np.ones(len(learned), bool)])  # the last fit is saved
    crossed = np.zeros((rows, outputs))
    for part in blocks(outputs, known.shape[1] * (MOST_STEPS * len(learned) + matrix.width), _CELLS_AT_ONCE):
        duals = cross_fitted_ridge(matrix.kernel, responses[learned, part], weights[learned], known, folds[learned])
        scores = matrix.kernel(duals.reshape(len(learned), -1)).reshape(duals.shape)
        crossed[learned, part] = scores[np.arange(len(learned)), folds[learned]]
        encoder.effects[part] = matrix.effects(duals[:, -1])
        for fold in np.unique(folds[others]):
            own = others[folds[others] == fold]
            crossed[own, part] = replace(encoder, effects=matrix.effects(duals[:, fold])).scores(terms, texts[own])
    products = weights[:, None] * crossed * responses
    if products.sum() <= LEAST_Z_SCORE * np.linalg.norm(products):
        return FittedEncoder(TextScores(name, 0, np.empty(0, np.uint32), np.empty(0, np.int32), np.empty((outputs, 0))))
    gain = float(EFFECT_SIZE * products.sum() / (weights @ crossed**2).sum())
    return FittedEncoder(replace(encoder, effects=gain * encoder.effects), gain * crossed.T)


class TermMatrix:
    """The TF-IDF matrix of some texts, X = words @ pieces + pairs, which is never multiplied out.

    Its rows are scaled so that their squared lengths average about 1.
    """

    def __init__(self, terms: Terms, most_terms: int) -> None:
        rows, pieces, pairs = len(terms.words), terms.pieces, terms.pairs
        hashes, columns = distinct_hashes(np.append(pieces.items, pairs.items))
        uses = np.bincount(terms.words.items, minlength=len(pieces))
        occurrences = np.append(uses[pieces.owners], np.ones(len(pairs.items)))
        counts = np.minimum(np.bincount(columns, occurrences), rows).astype(np.int32)
        is_kept = np.ones(len(hashes), bool)
        if len(hashes) > most_terms:
            is_kept[np.argsort(-counts, kind="stable")[most_terms:]] = False
        weights = term_weights(hashes, np.where(is_kept, counts, 1), rows)
        pieces, pairs = map(Lists, np.split(columns, [len(pieces.items)]), (pieces.starts, pairs.starts))
        by_word, by_text = (lists.sums(weights[None] ** 2, lists.items) for lists in (pieces, pairs))
        [squares] = terms.words.sums(by_word, terms.words.items) + by_text
        self._unit = float(np.mean(squares ** (1 - 2 * NORM_POWER)) ** -0.5)
        scales = self._unit / squares**NORM_POWER
        self.hashes, self.counts, self._weights = hashes[is_kept], counts[is_kept], weights[is_kept].astype(np.float32)
        self._words = _sparse(terms.words, scales[terms.words.owners], len(pieces))
        self._pieces = _sparse(pieces, weights[pieces.items], len(hashes))[:, is_kept]
        self._pairs = _sparse(pairs, weights[pairs.items] * scales[pairs.owners], len(hashes))[:, is_kept]
        self._by_pieces, self._by_pairs = _Gram(self._pieces), _Gram(self._pairs)
        self._words_t = self._words.T
        self.width = 3 * len(pieces) + self._by_pieces.width + self._by_pairs.width  # of `kernel`'s working arrays

    def kernel(self, duals: Array) -> Array:
        """X @ X.T @ duals, but for the rare pair whose hash is a word's."""
        checkpoint()
        return self._words @ self._by_pieces.times(self._words_t @ duals) + self._by_pairs.times(duals)

    def effects(self, duals: Array) -> Array:
        """What each term adds to a text's scores before its norm divides them, shaped (responses, terms)."""
        coefficients = self._pieces.T @ (self._words_t @ duals) + self._pairs.T @ duals
        return np.ascontiguousarray(coefficients.T) * (self._unit * self._weights)


class _Gram:
    """A sparse matrix times its transpose. Most terms occur once, and add only to the diagonal."""

    def __init__(self, matrix: Any) -> None:
        is_shared = np.bincount(matrix.indices, minlength=matrix.shape[1]) > 1
        self._shared = matrix[:, is_shared]
        self._shared_t, self.width = self._shared.T, self._shared.shape[1]
        self._diagonal = (matrix.power(2) @ (~is_shared).astype(np.float32))[:, None]

    def times(self, vectors: Array) -> Array:
        return self._shared @ (self._shared_t @ vectors) + self._diagonal * vectors


def _sparse(lists: Lists, values: Array, width: int) -> Any:
    from scipy.sparse import csr_array

    arrays = values.astype(np.float32), lists.items.astype(np.int32), lists.starts.astype(np.int32)
    return csr_array(arrays, (len(lists), width))
