"""What a finished search has to tell: its candidates' scores, grid edges, failures and cuts."""

from collections import Counter
from numbers import Real

import numpy as np

from foldwise.ensemble.training_data import Candidate, family_part
from foldwise.findings import Finding
from foldwise.search.inner import CandidateRef, InnerSearch, Selection
from foldwise.search.outcome import TuningScores
from foldwise.search.plan import CandidatePath
from foldwise.search.racing import RacingSearch
from foldwise.search.space import canonical
from foldwise.search.widening import WIDENINGS, beyond


class CandidateList:
    """Every candidate that was scored anywhere, each once."""

    def __init__(self, race: RacingSearch) -> None:
        self._race = race
        self.candidates: list[Candidate] = []
        self._positions: dict[CandidatePath, list[int]] = {}
        known: dict[str, int] = {}
        scored = (path for search in [*race.searches, *race.first_rounds.values()] for path in search.path_scores)
        families = list(race.cache.plan.families)
        for path in sorted(dict.fromkeys(scored), key=lambda path: families.index(path.family)):
            self._positions[path] = []
            for params in path.candidates:
                position = known.setdefault(canonical([path.family, params]), len(known))
                self._positions[path].append(position)
                if position == len(self.candidates):
                    self.candidates.append(Candidate(path.family, params))

    def choice(self, search: InnerSearch, selection: Selection) -> TuningScores:
        scores = np.full((len(self.candidates), len(search.splits)), np.nan)
        first_round = self._race.first_rounds[search]
        for path, scored_path in first_round.path_scores.items():
            scores[self._positions[path], search.sets.index(first_round.sets[0])] = scored_path.scores[:, 0]
        for path, scored_path in search.path_scores.items():
            scores[self._positions[path]] = scored_path.scores
        members: dict[int, float] = {}
        for (path, at), weight in zip(selection.picks, selection.postprocessor.weights, strict=True):
            position = self._positions[path][at]
            members[position] = members.get(position, 0.0) + float(weight)
        best, postprocessor = self._positions[selection.best[0]][selection.best[1]], selection.postprocessor
        return TuningScores(members, best, scores, postprocessor.threshold, postprocessor.bands)


def on_edge(race: RacingSearch, best: CandidateRef) -> list[str]:
    """Parameters at the end of their range, where the family could go further and the loss was still falling."""
    path, at = best
    params, final = path.candidates[at], race.final
    rivals = [
        (other, (each, position))
        for each in final.path_scores
        if each.family == path.family
        for position, other in enumerate(each.candidates)
    ]
    further = beyond(race.cache.plan, best, race.seen_by(final))
    edges = []
    for name, value in family_part(params).items():
        tried = {other[name] for other, _ in rivals if isinstance(other.get(name), Real)}
        if isinstance(value, bool) or not isinstance(value, Real) or len(tried) < 2 or min(tried) < value < max(tried):
            continue
        outside = any(
            not min(tried) <= each[name] <= max(tried) for each in further if isinstance(each.get(name), Real)
        )
        behind = [each for other, each in rivals if other.get(name) != value]
        if outside and final.lead(best, behind) > WIDENINGS["normal"].least_gain:
            edges.append(f"{path.family}.{name}")
    return edges


def search_findings(race: RacingSearch) -> list[Finding]:
    cache, plan = race.cache, race.cache.plan
    tried = {path for path, _ in cache.fits}
    notices = {plan.families[path.family].notice(family_part(path.candidates[0])) for path in tried}
    findings = [Finding("approximation", "info", notice) for notice in sorted(filter(None, notices))]
    errors = Counter((path.family, fit["error"]) for (path, _), fit in cache.fits.items() if "error" in fit)
    for (family, error), count in sorted(errors.items())[:5]:
        message = f"{count:,} {family} fits failed, and their candidates were ruled out. The error was {error}"
        findings.append(Finding("failed_fit", "warning", message))
    if warnings := sorted({warning for fit in cache.fits.values() for warning in fit["warnings"]}):
        findings.append(Finding("not_converged", "info", " ".join(warnings[:2])))
    if plan.left_out:
        message = f"Left out as too slow for a table of this size: {', '.join(plan.left_out)}. --models brings them in."
        findings.append(Finding("plan", "info", message))
    finished = {path.family for search in race.searches for path in search.path_scores}
    if dropped := sorted({path.family for path in race.first_rounds[race.final].path_scores} - finished):
        message = f"Dropped as hopeless after one split: {', '.join(dropped)}. --search grid tries everything in full."
        findings.append(Finding("race", "info", message))
    for limit in ("time", "memory"):
        cut = [path for path in race.cut if (path in cache.too_large) == (limit == "memory")]
        if counts := Counter(path.family for path in cut for _ in path.candidates):
            listed = ", ".join(f"{count} {family}" for family, count in counts.items())
            message = f"The {limit} limit cut these candidates: {listed}. The estimate is for the search that was done."
            findings.append(Finding(f"{limit}_limit", "info", message))
    return findings
