"""Nested validation of the whole procedure, and then the final model."""

from dataclasses import dataclass, replace

import numpy as np

from foldwise.arrays import Array, Rows
from foldwise.ensemble.ensemble import Ensemble, Member, PostProcessor
from foldwise.ensemble.refit import refitted
from foldwise.ensemble.training_data import TrainingData
from foldwise.errors import InputError
from foldwise.findings import Finding
from foldwise.metrics.decisions import decide
from foldwise.metrics.heldout import HeldOut
from foldwise.recipe.features import Features
from foldwise.search.budget import Overrun
from foldwise.search.context import SearchContext
from foldwise.search.costs import Costs
from foldwise.search.fit_cache import FitCache, FitKey
from foldwise.search.inner import CandidateRef, InnerSearch, Objective, Selection
from foldwise.search.intervals import measured_intervals
from foldwise.search.outcome import ModelForCharts, SearchOutcome
from foldwise.search.plan import CandidatePath, SearchPlan
from foldwise.search.racing import RacingSearch
from foldwise.search.summary import CandidateList, on_edge, search_findings
from foldwise.search.target_forms import with_target_forms
from foldwise.splits.layout import Layout
from foldwise.target import Target

_TRAINING_SAMPLE = 2000


@dataclass(frozen=True)
class FittedSearch:
    outcome: SearchOutcome
    ensemble: Ensemble
    coverage: float | None  # of the prediction intervals, on the outer folds
    findings: list[Finding]
    objective: Objective


def run_search(
    data: TrainingData,
    layout: Layout,
    plan: SearchPlan,
    objective: Objective,
    context: SearchContext,
    can_shrink: bool = False,
) -> FittedSearch:
    """The final model, and the held-out predictions of each outer fold's own inner search.

    Raises Overrun if the limits leave no model, and does so early if the caller `can_shrink` the search.
    """
    race = _racing_search(
        Costs(data, layout, with_target_forms(plan, data.target, objective.metric)), objective, context
    )
    try:
        race.run(can_shrink)
        return _conclude(race, layout)
    finally:
        race.cache.expect([])
        race.cache.fits.clear()  # the searches refer to each other, so these would wait for the garbage collector
        data.forget_prepared()


