"""The measurement: how much skill a cheap flexible model loses when its folds respect a structure."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldwise.arrays import Array, Rows
from foldwise.dependence.sample import Sample, residuals, shuffled, spread, standardised, target_signals
from foldwise.families.base import TrainingSet
from foldwise.families.registry import family_named
from foldwise.tables.table import Table
from foldwise.target import Target

_MOST_ROWS, _MOST_COLUMNS, _FEWEST_LEVELS_KEPT = 1_600, 40, 60
_FOLDS = 4
FEWEST_ROWS = 12  # on fewer no test can tell structure from chance
_ROWS_IN_TREES = 20_000  # small tables can afford more trees, and need them


@dataclass(frozen=True)
class Optimism:
    """What shuffled folds hide. Errors are squared, on a target of variance 1."""

    share: float  # of the error under blocked folds
    loss: float  # the difference in error, which is the loss of R²
    z_score: float
    residuals: Array  # under blocked folds

    def exceeds(self, share: float, loss: float = 0.01, z_score: float = 3) -> bool:
        """Whether the loss is both material and beyond chance."""
        return self.share >= share and self.loss >= loss and self.z_score >= z_score


@dataclass(frozen=True)
class Probe:
    """A ridge regression with extra trees on its residuals, for a sample of rows."""

    sample: Sample
    outcome: Array  # (signals, rows), standardised
    is_input: Array  # for each of the sample's columns

    def features(self, hidden: Collection[str] = ()) -> Array:
        return self.sample.ranks[self.is_input & ~np.isin(self.sample.names, list(hidden))]

    def unexplained(self, hidden: Collection[str] = ()) -> Array:
        """What a linear model on the strongest inputs leaves of the outcome."""
        features = self.features(hidden)
        strongest = np.argsort(-np.abs(features @ self.outcome.T).max(axis=1), kind="stable")
        return standardised(residuals(self.outcome, features[strongest[: len(self.sample.rows) // 10]], 0.01))

    def blocked(self, blocks: Array, hidden: Collection[str] = ()) -> Optimism:
        """The optimism of shuffled folds against folds that keep each block whole. `blocks` are of the table's rows."""
        _, block, sizes = np.unique(blocks[self.sample.rows], return_inverse=True, return_counts=True)
        # Blocks take turns in the order of their mean outcome, so that no fold lacks a class or a range.
        means = np.bincount(block, 2 ** np.arange(len(self.outcome)) @ self.outcome) / sizes
        turn = np.argsort(np.lexsort((np.random.default_rng(0).random(len(sizes)), means.round(6))))
        fold = (turn % _FOLDS)[block]
        return self._against_shuffled([(fold != each, fold == each) for each in np.unique(fold)], hidden)

    def forward(self, times: Array) -> Optimism:
        """The optimism of shuffled folds against training on the past, over the later half of the rows."""
        times = times[self.sample.rows]
        half, late = np.nanquantile(times, [0.5, 0.75], method="higher")
        return self._against_shuffled([(times < half, (times >= half) & (times < late)), (times < late, times >= late)])

    def _against_shuffled(self, splits: list[tuple[Array, Array]], hidden: Collection[str] = ()) -> Optimism:
        features = self.features(hidden)
        left = self._held_out(features, splits)
        mixed = self._shuffled if len(features) == self.is_input.sum() else self._held_out(features, self._random_folds)
        scored = ~np.isnan(left[0])
        if not scored.any():
            return Optimism(0, 0, 0, np.zeros_like(left))
        error = (left[:, scored] ** 2).mean(axis=0)
        gain = error - (mixed[:, scored] ** 2).mean(axis=0)
        z_score = gain.mean() / max(gain.std(), 1e-12) * np.sqrt(len(gain))
        return Optimism(gain.mean() / max(error.mean(), 1e-12), gain.mean(), z_score, np.nan_to_num(left))

    @cached_property
    def _random_folds(self) -> list[tuple[Array, Array]]:
        fold = np.random.default_rng(0).permutation(len(self.sample.rows)) % _FOLDS
        return [(fold != each, fold == each) for each in range(_FOLDS)]

    @cached_property
    def _shuffled(self) -> Array:
        return self._held_out(self.features(), self._random_folds)

    def _held_out(self, features: Array, splits: list[tuple[Array, Array]]) -> Array:
        """Residuals of the rows that the splits score; NaN elsewhere."""
        left = np.full(self.outcome.shape, np.nan)
        x = np.ascontiguousarray(features.T if len(features) else np.zeros((len(self.sample.rows), 1)), np.float32)
        trees = int(np.clip(_ROWS_IN_TREES // left.size, 7, 30))
        params = {"kind": "extra", "trees": trees, "min_leaf": 1, "column_share": min(0.7, 7 / x.shape[1])}
        forest = family_named("forest")
        for train, test in splits:
            if train.sum() < 2 or not test.any():
                continue
            # Held to the training range, since the models that usually win cannot extrapolate either.
            centred = x.clip(x[train].min(axis=0), x[train].max(axis=0)) - x[train].mean(axis=0)
            gram = centred[train].T @ centred[train] + (x.shape[1] + 0.01 * train.sum()) * np.eye(x.shape[1])
            for signal, out in zip(self.outcome, left, strict=True):
                rest = signal - centred @ np.linalg.solve(gram, centred[train].T @ signal[train])
                fitted = forest.fit(TrainingSet(x[train], rest[train], 0), params)
                out[test] = rest[test] - forest.predict(fitted, x[test])
        return left


@dataclass(frozen=True)
class ProbeData:
    """The part of a table that decisions may rest on."""

    table: Table
    target: Target | None
    candidates: list[str]  # every column but the target and the constant ones
    columns: list[str]  # those that describe a row: no identifiers and no leaks
    inputs: Collection[str]
    leaks: Collection[str]
    rows: Rows  # in file order: one of each set of copies, and none that is sealed
    subsets: Array | None  # of --by

    def is_date(self, name: str) -> bool:
        return self.table.columns[name].kind == "date"

    def divides_subsets(self, values: Array) -> bool:
        """False for values that only repeat the subsets of --by, which each have a model of their own."""
        if self.subsets is None:
            return True
        pairs = np.unique(self.subsets * len(values) + np.unique(values, return_inverse=True)[1])
        return bool(np.median(np.bincount(pairs // len(values))) >= 3)

    @cached_property
    def probe(self) -> Probe:
        """The probe on a random sample."""
        return self.probe_on(np.sort(shuffled(self.rows, _MOST_ROWS)))

    def probe_by(self, blocks: Array) -> Probe:
        """The probe on a sample of whole blocks, since a sample of rows would seldom meet a small block twice."""
        if len(self.rows) <= _MOST_ROWS or blocks.max() < _FEWEST_LEVELS_KEPT:
            return self.probe
        own = blocks[self.rows]
        place = np.random.default_rng(0).permutation(own.max() + 1)[own]
        sizes = np.bincount(place)
        enough = max(
            np.searchsorted(sizes.cumsum(), _MOST_ROWS), np.searchsorted((sizes > 0).cumsum(), _FEWEST_LEVELS_KEPT)
        )
        return self.probe_on(np.sort(shuffled(self.rows[place < enough], _MOST_ROWS)))

    def probe_along(self, times: Array) -> Probe:
        """The probe on rows in time order. Of a long table it takes stretches from all over, to keep neighbours."""
        rows = self.rows[~np.isnan(times[self.rows])]
        rows = shuffled(rows, len(rows))  # ties in no order, as the file may be sorted by the target
        rows = rows[np.argsort(times[rows], kind="stable")]
        if len(rows) > _MOST_ROWS:
            length = _MOST_ROWS // 20
            rows = rows[(np.linspace(0, len(rows) - length, 20).astype(int)[:, None] + np.arange(length)).ravel()]
        return self.probe_on(rows)

    def probe_on(self, rows: Rows) -> Probe:
        sample = Sample.of(self.table, spread(self.columns, _MOST_COLUMNS), rows)
        is_input = np.array([name in self.inputs for name in sample.names], bool)
        if self.target is not None:
            return Probe(sample, target_signals(self.target, rows), is_input)
        # With no target, the last measurements stand in for one.
        stand_ins = np.argsort(2 * sample.continuous + sample.numeric, kind="stable")[-2:]
        is_input[stand_ins] = False
        return Probe(sample, sample.ranks[stand_ins] if len(stand_ins) else np.zeros((1, len(rows))), is_input)
