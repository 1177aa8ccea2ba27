"""What a finished contest has to tell: its candidates' scores, grid edges, failures and cuts."""

from collections import Counter
from numbers import Real

import numpy as np

from foldwise.findings import Finding
from foldwise.search.contest import Contest
from foldwise.search.grids import canonical
from foldwise.search.level import Decision, Level, Pick
from foldwise.search.outcome import Candidate, Choice
from foldwise.search.plan import Path
from foldwise.search.problem import family_part


class CandidateList:
    """Every candidate that was scored anywhere, each once."""

    def __init__(self, contest: Contest) -> None:
        self._contest = contest
        self.candidates: list[Candidate] = []
        self._positions: dict[Path, list[int]] = {}
        known: dict[str, int] = {}
        scored = (path for level in [*contest.levels, *contest.heats.values()] for path in level.standings)
        families = list(contest.board.plan.families)
        for path in sorted(dict.fromkeys(scored), key=lambda path: families.index(path.family)):
            self._positions[path] = []
            for params in path.candidates:
                position = known.setdefault(canonical([path.family, params]), len(known))
                self._positions[path].append(position)
                if position == len(self.candidates):
                    self.candidates.append(Candidate(path.family, params))

    def choice(self, level: Level, decision: Decision) -> Choice:
        scores = np.full((len(self.candidates), len(level.splits)), np.nan)
        heat = self._contest.heats[level]
        for path, standing in heat.standings.items():
            scores[self._positions[path], level.sets.index(heat.sets[0])] = standing.scores[:, 0]
        for path, standing in level.standings.items():
            scores[self._positions[path]] = standing.scores
        members: dict[int, float] = {}
        for (path, at), weight in zip(decision.picks, decision.rule.weights, strict=True):
            position = self._positions[path][at]
            members[position] = members.get(position, 0.0) + float(weight)
        return Choice(members, self._positions[decision.best[0]][decision.best[1]], scores, decision.rule.threshold)


def on_edge(contest: Contest, best: Pick) -> list[str]:
    """Parameters at the end of their range, where the family could go further and the score was still rising."""
    path, at = best
    params, final = path.candidates[at], contest.final
    rivals = [
        (other, final.merit((each, position)))
        for each in final.standings
        if each.family == path.family
        for position, other in enumerate(each.candidates)
    ]
    further = contest.beyond(final, best)
    edges = []
    for name, value in family_part(params).items():
        tried = {other[name] for other, _ in rivals if isinstance(other.get(name), Real)}
        if isinstance(value, bool) or not isinstance(value, Real) or len(tried) < 2 or min(tried) < value < max(tried):
            continue
        outside = any(
            not min(tried) <= each[name] <= max(tried) for each in further if isinstance(each.get(name), Real)
        )
        rising = final.merit(best) > max(merit for other, merit in rivals if other.get(name) != value)
        if outside and rising:
            edges.append(f"{path.family}.{name}")
    return edges


def search_findings(contest: Contest) -> list[Finding]:
    board, plan = contest.board, contest.board.plan
    tried = {path for path, _ in board.fits}
    notices = {plan.families[path.family].notice(family_part(path.candidates[0])) for path in tried}
    findings = [Finding("approximation", "info", notice) for notice in sorted(filter(None, notices))]
    errors = Counter((path.family, fit["error"]) for (path, _), fit in board.fits.items() if "error" in fit)
    for (family, error), count in sorted(errors.items())[:5]:
        message = f"{count:,} {family} fits failed, and their candidates were ruled out. The error was {error}"
        findings.append(Finding("failed_fit", "warning", message))
    if warnings := sorted({warning for fit in board.fits.values() for warning in fit["warnings"]}):
        findings.append(Finding("not_converged", "info", " ".join(warnings[:2])))
    if plan.left_out:
        message = f"Left out as too slow for a table of this size: {', '.join(plan.left_out)}. --models brings them in."
        findings.append(Finding("plan", "info", message))
    finished = {path.family for level in contest.levels for path in level.standings}
    if dropped := sorted({path.family for path in contest.heats[contest.final].standings} - finished):
        message = f"Dropped as hopeless after one split: {', '.join(dropped)}. --search grid tries everything in full."
        findings.append(Finding("race", "info", message))
    if contest.cut:
        counts = Counter(path.family for path in contest.cut for _ in path.candidates)
        listed = ", ".join(f"{count} {family}" for family, count in counts.items())
        message = f"The time limit cut these candidates: {listed}. The estimate is for the search that was done."
        findings.append(Finding("time_limit", "info", message))
    return findings
