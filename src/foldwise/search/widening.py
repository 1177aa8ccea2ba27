"""Further candidates for a blend's members whose loss was still falling at the edge of their grid."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from foldwise.ensemble.training_data import family_part, preparation_part
from foldwise.families.base import Effort, Params
from foldwise.search.inner import CandidateRef
from foldwise.search.plan import CandidatePath, SearchPlan, paths_of
from foldwise.search.portfolio import ALLOWANCES


class Widening(NamedTuple):
    times: int  # how often a grid may be widened
    least_gain: float  # of the last step to the edge: the member's lead over its neighbours, times its weight


WIDENINGS: dict[Effort, Widening] = {
    "quick": Widening(0, 1.0),
    "normal": Widening(2, 0.01),
    "thorough": Widening(3, 0.002),
}


def wider_paths(
    plan: SearchPlan,
    members: dict[CandidateRef, float],
    seen: list[CandidatePath],
    lead: Callable[[CandidateRef, list[CandidateRef]], float],
) -> Iterator[CandidatePath]:
    """The paths past the members' edges that promise enough, and that the effort can pay for.

    `lead` gives the share by which the best of some rivals has more loss than a candidate.
    """
    for pick, weight in members.items():
        path = pick[0]
        further = [] if path.fixed or path.final_only else beyond(plan, pick, seen)
        for wider in paths_of(path.family, plan.families[path.family], further):
            affordable = plan.nested_seconds(wider) <= ALLOWANCES[plan.effort].seconds
            if affordable and weight * lead(pick, _neighbours(pick, wider, seen)) > WIDENINGS[plan.effort].least_gain:
                yield replace(wider, lean=path.lean)


def beyond(plan: SearchPlan, pick: CandidateRef, seen: Iterable[CandidatePath]) -> list[Params]:
    """The candidates just past the edge on which the pick lies, unless they have been seen."""
    path, at = pick
    tried = [family_part(params) for other in seen if other.family == path.family for params in other.candidates]
    further = plan.families[path.family].beyond(family_part(path.candidates[at]), tried)
    return [params | preparation_part(path.candidates[at]) for params in further if params not in tried]


def _neighbours(pick: CandidateRef, wider: CandidatePath, seen: list[CandidatePath]) -> list[CandidateRef]:
    """The candidates a step back from the pick, along the parameters that the wider path changes."""
    best = pick[0].candidates[pick[1]]
    changes = [{name for name in params if params[name] != best.get(name)} for params in wider.candidates]
    free, moved = dict.fromkeys(set.union(*changes)), set.intersection(*changes)
    alike = {
        (path, at): params
        for path in seen
        if path.family == wider.family
        for at, params in enumerate(path.candidates)
        if params != best and params | free == best | free
    }
    behind = [each for each, params in alike.items() if all(params.get(name) != best.get(name) for name in moved)]
    return behind or list(alike)
