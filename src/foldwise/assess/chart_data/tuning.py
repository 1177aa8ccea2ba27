"""Validation scores against each parameter. At each value, the other parameters are at their best."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from foldwise.arrays import Array, Rows
from foldwise.assess.chart_data.summaries import Json, plain, spaced
from foldwise.ensemble.training_data import Candidate
from foldwise.families.base import Params
from foldwise.metrics.base import Metric
from foldwise.search.outcome import TuningScores

MOST_FOLDS = 10
MOST_PARAMETERS = 8
MOST_VALUES = 24
MOST_PRESETS = 12


@dataclass(frozen=True)
class _Axis:
    name: str
    values: list[Any]  # numbers in order, or texts
    place: Rows  # each candidate's position in `values`, or -1 where it has none
    distinct: int  # values that were tried, of which `values` may be a part
    alone: bool = True  # whether any two candidates differ in this and nothing else
    joined: bool = False  # whether it stands for several parameters that only changed together

    def position(self, candidate: int) -> int | None:
        return int(self.place[candidate]) if self.place[candidate] >= 0 else None


def tuning_views(
    candidates: list[Candidate], outer: list[TuningScores], final: TuningScores | None, metric: Metric
) -> list[Json]:
    """One entry for each family, those of the saved model first. With none saved, the folds' mean is drawn."""
    sign, label, saved = metric.sign, "Final" if final else "Mean", final.members if final else {}
    final = final or _mean_choice(outer, sign)
    folds = spaced(len(outer), MOST_FOLDS).tolist() if len(outer) > 1 else []
    utility = np.array([sign * _comparable_scores(choice) for choice in (*(outer[fold] for fold in folds), final)])
    utility[~np.isfinite(utility)] = -np.inf
    by_family: dict[str, list[int]] = defaultdict(list, {candidates[at].family: [] for at in final.members})
    for position, candidate in enumerate(candidates):
        by_family[candidate.family].append(position)

    views = []
    for family, positions in by_family.items():
        own, axes = utility[:, positions], _axes([candidates[position].params for position in positions])
        members = {positions.index(at): weight for at, weight in saved.items() if candidates[at].family == family}
        views.append(
            {
                "family": family,
                "label": label,
                "candidates": len(positions),
                "dropped": int(np.isnan(final.scores[positions]).any(axis=1).sum()),
                "weight": plain(sum(members.values())),
                "folds": [fold + 1 for fold in folds],
                "outer_folds": len(outer),
                "parameters": [_profile(axis, own, members, sign) for axis in axes[:MOST_PARAMETERS]],
                "not_drawn": [axis.name for axis in axes[MOST_PARAMETERS:]],
                "map": _heat_map(axes, own[-1], members, sign),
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
    """One for each parameter that varies. A few presets, which change several at once, share one."""
    names = list(dict.fromkeys(name for params in grid for name in params))
    # A choice that some candidates leave out is a further choice; a number that they leave out does not apply.
    choices = {name for params in grid for name, value in params.items() if not _is_number(value)}
    grid = [dict.fromkeys(choices, "not set") | params for params in grid]
    axes = [axis for name in names if (axis := _axis(name, grid)).distinct > 1]
    varied = [axis.name for axis in axes]
    axes = [replace(axis, alone=_varies_alone(axis.name, varied, grid)) for axis in axes]
    tied = [axis.name for axis in axes if not axis.alone]
    joint = " + ".join(tied)
    texts = (", ".join(f"{name}={_text(params[name])}" for name in tied if name in params) for params in grid)
    presets = _axis(joint, [{joint: text} for text in texts])
    if len(tied) < 2 or presets.distinct > MOST_PRESETS:
        return axes
    return [*(axis for axis in axes if axis.alone), replace(presets, joined=True)]


def _varies_alone(name: str, varied: list[str], grid: list[Params]) -> bool:
    seen: dict[str, str] = {}
    for params in (params for params in grid if name in params):
        others = repr([params.get(other) for other in varied if other != name])
        if seen.setdefault(others, repr(params[name])) != repr(params[name]):
            return True
    return False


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
        return _Axis(name, plain(distinct[middles]), place, len(distinct))
    texts = list(dict.fromkeys(_text(value) for value in (*sorted(numbers.values()), *given.values())))
    places = {text: at for at, text in enumerate(texts[:MOST_VALUES])}
    place[list(given)] = [places.get(_text(value), -1) for value in given.values()]
    return _Axis(name, list(places), place, len(texts))


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.number) and not isinstance(value, bool) and bool(np.isfinite(value))


def _text(value: Any) -> str:
    return f"{value:.4g}" if _is_number(value) else str(value)[:400]


def _best_at(place: Rows, size: int, utility: Array) -> Array:
    best = np.full(size, -np.inf)
    np.maximum.at(best, place[place >= 0], utility[place >= 0])
    return best


def _profile(axis: _Axis, utility: Array, members: dict[int, float], sign: int) -> Json:
    """`spread` is how far apart the final tuning's best and worst values scored; `saved` are the model's members."""
    *by_fold, final = (_best_at(axis.place, len(axis.values), row) for row in utility)
    scored = final[np.isfinite(final)]
    return {
        "name": axis.name,
        "values": axis.values,
        "distinct": axis.distinct,
        "alone": axis.alone,
        "joined": axis.joined,
        "scores": plain(sign * final),
        "by_fold": [plain(sign * row) for row in by_fold],
        "spread": plain(np.ptp(scored)) if len(scored) > 1 else None,
        "saved": [
            {"at": at, "weight": plain(weight), "score": plain(sign * utility[-1, member])}
            for member, weight in members.items()
            if (at := axis.position(member)) is not None
        ],
    }


def _heat_map(axes: list[_Axis], utility: Array, members: dict[int, float], sign: int) -> Json | None:
    """Over cost and gamma where there are both, or else the two parameters with the most values."""
    single = [axis for axis in axes if not axis.joined]
    if len(single) < 2:
        return None
    ranked = sorted(single, key=lambda axis: (axis.name.rpartition("__")[2] not in ("C", "gamma"), -len(axis.values)))
    y, x = sorted(ranked[:2], key=lambda axis: axis.name)
    cell = np.where((x.place >= 0) & (y.place >= 0), y.place * len(x.values) + x.place, -1)
    best = _best_at(cell, len(x.values) * len(y.values), utility).reshape(len(y.values), -1)
    if np.isfinite(best).sum() < 4:
        return None
    return {
        "x": {"name": x.name, "values": x.values},
        "y": {"name": y.name, "values": y.values},
        "scores": plain(sign * best),
        "saved": [[x.position(member), y.position(member)] for member in members if cell[member] >= 0],
    }
