"""From options to the splits of every level."""

from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Array, Rows
from foldwise.errors import InputError
from foldwise.options import SplitOptions, Splitter
from foldwise.splits.assignment import StratifiedAssignment
from foldwise.splits.forward import ForwardSplitter
from foldwise.splits.given import given_splits, goes_forward, nested_in, repeats_of
from foldwise.splits.layout import Dependence, Layout, Split, SplitKind
from foldwise.splits.request import check_options, parse_gap, parse_moment, parse_ratios, sealed_fraction, show_moment
from foldwise.splits.shuffled import ShuffledSplitter, require_affordable
from foldwise.splits.verify import Verifier, separate_groups, verify_layout
from foldwise.target import Target

ONE_SPLIT = "70/15/15"  # the ratios that take the place of folds where those would cost too much

_NO_ROWS = np.empty(0, np.intp)
_SEALING, _RATIOS, _TUNING, _FOLDS = range(4)  # a random stream each, so that one option never moves another's rows


@dataclass(frozen=True)
class SplitDesign:
    """How one table is split. `train`, `split` and the scikit-learn splitters all take their rows from here."""

    labels: Array | None  # to stratify by: integer class codes or float quantities
    dependence: Dependence
    options: SplitOptions

    def __post_init__(self) -> None:
        check_options(self.options, self.dependence)

    @property
    def kind(self) -> SplitKind:
        grouped = self.dependence.group is not None and separate_groups(self.dependence) is not None
        if self.dependence.times is not None:
            return "grouped_time" if grouped else "time"
        return (
            "grouped"
            if grouped
            else "random"
            if self.labels is None or isinstance(self.options.folds, Splitter)
            else "stratified"
        )

    @property
    def _method(self) -> ShuffledSplitter | ForwardSplitter:
        dependence, groups = self.dependence, separate_groups(self.dependence)
        if dependence.times is None:
            return ShuffledSplitter(
                StratifiedAssignment(self.labels, groups, dependence.group is None), dependence.group
            )
        gap = parse_gap(self.options.gap, dependence)
        return ForwardSplitter(dependence.times, gap, groups, dependence.time, dependence.group)

    def _random(self, stream: int) -> np.random.Generator:
        return np.random.default_rng([self.options.seed, stream])

    def seal(self, rows: Rows) -> Split:
        """Development and sealed rows, by --test FRACTION or --test-from."""
        method, rng = self._method, self._random(_SEALING)
        if (fraction := sealed_fraction(self.options.test)) is not None:
            return Split(*method.parts(rows, np.array([1 - fraction, fraction]), rng))
        if self.options.test_from is None or not isinstance(method, ForwardSplitter):
            return Split(rows, _NO_ROWS)
        cut = parse_moment(self.options.test_from, self.dependence)
        first, last = np.nanmin(method.times[rows]), np.nanmax(method.times[rows])
        if not first < cut <= last:
            raise InputError(
                f"--test-from {self.options.test_from} leaves no rows to {'test' if cut > last else 'train'} on: "
                f"{method.time!r} runs from {show_moment(first, self.dependence)} to "
                f"{show_moment(last, self.dependence)}. Choose a time between them."
            )
        return method.at(rows, cut, rng)

    def parts(self, rows: Rows, ratios: str | tuple[float, ...]) -> tuple[Rows, Rows, Rows]:
        """Train, validation and test rows. Two ratios give no validation rows."""
        shares = parse_ratios(ratios)
        train, *validation, test = self._method.parts(rows, shares[shares > 0], self._random(_RATIOS))
        return train, validation[0] if validation else _NO_ROWS, test

    def folds(self, rows: Rows) -> list[Split]:
        """The outer splits alone."""
        if isinstance(self.options.folds, Splitter):
            return given_splits(self.options.folds, rows, self.labels, self.dependence)
        splits: list[Split] = []
        for repeat in range(self.options.repeats):
            folds = self._method.folds(rows, self.options.folds, self._random(_FOLDS + repeat))
            require_affordable(len(folds) * self.options.repeats, len(rows))
            splits += folds
        return splits

    def verified(self, splits: list[Split], n_rows: int) -> list[Split]:
        Verifier(self.dependence, n_rows).verify(splits, np.arange(n_rows))
        return splits

    def nested(self, rows: Rows) -> tuple[list[Split], list[list[Split]], list[Split]]:
        """The outer splits, the inner splits of each, and the splits that choose the final model."""
        options = self.options
        if options.ratios is not None:
            return self._nested_in_parts(*self.parts(rows, options.ratios))
        if isinstance(options.folds, Splitter):
            return self._nested_in_given(options.folds, rows)
        outer, inner, final = [], [], []
        for repeat in range(options.repeats):
            levels = self._method.nested(rows, options.folds, options.inner_folds, self._random(_FOLDS + repeat))
            require_affordable(len(levels[0]) * options.repeats, len(rows))
            outer += levels[0]
            inner += levels[1]
            final += levels[2]
        return outer, inner, final

    def _nested_in_given(self, splitter: Splitter, rows: Rows) -> tuple[list[Split], list[list[Split]], list[Split]]:
        outer, inner_folds = self.folds(rows), self.options.inner_folds

        def tuning(known: Rows) -> list[Split]:
            if self.dependence.times is None and goes_forward(outer):
                return given_splits(splitter, known, self.labels, self.dependence)
            return self._method.tuning(known, inner_folds, self._random(_TUNING))

        return outer, *nested_in(outer, rows, tuning, share=inner_folds is None)

    def _nested_in_parts(
        self, train: Rows, validation: Rows, test: Rows
    ) -> tuple[list[Split], list[list[Split]], list[Split]]:
        known = np.sort(np.concatenate([train, validation]))
        if len(validation) and self.options.inner_folds is None:
            tuning = [Split(train, validation)]
        else:
            tuning = self._method.tuning(known, self.options.inner_folds, self._random(_TUNING))
        return [Split(known, test)], [tuning], tuning


