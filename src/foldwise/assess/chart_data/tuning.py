"""Validation scores against each parameter. At each value, the other parameters are at their best."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from foldwise.arrays import Array, Rows
from foldwise.assess.chart_data.summaries import Json, plain, spaced
from foldwise.ensemble.training_data import Candidate
from foldwise.families.base import Params
from foldwise.metrics.base import Metric
from foldwise.search.outcome import TuningScores

MOST_FOLDS = 10
MOST_FAMILIES = 12
MOST_PARAMETERS = 8
MOST_VALUES = 24


@dataclass(frozen=True)
class _Axis:
    name: str
    values: list[Any]  # numbers in order, or texts
    place: Rows  # each candidate's position in `values`, or -1 where it has none
    numeric: bool

    def to_json(self, chosen: int) -> Json:
        at = int(self.place[chosen])
        return {"name": self.name, "values": self.values, "numeric": self.numeric, "chosen": at if at >= 0 else None}


def tuning_views(
    candidates: list[Candidate], outer: list[TuningScores], final: TuningScores | None, metric: Metric
) -> list[Json]:
    """One entry for each family, the final model's first. With no final model, the folds' mean stands in for it."""
    sign, label = metric.sign, "Final" if final else "Mean"
    final = final or _mean_choice(outer, sign)
    folds = spaced(len(outer), MOST_FOLDS).tolist() if len(outer) > 1 else []
    choices = [*(outer[fold] for fold in folds), final]
    utility = np.array([sign * _comparable_scores(choice) for choice in choices])
    utility[~np.isfinite(utility)] = -np.inf
    members: dict[str, list[int]] = defaultdict(list, {candidates[final.best].family: []})
    for position, candidate in enumerate(candidates):
        members[candidate.family].append(position)

    views = []
    for family, positions in list(members.items())[:MOST_FAMILIES]:
        own = utility[:, positions]
        chosen = [
            positions.index(choice.best) if choice.best in positions else int(row.argmax())
            for choice, row in zip(choices, own, strict=True)
        ]
        axes = _axes([candidates[position].params for position in positions])
        views.append(
            {
                "family": family,
                "label": label,
                "candidates": len(positions),
                "dropped": int(np.isnan(final.scores[positions]).any(axis=1).sum()),
                "folds": [fold + 1 for fold in folds],
                "parameters": [_profile(axis, own, chosen, sign) for axis in axes],
                "map": _heat_map(axes, own[-1], chosen[-1], sign),
            }
        )
    return views


def _mean_choice(outer: list[TuningScores], sign: int) -> TuningScores:
    scores = np.column_stack([_comparable_scores(choice) for choice in outer])
    best = int(np.nan_to_num(sign * scores.mean(axis=1), nan=-np.inf).argmax())
    return TuningScores({best: 1.0}, best, scores, None)


def _comparable_scores(choice: TuningScores) -> Array:
    """Mean scores. One that was dropped early is set against the winner on the splits that both ran."""
    winner = choice.scores[choice.best]
    gaps = choice.scores - winner
    ran = np.isfinite(gaps)
    with np.errstate(invalid="ignore"):
        level = np.nansum(winner) / np.isfinite(winner).sum()
        return level + np.where(ran, gaps, 0).sum(axis=1) / ran.sum(axis=1)


def _axes(grid: list[Params]) -> list[_Axis]:
    names = dict.fromkeys(name for params in grid for name in params)
    axes = [_axis(name, grid) for name in names]
    return [axis for axis in axes if len(axis.values) > 1][:MOST_PARAMETERS]


def _axis(name: str, grid: list[Params]) -> _Axis:
    given = {position: params[name] for position, params in enumerate(grid) if name in params}
    place = np.full(len(grid), -1)
    numbers = {position: value for position, value in given.items() if _is_number(value)}
    if len(numbers) == len(given):
        distinct, ranks = np.unique(np.array(list(numbers.values()), dtype=float), return_inverse=True)
        # A random search has as many values as candidates, so neighbours share a point.
        bins = min(len(distinct), MOST_VALUES)
        place[list(given)] = ranks * bins // len(distinct)
        middles = ((np.arange(bins) + 0.5) * len(distinct) / bins).astype(int)
        return _Axis(name, plain(distinct[middles]), place, True)
    ordered = [*sorted(numbers.values()), *given.values()]
    texts = list(dict.fromkeys(_text(value) for value in ordered))[:MOST_VALUES]
    places = {text: at for at, text in enumerate(texts)}
    place[list(given)] = [places.get(_text(value), -1) for value in given.values()]
    return _Axis(name, texts, place, False)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.number) and not isinstance(value, bool) and bool(np.isfinite(value))


def _text(value: Any) -> str:
    return f"{value:.4g}" if _is_number(value) else str(value)[:80]


def _best_at(place: Rows, size: int, utility: Array) -> Array:
    best = np.full(size, -np.inf)
    np.maximum.at(best, place[place >= 0], utility[place >= 0])
    return best


def _profile(axis: _Axis, utility: Array, chosen: list[int], sign: int) -> Json:
    """`spread` is how far apart the final tuning's best and worst values scored."""
    best = [_best_at(axis.place, len(axis.values), row) for row in utility]
    lines = [axis.to_json(at) | {"scores": plain(sign * row)} for row, at in zip(best, chosen, strict=True)]
    scored = best[-1][np.isfinite(best[-1])]
    return lines[-1] | {
        "by_fold": [{"scores": line["scores"], "chosen": line["chosen"]} for line in lines[:-1]],
        "spread": plain(np.ptp(scored)) if len(scored) > 1 else None,
    }


def _heat_map(axes: list[_Axis], utility: Array, chosen: int, sign: int) -> Json | None:
    """Over cost and gamma where there are both, or else the two parameters with the most values."""
    if len(axes) < 2:
        return None
    ranked = sorted(axes, key=lambda axis: (axis.name.rpartition("__")[2] not in ("C", "gamma"), -len(axis.values)))
    y, x = sorted(ranked[:2], key=lambda axis: axis.name)
    cell = np.where((x.place >= 0) & (y.place >= 0), y.place * len(x.values) + x.place, -1)
    best = _best_at(cell, len(x.values) * len(y.values), utility).reshape(len(y.values), -1)
    if np.isfinite(best).sum() < 4:
        return None
    return {"x": x.to_json(chosen), "y": y.to_json(chosen), "scores": plain(sign * best)}
