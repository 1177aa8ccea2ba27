"""The measurement: how much skill a cheap flexible model loses when its folds respect a structure."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from foldwise.arrays import Array, Rows
from foldwise.dependence.correlation import intraclass_correlation
from foldwise.dependence.sample import Sample, residuals, shuffled, spread, squared_distances, target_signals
from foldwise.tables.table import Table
from foldwise.target import Target

_MOST_ROWS, _MOST_COLUMNS, _FEWEST_BLOCKS_KEPT = 1_200, 40, 60
_FOLDS = 4


@dataclass(frozen=True)
class Optimism:
    """What shuffled folds hide. Errors are squared, on a target of variance 1."""

    share: float  # of the error under folds that respect the structure
    loss: float  # the difference in error, which is the loss of R²
    z_score: float
    roughness: float = 1.0  # of recalled errors, along the numbers of their blocks

    def exceeds(self, share: float, loss: float = 0.0, z_score: float = 3) -> bool:
        """Whether the loss is both material and beyond chance."""
        return self.share >= share and self.loss >= loss and self.z_score >= z_score


@dataclass(frozen=True)
class Probe:
    """A ridge regression, corrected by the residuals of each row's nearest neighbours."""

    rows: Rows
    features: Array  # (columns, rows), as ranks
    outcome: Array  # (signals, rows), standardised

    @cached_property
    def unexplained(self) -> Array:
        """What a linear model on the strongest inputs leaves of the outcome."""
        strongest = np.argsort(-np.abs(self.features @ self.outcome.T).max(axis=1), kind="stable")
        return residuals(self.outcome, self.features[strongest[: len(self.rows) // 10]], 0.01)

    def recall(self, blocks: Array) -> Optimism:
        """What a model gains by recalling each row's block: the error on unseen blocks that their rows share."""
        errors = self._errors(self._folds(blocks[self.rows]))
        alike = intraclass_correlation(errors, blocks[self.rows])
        at = alike.z_score.argmax()
        return Optimism(alike.share[at], alike.share[at] * errors[at].var(), alike.z_score[at], alike.roughness[at])

    def blocked(self, blocks: Array) -> Optimism:
        """What the other columns alone give away, against folds that keep each block whole."""
        return self._against_shuffled(self._folds(blocks[self.rows]))

    def forward(self, times: Array) -> Optimism:
        """The same against training on the past, over the later half of the rows."""
        times = times[self.rows]
        half, late = np.nanquantile(times, [0.5, 0.75], method="higher")
        return self._against_shuffled([(times < half, (times >= half) & (times < late)), (times < late, times >= late)])

    def _folds(self, blocks: Array) -> list[tuple[Array, Array]]:
        _, block, sizes = np.unique(blocks, return_inverse=True, return_counts=True)
        # Blocks take turns in the order of their mean outcome, so that no fold lacks a class or a range.
        means = np.bincount(block, 2 ** np.arange(len(self.outcome)) @ self.outcome) / sizes
        turn = np.argsort(np.lexsort((np.random.default_rng(0).random(len(sizes)), means.round(6))))
        return [(turn[block] % _FOLDS != fold, turn[block] % _FOLDS == fold) for fold in range(_FOLDS)]

    def _against_shuffled(self, splits: list[tuple[Array, Array]]) -> Optimism:
        scored = np.any([test for _, test in splits], axis=0)
        mixed = self._folds(np.arange(len(self.rows)))
        error, flattered = ((self._errors(each)[:, scored] ** 2).mean(axis=0) for each in (splits, mixed))
        gain = error - flattered
        z_score = gain.mean() / max(gain.std(), 1e-12) * np.sqrt(len(gain))
        return Optimism(gain.mean() / max(error.mean(), 1e-12), gain.mean(), z_score)

    @cached_property
    def _nearness(self) -> Array:
        """Inverse-distance weights, so steep that the nearest rows in any training set prevail."""
        points = self.features.T.astype(np.float32) / np.float32(np.sqrt(max(len(self.features), 1)))
        weights = np.reciprocal(squared_distances(points, points) + np.float32(0.01))
        return np.square(np.square(weights, out=weights), out=weights)

    def _errors(self, splits: list[tuple[Array, Array]]) -> Array:
        """The residuals of the rows that the splits score; 0 elsewhere."""
        x, (left, near) = self.features.T, np.zeros((2, *self.outcome.T.shape))
        for train, test in splits:
            if train.any():
                # Held to the training range, since the models that usually win cannot extrapolate either.
                centred = x.clip(x[train].min(axis=0), x[train].max(axis=0)) - x[train].mean(axis=0)
                gram = centred[train].T @ centred[train] + (x.shape[1] + 0.01 * train.sum()) * np.eye(x.shape[1])
                rest = self.outcome.T - centred @ np.linalg.solve(gram, centred[train].T @ self.outcome.T[train])
                rest -= rest[train].mean(axis=0)
                sums = self._nearness[test] @ np.column_stack([rest * train[:, None], train]).astype(np.float32)
                left[test], near[test] = rest[test], sums[:, :-1] / sums[:, -1:]
        # The neighbours count for as much as they help.
        return (left - near * np.clip((left * near).sum() / max((near * near).sum(), 1e-12), 0, 1)).T


@dataclass(frozen=True)
class ProbeData:
    """The part of a table that a decision may rest on."""

    table: Table
    target: Target | None
    columns: list[str]  # those that describe a row: no identifiers and no leaks
    inputs: Collection[str]
    rows: Rows  # in file order: one of each set of copies

    def without(self, names: Collection[str]) -> "ProbeData":
        return replace(self, columns=[name for name in self.columns if name not in names])

    @cached_property
    def sample(self) -> Sample:
        return self._sample_of(np.sort(shuffled(self.rows, _MOST_ROWS)))

    def sample_by(self, blocks: Array) -> Sample:
        """A sample of whole blocks, since a sample of rows would seldom meet a small block twice."""
        if len(self.rows) <= _MOST_ROWS or blocks.max() < _FEWEST_BLOCKS_KEPT:
            return self.sample
        place = np.random.default_rng(0).permutation(blocks.max() + 1)[blocks[self.rows]]
        enough = max(np.searchsorted(np.bincount(place).cumsum(), _MOST_ROWS), place.min() + _FEWEST_BLOCKS_KEPT)
        return self._sample_of(np.sort(shuffled(self.rows[place < enough], _MOST_ROWS)))

    def sample_along(self, times: Array) -> Sample:
        """A sample in time order. Of a long table it takes stretches from all over, to keep neighbours."""
        rows = shuffled(self.rows[~np.isnan(times[self.rows])], len(self.rows))  # the file may be sorted by the target
        rows, length = rows[np.argsort(times[rows], kind="stable")], _MOST_ROWS // 20
        if len(rows) > _MOST_ROWS:
            rows = rows[(np.linspace(0, len(rows) - length, 20).astype(int)[:, None] + np.arange(length)).ravel()]
        return self._sample_of(rows)

    def _sample_of(self, rows: Rows) -> Sample:
        return Sample(self.table, spread(self.columns, _MOST_COLUMNS), rows)

    def probe(self, sample: Sample, hidden: Collection[str] = ()) -> Probe:
        used = np.array([name in self.inputs and name not in hidden for name in sample.names], bool)
        if self.target is not None:
            return Probe(sample.rows, sample.ranks[used], target_signals(self.target, sample.rows))
        # With no target, the last measurements stand in for one.
        stand_ins = np.argsort(2 * sample.continuous + sample.numeric, kind="stable")[-2:]
        used[stand_ins] = False
        outcome = sample.ranks[stand_ins] if len(stand_ins) else np.zeros((1, len(sample.rows)))
        return Probe(sample.rows, sample.ranks[used], outcome)