def _conclude(race: RacingSearch, layout: Layout) -> FittedSearch:
    cache, data, plan, objective = race.cache, race.cache.data, race.cache.plan, race.final.objective
    selections, members = _select_and_refit(race)
    *outer, final = selections
    ensemble = Ensemble(members, final.postprocessor)
    listed = CandidateList(race)
    sample = layout.development[:: 1 + len(layout.development) // _TRAINING_SAMPLE]
    held_out = _on_outer_folds(race, layout, outer)
    by_family = _by_family(race, layout)
    seconds = dict.fromkeys([path.family for path, _ in cache.fits], 0.0)
    for (path, _), fit in cache.fits.items():
        seconds[path.family] += fit["seconds"]
    outcome = SearchOutcome(
        metric=objective.metric,
        layout=layout,
        families=plan.families,
        candidates=listed.candidates,
        outer=[listed.choice(search, selection) for search, selection in zip(race.searches, outer, strict=False)],
        final=listed.choice(race.final, final),
        held_out=held_out,
        by_family=by_family,
        training=predictions_on(ensemble, data.features, data.target, sample),
        sealed=predictions_on(ensemble, data.features, data.target, layout.sealed) if len(layout.sealed) else None,
        family_seconds=seconds,
        planned_seconds=sum(map(cache.guess, cache.fits)),
        on_edge=on_edge(race, final.best),
        saved=_saved_model(race, layout, final.picks, ensemble),
    )
    intervals, coverage = measured_intervals(race.searches, race.refit_set, layout, selections)
    return FittedSearch(outcome, replace(ensemble, intervals=intervals), coverage, search_findings(race), objective)


def predictions_on(ensemble: Ensemble, features: Features, target: Target, rows: Rows) -> HeldOut:
    return _held_out(target, [rows], [ensemble.values(features.take(rows))], [ensemble.postprocessor])


def _racing_search(costs: Costs, objective: Objective, context: SearchContext) -> RacingSearch:
    cache, layout = FitCache(costs, context), costs.layout
    groups, remaining = [layout.outer, *layout.inner, layout.final], iter(costs.positions)
    outer_sets, *inner_sets = ([next(remaining) for _ in group] for group in groups)
    *outer, final = (InnerSearch(cache, objective, *each) for each in zip(groups[1:], inner_sets, strict=True))
    return RacingSearch(cache, outer, final, outer_sets)


def _select_and_refit(race: RacingSearch) -> tuple[list[Selection], list[Member]]:
    """Each search's selection, and the final members. A candidate whose refit fails or is cut is replaced."""
    cache = race.cache
    while True:
        selections = [selection for selection in race.for_each_search(InnerSearch.select) if selection is not None]
        if len(selections) < len(race.searches):
            errors = [fit["error"] for fit in cache.fits.values() if "error" in fit]
            if cache.too_large and not errors:
                raise Overrun(None)
            cause = errors[0] if errors else "their predictions were not finite"
            raise InputError(f"No model could be fitted to this table: {cause}. Try other --models or --grid values.")
        refits = {
            (search, pick): _refit(race, search, pick)
            for search, selection in zip(race.searches, selections, strict=True)
            for pick in selection.picks
        }
        keys = [key for key, _ in refits.values()]
        cache.expect(keys)
        rank = {path: place for place, (path, _) in enumerate(selections[-1].picks)}
        heaviest_first = sorted(refits.items(), key=lambda item: rank.get(item[0][1][0], len(rank)))
        _make_refits(race, {key: path for (_, (path, _)), (key, _) in heaviest_first})
        if cut := {path for (_, (path, _)), (key, _) in refits.items() if key not in cache.fits}:
            # There is no room for further refits, so only the paths that already have theirs stay.
            ready = {path for path, _ in selections[-1].picks} - cut
            race.withdraw([path for path in race.budget.scored if path not in {*ready, *race.secured, *race.cut}])
            continue
        failed = [entry for entry, (key, at) in refits.items() if not _succeeded(cache, key, at)]
        if not failed:
            kept = [cache.fits[refits[race.final, pick][0]]["member"] for pick in selections[-1].picks]
            return selections, [Member.from_state(each, cache.plan.families[each["family"]]) for each in kept]
        for search, pick in failed:
            search.rule_out(pick)


def _make_refits(race: RacingSearch, paths: dict[FitKey, CandidatePath]) -> None:
    """Those of the secured paths are made whatever happens, and the others stop in time for that."""
    cache, budget, latest = race.cache, race.budget, race.cache.context.hard_deadline
    if race.secured:
        fallback = budget.seconds(key for path in race.secured for key in budget.scored[path])
        stop_at = None if latest is None else latest - budget.closing_seconds() - fallback
        if cuttable := [key for key, path in paths.items() if path not in race.secured]:
            cache.run(cuttable, stop_at)
            if any(key not in cache.fits for key in cuttable):
                return
    cache.run(paths, cuttable=False)


def _refit(race: RacingSearch, search: InnerSearch, pick: CandidateRef) -> tuple[FitKey, int]:
    """The fit that holds this pick on the search's whole training set, and the pick's position in it."""
    path, at = pick
    if search is race.final:
        return (race.cache.plan.for_keeping(path, at), race.cache.whole), 0
    return (path, race.refit_set[search]), at


def _succeeded(cache: FitCache, key: FitKey, at: int) -> bool:
    fit = cache.fits.get(key, {})
    return "member" in fit or ("outputs" in fit and bool(np.isfinite(fit["outputs"][at]).all()))


def _on_outer_folds(race: RacingSearch, layout: Layout, selections: list[Selection]) -> HeldOut:
    values = []
    for search, split, selection in zip(race.searches, layout.outer, selections, strict=False):
        position = race.refit_set[search]
        outputs = [
            race.cache.outputs((path, position), split.test, slice(at, at + 1))[0] for path, at in selection.picks
        ]
        values.append(selection.postprocessor.values(outputs))
    postprocessors = [selection.postprocessor for selection in selections]
    return _held_out(race.cache.data.target, [split.test for split in layout.outer], values, postprocessors)


def _held_out(target: Target, rows: list[Rows], values: list[Array], postprocessors: list[PostProcessor]) -> HeldOut:
    scored, joined = np.concatenate(rows), np.concatenate(values)
    fold = np.repeat(np.arange(len(rows)), [len(part) for part in rows])
    actual = target.take(scored)
    if not target.n_classes:
        return HeldOut(scored, fold, actual, actual.restored(joined))
    codes = [
        decide(part, target.positive, postprocessor.threshold)
        for part, postprocessor in zip(values, postprocessors, strict=True)
    ]
    return HeldOut(scored, fold, actual, np.concatenate(codes), joined)


def _by_family(race: RacingSearch, layout: Layout) -> dict[str, HeldOut]:
    """Each family's own nested result. Where a search dropped the family, its first round picks the candidate."""
    cache, outer = race.cache, race.searches[:-1]
    picked: dict[str, list[tuple[InnerSearch, CandidateRef]]] = {}
    for name in dict.fromkeys(path.family for search in race.searches for path in search.path_scores):
        picks = []
        for search in outer:
            for chooser in (search, race.first_rounds[search]):
                if pick := chooser.best([path for path in chooser.path_scores if path.family == name]):
                    picks.append((chooser, pick))
                    break
        if len(picks) == len(outer):
            picked[name] = picks
    keys = {
        name: [_refit(race, search, pick) for search, (_, pick) in zip(outer, picks, strict=True)]
        for name, picks in picked.items()
    }
    stop_at = cache.context.deadline and cache.context.deadline - race.budget.closing_seconds()
    cache.run((key for each in keys.values() for key, _ in each), stop_at)
    return {
        name: _on_outer_folds(race, layout, [chooser.alone(pick) for chooser, pick in picks])
        for name, picks in picked.items()
        if all(_succeeded(cache, key, at) for key, at in keys[name])
    }


def _saved_model(race: RacingSearch, layout: Layout, picks: list[CandidateRef], ensemble: Ensemble) -> ModelForCharts:
    """Its costs are guessed for the last outer fold, which forward in time has the longest past."""
    cache, split, position = race.cache, layout.outer[-1], race.refit_set[race.searches[len(layout.outer) - 1]]
    fitting = predicting = 0.0
    for path, at in picks:
        fitting += cache.guess((CandidatePath(path.family, (path.candidates[at],)), position)) / len(split.train)
        seconds = cache.guess((cache.plan.for_keeping(path, at), position))
        predicting += cache.plan.families[path.family].prediction_cost * seconds / len(split.test)
    # Refits are of the candidates as they were validated.
    members = [
        replace(each, params=path.candidates[at]) for each, (path, at) in zip(ensemble.members, picks, strict=True)
    ]
    data, tuned = cache.data, replace(ensemble, members=members)
    return ModelForCharts(ensemble.values, lambda rows: refitted(tuned, data, rows).values, fitting, predicting)
