"""Nested validation of the whole procedure, and then the final model."""

from dataclasses import dataclass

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
from foldwise.search.context import SearchContext
from foldwise.search.fit_cache import FitCache, FitKey
from foldwise.search.inner import CandidateRef, InnerSearch, Objective, Selection
from foldwise.search.outcome import SavedModel, SearchOutcome
from foldwise.search.plan import CandidatePath, SearchPlan
from foldwise.search.racing import RacingSearch
from foldwise.search.summary import CandidateList, on_edge, search_findings
from foldwise.search.target_forms import with_target_forms
from foldwise.splits.layout import Layout
from foldwise.splits.sets import distinct_training_sets
from foldwise.target import Target

_TRAINING_SAMPLE = 2000


@dataclass(frozen=True)
class FittedSearch:
    outcome: SearchOutcome
    ensemble: Ensemble
    coverage: float | None  # of the prediction intervals, on the outer folds
    findings: list[Finding]


def run_search(
    data: TrainingData, layout: Layout, plan: SearchPlan, objective: Objective, context: SearchContext
) -> FittedSearch:
    race = _racing_search(data, layout, with_target_forms(plan, data.target, objective.metric), objective, context)
    cache = race.cache
    race.run()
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
    return FittedSearch(outcome, ensemble, _coverage(held_out, outer), search_findings(race))


def predictions_on(ensemble: Ensemble, features: Features, target: Target, rows: Rows) -> HeldOut:
    return _held_out(target, [rows], [ensemble.values(features.take(rows))], [ensemble.postprocessor])


def _racing_search(
    data: TrainingData, layout: Layout, plan: SearchPlan, objective: Objective, context: SearchContext
) -> RacingSearch:
    groups = [layout.outer, *layout.inner, layout.final]
    sets, positions = distinct_training_sets([split for group in groups for split in group])
    cache = FitCache(data, plan, sets, layout.development, context)
    remaining = iter(positions)
    outer_sets, *inner_sets = ([next(remaining) for _ in group] for group in groups)
    *outer, final = (InnerSearch(cache, objective, *each) for each in zip(groups[1:], inner_sets, strict=True))
    return RacingSearch(cache, outer, final, outer_sets)


def _select_and_refit(race: RacingSearch) -> tuple[list[Selection], list[Member]]:
    """Each search's selection, and the final members. A candidate whose refit fails is ruled out and replaced."""
    cache = race.cache
    while True:
        selections = [selection for selection in race.for_each_search(InnerSearch.select) if selection is not None]
        if len(selections) < len(race.searches):
            errors = [fit["error"] for fit in cache.fits.values() if "error" in fit]
            cause = errors[0] if errors else "their predictions were not finite"
            raise InputError(f"No model could be fitted to this table: {cause}. Try other --models or --grid values.")
        refits = {
            (search, pick): _refit(race, search, pick)
            for search, selection in zip(race.searches, selections, strict=True)
            for pick in selection.picks
        }
        keys = [key for key, _ in refits.values()]
        cache.expect(keys)
        cache.run(keys)
        failed = [entry for entry, (key, at) in refits.items() if not _succeeded(cache, key, at)]
        if not failed:
            kept = [cache.fits[refits[race.final, pick][0]]["member"] for pick in selections[-1].picks]
            return selections, [Member.from_state(each, cache.plan.families[each["family"]]) for each in kept]
        for search, pick in failed:
            search.rule_out(pick)


def _refit(race: RacingSearch, search: InnerSearch, pick: CandidateRef) -> tuple[FitKey, int]:
    """The fit that holds this pick on the search's whole training set, and the pick's position in it."""
    path, at = pick
    if search is race.final:
        return (CandidatePath(path.family, (path.candidates[at],)), race.cache.whole), 0
    return (path, race.refit_set[search]), at


def _succeeded(cache: FitCache, key: FitKey, at: int) -> bool:
    fit = cache.fits.get(key, {})
    return "member" in fit or ("outputs" in fit and bool(np.isfinite(fit["outputs"][at]).all()))


def _on_outer_folds(race: RacingSearch, layout: Layout, selections: list[Selection]) -> HeldOut:
    values = []
    for search, split, selection in zip(race.searches, layout.outer, selections, strict=False):
        position = race.refit_set[search]
        outputs = [race.cache.outputs((path, position), split.test)[at] for path, at in selection.picks]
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
        decide(part, target.positive, postprocessor.threshold or 0.5)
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
    cache.run((key for each in keys.values() for key, _ in each), cache.context.deadline)
    return {
        name: _on_outer_folds(race, layout, [chooser.alone(pick) for chooser, pick in picks])
        for name, picks in picked.items()
        if all(_succeeded(cache, key, at) for key, at in keys[name])
    }


def _coverage(held_out: HeldOut, selections: list[Selection]) -> float | None:
    target, inside = held_out.target, []
    predicted = target.as_learned(held_out.predicted)
    for fold, selection in enumerate(selections):
        if selection.postprocessor.bands is None:
            return None
        entries = held_out.fold == fold
        low, high = selection.postprocessor.bands.around(predicted[entries])
        inside.append((low <= target.learned[entries]) & (target.learned[entries] <= high))
    return float(np.concatenate(inside).mean())


def _saved_model(race: RacingSearch, layout: Layout, picks: list[CandidateRef], ensemble: Ensemble) -> SavedModel:
    """Its costs are guessed for the last outer fold, which forward in time has the longest past."""
    cache, split, position = race.cache, layout.outer[-1], race.refit_set[race.searches[len(layout.outer) - 1]]
    fitting = predicting = 0.0
    for path, at in picks:
        seconds = cache.guess((CandidatePath(path.family, (path.candidates[at],)), position))
        fitting += seconds / len(split.train)
        predicting += cache.plan.families[path.family].prediction_cost * seconds / len(split.test)
    return SavedModel(ensemble.values, lambda rows: refitted(ensemble, cache.data, rows).values, fitting, predicting)
