"""Nested validation of the whole procedure, and then the final model."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from foldwise.arrays import Array, Rows
from foldwise.errors import InputError
from foldwise.findings import Finding
from foldwise.metrics.heldout import HeldOut
from foldwise.metrics.scores import decide
from foldwise.recipe.features import Features
from foldwise.search.board import Board, Need
from foldwise.search.contest import Contest
from foldwise.search.ensemble import Ensemble, Member, Rule
from foldwise.search.level import Decision, Goal, Level, Pick
from foldwise.search.outcome import Candidate, Outcome, Probe
from foldwise.search.plan import Path, Plan
from foldwise.search.problem import Problem
from foldwise.search.refit import fitted_members
from foldwise.search.session import Session
from foldwise.search.summary import CandidateList, on_edge, search_findings
from foldwise.splits.layout import Layout
from foldwise.splits.sets import distinct_training_sets
from foldwise.target import Target

_TRAINING_SAMPLE = 2000


@dataclass(frozen=True)
class Searched:
    outcome: Outcome
    ensemble: Ensemble
    coverage: float | None  # of the prediction intervals, on the outer folds
    findings: list[Finding]


def run_search(problem: Problem, layout: Layout, plan: Plan, goal: Goal, session: Session) -> Searched:
    contest = _contest(problem, layout, plan, goal, session)
    board = contest.board
    contest.run()
    decisions, members = _settle(contest)
    *outer, final = decisions
    ensemble = Ensemble(members, final.rule)
    listed = CandidateList(contest)
    sample = layout.development[:: 1 + len(layout.development) // _TRAINING_SAMPLE]
    held_out = _on_outer_folds(contest, layout, outer)
    by_family = _by_family(contest, layout)
    seconds = dict.fromkeys([path.family for path, _ in board.fits], 0.0)
    for (path, _), fit in board.fits.items():
        seconds[path.family] += fit["seconds"]
    outcome = Outcome(
        metric=goal.metric,
        layout=layout,
        candidates=listed.candidates,
        outer=[listed.choice(level, decision) for level, decision in zip(contest.levels, outer, strict=False)],
        final=listed.choice(contest.final, final),
        held_out=held_out,
        by_family=by_family,
        training=predictions_on(ensemble, problem.features, problem.target, sample),
        sealed=predictions_on(ensemble, problem.features, problem.target, layout.sealed)
        if len(layout.sealed)
        else None,
        family_seconds=seconds,
        planned_seconds=sum(map(board.guess, board.fits)),
        on_edge=on_edge(contest, final.best),
        probe=_probe(contest, layout, outer),
    )
    return Searched(outcome, ensemble, _coverage(held_out, outer), search_findings(contest))


def predictions_on(ensemble: Ensemble, features: Features, target: Target, rows: Rows) -> HeldOut:
    return _held_out(target, [rows], [ensemble.values(features.take(rows))], [ensemble.rule])


def _contest(problem: Problem, layout: Layout, plan: Plan, goal: Goal, session: Session) -> Contest:
    groups = [layout.outer, *layout.inner, layout.final]
    sets, positions = distinct_training_sets([split for group in groups for split in group])
    board = Board(problem, plan, sets, layout.development, session)
    remaining = iter(positions)
    outer_sets, *level_sets = ([next(remaining) for _ in group] for group in groups)
    *outer, final = (Level(board, goal, *each) for each in zip(groups[1:], level_sets, strict=True))
    return Contest(board, outer, final, outer_sets)


def _settle(contest: Contest) -> tuple[list[Decision], list[Member]]:
    """Each level's decision, with its members refitted. One that fails is ruled out, and the level decides anew."""
    board = contest.board
    while True:
        decisions = [decision for decision in contest.each_level(Level.decide) if decision is not None]
        if len(decisions) < len(contest.levels):
            errors = [fit["error"] for fit in board.fits.values() if "error" in fit]
            cause = errors[0] if errors else "their predictions were not finite"
            raise InputError(f"No model could be fitted to this table: {cause}. Try other --models or --grid values.")
        refits = {
            (level, pick): _refit(contest, level, pick)
            for level, decision in zip(contest.levels, decisions, strict=True)
            for pick in decision.picks
        }
        needs = [need for need, _ in refits.values()]
        board.expect(needs)
        board.run(needs)
        failed = [entry for entry, (need, at) in refits.items() if not _succeeded(board, need, at)]
        if not failed:
            kept = [board.fits[refits[contest.final, pick][0]]["member"] for pick in decisions[-1].picks]
            return decisions, [Member.from_state(each, board.plan.families[each["family"]]) for each in kept]
        for level, pick in failed:
            level.ban(pick)


