"""A run's real splits, as stretches along one ordering of the rows."""

import numpy as np

from foldwise.arrays import Array, Rows
from foldwise.assess.chart_data.summaries import Json, moments, plain, spaced
from foldwise.splits.layout import Layout, Split
from foldwise.splits.verify import separate_groups

MOST_SPLITS = 10
MOST_GROUP_LINES = 60
RESOLUTION = 400


def fold_picture(layout: Layout, rows: int) -> Json:
    """The first repeat's outer splits, one outer split's inner splits, and the final model's rows."""
    outer, dependence = layout.outer[: len(layout.outer) // layout.repeats], layout.dependence
    opened = len(outer) - 1 if dependence.times is not None else 0
    inner = layout.inner[opened]
    order = _order(layout, outer, inner, rows)
    shown = order[spaced(rows, RESOLUTION)]

    def bands(splits: list[Split], role: str) -> list[Json]:
        return [
            {"number": at + 1, "parts": _parts(shown, {"train": splits[at].train, role: splits[at].test})}
            for at in spaced(len(splits), MOST_SPLITS).tolist()
        ]

    picture = {
        "outer": bands(outer, "score"),
        "inner": bands(inner, "tune"),
        "final": _parts(shown, {"train": layout.development, "sealed": layout.sealed}),
        "outer_folds": len(outer),
        "inner_folds": len(inner),
        "opened": opened + 1,
        "repeats": layout.repeats,
        "copies_tied": dependence.groups is not None and dependence.group is None,
    }
    if dependence.times is not None:
        ticks = np.array([0.1, 0.5, 0.9])
        times = dependence.times[order[(ticks * rows).astype(int)]]
        known = ~np.isnan(times)
        picture["ticks"] = {"at": ticks[known].tolist(), "times": moments(times[known], dependence.dated)}
    if (groups := separate_groups(dependence)) is not None and dependence.group is not None:
        picture["groups"] = len(np.unique(groups))
        changes = np.flatnonzero(np.diff(groups[shown])) + 1
        picture["group_edges"] = plain(changes / len(shown), 4) if len(changes) <= MOST_GROUP_LINES else []
    return picture


def _order(layout: Layout, outer: list[Split], inner: list[Split], rows: int) -> Rows:
    """By time where there is one; otherwise so that each fold, and each group within it, is one stretch."""
    dependence = layout.dependence
    if dependence.times is not None:
        return np.argsort(dependence.times, kind="stable")
    outer_fold = _scored_in(outer, rows)
    outer_fold[layout.sealed] = len(outer)
    keys = [_scored_in(inner, rows), outer_fold]
    return np.lexsort(keys if dependence.groups is None else [dependence.groups, *keys])


def _scored_in(splits: list[Split], rows: int) -> Array:
    fold = np.full(rows, -1, np.min_scalar_type(-len(splits) - 1))  # short integers sort in one pass
    for position, split in enumerate(splits):
        fold[split.test] = position
    return fold


def _parts(shown: Rows, roles: dict[str, Rows]) -> list[Json]:
    """For each role, its exact number of rows and the [start, end] shares of the axis that it covers."""
    parts = []
    for role, members in roles.items():
        if len(members):
            edges = np.flatnonzero(np.diff(np.isin(shown, members, kind="table"), prepend=False, append=False))
            parts.append({"role": role, "rows": len(members), "spans": plain(edges.reshape(-1, 2) / len(shown), 4)})
    return parts