def make_layout(target: Target, dependence: Dependence, options: SplitOptions, sealed: Rows | None = None) -> Layout:
    """The verified splits of every level. `sealed` are the rows of a --test table, which are taken as they are."""
    design, rows = SplitDesign(target.values, dependence, options), np.arange(len(target.values))
    layout = _layout(design, target, rows, sealed)
    if target.weights is not None and not has_weight_throughout(layout, target.weights):
        weighed = np.flatnonzero(target.weights)
        try:
            layout = _layout(design, target, weighed, None if sealed is None else np.intersect1d(sealed, weighed))
        except InputError as error:
            raise InputError(f"Only {len(weighed):,} of the rows have a weight above 0. {error}") from None
    verify_layout(layout, len(rows), sealed_by_user=sealed is not None)
    return layout


def _layout(design: SplitDesign, target: Target, rows: Rows, sealed: Rows | None) -> Layout:
    top = design.seal(rows) if sealed is None else Split(np.setdiff1d(rows, sealed, True), np.sort(sealed))
    _require_two_classes(target, top.train)
    outer, inner, final = design.nested(top.train)
    return Layout(design.kind, design.dependence, outer, inner, final, top.train, top.test, repeats_of(outer))


def has_weight_throughout(layout: Layout, weights: Array) -> bool:
    """Whether every set of rows that is fitted on or scored has some weight."""
    splits = [*layout.outer, *layout.final, *(split for splits in layout.inner for split in splits)]
    sides = [layout.sealed, *(side for split in splits for side in (split.train, split.test))]
    return bool(weights.all()) or all(weights[rows].any() for rows in sides if len(rows))


def _require_two_classes(target: Target, rows: Rows) -> None:
    if target.classes and len(rows) and np.ptp(target.values[rows]) == 0:
        raise InputError(
            f"Every row left to train on has {target.name!r} = {target.classes[target.values[rows[0]]]!r}. "
            "Seal fewer rows with --test or --test-from, so that training sees two classes."
        )