def _refit(contest: Contest, level: Level, pick: Pick) -> tuple[Need, int]:
    """The fit that holds this pick on the level's whole training set, and the pick's position in it."""
    path, at = pick
    if level is contest.final:
        return (Path(path.family, (path.candidates[at],)), contest.board.whole), 0
    return (path, contest.refit_set[level]), at


def _succeeded(board: Board, need: Need, at: int) -> bool:
    fit = board.fits.get(need, {})
    return "member" in fit or ("outputs" in fit and bool(np.isfinite(fit["outputs"][at]).all()))


def _on_outer_folds(contest: Contest, layout: Layout, decisions: list[Decision]) -> HeldOut:
    values = []
    for level, split, decision in zip(contest.levels, layout.outer, decisions, strict=False):
        position = contest.refit_set[level]
        outputs = [contest.board.outputs((path, position), split.test)[at] for path, at in decision.picks]
        values.append(decision.rule.values(outputs))
    rules = [decision.rule for decision in decisions]
    return _held_out(contest.board.problem.target, [split.test for split in layout.outer], values, rules)


def _held_out(target: Target, rows: list[Rows], values: list[Array], rules: list[Rule]) -> HeldOut:
    scored, joined = np.concatenate(rows), np.concatenate(values)
    fold = np.repeat(np.arange(len(rows)), [len(part) for part in rows])
    actual = target.take(scored)
    if not target.n_classes:
        return HeldOut(scored, fold, actual, joined if actual.offset is None else joined + actual.offset)
    codes = [decide(part, target.positive, rule.threshold or 0.5) for part, rule in zip(values, rules, strict=True)]
    return HeldOut(scored, fold, actual, np.concatenate(codes), joined)


def _by_family(contest: Contest, layout: Layout) -> dict[str, HeldOut]:
    """Each family's own nested result. Where a level dropped the family, its heat picks the candidate."""
    board, outer = contest.board, contest.levels[:-1]
    picked: dict[str, list[tuple[Level, Pick]]] = {}
    for name in dict.fromkeys(path.family for level in contest.levels for path in level.standings):
        picks = []
        for level in outer:
            for judge in (level, contest.heats[level]):
                if pick := judge.best([path for path in judge.standings if path.family == name]):
                    picks.append((judge, pick))
                    break
        if len(picks) == len(outer):
            picked[name] = picks
    needs = {
        name: [_refit(contest, level, pick) for level, (_, pick) in zip(outer, picks, strict=True)]
        for name, picks in picked.items()
    }
    board.run((need for each in needs.values() for need, _ in each), board.session.deadline)
    return {
        name: _on_outer_folds(contest, layout, [judge.alone(pick) for judge, pick in picks])
        for name, picks in picked.items()
        if all(_succeeded(board, need, at) for need, at in needs[name])
    }


def _coverage(held_out: HeldOut, decisions: list[Decision]) -> float | None:
    target, inside = held_out.target, []
    predicted = held_out.predicted if target.offset is None else held_out.predicted - target.offset
    for fold, decision in enumerate(decisions):
        if decision.rule.bands is None:
            return None
        entries = held_out.fold == fold
        low, high = decision.rule.bands.around(predicted[entries])
        inside.append((low <= target.learned[entries]) & (target.learned[entries] <= high))
    return float(np.concatenate(inside).mean())


def _probe(contest: Contest, layout: Layout, decisions: list[Decision]) -> Probe:
    """Evidence is gathered on the first outer fold or, forward in time, on the one with the longest past."""
    fold = len(layout.outer) - 1 if layout.dependence.time else 0
    board, level, split, decision = contest.board, contest.levels[fold], layout.outer[fold], decisions[fold]
    path, at = decision.best
    params, rule = path.candidates[at], level.alone(decision.best).rule

    def fit(rows: Rows) -> Callable[[Features], Array]:
        return Ensemble(fitted_members([Candidate(path.family, params)], board.problem, rows), rule).values

    seconds = board.guess((Path(path.family, (params,)), contest.refit_set[level]))
    return Probe(Candidate(path.family, params), split, fit, seconds)
